"""Whether a row holds the sums or the means of some rows above it, to its printed rounding."""

from dataclasses import dataclass
from enum import IntEnum
from math import comb

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.data.skipping.words import Claim

_EXACT = 1e-10  # relative: what adding in doubles, and a sheet's 15 digits, may be off by
# A sheet shows rounded addends and sums the unrounded ones. This caps the relative allowance for
# that, or small whole numbers would match anything.
_SUM_SLACK, _MEAN_SLACK = 0.02, 0.001
# The greatest chance of a coincidence at which a match is believed, with and without a label.
_LABELLED_CHANCE, _UNLABELLED_CHANCE = 0.05, 0.002
_DECIMALS = np.arange(40)


class Match(IntEnum):
    NONE = 0
    WEAK = 1  # every column agrees, but the numbers are so coarse that it could be chance
    STRONG = 2


def last_place(values: Floats) -> Floats:
    """The unit of each value's last decimal that is not 0: 0.01 for 2.75, and 1 for 300."""
    with np.errstate(all="ignore"):
        scaled = values[..., None] * 10.0**_DECIMALS
        has_more = np.abs(scaled - np.round(scaled)) > 1e-12 * np.abs(scaled)
    return np.asarray(10.0 ** -np.cumprod(has_more, axis=-1).sum(axis=-1))


@dataclass(frozen=True)
class Above:
    """The rows of data above a row. Each array has the numeric columns as its last axis."""

    sums: Floats  # over each span of rows that a summary could cover, the likeliest span first
    counts: Floats  # of the values in each span
    low: Floats
    high: Floats
    unit: Floats  # of the last decimal that the data shows

    def match(self, row: Floats, claim: Claim | None) -> Match:
        """How well the spans bear a row out. `claim` is None for a row with no label."""
        with np.errstate(all="ignore"):
            is_sum, sum_chances = self._as_sums(row)
            is_mean, mean_chances = self._as_means(row)
        if claim and not claim.sums:
            is_sum[:] = False
        filled, agreeing = int(np.isfinite(row).sum()), (is_sum | is_mean).sum(axis=1)
        chances = np.where(is_sum, sum_chances, np.where(is_mean, mean_chances, 1)).prod(axis=1)
        chances *= [rank * comb(filled, some) for rank, some in enumerate(agreeing.tolist(), 1)]
        rows, has_sum = self.counts.max(axis=1), is_sum.any(axis=1)
        all_agree = (agreeing == filled) & np.nan_to_num(row).any()
        is_plain = (2 * agreeing > filled) & (rows > 2) & (chances <= _UNLABELLED_CHANCE)
        if claim is None:
            is_plain |= all_agree & has_sum & (rows > 2) & self.is_far_beyond(row, True)
            return Match.STRONG if is_plain.any() else Match.NONE
        is_claimed = has_sum | (claim.means & (2 * agreeing > filled))
        if (is_plain | (is_claimed & (rows > 1) & (chances <= _LABELLED_CHANCE))).any():
            return Match.STRONG
        return Match.WEAK if (is_claimed & all_agree).any() else Match.NONE

    def _as_sums(self, row: Floats) -> tuple[Mask, Floats]:
        slack = np.minimum(self.unit * np.sqrt(self.counts), _SUM_SLACK * np.abs(row))
        spread = np.fmax(self.high - self.low, np.abs(row))
        agrees, chances = _compare(row, self.sums, slack, self.unit, spread)
        return agrees & (row != 0) & (self.counts > 0), chances

    def _as_means(self, row: Floats) -> tuple[Mask, Floats]:
        slack = np.minimum(self.unit / np.sqrt(self.counts), _MEAN_SLACK * np.abs(row))
        means = self.sums / self.counts
        return _compare(row, means, slack, self.unit / self.counts, self.high - self.low)

    def is_far_beyond(self, row: Floats, is_sure: bool) -> bool:
        """Whether a value is too large for data, as the total of a filtered export is.

        It is over twice the largest above it, or as large as their sum. Where the label could be
        a name, it must be both.
        """
        size, largest = np.abs(row), np.fmax(self.high, -self.low)
        is_double = (size > 2 * largest) & (largest > 0)
        is_whole = (size > largest) & (size >= np.abs(self.sums).max(axis=0)) & (self.low >= 0)
        if is_sure:
            return bool((is_double | is_whole).any())
        return bool((is_double & is_whole & (self.counts.max(axis=0) > 2)).any())


def _compare(
    row: Floats, expected: Floats, slack: Floats, step: Floats, spread: Floats
) -> tuple[Mask, Floats]:
    """Which values agree, and the chance that one drawn from the column's spread would too.

    `step` is the distance between the exact results that the data's decimals allow.
    """
    place, error, noise = last_place(row), np.abs(expected - row), _EXACT * np.abs(row)
    window = np.where(error <= noise, np.minimum(place, step), place + 2 * slack)
    return error <= place / 2 + slack + noise, np.fmin(window / np.maximum(spread, 0), 1)
