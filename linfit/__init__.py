"""Linear regression on CSV files and data frames."""

from importlib import import_module
from typing import TYPE_CHECKING

from linfit.errors import DataError, LinfitError, LinfitWarning, ModelError, NoAnswer, UsageError

if TYPE_CHECKING:
    from linfit.api import (
        Comparison,
        GroupedModel,
        Model,
        ModelComparison,
        compare,
        compare_models,
        fit,
        load,
        sweep,
    )

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "DataError",
    "GroupedModel",
    "LinfitError",
    "LinfitWarning",
    "Model",
    "ModelComparison",
    "ModelError",
    "NoAnswer",
    "UsageError",
    "compare",
    "compare_models",
    "fit",
    "load",
    "sweep",
]


def __getattr__(name: str) -> object:
    # Lazy, so that `linfit --help` loads neither pandas nor numpy.
    if name in __all__:
        return getattr(import_module("linfit.api"), name)
    raise AttributeError(f"module 'linfit' has no attribute {name!r}")
