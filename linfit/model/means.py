"""Each level's adjusted mean, and the differences between them.

These are estimated marginal means (Searle, Speed and Milliken, 1980), as R's emmeans gives them:
the mean prediction over every combination of the other categories, with each number at its mean.
That is linear in θ, so no grid of combinations is ever made.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.sparse import csr_array

from linfit.arrays import Floats, Mask, Texts
from linfit.data.columns import Column, Names
from linfit.data.rows import Rows
from linfit.design.contrasts import sorted_order
from linfit.design.layout import ColumnLayout, split_labels
from linfit.design.matrix import numeric_product
from linfit.design.shifts import shift_basis
from linfit.design.terms import categories
from linfit.inference.distributions import coefficient_table, tukey_p_values
from linfit.inference.wald import ThetaCovariance
from linfit.notices import Notice, count, listing, note, warning
from linfit.options import require
from linfit.results import Fit, LevelMean, LevelPair, defined

MOST_PAIRED = 20  # levels, which have 190 pairs
_MOST_CELLS = 30_000_000  # of L, which has a row for each level and a column for each coefficient


@dataclass(frozen=True)
class AdjustedMeans:
    column: str
    means: list[LevelMean]
    pairs: list[LevelPair]
    notices: list[Notice]


def adjusted_means(fit: Fit, covariance: ThetaCovariance, name: str) -> AdjustedMeans:
    layout, levels = fit.recipe.layout, _levels_by_column(fit.recipe.layout)
    column = _category(fit, name)
    names = [level or "(blank)" for level in levels[column].to_pylist()]
    require(
        len(names) * len(layout) <= _MOST_CELLS,
        f"--means: {count(len(names), 'level')} beside {count(len(layout), 'term')} are too many. "
        "Use predict on the rows that you need.",
    )
    weights, is_complete = _weights(fit, column, levels)
    means, errors = _estimates(fit, covariance, weights, is_complete)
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
        gaps, errors = _estimates(fit, covariance, weights[later] - weights[earlier], both)
        t_values = gaps / np.where(errors > 0, errors, np.nan)
        p_values = tukey_p_values(t_values, len(names), fit.df or 0)
        pairs = [
            LevelPair(names[b], names[a], *map(defined, own))
            for a, b, *own in zip(earlier, later, gaps, errors, p_values)
        ]
    found = [LevelMean(level, *map(defined, own)) for level, own in zip(names, figures)]
    return AdjustedMeans(column, found, pairs, notices)


def _category(fit: Fit, name: str) -> str:
    design = fit.recipe.layout.design
    listed = design.categorical[: len(design.categorical) - design.absorbed]
    known = list(dict.fromkeys(own for term in listed for own in categories(term)))
    found = Names([Column(own) for own in known]).get(str(name), by_position=False)
    fix = f"Its categories are {listing(known)}" if known else "Name it in --categorical"
    require(found, f"--means: {name} is not a category among the model's terms. {fix}.")
    require(
        not design.level_tests,
        "--means cannot average over a comparison of labels. Make that column a term of its own.",
    )
    assert found
    return found.name


def _levels_by_column(layout: ColumnLayout) -> dict[str, Texts]:
    """Each category's levels, in the order of its own term if it has one."""
    found: dict[str, Texts] = {}
    terms = zip(layout.design.categorical, layout.baselines, layout.levels)
    for term, *labels in sorted(terms, key=lambda own: len(categories(own[0]))):
        names = categories(term)
        for name, part in zip(names, split_labels(pa.concat_arrays(labels), len(names))):
            own = part.unique()
            found.setdefault(name, own.take(sorted_order(own, 1, ())) if names[1:] else own)
    return found


def _weights(fit: Fit, column: str, levels: dict[str, Texts]) -> tuple[Floats, Mask]:
    """Each level's mean row of the shifted X, and whether all that it averages over was seen."""
    layout, own = fit.recipe.layout, levels[column]
    means = {c.name: c.mean for c in fit.recipe.inputs if c.name in layout.design.measured}
    require(None not in means.values(), "--means needs the columns' means. Fit the model again.")
    values = np.array(list(means.values()), float).reshape(-1, 1)
    point = Rows({name: j for j, name in enumerate(means)}, values, {})
    weights, is_complete = np.zeros((len(own), len(layout))), np.ones(len(own), bool)
    labelled = iter(zip(layout.levels, layout.baselines))
    for term, start, stop in zip(layout.design.terms, layout.bounds, layout.bounds[1:]):
        product, names = numeric_product(term, point), categories(term)
        cells = math.prod(len(levels[name]) for name in names if name != column)
        share = (1.0 if product is None else product[0]) / cells
        labels = pa.concat_arrays(next(labelled)) if names else None
        if column in names:
            owners = np.asarray(
                pc.index_in(split_labels(labels, len(names))[names.index(column)], own)
            )
            weights[owners[: stop - start], np.arange(start, stop)] = share
            is_complete &= np.bincount(owners, minlength=len(own)) == cells
        elif term in layout.design.absorbed_terms:  # over the combinations that occur
            weights[:, start:stop] = 1 / (stop - start + 1)
        else:
            weights[:, start:stop] = share
            is_complete &= labels is None or len(labels) == cells
    return weights, is_complete


def _estimates(
    fit: Fit, covariance: ThetaCovariance, weights: Floats, is_complete: Mask
) -> tuple[Floats, Floats]:
    """Lφ and its standard error, for each row of L. NaN is unknown."""
    recipe, layout = fit.recipe, fit.recipe.layout
    if recipe.probes is not None:
        is_complete = is_complete & (np.square(weights @ recipe.probes).sum(axis=1) <= 1)
    unshifted = shift_basis(layout).inverse.transposed.times(weights.T).T
    # A sparse product, so that an unknown error counts only where its coefficient has a weight.
    errors = np.linalg.norm(csr_array(unshifted[:, layout.listed]) @ covariance.root, axis=1)
    errors[np.delete(unshifted, layout.listed, axis=1).any(axis=1)] = np.nan
    if recipe.covariance_root is not None:  # in which no digits cancel
        errors = 0 * errors + np.linalg.norm(weights @ recipe.covariance_root, axis=1)
    return np.where(is_complete, weights @ recipe.phi, np.nan), np.where(
        is_complete, errors, np.nan
    )
