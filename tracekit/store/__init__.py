"""Parquet, the manifest, Study and SQL."""
