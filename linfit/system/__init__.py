"""The machine: cores, memory, signals, progress and safe writing."""
