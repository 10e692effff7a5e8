"""The passes that come before the sums, to find where the rows are to be split."""

from functools import partial

import numpy as np

from linfit.accumulate.passes import Pass, RowCounter, Runner
from linfit.accumulate.sampling import are_varied
from linfit.arrays import Floats, Hashes
from linfit.data.dataset import Dataset
from linfit.data.rows import Rows
from linfit.design.encoding import BlockEncoder, Numbering
from linfit.design.spec import ModelSpec
from linfit.design.split import Split, holdout_keys
from linfit.errors import DataError
from linfit.notices import count

_COUNTED_ROWS = 100_000  # beyond this, a hash alone meets the share to about a thousandth


def split_by_values(runner: Runner, spec: ModelSpec, share: float) -> Split:
    """Holds out rows at even steps in the order of their hashes, which shares out a row's copies.

    Where the rows are many and varied, it holds out those of the highest hashes.
    """
    if (keys := runner.call(partial(_keys_if_needed, spec))) is None:
        return Split(cut=(1 - share) * 2.0**64)
    held = np.zeros(len(keys), bool)
    size = len(keys) - _fitted_rows(len(keys), share)
    held[np.argsort(keys)[(2 * np.arange(size) + 1) * len(keys) // (2 * size)]] = True
    return Split(held=held)


def _keys_if_needed(spec: ModelSpec, dataset: Dataset) -> Hashes | None:
    """Every usable row's hash, unless the rows prove to be many and varied."""
    encoder, counter, keys, due = BlockEncoder(spec), RowCounter(), [], _COUNTED_ROWS
    for block in dataset.blocks(spec.unwatched):
        rows, gaps, _ = encoder.usable(block.read(), counter.numbering)
        keys.append(holdout_keys(rows, spec.design.label_features, gaps.filled))
        if counter.position > due:
            if are_varied(np.concatenate(keys)):
                return None
            due *= 10
    return np.concatenate(keys)


def _fitted_rows(rows: int, share: float) -> int:
    if rows < 2:
        raise DataError(
            f"--holdout needs two usable rows or more, and there is {count(rows, 'row')}."
        )
    return rows - min(max(round(share * rows), 1), rows - 1)


def usable_times(runner: Runner, spec: ModelSpec, time: str) -> Floats:
    """In order."""
    encoder = BlockEncoder(spec)
    counting = encoder.usable if spec.needs_numbers else None
    job = partial(_times, encoder, time)
    return np.sort(runner.run(Pass(spec.unwatched, job, np.concatenate, counting)))


def _times(encoder: BlockEncoder, time: str, rows: Rows, numbering: Numbering) -> Floats:
    return encoder.usable(rows, numbering)[0][time].copy()


def split_in_time(times: Floats, time: str, share: float) -> Split:
    """Holds out the latest rows. Those of one time stay together."""
    aim = _fitted_rows(len(times), share)
    starts = np.array([times.searchsorted(times[aim], side) for side in ("left", "right")])
    if not len(starts := starts[(starts > 0) & (starts < len(times))]):
        raise DataError(f"--holdout needs later rows to hold out, and {time} has one value only.")
    return Split(time, float(times[starts[np.abs(starts - aim).argmin()]]))


def forward_cuts(times: Floats, folds: int) -> Floats:
    """Where each of so many equal stretches begins. What comes before them is only fitted."""
    size = max(len(times) // (folds + 1), 1)
    starts = len(times) - size * np.arange(folds, 0, -1)
    return np.append(times, np.inf)[starts.clip(0)]
