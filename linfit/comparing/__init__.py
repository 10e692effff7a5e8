"""Methods side by side, their timing on generated data, and saved models side by side."""
