"""Changing a value's type without changing the value: checked casts, and widening."""
