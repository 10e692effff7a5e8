"""Turns a factorisation into linear relations among the user's terms."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import CANCELLED
from linfit.solver.problem import Problem

INFLATION_LIMIT = 1e4  # the other columns explain all but 1% of such a column's spread
_CONSTANT_ROUNDING = 1e-13  # of the addends that cancel in an equation's constant
_EXACT_SHOWN, _NEAR_SHOWN = 1e-6, 1e-3  # smaller shares are left out of an equation
# A new row breaks a relation by this much of the column's spread, or of the largest addend. Both
# are 100 times the tolerances at which the relation was found.
_BREACH_OF_SPREAD, _BREACH_OF_ADDEND = 1e-5, 1e-8
_LEVEL_PROBE = 1e3  # far above 1 for a row that breaks a relation, and its error far below
_PROBES = 4  # a breach would have to escape each of them


@dataclass(frozen=True)
class Relation:
    """Something equals `constant + Σ coefficient · term`."""

    terms: Ints
    coefficients: Floats
    constant: float


def relation(problem: Problem, coefficients: Floats, smallest: float, offset: float) -> Relation:
    """The combination `offset + Xφ` in the user's terms, less those that add under `smallest`."""
    # Terms go first as shifted, since a small higher one can spill a lot onto the lower ones.
    is_felt = np.abs(coefficients) * problem.deviations[:-1] > smallest
    theta = problem.basis.times(coefficients * is_felt)
    raw_means = problem.basis.inverse.transposed.times(problem.means[:-1])
    sizes = np.sqrt(problem.raw_variances) if problem.has_intercept else problem.deviations[:-1]
    matters = np.abs(theta) * sizes > smallest
    constant = offset + coefficients[~is_felt] @ problem.means[:-1][~is_felt]
    constant += theta[~matters] @ raw_means[~matters]
    rounding = _CONSTANT_ROUNDING * max(np.abs(theta * raw_means).max(), abs(offset))
    is_real = problem.has_intercept and abs(constant) > max(smallest, rounding)
    return Relation(np.flatnonzero(matters), theta[matters], float(constant) if is_real else 0.0)


def _explain(problem: Problem, term: int, null: Floats, precision: float) -> Relation:
    """Writes a term as a combination of the others, from v with Xv ≈ 0 and 1 at that term."""
    itself = problem.basis.inverse.times(np.eye(1, len(problem), term)[0])  # unshifted
    others = itself - null / (problem.basis.times(null)[term] or 1.0)
    found = relation(problem, others, precision * problem.deviations[term], 0.0)
    is_other = found.terms != term
    share = 1 - found.coefficients[~is_other].sum()
    return Relation(
        found.terms[is_other], found.coefficients[is_other] / share, found.constant / share
    )


def _null_vector(problem: Problem, factor: Factor, left_out: Floats) -> Floats:
    """v with Xv = 0, from its values at the columns that were left out."""
    return left_out - factor.solve(problem.times(left_out))


def explain_redundant(problem: Problem, factor: Factor, term: int) -> Relation:
    """Writes a redundant term as a combination of terms that were kept."""
    null, spilled_onto = factor.relations.get(term), set(problem.basis.rows.tolist()) - {term}
    if null is None:
        null = _null_vector(problem, factor, np.eye(1, len(problem), term)[0])
    for other in sorted(spilled_onto & factor.relations.keys(), reverse=True):
        null = null - problem.basis.times(null)[other] * factor.relations[other]
    return _explain(problem, term, null, _EXACT_SHOWN)


