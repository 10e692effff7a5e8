"""One family of errors. Each message names the cause and the fix."""

from typing import Any


class LinfitError(Exception):
    """Anything that stops linfit for a reason that the user can act on."""

    exit_status = 1


class DataError(LinfitError):
    """The data is damaged, ambiguous, or unfit for the model asked for."""


class Misread(DataError):
    """An error that rests on a guess from the opening rows, which the whole may overturn."""

    def __init__(self, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.column = column


class ModelError(LinfitError):
    """A model file cannot be read."""


class UsageError(LinfitError):
    """The options are wrong or contradict each other."""

    exit_status = 2


class NeedsRows(UsageError):
    """Something was asked of saved sums that only the rows can answer."""

    def __str__(self) -> str:
        return f"{self.args[0]} needs the rows, and the sums do not hold them. Fit the data files."


class NoAnswer(LinfitError):
    """There is no trustworthy answer. `model` is the untrusted one, if there is any."""

    exit_status = 3

    def __init__(self, message: str, model: Any = None) -> None:
        super().__init__(message)
        self.model = model


class LinfitWarning(UserWarning):
    """How a notice of level `warning` reaches a Python caller."""
