"""The command line: the only package that prints or exits."""

import gc
import sys


def main() -> None:
    # A command makes many objects and few cycles, so looking for those often would be waste.
    gc.set_threshold(200_000, 50, 100)
    # Only the command may, as it owns its process. Deep SQL is read by recursion.
    sys.setrecursionlimit(6000)
    try:
        from headrace.cli.app import run

        run()
    except KeyboardInterrupt:  # It came before the command began.
        raise SystemExit("error: Interrupted.") from None
    finally:
        gc.freeze()  # Skips a last garbage collection on exit.
