"""Each level's adjusted mean, and the differences between them."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from linfit.data.columns import Column, Names
from linfit.inference.distributions import coefficient_table, tukey_p_values
from linfit.inference.wald import ThetaCovariance
from linfit.model.averaging import MOST_CELLS, Averager
from linfit.notices import Notice, count, listing, note, warning
from linfit.options import require
from linfit.results import Fit, LevelMean, LevelPair, defined

MOST_PAIRED = 20  # levels, which have 190 pairs


@dataclass(frozen=True)
class AdjustedMeans:
    column: str
    means: list[LevelMean]
    pairs: list[LevelPair]
    notices: list[Notice]


def adjusted_means(fit: Fit, covariance: ThetaCovariance, name: str) -> AdjustedMeans:
    layout, averager = fit.recipe.layout, Averager(fit, covariance)
    column = _category(averager, name)
    names = averager.names(column)
    require(
        len(names) * len(layout) <= MOST_CELLS,
        f"--means: {count(len(names), 'level')} beside {count(len(layout), 'term')} are too many. "
        "Use predict on the rows that you need.",
    )
    rows = averager.rows(column)
    weights, is_complete = rows.weights[:, 0], rows.has_own_cells & rows.has_other_cells
    means, errors = averager.estimates(weights, is_complete)
    table = coefficient_table(means + layout.design.target.centre, errors, fit.df, fit.level)
    figures = np.array([table[key] for key in ("theta", "std_err", "lower", "upper")]).T
    notices, pairs = [], []
    if unknown := [names[level] for level in np.flatnonzero(np.isnan(means))]:
        message = (
            f"The adjusted mean cannot be estimated for {listing(unknown)}: some combination of "
            "levels that it averages over has no rows, or some terms repeat others."
        )
        notices.append(warning("not-estimable", message))
    if len(names) > MOST_PAIRED:
        message = f"{column} has over {MOST_PAIRED} levels, so pairs are not listed. Use --test."
        notices.append(note("not-tested", message))
    elif len(names) > 1:
        earlier, later = np.array(list(combinations(range(len(names)), 2))).T
        both = is_complete[earlier] & is_complete[later]
        gaps, errors = averager.estimates(weights[later] - weights[earlier], both)
        t_values = gaps / np.where(errors > 0, errors, np.nan)
        p_values = tukey_p_values(t_values, len(names), fit.df or 0)
        pairs = [
            LevelPair(names[b], names[a], *map(defined, own))
            for a, b, *own in zip(earlier, later, gaps, errors, p_values)
        ]
    found = [LevelMean(level, *map(defined, own)) for level, own in zip(names, figures)]
    return AdjustedMeans(column, found, pairs, notices)


def _category(averager: Averager, name: str) -> str:
    known, design = averager.listed_categories, averager.layout.design
    found = Names([Column(own) for own in known]).get(str(name), by_position=False)
    fix = f"Its categories are {listing(known)}" if known else "Name it in --categorical"
    require(found, f"--means: {name} is not a category among the model's terms. {fix}.")
    require(
        not design.level_tests,
        "--means cannot average over a comparison of labels. Make that column a term of its own.",
    )
    require(
        not np.isnan(np.array([averager.inputs[own].mean for own in design.measured], float)).any(),
        "--means needs the columns' means, which this model lacks. Fit it again with --means.",
    )
    assert found
    return found.name
