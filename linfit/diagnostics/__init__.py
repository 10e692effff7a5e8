"""Functions from a fit's results to the notices that its user should see."""
