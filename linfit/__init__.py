"""Linear regression on CSV files and data frames."""

from linfit.errors import DataError, LinfitError, LinfitWarning, ModelError, NoAnswer, UsageError

# Lazy, so that `linfit --help` loads neither pandas nor numpy.
lazy from linfit.api import (
    Comparison,
    GroupedModel,
    Model,
    ModelComparison,
    Sums,
    compare,
    compare_models,
    fit,
    load,
    summarise,
    sweep,
)

__version__ = "0.3.0"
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
    "Sums",
    "UsageError",
    "compare",
    "compare_models",
    "fit",
    "load",
    "summarise",
    "sweep",
]
