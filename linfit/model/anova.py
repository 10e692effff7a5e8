"""Type II tests: each term, after all the terms that do not contain it (Fox and Weisberg, An R
Companion to Applied Regression, section 5.3).
"""

from collections.abc import Callable, Sequence

import numpy as np

from linfit.arrays import Ints
from linfit.data.columns import unique_names
from linfit.design.layout import ColumnLayout
from linfit.design.shifts import shift_basis
from linfit.design.terms import Term, term_name
from linfit.inference.distributions import f_p_value
from linfit.inference.wald import Restrictions, ThetaCovariance, wald
from linfit.results import Fit, TermTest, defined

# Refits without some columns, and gives what `wald` would with classic errors.
type Refit = Callable[[Ints], tuple[float, int] | None]


def term_tests(
    fit: Fit, covariance: ThetaCovariance, refit: Refit = lambda _: None
) -> dict[str, TermTest]:
    """Tests each term. `refit` does so for eliminated levels, whose covariance is never formed."""
    layout, spare = fit.recipe.layout, fit.rows_used - (fit.rank or 0)
    terms = [term for term in layout.design.terms if term not in layout.design.absorbed_terms]
    products = [term for term in terms if len(term) > 1]

    def gain(term: Term, classic: bool) -> tuple[float, int]:
        containing = [other for other in products if set(term) < set(other)]
        whole, rest = (
            statistic(columns_of_terms(layout, some), classic)
            for some in ([term, *containing], containing)
        )
        return float(np.maximum(whole[0] - rest[0], 0)), whole[1] - rest[1]

    def statistic(columns: Ints, classic: bool) -> tuple[float, int]:
        listed = columns - layout.listed.start
        if np.isnan(covariance.root[listed]).any() and (found := refit(columns)):
            return found if classic else (np.nan, found[1])
        return wald(fit.coefficients, covariance, Restrictions.all_zero(listed), classic)

    tests, tested = {}, list(filter(None, terms))
    for term, name in zip(tested, unique_names(map(term_name, tested))):
        explained, df = gain(term, classic=True)
        f = (explained if fit.se == "classic" else gain(term, classic=False)[0]) / (df or np.nan)
        share = explained / (explained + spare) if df else np.nan
        # Two-stage least squares does not minimise Σe², so a term has no sum of squares.
        if fit.instruments:
            share = explained = np.nan
        figures = f, f_p_value(f, df, fit.df or 0), share, explained * (fit.sigma or 0.0) ** 2
        tests[name] = TermTest(df, *map(defined, figures))
    return tests


def columns_of_terms(layout: ColumnLayout, terms: Sequence[Term]) -> Ints:
    runs = (np.arange(*layout.bounds[layout.term_numbers[term] :][:2]) for term in terms)
    return np.concatenate([np.arange(0), *runs])


def covariance_from_recipe(fit: Fit) -> ThetaCovariance | None:
    """θ's covariance from that of φ, if the recipe holds that and all the relations among the
    columns.
    """
    root, probes = fit.recipe.covariance_root, fit.recipe.probes
    probes = np.zeros((len(fit.coefficients), 0)) if probes is None else probes
    if root is None or fit.std_errors is None or probes.shape[1] != len(fit.redundant):
        return None
    basis = shift_basis(fit.recipe.layout)
    root, relations = basis.times(root), basis.times(probes)
    is_redundant = np.isin(fit.recipe.layout.names, fit.redundant)
    root = np.where((np.isnan(fit.std_errors) & ~is_redundant)[:, None], np.nan, root)
    # An error is inversely as its column's size, and a redundant column is as large as its peers.
    sizes = np.nan_to_num(1 / np.where(fit.std_errors > 0, fit.std_errors, np.nan))
    parts = np.abs(relations * sizes[:, None]).max(axis=0)
    own = np.abs(relations[is_redundant]).max(axis=0, initial=0)
    sizes[is_redundant] = np.where(parts > 0, parts, 1) / np.where(own > 0, own, 1)
    return ThetaCovariance(root, root if fit.se == "classic" else None, relations, sizes)
