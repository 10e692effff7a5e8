"""Shifts variables towards their middle, so that offsets and powers cost no digits.

The solvers then find φ, the coefficients of the shifted terms, and θ = Tφ gives the user's.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Literal

import numpy as np

from linfit.arrays import Floats
from linfit.design.expressions import Expression
from linfit.design.terms import Design, Term, Variable, categories, numeric_part
from linfit.linalg.double_double import power_above

type Shifts = Literal["all", "dense", "linear"]  # which terms may be shifted


def round_centres(mean: Floats, deviation: Floats) -> Floats:
    """Numbers near the means with few significant bits, which therefore subtract exactly."""
    step = power_above(deviation) / 16
    return np.where(deviation > 0, np.round(mean / step) * step, mean)


def opening_centres(values: Floats) -> tuple[Floats, Floats]:
    """Gives two centres for each column: a round one near its mean, and that again only if
    subtracting it is exact, or else 0.
    """
    known = np.isfinite(values)
    count = known.sum(axis=1)
    low, high = np.minmax(values, axis=1, where=known, initial=(np.inf, -np.inf))
    mean = values.sum(axis=1, where=known) / count
    deviation = np.sqrt(np.square(values - mean[:, None]).sum(axis=1, where=known) / count)
    centre = np.where(low == high, low, round_centres(mean, deviation))
    centre = np.where(np.isfinite(centre), centre, 0.0)
    # x − c is exact from c/2 outwards. A column that reaches nearer to 0 has no offset to fear.
    exact = np.where(centre > 0, low >= centre / 2, high <= centre / 2)
    return centre, np.where(exact, centre, 0.0)


def shiftable(design: Design, shifts: Shifts) -> list[bool]:
    """Says which terms may be shifted: those whose expansion has only terms of the model."""
    present = set(map(frozenset, design.terms))

    @cache
    def is_complete(term: frozenset[Variable]) -> bool:
        return term in present and all(is_complete(_lowered(term, v)) for v in term)

    return [
        design.has_intercept
        if is_linear(term)
        else (shifts == "all" or (shifts == "dense" and not categories(term)))
        and is_complete(frozenset(term))
        for term in design.terms
    ]


def curved_sources(design: Design, shifts: list[bool]) -> set[Expression]:
    """The sources of shifted powers and products, which need a centre wherever they lie."""
    terms = (term for term, shift in zip(design.terms, shifts) if shift and not is_linear(term))
    return {variable.source for term in terms for variable in numeric_part(term)}


def is_linear(term: Term) -> bool:
    return len(term) == 1 and term[0].power == 1


def _lowered(term: frozenset[Variable], variable: Variable) -> frozenset[Variable]:
    lower = {replace(variable, power=variable.power - 1)} if variable.power > 1 else set()
    return term - {variable} | lower


def centred(design: Design, shifts: list[bool], centres: Mapping[Expression, float]) -> Design:
    """The design with the given centres in the terms that may shift, and in the target."""

    def moved(v: Variable) -> Variable:
        if v.categorical or centres.get(v.source, v.centre) == v.centre:
            return v
        return Variable(v.source, v.power, centre=centres[v.source])

    terms = tuple(tuple(map(moved, t)) if shift else t for t, shift in zip(design.terms, shifts))
    target = moved(design.target) if design.has_intercept else design.target
    return replace(design, terms=terms, target=target)


def recentred(design: Design, shifts: Shifts, like: Design) -> Design:
    """The design about the centres that another has for the same variables."""
    variables = (v for term in (*like.terms, (like.target,)) for v in numeric_part(term))
    return centred(
        design, shiftable(design, shifts), {v.source: v.centre for v in variables if v.centre}
    )


def expansion(term: Term) -> Iterator[tuple[frozenset[Variable], Fraction, int]]:
    """The lower terms in a shifted term: each with its coefficient, and how many degrees lower."""
    shifted = [variable for variable in numeric_part(term) if variable.centre]
    fixed = frozenset(term) - set(shifted)
    for powers in product(*(range(variable.power + 1) for variable in shifted)):
        pairs = list(zip(shifted, powers))
        if lost := sum(variable.power - power for variable, power in pairs):
            coefficient = math.prod(
                (math.comb(v.power, p) * Fraction(-v.centre) ** (v.power - p) for v, p in pairs),
                start=Fraction(1),
            )
            yield fixed | {Variable(v.source, p) for v, p in pairs if p}, coefficient, lost
