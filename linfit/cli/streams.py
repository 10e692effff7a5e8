"""Standard input, output and error, as every command uses them."""

import glob
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text
lazy from rich import progress as rich

from linfit.cli.options import Format
from linfit.extensions import IMAGES, format_for
from linfit.notices import Notice
from linfit.options import require
from linfit.report.render import terminal
from linfit.report.table import NOTICE_STYLES, Table
from linfit.report.text import printable, shown
from linfit.system import progress
from linfit.system.signals import tidying
from linfit.system.writing import check_output, is_closed_pipe
lazy from linfit.data.source import Source
lazy from linfit.report.document import Document
lazy from linfit.report.outputs import document_of, rendered, save
lazy from linfit.report.render import html, latex, markdown, terminal_plots
lazy from linfit.sums.recognising import holds_sums

_QUIET_SECONDS = 0.7


def nothing_piped() -> bool:
    """Whether standard input is closed, a terminal or the null device."""
    try:
        return stat.S_ISCHR(os.fstat(0).st_mode)
    except OSError:
        return True


def data_files(files: list[str] | None, example: str) -> list[str]:
    is_terminal = sys.stdin is not None and sys.stdin.isatty()
    require(files or not is_terminal, f"Give a CSV file, or pipe one in. For example: {example}")
    return [path for name in files or ["-"] for path in _expanded(name)]


def _expanded(name: str) -> list[str]:
    """Expands a pattern such as *.csv that the shell left alone, as on Windows or in quotes."""
    return [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]


class _Screen(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with status 1

    def show_cursor(self, show: bool = True) -> bool:
        return False  # never hidden, so that no way of stopping can leave it so


def screen(**settings: Any) -> Console:
    return _Screen(highlight=False, **settings)


def write(data: bytes) -> None:
    if sys.stdout.isatty():  # which would obey any escape codes in the user's text
        parts = re.split("(\t|\r\n)", bytes(data).decode())
        parts[::2] = map(printable, parts[::2])
        data = "".join(parts).encode()
    sys.stdout.buffer.write(data)


def tell(label: str, message: str, style: str = "bold red") -> None:
    """One message on standard error, unwrapped so that it can be searched and pasted."""
    if sys.stderr is None:
        return
    console = screen(stderr=True)
    line = Text.assemble((f"{label}: ", style), shown(message, console.encoding))
    with suppress(OSError):  # with nobody to tell, the work still goes on
        console.print(line, soft_wrap=True)


def tell_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(f"{notice.level} [{notice.code}]", notice.message, NOTICE_STYLES[notice.level])


@contextmanager
def until_reader_leaves() -> Iterator[None]:
    """A closed pipe ends the output, and leaves the exit status to the rest of the command."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if not is_closed_pipe(error):
            raise


@until_reader_leaves()
def show(document: Document, format: Format, with_charts: bool = False) -> None:
    """Writes a document to standard output. Only a page holds its own charts."""
    if format in ("json", "csv", "latex"):
        tell_notices(document.notices)
    if format == "table":
        terminal.draw(document.all_tables(), screen())
    else:
        write(rendered(document, format))
    sys.stdout.flush()
    if with_charts and format != "html":  # beside a machine format, they must not spoil the data
        charts = (document.brief_charts or document.charts)()
        terminal_plots.show(charts, screen(stderr=format != "table"))


def show_tables(tables: Iterable[Table], format: Format) -> None:
    if format == "table":
        terminal.draw(tables, screen())
        return
    renderers = {"markdown": markdown, "latex": latex, "html": html}
    for text in renderers[format].render(tables):
        write(text.encode())


@dataclass(frozen=True)
class Outputs:
    """Where a result goes: to standard output in one format, and to any files."""

    format: Format
    plots: bool  # on the screen
    files: Mapping[str | os.PathLike[str], str]  # each output path, and the format to write there
    evidence: Mapping[str | os.PathLike[str], str]  # --save-plot, written even if the fit fails

    @staticmethod
    def taken_from(
        options: dict[str, Any], inputs: Sequence[str], allowed: tuple[str, ...]
    ) -> Outputs:
        """Removes its own options, and checks every file's name."""
        paths: list[Path] = options.pop("output", [])
        require("-" not in map(str, paths), "To print it, use --format json instead of -o -.")
        if picture := options.pop("save_plot", None):
            require(
                picture.suffix[1:].lower() in IMAGES, "--save-plot takes a .png, .svg or .pdf file."
            )
            paths = [*paths, picture]
        require(
            len(set(map(os.path.realpath, paths))) == len(paths),
            "The outputs need different files.",
        )
        files: dict[Any, str] = {path: format_for(path, "json", allowed) for path in paths}
        for path, format in files.items():
            is_update = format == "sums" and path.is_file() and holds_sums(Source.of(path))
            check_output(path, [str(options.get("cv")), *([] if is_update else inputs)])
        evidence = {picture: files[picture]} if picture else {}
        return Outputs(options.pop("format", "table"), options.pop("plot", False), files, evidence)

    def has(self, *formats: str) -> bool:
        return not {self.format, *self.files.values()}.isdisjoint(formats)

    @property
    def draws(self) -> bool:
        return self.plots or self.has("html", *IMAGES)

    def deliver(self, result: Any, is_sound: bool = True) -> None:
        """The files come first, so that a closed pipe cannot lose them."""
        if files := self.files if is_sound else self.evidence:
            save(result, files)
        show(document_of(result), self.format, self.plots)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    """A bar on a terminal's standard error, once the work has proved slow."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield
        return
    started = time.monotonic()
    bars: list[Any] = []

    def watch(activity: str, share_done: float | None) -> None:
        if time.monotonic() - started < _QUIET_SECONDS:
            return
        if not bars:
            bars.append(_bar())
            stack.enter_context(tidying(bars[0].stop))
            bars[0].start()
            bars[0].add_task("", total=None)
        (task,) = bars[0].tasks
        task.total = None if share_done is None else 1.0001  # at its total, rich stops the clock
        bars[0].update(task.id, description=printable(activity), completed=share_done or 0)

    with ExitStack() as stack:
        stack.callback(progress.watcher.reset, progress.watcher.set(watch))
        yield


def _bar() -> Any:
    columns = rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn()
    return rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        *columns,
        console=screen(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
