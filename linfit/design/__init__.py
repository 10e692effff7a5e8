"""Columns to terms, and blocks of rows to one summary, on threads or a cluster."""
