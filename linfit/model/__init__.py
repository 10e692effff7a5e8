"""The fitted model, its file, and the questions that it can answer."""
