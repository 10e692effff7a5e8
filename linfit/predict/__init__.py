"""The way from new rows to predictions."""
