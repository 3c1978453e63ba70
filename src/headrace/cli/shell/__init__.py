"""`headrace shell`: queries and a few commands at a prompt."""
