"""Predictions that are averaged over the categories, with each number at its mean unless given.

These are estimated marginal means (Searle, Speed and Milliken, 1980), as R's emmeans gives them.
Such an average is linear in θ, so no grid of combinations is ever made.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.sparse import csr_array

from linfit.arrays import Floats, Mask, Texts
from linfit.data.rows import Rows
from linfit.design.contrasts import sorted_order
from linfit.design.layout import split_labels
from linfit.design.matrix import JOINT, numeric_product
from linfit.design.shifts import shift_basis
from linfit.design.terms import categories
from linfit.inference.wald import ThetaCovariance
from linfit.results import Fit, Input

MOST_CELLS = 30_000_000  # of L, which has a column for each coefficient


@dataclass(frozen=True)
class MeanRows:
    weights: Floats  # (levels, points, n): each is a mean row of the shifted X
    has_own_cells: Mask  # for each level, whether it occurs with all that it is crossed with
    has_other_cells: bool  # whether every combination in the other terms occurs


class Averager:
    def __init__(self, fit: Fit, covariance: ThetaCovariance | None) -> None:
        self.fit, self._covariance, self.layout = fit, covariance, fit.recipe.layout
        self.inputs = {own.name: own for own in fit.recipe.inputs}

    @cached_property
    def levels(self) -> dict[str, Texts]:
        """Each category's levels, in the order of its own term if it has one."""
        found: dict[str, Texts] = {}
        terms = zip(self.layout.design.categorical, self.layout.baselines, self.layout.levels)
        for term, *labels in sorted(terms, key=lambda own: len(categories(own[0]))):
            names = categories(term)
            for name, part in zip(names, split_labels(pa.concat_arrays(labels), len(names))):
                if name not in found:
                    found[name] = (
                        (own := part.unique()).take(sorted_order(own, 1, ())) if names[1:] else part
                    )
        return found

    @cached_property
    def listed_categories(self) -> list[str]:
        design = self.layout.design
        listed = design.categorical[: len(design.categorical) - design.absorbed]
        return list(dict.fromkeys(name for term in listed for name in categories(term)))

    def names(self, category: str) -> list[str]:
        return [level or "(blank)" for level in self.levels[category].to_pylist()]

    def rows(
        self,
        category: str | None = None,
        at: Mapping[str, Floats] = frozendict(),
        held: Mapping[str, int] = frozendict(),
    ) -> MeanRows:
        """For each level of a category, and each value that is given for a numeric column.

        A category that is `held` stays at its level of that number.
        """
        layout, levels, design = self.layout, self.levels, self.layout.design
        size, count = (
            max(map(len, at.values()), default=1),
            len(levels[category]) if category else 1,
        )
        values = [
            at.get(name, np.full(size, middle(self.inputs[name]))) for name in design.measured
        ]
        unmatched = {test.column: pa.repeat(JOINT, size) for test in design.level_tests}
        index = {name: j for j, name in enumerate(design.measured)}
        points = Rows(index, np.reshape(values, (-1, size)), unmatched)
        weights, has_own, has_others = (
            np.zeros((count, size, len(layout))),
            np.ones(count, bool),
            True,
        )
        labelled = iter(zip(layout.levels, layout.baselines))
        for term, start, stop in zip(design.terms, layout.bounds, layout.bounds[1:]):
            product, names = numeric_product(term, points), categories(term)
            product = np.ones(size) if product is None else product
            cells = math.prod(len(levels[name]) for name in names if name not in (category, *held))
            labels = pa.concat_arrays(next(labelled)) if names else [""]
            parts, is_taken = (
                dict(zip(names, split_labels(labels, len(names)) if names else ())),
                np.ones(len(labels), bool),
            )
            for name in held.keys() & parts.keys():
                is_taken &= np.asarray(pc.equal(parts[name], levels[name][held[name]]))
            shares = is_taken[: stop - start, None] * product
            if category and category in parts:
                owners = np.asarray(pc.index_in(parts[category], levels[category]))
                weights[owners[: stop - start], :, np.arange(start, stop)] = shares / cells
                has_own &= np.bincount(owners[is_taken], minlength=count) == cells
            else:  # over the combinations that occur
                weights[..., start:stop] = shares.T / max(is_taken.sum(), 1)
                has_others &= int(is_taken.sum()) == cells or term in design.absorbed_terms
        return MeanRows(weights, has_own, has_others)

    def estimates(self, weights: Floats, is_known: Mask | bool = True) -> tuple[Floats, Floats]:
        """Lφ and its standard error, for each row of L. NaN is unknown."""
        recipe, layout, errors = self.fit.recipe, self.layout, np.full(len(weights), np.nan)
        if recipe.probes is not None:
            is_known = is_known & (np.square(weights @ recipe.probes).sum(axis=1) <= 1)
        if self._covariance:
            unshifted = shift_basis(layout).inverse.transposed.times(weights.T).T
            # A sparse product, so that an unknown error counts only where its θ has a weight.
            listed = csr_array(unshifted[:, layout.listed])
            errors = np.linalg.norm(listed @ self._covariance.root, axis=1)
            errors[np.delete(unshifted, layout.listed, axis=1).any(axis=1)] = np.nan
        if recipe.covariance_root is not None:  # in which no digits cancel
            errors = 0 * errors + np.linalg.norm(weights @ recipe.covariance_root, axis=1)
        return np.where(is_known, weights @ recipe.phi, np.nan), np.where(is_known, errors, np.nan)


def middle(column: Input) -> float:
    """Its mean, or the middle of its range in a model that kept none."""
    if column.mean is None or math.isnan(column.mean):
        return ((column.low or 0.0) + (column.high or 0.0)) / 2
    return column.mean
