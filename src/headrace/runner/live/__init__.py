"""A run with deferred code or statements that write. No other run imports this package."""
