"""Workbooks: finding the table among a sheet's cells, and writing it out as CSV text."""
