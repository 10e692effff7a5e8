"""Finds the rows of a table that are not data: totals, headings, and what stands under it."""
