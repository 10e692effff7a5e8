"""The plan, the fit from top to bottom, cross-validation, and comparing methods."""
