"""Lets long work say how far it is, without knowing who is watching."""

from collections.abc import Callable
from contextvars import ContextVar

type Watcher = Callable[[str, float | None], None]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def tell(activity: str, share_done: float | None = None) -> None:
    if watch := watcher.get():
        watch(activity, share_done)
