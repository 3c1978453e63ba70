"""The compiler's passes, which `compiler/compile.py` lists in order."""
