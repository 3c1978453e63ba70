"""The vocabulary that every stage shares, as frozen values."""
