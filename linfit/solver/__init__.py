"""One file for each algorithm, behind the `Solver` interface in problem.py. Arrays only."""
