"""The normal equation, gradient descent, and the diagnosis of dependence. Arrays only."""
