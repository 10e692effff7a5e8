"""Sums that outlive a run: saved, merged, and asked new questions."""
