"""The flow of a fit and its plan: read, solve, tune, validate, and the same for groups."""
