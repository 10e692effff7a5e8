"""What a column's cells show about how to read them: bounded in size, and mergeable.

Evidence does not depend on the order of the rows, so neither do the verdicts in kinds.py.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Hashes, Ints, Texts
from linfit.data import dates, numbers
from linfit.data.texts import NO_TEXTS, hashed, matches

SAMPLE_VALUES = 8192  # counts from a sample of this size are good to about 1%
_LEVELS_KEPT = 5000  # among which to look for the one that a misspelt level is nearest to
_PROBE_ROWS, _TEXT_KEPT = 3000, 64
# Each kind of cell that can decide a decimal mark, a code or a unit. One witness of each is kept.
_TELLING = (",", r"\.", r"\.[0-9]{2}0", "^[^.]*$", "^0[0-9]", "€", "[$]", "[£¥₹₩₽₺₪¢]", "%")
_SHORT_FIELDS = r"^\D*(?P<a>\d{1,2})(?:\D+(?P<b>\d{1,2}))?(?:\D+(?P<c>\d{1,2}))?(?:\D|$)"


@dataclass(frozen=True)
class Evidence:
    """The distinct values with the least hashes (a bottom-k sample), and some telling ones."""

    rows: int
    hashes: Hashes  # rising
    sample: Texts
    counts: Ints  # exact, since a value in the whole's sample is in that of every part that has it
    witnesses: Texts

    @staticmethod
    def of(cells: Texts, na: Sequence[str], with_witnesses: bool = True) -> Evidence:
        """Gathers the evidence of some trimmed cells."""
        values, counts = cells, None
        if 2 * len(cells.slice(0, _PROBE_ROWS).unique()) < _PROBE_ROWS < len(cells):
            values, counts = cells.value_counts().flatten()  # quicker, where they repeat so much
        counts = None if counts is None else np.asarray(counts)
        found = _least(len(cells), hashed(values), values, counts, NO_TEXTS)
        if not with_witnesses:  # the column is text, and its first characters are enough
            return replace(found, sample=pc.utf8_slice_codeunits(found.sample, 0, _TEXT_KEPT))
        distinct = values.unique()
        witnesses = _witnesses(distinct.filter(~numbers.is_missing(distinct, na)))
        return Evidence(found.rows, found.hashes, found.sample, found.counts, witnesses)

    @staticmethod
    def merge(parts: Sequence[Evidence]) -> Evidence:
        return _least(
            sum(part.rows for part in parts),
            np.concatenate([part.hashes for part in parts]),
            pa.concat_arrays([part.sample for part in parts]),
            np.concatenate([part.counts for part in parts]),
            _witnesses(pa.concat_arrays([part.witnesses for part in parts])),
        )

    @cached_property
    def _share_sampled(self) -> float:
        return 1.0 if len(self.hashes) < SAMPLE_VALUES else float(self.hashes[-1]) / 2.0**64

    @property
    def is_mostly_unique(self) -> bool:
        """Whether most rows hold a value that occurs only once."""
        return bool(2 * np.count_nonzero(self.counts == 1) / self._share_sampled > self.rows)


def _least(rows: int, hashes: Hashes, values: Texts, counts: Ints | None, more: Texts) -> Evidence:
    ordered = np.sort(hashes)
    starts = np.flatnonzero(np.append(len(ordered) > 0, ordered[1:] != ordered[:-1]))
    kept = ordered[starts[:SAMPLE_VALUES]]
    members = np.flatnonzero(hashes <= kept.max(initial=0))
    slots = _slots(kept, hashes[members])
    examples = np.empty(len(kept), np.intp)
    examples[slots] = members
    totals = np.bincount(slots, None if counts is None else counts[members], len(kept))
    return Evidence(rows, kept, values.take(examples), totals.astype(int), more)


def _slots(kept: Hashes, hashes: Hashes) -> Ints:
    return np.asarray(pc.index_in(pa.array(hashes), pa.array(kept)))


def _witnesses(values: Texts) -> Texts:
    if not len(values):
        return values
    flags = [matches(values, pattern) for pattern in _TELLING]
    flags += [numbers.proves(values, "."), numbers.proves(values, ",")]
    flags += [~matches(values, numbers.WHOLE)]
    flags += [np.isnan(dates.read_dates(values, form)) for form in dates.DIGITS_ONLY]
    chosen = {int(flag.argmax()) for flag in flags if flag.any()}
    # Of dates: one for each day, month and two-digit year, in whichever field those may be.
    dated = np.flatnonzero(matches(values, f"^{dates.PATTERN}$"))
    fields = pc.extract_regex(values.take(dated), _SHORT_FIELDS).flatten() if len(dated) else []
    for digits in fields:
        codes = np.asarray(pc.dictionary_encode(digits.fill_null("")).indices)
        chosen.update(dated[np.unique(codes, return_index=True)[1]].tolist())
    return values.take(pa.array(sorted(chosen), pa.int64()))


@dataclass(frozen=True)
class PowerSums:
    """Σ1, Σx, Σx² and Σx³ of whole numbers, modulo 2⁶⁴.

    They show whether a column counts the rows.
    """

    sums: tuple[int, ...] = (0, 0, 0, 0)
    are_whole: bool = True

    @staticmethod
    def of(values: Floats) -> PowerSums:
        if not all((some >= 1).all() and (some % 1 == 0).all() for some in (values[:8], values)):
            return PowerSums(are_whole=False)
        x = np.minimum(values, 2**63).astype(np.uint64)
        return PowerSums((len(x), int(x.sum()), int(x @ x), int((x * x) @ x)))

    @staticmethod
    def merge(parts: Sequence[PowerSums]) -> PowerSums:
        sums = tuple(sum(some) % 2**64 for some in zip(*(part.sums for part in parts)))
        return PowerSums(sums, all(part.are_whole for part in parts))

    @property
    def count_from_one(self) -> bool:
        """Whether the values are 1 to m, in any order."""
        m, first = self.sums[0], self.sums[0] * (self.sums[0] + 1) // 2
        expected = m, first, first * (2 * m + 1) // 3, first**2
        return self.are_whole and m > 2 and self.sums == tuple(own % 2**64 for own in expected)


@dataclass(frozen=True)
class LevelsMet:
    """For each column: the levels that a condition names and that occur, and some that it has."""

    named: Mapping[str, frozenset[str]] = frozendict()
    others: Mapping[str, Texts] = frozendict()

    @staticmethod
    def of(labels: Mapping[str, Texts], sought: Mapping[str, Texts]) -> LevelsMet:
        distinct = {name: labels[name].unique() for name in sought}
        found = {name: own.filter(pc.is_in(own, sought[name])) for name, own in distinct.items()}
        named = {name: frozenset(own.to_pylist()) for name, own in found.items()}
        return LevelsMet(named, {name: own[:_LEVELS_KEPT] for name, own in distinct.items()})

    @staticmethod
    def merge(parts: Sequence[LevelsMet]) -> LevelsMet:
        parts = [part for part in parts if part.named]
        names = parts[0].named if parts else ()
        return LevelsMet(
            {name: frozenset().union(*(part.named[name] for part in parts)) for name in names},
            {
                name: pa.concat_arrays([part.others[name] for part in parts]).unique()[
                    :_LEVELS_KEPT
                ]
                for name in names
            },
        )


type Key = tuple[int | None, str]  # a file's number and a column. None is all files, for labels


@dataclass(frozen=True)
class Findings:
    """All that a pass learns about how the input should have been read."""

    evidence: Mapping[Key, Evidence] = frozendict()
    unjudged: frozenset[int] = frozenset()  # files with rows that only the whole file can judge
    read: int = 0  # rows that are not blank
    skipped: int = 0  # those that a notice counts as no part of the table
    excluded: int = 0  # those that fail the condition
    first_column: PowerSums = PowerSums()  # before any condition, if it is read as numbers
    levels: LevelsMet = LevelsMet()
    unlike: int = 0  # rows that fail the selection's `like`

    def sizes(self) -> tuple[int, int]:
        """The bytes that merging adds up, and those that it must sort through."""
        return sum(e.sample.nbytes + 2 * e.hashes.nbytes for e in self.evidence.values()), 0

    @staticmethod
    def merge(parts: Sequence[Findings]) -> Findings:
        pieces = defaultdict(list)
        for part in parts:
            for key, evidence in part.evidence.items():
                pieces[key].append(evidence)
        return Findings(
            {
                key: Evidence.merge(some) if len(some) > 1 else some[0]
                for key, some in pieces.items()
            },
            frozenset().union(*(part.unjudged for part in parts)),
            sum(part.read for part in parts),
            sum(part.skipped for part in parts),
            sum(part.excluded for part in parts),
            PowerSums.merge([part.first_column for part in parts]),
            LevelsMet.merge([part.levels for part in parts]),
            sum(part.unlike for part in parts),
        )
