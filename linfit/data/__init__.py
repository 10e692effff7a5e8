"""Tables from files and frames, as blocks of typed rows."""
