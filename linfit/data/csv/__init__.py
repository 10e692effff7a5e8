"""Delimited text: its layout, its records, and splitting them into cells."""
