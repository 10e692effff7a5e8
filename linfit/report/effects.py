"""What each feature does to the prediction, with the others at their averages."""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.design.terms import Term, categories, columns_of, numeric_part
from linfit.inference.distributions import t_critical
from linfit.model.averaging import MOST_CELLS, Averager
from linfit.model.model import Model
from linfit.results import Input

MOST_FEATURES = 12  # that get a sentence or a chart
_MOST_SLOPES = 6  # levels that each get their own, where a feature interacts with a category


@dataclass(frozen=True)
class Feature:
    name: str
    terms: list[Term]  # those that it is part of
    column: Input | None  # None for a category
    by: str | None = None  # a small category on which its effect depends

    @property
    def is_date(self) -> bool:
        return bool(self.column and self.column.has_days)

    @property
    def partners(self) -> list[str]:
        """The other features that it interacts with."""
        named = (
            name for t in self.terms for name in (*categories(t), *columns_of(numeric_part(t)))
        )
        return [name for name in dict.fromkeys(named) if name != self.name]


class Effects(Averager):
    def __init__(self, model: Model) -> None:
        super().__init__(model, model.theta_covariance)
        terms: dict[tuple[str, bool], list[Term]] = {}
        strengths = np.abs(np.nan_to_num(model.columns()["t_value"], nan=0.0)) + (
            model.coefficients != 0
        )
        strongest: dict[tuple[str, bool], float] = {}
        design, bounds = self.layout.design, self.layout.bounds - self.layout.listed.start
        for term, start, stop in zip(
            design.terms[: len(design.terms) - design.absorbed], bounds, bounds[1:]
        ):
            numbers = columns_of(numeric_part(term))
            for key in (*((n, True) for n in numbers), *((n, False) for n in categories(term))):
                terms.setdefault(key, []).append(term)
                strongest[key] = max(
                    strongest.get(key, 0), strengths[max(start, 0) : stop].max(initial=0)
                )
        chosen = sorted(terms, key=lambda key: -strongest[key])[:MOST_FEATURES]
        self.others = len(terms) - len(chosen)  # how many features are left untold
        self.features = [self._feature(*key, terms[key]) for key in terms if key in chosen]

    def _feature(self, name: str, is_number: bool, terms: list[Term]) -> Feature:
        crossed = (own for term in terms for own in categories(term) if own != name)
        by = next((own for own in crossed if len(self.levels[own]) <= _MOST_SLOPES), None)
        return Feature(name, terms, self.inputs[name] if is_number else None, by)

    def can_hold(self, rows: int) -> bool:
        return rows * len(self.layout) <= MOST_CELLS

    def with_limits(self, weights: Floats, is_known: Mask | bool = True) -> Floats:
        """The lower limit, the estimate and the upper limit, for each row of L."""
        found, errors = self.estimates(weights, is_known)
        margins = errors * (t_critical(self.fit.level, self.fit.df) if self.fit.df else np.nan)
        return np.array([found - margins, found, found + margins])

    def predictions(self, weights: Floats, is_known: Mask | bool = True) -> Floats:
        return self.with_limits(weights, is_known) + self.layout.design.target.centre
