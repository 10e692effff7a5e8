"""Formulas and terms, and the model matrix that they make of a block of rows."""
