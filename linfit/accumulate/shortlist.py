"""A pass that keeps a few of the rows: the most influential, and those that are fitted worst."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from linfit.accumulate.residuals import FULL_LEVERAGE, Leverage, TrainingRows
from linfit.arrays import Floats, Ints
from linfit.data.rows import Rows
from linfit.design.encoding import EncodedBlock
from linfit.design.layout import CodedMatrix

NO_SHARE = 1e-8  # of a coefficient's variance: what rounding gives a row that has no part in it


@dataclass(frozen=True)
class Shortlist:
    """The rows with the least keys, in that order. Of equals, the earlier row comes first."""

    size: int
    keys: Floats
    rows: Rows
    figures: Floats  # for each row: its residual, weight and leverage

    @staticmethod
    def of(size: int, keys: Floats, rows: Rows, figures: Floats) -> Shortlist:
        """A row whose key is NaN is passed over."""
        bar = np.partition(keys, size)[size] if size < len(keys) else np.inf
        near = np.flatnonzero(keys <= np.fmin(bar, np.inf))
        best = near[np.argsort(keys[near], kind="stable")[:size]]
        return Shortlist(size, keys[best], rows.take(best).detached(), figures[:, best])

    @staticmethod
    def merge(parts: Sequence[Shortlist]) -> Shortlist:
        return Shortlist.of(
            parts[0].size,
            np.concatenate([part.keys for part in parts]),
            Rows.joined([part.rows for part in parts]),
            np.hstack([part.figures for part in parts]),
        )


@dataclass(frozen=True)
class Request:
    phi: Floats
    leverage: Leverage | None
    numeric: Ints  # the columns of the numeric terms
    worst: int  # how many rows to keep
    by_residual: bool  # as well as by Cook's distance


def shortlists(rows: TrainingRows, request: Request) -> Sequence[Shortlist]:
    """Keeps the rows of greatest Cook's distance, and perhaps those of the largest residuals."""
    return rows.reduce(
        partial(_of_block, request),
        _merge_each,
        lambda found: (sum(one.rows.values.nbytes for one in found), 0),
    )


def _of_block(request: Request, block: EncodedBlock, x: CodedMatrix) -> Sequence[Shortlist]:
    errors = x.residuals(request.phi)
    squares = x.matrix.weight * errors**2
    leverages = request.leverage.of(x) if request.leverage else np.full(len(errors), np.nan)
    influence = (
        squares * leverages / np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan) ** 2
    )
    if request.leverage and len(pinned := np.flatnonzero(leverages >= FULL_LEVERAGE)):
        # The only row of a level sets that level and no more. A row that sets a slope matters.
        root = request.leverage.root
        slopes = root[request.numeric] / np.linalg.norm(root[request.numeric], axis=1)[:, None]
        weights = np.broadcast_to(x.matrix.weight, len(errors))[pinned]
        shares = weights * np.square(x.times(root @ slopes.T, pinned)).max(axis=1, initial=0)
        influence[pinned[shares > NO_SHARE]] = np.inf
    figures = np.array(np.broadcast_arrays(errors, x.matrix.weight, leverages))
    rankings = [-influence, -squares][: 1 + request.by_residual]
    return [Shortlist.of(request.worst, keys, block.rows, figures) for keys in rankings]


def _merge_each(parts: Sequence[Sequence[Shortlist]]) -> Sequence[Shortlist]:
    return [Shortlist.merge(pieces) for pieces in zip(*parts)]
