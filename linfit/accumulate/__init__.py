"""Passes over the rows, on threads or Dask, and the mergeable statistics that they gather."""
