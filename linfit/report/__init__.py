"""Tables, plots and machine formats."""