def near_relations(
    problem: Problem, factor: Factor, families: Ints, degrees: Ints
) -> Iterator[tuple[int, float, Relation]]:
    """Terms with a great variance inflation: each with that, and what nearly explains it.

    Inflation within a family, such as one column's powers or levels, is expected and not counted.
    """
    inverse_diagonal = np.vecdot(factor.root, factor.root)
    inflation = inverse_diagonal * problem.centred_squares[:-1]
    unexplained = np.zeros(len(problem), bool)
    unexplained[factor.examined] = inflation[factor.examined] > INFLATION_LIMIT
    for family in np.unique(families[unexplained]):
        members = np.flatnonzero((families == family) & factor.kept)
        if len(members) > 1:
            within = _inflation_among(problem, members)
            unexplained[members] &= inflation[members] > INFLATION_LIMIT * within
    # Plain columns come first: their relations are the simpler, and explain those of their powers.
    for term in sorted(np.flatnonzero(unexplained)[::-1].tolist(), key=degrees.__getitem__):
        if unexplained[term]:
            null = factor.root @ factor.root[term] / inverse_diagonal[term]
            found = _explain_nearly(problem, term, null, inflation[term])
            unexplained[found.terms] = False
            if len(plain := found.terms[degrees[found.terms] <= degrees[term]]) < len(found.terms):
                found = _plainer(problem, term, plain) or found
            yield term, float(inflation[term]), found


def _explain_nearly(problem: Problem, term: int, null: Floats, inflation: float) -> Relation:
    return _explain(problem, term, null, max(_NEAR_SHOWN, 3 / np.sqrt(inflation)))


def _plainer(problem: Problem, term: int, others: Ints) -> Relation | None:
    """Explains a term by these others alone, if they do nearly as well as with their powers."""
    among = np.union1d(others, np.arange(int(problem.has_intercept)))
    products = problem.gram.columns(np.append(among, term))[np.append(among, term)]
    sizes = np.sqrt(products.diagonal()[:-1])
    scaled = products[:-1, :-1] / np.outer(sizes, sizes)
    blend = np.linalg.lstsq(scaled, products[-1, :-1] / sizes)[0] / sizes
    left = max(products[-1, -1] - blend @ products[-1, :-1], CANCELLED * products[-1, -1])
    if (inflation := problem.centred_squares[term] / left) <= INFLATION_LIMIT:
        return None
    null = np.eye(1, len(problem), term)[0]
    null[among] = -blend
    return _explain_nearly(problem, term, null, inflation)


def _inflation_among(problem: Problem, members: Ints) -> Floats:
    gram = problem.gram.columns(members)[members]
    if problem.has_intercept:
        gram = gram - np.outer(problem.sums[members], problem.means[members])
    scale = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    return np.asarray((vectors**2 / np.maximum(np.abs(values), 1e-17)).sum(axis=1))


def relation_probes(problem: Problem, factor: Factor) -> Floats:
    """(n, k) columns P such that ‖xP‖ > 1 if row x breaks a relation that held in training.

    A few random blends of the relations do as well as all of them, however many there are.
    """
    spare = ~factor.kept
    spare[list(factor.relations)] = False
    probes = [_listed_probes(problem, factor)] if factor.relations else []
    if spare.any():  # among eliminated levels, whose relations are too many to list
        totals = np.add.reduceat(problem.gram.diagonal, problem.bounds[:-1]) / problem.weight
        sizes = np.repeat(np.sqrt(np.where(totals > 0, totals, 1)), np.diff(problem.bounds))
        blend = np.random.default_rng(0).uniform(1, 1e3, len(problem)) * _LEVEL_PROBE
        probes.append(_null_vector(problem, factor, spare * blend / sizes)[:, None])
    return np.hstack([np.zeros((len(problem), 0)), *probes])


def _listed_probes(problem: Problem, factor: Factor) -> Floats:
    relations = np.column_stack(list(factor.relations.values()))
    sizes = np.sqrt(problem.gram.diagonal[:-1] / problem.weight)
    own = problem.deviations[list(factor.relations)]
    slack = np.maximum(
        _BREACH_OF_SPREAD * own, _BREACH_OF_ADDEND * np.abs(relations * sizes[:, None]).max(axis=0)
    )
    relations = relations / np.where(slack > 0, slack, 1e-12)
    if relations.shape[1] <= _PROBES:
        return relations
    shape = relations.shape[1], _PROBES
    blends: Floats = np.random.default_rng(0).normal(0, _PROBES**-0.5, shape)
    return np.asarray(relations @ blends)
