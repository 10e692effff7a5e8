"""Fitting, and the fitted model: its statistics, its predictions and its file."""
