"""The covariance of φ, as a root C with CCᵀ = cov: classic, robust or clustered."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from linfit.arrays import Floats
from linfit.design.coding import Placed
from linfit.design.digest import Observed
from linfit.design.matrix import Group
from linfit.design.screening import is_missing_label
from linfit.design.summary import Summary, merge, summarise
from linfit.errors import DataError
from linfit.model.study import Study, residuals
from linfit.notices import Notice, count, note, warning
from linfit.solver.factor import Factor

_LEVERAGE_POWER = {"hc2": 1, "hc3": 2}


@dataclass(frozen=True)
class Covariance:
    root: Floats  # (n, rank)
    freedom: int  # of the t distribution
    notices: list[Notice] = field(default_factory=list)


def covariance(study: Study, factor: Factor, coefficients: Floats, sigma: float) -> Covariance:
    root, rows = factor.root[:, factor.kept], study.summary.rows
    if factor.rank and study.choice.cluster is not None:
        return _clustered(study, study.choice.cluster, root, coefficients)
    if factor.rank and study.options.se != "classic":
        return _robust(study, root, coefficients)
    return Covariance(sigma * root, rows - root.shape[1])


def _sandwich(root: Floats, filling: Floats) -> Floats:
    """A root of R·filling·Rᵀ."""
    values, vectors = np.linalg.eigh((filling + filling.T) / 2)
    return np.asarray(root @ (vectors * np.sqrt(values.clip(0))))


def _robust(study: Study, root: Floats, coefficients: Floats) -> Covariance:
    """The filling Σ(w·e)²xxᵀ is just another summary, with other weights."""
    kind, rows, rank = study.options.se, study.summary.rows, root.shape[1]
    job = partial(_reweighted, root, coefficients, _LEVERAGE_POWER.get(kind, 0), study.plan.exact)
    summary = study.revisit(job, merge)
    gram = study.assembler.full_gram(summary, study.assembler.locate(summary))
    product = gram.times_columns(root)
    correction = rows / (rows - rank) if kind == "hc1" else 1
    notices = []
    if pinned := rows - summary.rows:
        message = (
            f"The fit passes exactly through {count(pinned, 'row')}, such as a level's only row. "
            f"{kind} has no estimate of their variance, so the errors of their terms are too small."
        )
        notices.append(warning("full-leverage", message))
    return Covariance(_sandwich(root, correction * root.T @ product), rows - rank, notices)


def _reweighted(
    root: Floats, coefficients: Floats, power: int, exact: bool, seen: Observed, placed: Placed
) -> Summary:
    weights = seen.matrix.weight
    matrix = replace(seen.matrix, weights=(weights * residuals(placed, coefficients)) ** 2)
    if power:
        slack = 1 - weights * placed.squared_lengths(root)
        free = np.flatnonzero(slack > 1e-9)
        matrix = replace(matrix, weights=matrix.weights / slack.clip(1e-9) ** power).take(free)
    return summarise(matrix, exact)


def _clustered(study: Study, column: str, root: Floats, coefficients: Floats) -> Covariance:
    """Each cluster's score Σw·e·x is a product with one more grouped term, whose values are e."""
    from scipy.sparse import coo_array

    job = partial(_with_scores, column, coefficients, study.options.missing == "error")
    summary = study.revisit(job, merge, labels=[column])
    *groups, clusters = summary.levels
    size, rows, rank = len(clusters.labels), summary.rows, root.shape[1]
    if size < 2:
        raise DataError(f"Column {column} has one value only. --cluster needs two or more.")
    padded = np.pad(root, ((0, 1), (0, 0)))  # the last row is for BASELINE
    crossed = []
    for k, places in enumerate(study.assembler.locate(replace(summary, levels=groups))):
        cross = summary.crosses[k, len(groups)]
        entries = cross.sums[0, 0], (cross.second, cross.first)
        crossed.append((coo_array(entries, (size, len(places))).tocsr(), padded[places]))
    filling, step = np.zeros((rank, rank)), max((1 << 21) // rank, 1)
    for batch in (slice(start, start + step) for start in range(0, size, step)):
        scores = clusters.sums[0, :-1, batch].T @ padded[study.coding.dense_places]
        scores += sum(sums[batch] @ level_root for sums, level_root in crossed)
        filling += scores.T @ scores
    correction = size / (size - 1) * (rows - 1) / (rows - rank)
    notices = []
    if is_missing_label(clusters.labels).any():
        notices.append(note("missing-level", f"Rows with no {column} count as a cluster together."))
    return Covariance(_sandwich(root, correction * filling), size - 1, notices)


def _with_scores(
    column: str, coefficients: Floats, refuse_gaps: bool, seen: Observed, placed: Placed
) -> Summary:
    if refuse_gaps and (gaps := is_missing_label(seen.rows.labels[column])).any():
        place = seen.rows.place(int(gaps.argmax()))
        raise DataError(f"{place}, column {column}: the cluster is missing. Fill it in.")
    scores = Group(seen.rows.labels[column], residuals(placed, coefficients))
    return summarise(replace(seen.matrix, groups=[*seen.matrix.groups, scores]), exact=False)
