"""Reading an Iceberg table."""
