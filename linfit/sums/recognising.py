"""Tells a sums file by its first bytes, without loading the code that reads one."""

from linfit.data.source import Source, read_errors

INDEX = "linfit-sums.json"  # the archive's first member
_NAME_OFFSET = 30  # of that member's name


def holds_sums(source: Source) -> bool:
    if source.table is not None:
        return False
    with source.open() as (stream, _), read_errors(source.name):
        start = stream.read(_NAME_OFFSET + len(INDEX))
    return start.startswith(b"PK") and start[_NAME_OFFSET:] == INDEX.encode()
