"""Standard input, output and error, as every command uses them."""

import glob
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text
lazy from rich import progress as rich

from linfit.cli.options import Format
from linfit.notices import Notice
from linfit.options import require
from linfit.report.document import Document
from linfit.report.render import images, terminal, terminal_plots
from linfit.report.table import NOTICE_STYLES, Table
from linfit.report.text import printable, shown
from linfit.system import progress
from linfit.system.signals import tidying
from linfit.system.writing import check_output, is_closed_pipe
lazy from linfit.report.chart import Chart
lazy from linfit.report.render import html, latex, markdown
lazy from linfit.report.render.delimited import as_csv, as_json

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
def show(document: Document, format: Format, charts: Sequence[Chart] = ()) -> None:
    """Writes a document to standard output.

    Its charts go into an HTML page, or else to the terminal.
    """
    if format in ("json", "csv", "latex"):
        tell_notices(document.notices)
    if format in ("json", "csv"):
        write(as_json(document.json()) if format == "json" else as_csv(document.records()))
    else:
        show_tables(
            document.tables() if format == "latex" else document.all_tables(), format, charts
        )
    sys.stdout.flush()
    if charts and format != "html":  # beside a machine format, they must not spoil the data
        terminal_plots.show(charts, screen(stderr=format != "table"))


def show_tables(tables: Iterable[Table], format: Format, charts: Sequence[Chart] = ()) -> None:
    if format == "table":
        terminal.draw(tables, screen())
        return
    if format == "html":
        texts = html.render(tables, [(chart.title, images.as_svg(chart)) for chart in charts])
    else:
        texts = {"markdown": markdown.render, "latex": latex.render}[format](tables)
    for text in texts:
        write(text.encode())


@dataclass(frozen=True)
class Plotting:
    on_screen: bool
    path: Path | None

    def check(self, inputs: Sequence[str], format: Format) -> None:
        if self.on_screen and format == "html":
            images.check_can_draw("--plot with --format html")
        if self.path:
            images.check_can_save(self.path)
            check_output(self.path, inputs)

    @property
    def wanted(self) -> bool:
        return self.on_screen or self.path is not None

    def show(
        self, document: Document | None, format: Format, charts: Callable[[], list[Chart]]
    ) -> None:
        drawn = charts() if self.wanted else []
        if self.path:  # first, so that a closed pipe cannot lose it
            images.save(drawn, self.path)
        if document:
            show(document, format, drawn if self.on_screen else [])
        elif self.on_screen:
            with until_reader_leaves():
                terminal_plots.show(drawn, screen(stderr=format != "table"))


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
