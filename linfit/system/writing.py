"""Writing files so that a failure never damages one."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter
from pathlib import Path
from typing import BinaryIO

from linfit.errors import LinfitError
from linfit.system.signals import tidying


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose contents take the place of `path` only once they are complete."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".linfit-{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe: never replace it
            with open(path, "wb") as stream:
                yield stream
            return
        with tidying(lambda: draft.unlink(missing_ok=True)):
            # Windows cannot delete a file that is open, so a signal closes it first.
            with (
                draft.open("xb", buffering=0) as raw,
                tidying(raw.close),
                BufferedWriter(raw) as stream,
            ):
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LinfitError(f"Cannot write {path}: {error.strerror or error}.") from error


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader has closed the pipe. Windows reports that as an invalid argument."""
    is_invalid = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or is_invalid


def check_output(path: Path, inputs: Iterable[str]) -> None:
    """Refuse, before any long work, an output that is an input or that cannot be written."""
    for name in inputs:
        with suppress(OSError):
            source = os.fstat(0) if name == "-" else os.stat(name)
            if path.is_file() and os.path.samestat(source, path.stat()):
                raise LinfitError(f"{path} is also an input. Give the output another name.")
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise LinfitError(f"Cannot write {path}: it is a folder. Give a file name.")
    if path.exists() and not os.access(path, os.W_OK):
        raise LinfitError(f"Cannot write {path}: it is read-only.")
    if (path.is_file() or not path.exists()) and not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise LinfitError(f"Cannot write {path}: its folder {problem}.")
