"""Where bytes come from: files and pipes, which both can be opened again from the start."""

import bz2
import io
import lzma
import os
import re
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, BinaryIO
lazy import fcntl

from xopen import xopen

from linfit.errors import DataError, LinfitError, UsageError
from linfit.notices import Notice


class Spool:
    """Copies a pipe to a temporary file as it is read, so that it can be read again."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.limit = float("inf")  # past a finite limit, or on a full disk, the copy is given up
        self.whole = True
        self._pipe = pipe
        self._size, self._lock = 0, threading.Lock()
        self._copy = tempfile.SpooledTemporaryFile(max_size=16 << 20)  # noqa: SIM115
        with suppress(ImportError, AttributeError, OSError):  # on Linux, read a megabyte at a time
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        weakref.finalize(self, _discard, self._copy)

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Reader(self.read_at))

    def read_at(self, position: int, size: int) -> bytes:
        if position < self._size:
            with self._lock:
                self._copy.seek(position)
                return self._copy.read(size)
        # Whatever has arrived, since a read that waits to be full is deaf to Ctrl-C meanwhile.
        # The first read does wait: it must hold the mark of any compression.
        read = getattr(self._pipe, "read1", self._pipe.read) if position else self._pipe.read
        data: bytes = read(size if position else min(size, 8))
        if self.whole:
            self._keep(data)
        return data

    def _keep(self, data: bytes) -> None:
        self.whole = not data or self._size + len(data) <= self.limit
        try:
            if self.whole:
                with self._lock:
                    self._copy.seek(self._size)
                    self._copy.write(data)
                    self._copy.flush()
                self._size += len(data)
        except OSError as error:
            if self.limit == float("inf"):
                raise DataError(
                    f"These options read the input twice, and the pipe cannot be copied to "
                    f"{tempfile.gettempdir()}: {error.strerror}. Set TMPDIR, or give a file."
                ) from error
            self.whole = False
        if not self.whole:
            _discard(self._copy)


def _discard(copy: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk refuses the last flush too
        copy.close()


class _Reader(io.RawIOBase):
    """A stream over a function that gives the bytes at a position."""

    def __init__(self, read_at: Callable[[int, int], bytes]) -> None:
        self._read_at = read_at
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read_at(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@dataclass(frozen=True)
class Source:
    """A named run of bytes, perhaps compressed, or a table in memory."""

    name: str
    open_raw: Callable[[], BinaryIO] = io.BytesIO
    size: int | None = None
    spool: Spool | None = None
    table: Any = None
    is_literal: bool = False  # whether that table's numbers are numbers, whatever they look like
    keys: Mapping[str, str] = frozendict()  # columns that its path gives
    notices: Sequence[Notice] = ()  # on the folder that it was found in

    def __post_init__(self) -> None:
        # A file's name need not be valid Unicode, and what is written about it must be.
        vars(self)["name"] = self.name.encode(errors="backslashreplace").decode()

    @property
    def can_reread(self) -> bool:
        return self.spool is None or self.spool.whole

    @staticmethod
    def of(place: str | os.PathLike[str] | IO[Any]) -> Source:
        """Makes a source of a path, of `-` for standard input, or of an open file."""
        if not isinstance(place, str | os.PathLike) and not hasattr(place, "readline"):
            kind = type(place).__name__
            raise UsageError(f"Data is frames, paths or open files. A {kind} cannot stand here.")
        if place == "-":
            if sys.stdin is None:
                raise DataError("Standard input is closed. Give a file.")
            return Source._of_pipe("standard input", sys.stdin.buffer)
        if not isinstance(place, str | os.PathLike):
            name = str(getattr(place, "name", "the input"))
            if isinstance(place, io.TextIOBase):
                return Source.of_text(name, place.read())
            return Source._of_pipe(name, place)
        name = os.fspath(place)
        if "://" in name and not os.path.exists(name):
            raise DataError(
                f"{name} is a URL, which only a cluster's workers read. Use --scheduler local, or "
                "pipe it in, as in: curl URL | linfit fit"
            )
        with read_errors(name):
            if os.path.isfile(name):
                return Source(name, partial(open, name, "rb"), os.path.getsize(name))  # type: ignore[arg-type]
            return Source._of_pipe(name, open(name, "rb"))

    @staticmethod
    def of_text(name: str, text: str) -> Source:
        return Source._of_pipe(name, io.BytesIO(text.encode(errors="surrogateescape")))

    @staticmethod
    def _of_pipe(name: str, pipe: IO[bytes]) -> Source:
        spool = Spool(pipe)
        return Source(name, spool.open, spool=spool)

    @contextmanager
    def open(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """The decompressed stream, and the raw one, whose position measures progress."""
        with read_errors(self.name):
            raw = self.open_raw()
        with raw:
            with read_errors(self.name):
                stream = _decompressed(raw)
            yield stream, raw


def _peek(stream: Any, size: int) -> bytes:
    if not stream.seekable():
        return bytes(stream.peek(size)[:size])
    start: bytes = stream.read(size)
    stream.seek(0)
    return start


def _decompressed(raw: BinaryIO) -> BinaryIO:
    """Decompresses a stream according to its first bytes. xopen alone would go by its name."""
    start = _peek(raw, 6)
    # A zstd stream may open with a skippable frame, whose mark has 16 forms.
    if re.match(rb"\x1f\x8b|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", start):
        return xopen(raw, "rb", threads=0, format="gz" if start[0] == 0x1F else "zst")
    if start == b"\xfd7zXZ\0" or re.fullmatch(rb"BZh[1-9](1A|\x17r)", start):
        streams = _Streams(raw, lzma.LZMADecompressor if start[0] == 0xFD else bz2.BZ2Decompressor)
        return io.BufferedReader(_Reader(lambda _, size: streams.read(size)))
    return raw


class _Streams:
    """Joined xz or bzip2 streams. Python's own readers stop in silence at padding or damage."""

    def __init__(self, raw: BinaryIO, start: Callable[[], Any]) -> None:
        self._raw, self._start, self._decompressor = raw, start, start()

    def read(self, size: int) -> bytes:
        while True:
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data.lstrip(b"\0")
                while not data and (more := self._raw.read(1 << 16)):
                    data = more.lstrip(b"\0")
                if not data:
                    return b""
                self._decompressor = self._start()
            elif self._decompressor.needs_input and not (data := self._raw.read(1 << 16)):
                raise EOFError
            if text := self._decompressor.decompress(data, size):
                return bytes(text)


