"""Where a lake's data files lie: a folder or S3."""
