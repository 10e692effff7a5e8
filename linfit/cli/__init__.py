"""The command line: a thin layer on `linfit.api`. Nothing here loads numpy until it must."""