def as_stream(pieces: Iterator[bytes]) -> BinaryIO:
    rest = memoryview(b"")

    def read(_: int, size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next(filter(None, pieces), b""))
        data, rest = rest[:size], rest[size:]
        return bytes(data)

    return io.BufferedReader(_Reader(read))


def as_utf8(stream: BinaryIO, encoding: str) -> BinaryIO:
    """The stream in UTF-8, with LF line ends."""
    text = io.TextIOWrapper(stream, encoding)
    return io.BufferedReader(_Reader(lambda _, size: text.read(size // 4 or 1).encode()))


@contextmanager
def read_errors(place: str) -> Iterator[None]:
    """Explain a failure to open, decompress or decode."""
    try:
        yield
    except LinfitError, MemoryError:
        raise
    except EOFError as error:
        raise DataError(f"{place}: the archive is truncated. Get a complete copy.") from error
    except ImportError as error:
        raise DataError(f"Cannot read {place}: a driver is missing. {error}") from error
    except UnicodeError as error:
        raise DataError(
            f"{place}: the text is not valid {getattr(error, 'encoding', 'Unicode')}. "
            "Name its encoding with --encoding."
        ) from error
    except Exception as error:  # each decompressor has an exception class of its own
        reason = getattr(error, "strerror", None) or f"the archive is damaged ({error})"
        raise DataError(f"Cannot read {place}: {reason}.") from error
