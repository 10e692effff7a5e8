"""linfit as plain functions. Keywords mirror the command line's options."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linfit.design.passes import Runner, Threads
from linfit.errors import UsageError
from linfit.model import comparison, file, fitting
from linfit.model.comparison import Comparison
from linfit.model.model import Model, Place
from linfit.model.prediction import Prediction
from linfit.model.study import Study
from linfit.model.sweep import sweep
from linfit.notices import pass_on
from linfit.options import Options, PredictOptions, check_alpha, require
from linfit.reading.csv_table import CsvTable
from linfit.reading.frame_table import FrameTable
from linfit.reading.source import Source

__all__ = ["Comparison", "Model", "compare", "fit", "load", "stream_predictions", "sweep"]

Data = pd.DataFrame | Place | Sequence[Place]


def fit(data: Data, **options: Any) -> Model:
    """Fit a linear regression to a data frame, a CSV file, or several files as one table.

    Raises NoAnswer if descent fails, or if `strict` meets a warning.
    """
    started = time.perf_counter()
    with _study(data, Options(**options)) as study:
        model = fitting.fit(study, started)
    pass_on(model.notices)
    return model


def compare(data: Data, alpha: float | Sequence[float] | None = None, **options: Any) -> Comparison:
    """Solve by the normal equation, by self-tuning descent, and by the textbook rule at each α."""
    alphas = np.atleast_1d(() if alpha is None else alpha).tolist()
    checked = Options(**options, method="gd")  # so that a wide file's rows are kept for descent
    for value in alphas:
        check_alpha(value)
    with _study(data, checked) as study:
        result = comparison.compare(study, alphas)
    pass_on(result.notices, checked.strict)
    return result


def load(path: Place) -> Model:
    """Read a model that `Model.save` or `linfit fit -o` wrote."""
    return Model(**vars(file.load(Source.of(path))))


def stream_predictions(
    model: Model, data: Sequence[Place | Source], scoring: bool = False, **options: Any
) -> Prediction:
    """Predictions block by block, for files of any length."""
    return Prediction(model, data, PredictOptions(**options), scoring)


@contextmanager
def _study(data: Data, options: Options) -> Iterator[Study]:
    started = time.perf_counter()
    portable = replace(options, scheduler=None)  # these travel to the workers; a client cannot
    with _runner(data, portable, options.scheduler) as runner:
        yield Study(runner, portable, time.perf_counter() - started)


@contextmanager
def _runner(data: Data, options: Options, scheduler: Any) -> Iterator[Runner]:
    if isinstance(data, pd.DataFrame):
        require(scheduler is None, "A data frame cannot run on a cluster. Give files.")
        yield Threads(FrameTable(data, options))
        return
    places = list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    require(places, "No data was given.")
    require(
        sum(isinstance(place, str) and place == "-" for place in places) < 2,
        "Standard input can be read only once.",
    )
    if scheduler is None:
        yield Threads(CsvTable([Source.of(place) for place in places], options))
        return
    try:
        from linfit.design.cluster import connect
    except ImportError as error:
        raise UsageError(
            f"--scheduler needs Dask ({error}). In linfit's folder, run: pip install '.[cluster]'"
        ) from None
    with connect(scheduler, [_shared_path(place) for place in places], options) as cluster:
        yield cluster


def _shared_path(place: Any) -> str:
    is_path = isinstance(place, str | os.PathLike) and place != "-"
    require(
        is_path and (os.path.isfile(place) or os.path.isdir(place) or not os.path.exists(place)),
        "A cluster's workers cannot read standard input or a pipe on this machine. "
        "Give paths or URLs that they can see.",
    )
    return str(place)
