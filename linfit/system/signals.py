"""Ends the command when a signal asks it to, leaving nothing half done.

Python's way is to raise an exception in whatever code is running. A finaliser swallows that, and
an import or a lock turns it into another error, so here the handler tidies up and exits itself.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_GRACE_SECONDS = 5
_unfinished: list[Callable[[], object]] = []


@contextmanager
def tidying(tidy: Callable[[], object]) -> Iterator[None]:
    """Like `finally`, but also when a signal ends the command. It may call `tidy` twice."""
    _unfinished.append(tidy)
    try:
        yield
    finally:
        try:
            tidy()
        finally:
            _unfinished.remove(tidy)


def exit_on_signals() -> None:
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)  # Windows has no SIGHUP
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _exit)


def _exit(number: int, _frame: object) -> NoReturn:
    # Tidying could wait for a lock that the interrupted code holds.
    threading.Timer(_GRACE_SECONDS, os._exit, [128 + number]).start()
    for tidy in _unfinished[::-1]:
        with suppress(Exception):
            tidy()
    os._exit(128 + number)
