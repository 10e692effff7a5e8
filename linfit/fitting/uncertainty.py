"""Runs the pass that the chosen standard errors need, and gives its result to their formula."""

from linfit.accumulate.assembly import Assembly
from linfit.accumulate.residuals import TrainingRows, cluster_scores, robust_meat
from linfit.design.screening import is_missing_label
from linfit.errors import DataError
from linfit.fitting.solving import Solved
from linfit.inference import covariance
from linfit.inference.covariance import Covariance
from linfit.inference.goodness import Goodness
from linfit.notices import Notice, count, note, warning
from linfit.options import FitOptions


def estimate_covariance(
    rows: TrainingRows, solved: Solved, goodness: Goodness, options: FitOptions
) -> tuple[Covariance, list[Notice]]:
    factor, phi, df = solved.problem.factor, solved.solution.phi.high, goodness.df or 0
    bread, kind, notices = factor.root[:, factor.kept], options.inference.se, []
    if not factor.rank or not options.is_robust:
        return covariance.classic(bread, goodness.sigma or 0.0, df), []
    if column := rows.spec.cluster:
        products = cluster_scores(rows, phi, column)
        if len(clusters := products.levels[-1].labels) < 2:
            raise DataError(f"Column {column} has one value only. --cluster needs two or more.")
        if is_missing_label(clusters).any():
            message = f"Rows with no {column} count as a cluster together."
            notices.append(note("missing-level", message))
        scores = Assembly.of(products, rows.layout).scores(len(products.levels) - 1)
        return covariance.clustered(bread, scores, goodness.rows), notices
    power = covariance.LEVERAGE_POWERS.get(kind, 0)
    products = robust_meat(rows, phi, bread, power, solved.problem.is_exact)
    if pinned := goodness.rows - products.rows:
        message = (
            f"The fit passes exactly through {count(pinned, 'row')}, such as a level's only row. "
            f"{kind} has no estimate of their variance, so the errors of their terms are too small."
        )
        notices.append(warning("full-leverage", message))
    meat, correction = Assembly.of(products, rows.layout).full(), goodness.rows / df
    return covariance.robust(bread, meat, correction if kind == "hc1" else 1, df), notices
