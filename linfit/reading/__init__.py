"""Bytes to typed pandas frames."""
