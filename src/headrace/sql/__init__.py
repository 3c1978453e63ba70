"""What can be known from a query's text."""
