"""Writes down the call that made a result, as a command that repeats it."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from linfit.data.formats import items_of
from linfit.data.source import Source
from linfit.options import only_given
from linfit.results import Provenance

_UNSAID = "plot", "keep_sums", "scheduler"  # which change no figure. An address may be private


def provenance_of(command: str, data: Any, keywords: Mapping[str, Any]) -> Provenance:
    paths = list(map(_path, items_of(data)))
    given = {name: value for name, value in only_given(keywords).items() if name not in _UNSAID}
    names = ["standard input" if path == "-" else path or "data in Python" for path in paths]
    if None in paths or not all(map(_is_plain, given.values())):
        arguments = (
            f", {name}={value!r}" if _is_plain(value) else f", {name}=..."
            for name, value in given.items()
        )
        return Provenance(names, f"linfit.{command}(data{''.join(arguments)})")
    words = [word for name, value in given.items() for word in _option(name, value)]
    return Provenance(names, shlex.join(["linfit", command, *filter(None, paths), *words]))


def _path(item: Any) -> str | None:
    if isinstance(item, Source):
        return None if item.table is not None else "-" if item.spool else item.name
    return os.fspath(item) if isinstance(item, str | os.PathLike) else None


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | os.PathLike)


def _option(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, bool):
        return [flag if value else "--no-header"]
    values = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
    values = [",".join(values)] if name == "init" else values
    return [
        word for own in values for word in ([f"{flag}={own}"] if own[:1] == "-" else [flag, own])
    ]
