"""Data files on S3."""
