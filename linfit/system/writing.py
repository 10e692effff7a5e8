"""Writing files so that a failure never damages one."""

import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedWriter
from pathlib import Path
from typing import BinaryIO
lazy import fcntl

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


type Version = tuple[int, int, int]  # a file's inode, size and time of change


def version_of(path: str) -> dict[str, Version]:
    """Keyed by the file's real path. Empty if it is no plain file."""
    if not os.path.isfile(path):
        return {}
    found = os.stat(path)
    return {os.path.realpath(path): (found.st_ino, found.st_size, found.st_mtime_ns)}


@contextmanager
def replacing_unchanged(
    path: str | os.PathLike[str], read: dict[str, Version]
) -> Iterator[BinaryIO]:
    """As `replacing`, unless the file is among those `read` and has been changed since."""
    real = os.path.realpath(path)
    with _locked(os.path.dirname(real)):
        if real in read and version_of(real) != {real: read[real]}:
            raise LinfitError(
                f"Another run changed {path} meanwhile, so it was left as that run saved it. "
                "Run this one again."
            )
        with replacing(path) as stream:
            yield stream
        read |= version_of(real) if real in read else {}


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Waits for other runs that save there. Windows and some network drives have no such lock."""
    with ExitStack() as stack:
        with suppress(OSError, ImportError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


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
