"""The formats that linfit writes, and the extensions that name them."""

import os
from pathlib import Path

from linfit.errors import UsageError

IMAGES = "png", "svg", "pdf"
REPORTS = "json", "csv", "markdown", "html", "latex"
_BY_EXTENSION = {
    **{name: name for name in ("json", "csv", "html", "sums", "parquet", *IMAGES)},
    "tsv": "csv",
    "md": "markdown",
    "htm": "html",
    "tex": "latex",
}
_UNWRITTEN = "xlsx xls ods feather pkl pickle docx jpg jpeg gif gz zip xz bz2 zst xml"


def format_for(path: str | os.PathLike[str], default: str, allowed: tuple[str, ...]) -> str:
    """The format that a file's extension names, or the default if it names none."""
    extension = Path(path).suffix[1:].lower()
    format = _BY_EXTENSION.get(extension, default)
    if format not in allowed or extension in _UNWRITTEN.split():
        known = (f".{own}" for own, name in _BY_EXTENSION.items() if name in allowed)
        raise UsageError(
            f"{path} is named as a format that is not written here. Change its extension to one of "
            f"{', '.join(known)}."
        )
    return format
