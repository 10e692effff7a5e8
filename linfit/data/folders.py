"""Which of a folder's files are the parts of its table."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import unquote

from linfit.data.source import Source, read_errors
from linfit.errors import DataError
from linfit.notices import Notice, count, listing, note, warning

_COMPRESSED = r"(\.(gz|gzip|bz2|xz|zst|zstd))?$"
_PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd))?$", re.IGNORECASE)
# With no Parquet, the first of these kinds that the folder has is its table.
_OTHER_NAMES = [
    re.compile(pattern + _COMPRESSED, re.IGNORECASE)
    for pattern in (
        r"\.[ct]sv",
        r"\.(xlsx|xlsm|xls|ods)",
        r"^(?!readme|licen[cs]e)[^.]*(\.(txt|dat|data))?",
    )
]
_LOGGED_TABLES = {
    "a Delta": r"(^|/)_delta_log/",
    "an Iceberg": r"(^|/)metadata/[^/]*\.metadata\.json",
    "a Hudi": r"(^|/)\.hoodie/",
}


def files_under(folder: str) -> Iterator[str]:
    """Lists a folder's files, through links too. One that several links lead to is listed once."""
    seen: set[str] = set()

    def is_new(path: str) -> bool:
        known = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > known

    def refuse(error: OSError) -> None:
        with read_errors(error.filename):
            raise error

    is_new(folder)
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        paths = {name: os.path.join(parent, name) for name in sorted([*folders, *names])}
        kept = {name for name, path in paths.items() if _is_hidden(name) or is_new(path)}
        folders[:] = sorted(kept.intersection(folders))
        yield from (paths[name] for name in names if name in kept)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$"))  # the last is the lock file of an open workbook


def parts_of(folder: str, paths: Sequence[str], source_of: Callable[[str], Source]) -> list[Source]:
    """Picks the table's parts from a folder's files.

    A path such as `year=2024/part.parquet` gives its part a column.
    """
    inner = {path: PurePath(path).relative_to(folder) for path in sorted(paths)}
    for kind, pattern in _LOGGED_TABLES.items():
        if any(re.search(pattern, own.as_posix()) for own in inner.values()):
            raise DataError(
                f"{folder} is {kind} table, whose files hold its deleted rows too. Export its "
                "current rows as Parquet or CSV."
            )
    sources = {
        path: replace(source_of(path), keys=_keys(own))
        for path, own in inner.items()
        if not any(map(_is_hidden, own.parts))
    }
    parquet = [path for path, source in sources.items() if _is_parquet(source)]
    named = ([path for path in sources if kind.search(inner[path].name)] for kind in _OTHER_NAMES)
    if not (chosen := parquet or next(filter(None, named), [])):
        raise DataError(f"The folder {folder} has no Parquet files, CSV files or workbooks.")
    first, *rest = (sources.pop(path) for path in chosen)
    notices: list[Notice] = []
    if others := [str(inner[path]) for path in sources]:
        message = f"Passed over {count(len(others), 'other file')} in {folder}: {listing(others)}."
        notices.append(note("files-skipped", message))
    if first.keys and not parquet:
        message = (
            f"Left out {listing(list(first.keys))}: only the paths of Parquet files give columns."
        )
        notices.append(warning("column-skipped", message))
    return [replace(first, notices=notices), *rest]


def _keys(path: PurePath) -> dict[str, str]:
    pairs = (unquote(part).partition("=") for part in path.parts[:-1] if "=" in part)
    return {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, _, value in pairs}


def starts_as_parquet(start: bytes) -> bool:
    """Whether a file's first five bytes are Parquet's. PARE marks an encrypted file."""
    is_encrypted = start[:4] == b"PARE" and not start[4:].isalnum()
    return is_encrypted or start in (b"PAR1\x15", b"PAR1", b"PAR1\x00")


def _is_parquet(source: Source) -> bool:
    """Whether a file is Parquet.

    One that only ends like it, or is only named so, is refused as damaged.
    """
    if source.size is None:  # a named pipe or a device, which a look would disturb
        return False
    with source.open() as (stream, raw), read_errors(source.name):
        if starts_as_parquet(stream.read(5)):
            return True
        raw.seek(max(source.size - 4, 0))
        if raw.read(4) == b"PAR1" or _PARQUET_NAME.search(source.name):
            raise DataError(f"{source.name} is a damaged or empty part. Get a good copy.")
    return False
