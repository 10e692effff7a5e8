"""What can be said of a solution, as functions of arrays. Nothing here reads data."""
