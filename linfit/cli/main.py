"""The commands, and the one place where outcomes become exit statuses."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

import linfit
from linfit.cli import compare, fit, help, predict
from linfit.cli.streams import tell, until_reader_leaves
from linfit.errors import LinfitError, LinfitWarning
from linfit.system.writing import is_closed_pipe

app = typer.Typer(
    cls=help.Group,
    help="Fit linear regressions to CSV files.",
    epilog=f"Start with: {fit.EXAMPLES[0]}",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _version(asked: bool) -> None:
    if asked:
        with until_reader_leaves():
            print(f"linfit {linfit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _with_status(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's errors into a message and an exit status, before Typer can handle them its
    own way.
    """

    @wraps(command)
    def guarded(**options: Any) -> None:
        if sys.stdout is None:
            _fail("Standard output is closed. To discard it, use > /dev/null.")
        try:
            command(**options)
            sys.stdout.flush()
        except LinfitError as error:
            _fail(str(error), error.exit_status)
        except MemoryError:
            _fail("Out of memory. Use fewer columns or levels, or allow linfit more memory.")
        except OSError as error:
            if is_closed_pipe(error):  # the reader has all that it wants
                raise typer.Exit from None
            _fail(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")

    return guarded


def _fail(message: str, status: int = 1) -> NoReturn:
    tell("error", message)
    raise typer.Exit(status)


for _module, _command in (fit, fit.fit), (predict, predict.predict), (compare, compare.compare):
    app.command(cls=help.Command, epilog="\n\n".join(["Examples:", *_module.EXAMPLES]))(
        _with_status(_command)
    )


def _run_app() -> None:
    """The help and the version are written outside any command, and that can fail too."""
    try:
        app(prog_name="linfit", windows_expand_args=False)
    except OSError as error:
        tell("error", f"Cannot write the output: {error.strerror or error}.")
        raise SystemExit(1) from None


def run() -> None:
    warnings.simplefilter("ignore", LinfitWarning)  # the reports carry them
    warnings.simplefilter("ignore", RuntimeWarning)  # numpy's: what overflows is left blank
    logging.disable(logging.ERROR)  # Dask narrates what linfit's own message already says
    # The help has characters that a code page may lack.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _run_app()
    except SystemExit as stop:
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError, AttributeError):
                stream.flush()
        # Every file is closed by now. Skipping the interpreter's teardown saves time, and neither
        # a closed pipe nor a thread that is still at work can hold up or spoil the exit.
        os._exit(int(stop.code or 0))
