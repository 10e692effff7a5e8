"""`Sums`: all that later fits need of a table, and adding one table's to another's."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.cross_products import merge
from linfit.accumulate.means import filled_with
from linfit.accumulate.sampling import Digest
from linfit.accumulate.stats import SufficientStats
from linfit.accumulate.transform import recast
from linfit.data.evidence import Findings
from linfit.design.centring import recentred
from linfit.design.condition import Where
from linfit.design.expressions import describe
from linfit.design.spec import ModelSpec
from linfit.design.terms import term_name
from linfit.errors import DataError, NeedsRows
from linfit.notices import Notice, count, distinct, listing
from linfit.sums.requests import Keywords
from linfit.system.writing import Version, replacing_unchanged
lazy from linfit.sums import file


@dataclass(frozen=True)
class Held:
    """An input whose rows are in the sums."""

    name: str
    digest: Digest


@dataclass(frozen=True, eq=False, repr=False)
class Sums:
    spec: ModelSpec  # without centres, which each part has of its own
    parts: Mapping[str, SufficientStats]  # by group. Without --by there is one, under ""
    folds: int
    stored: Keywords  # the options that chose the terms
    asked: Keywords  # those of the fit that made these sums, which may use fewer
    inputs: Sequence[Held]
    notices: Sequence[Notice]  # from reading the rows
    excluded: int  # rows that failed --where
    gaps: Mapping[str, int]  # of the rows that were dropped, how many lacked each column
    loaded: dict[str, Version] = field(default_factory=dict)  # the files that they came from

    @property
    def rows(self) -> int:
        """How many rows the sums are of."""
        return sum(part.columns.used for part in self.parts.values())

    def __repr__(self) -> str:
        terms = listing([term_name(term) for term in self.spec.design.terms])
        return f"Sums of {count(self.rows, 'row')}: {self.spec.design.target.name} on {terms}"

    def whole(self, parts: Sequence[SufficientStats]) -> ColumnStats:
        """The counts of the parts together, with what was noticed as their rows were read."""
        merged = ColumnStats.merge([part.columns for part in parts])
        return replace(merged, notices=self.notices, findings=Findings(excluded=self.excluded))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Refuses to replace a file that these sums came from, if another run has changed it."""
        with replacing_unchanged(path, self.loaded) as stream:
            file.dump(self, stream)

    def __add__(self, other: Sums) -> Sums:
        if not isinstance(other, Sums):
            return NotImplemented
        _check_alike(self, other)
        _check_disjoint(self, other)
        names = [held.name for held in (*self.inputs, *other.inputs)]
        schema = replace(self.spec.schema, name=listing(names, 2), inputs=len(names))
        spec, folds = replace(self.spec, schema=schema), min(self.folds, other.folds)
        return replace(
            self,
            spec=spec,
            parts={
                key: _merged(
                    [own.parts[key] for own in (self, other) if key in own.parts], spec, folds
                )
                for key in {**self.parts, **other.parts}
            },
            folds=folds,
            inputs=[*self.inputs, *other.inputs],
            notices=distinct([*self.notices, *other.notices]),
            excluded=self.excluded + other.excluded,
            gaps=Counter(self.gaps) + Counter(other.gaps),
            loaded=self.loaded | other.loaded,
        )


def _merged(parts: Sequence[SufficientStats], spec: ModelSpec, folds: int) -> SufficientStats:
    """About the centres of the larger part, so that the fewer rows are moved."""
    largest = max(parts, key=lambda part: part.columns.used)
    spec = replace(spec, design=recentred(spec.design, "dense", largest.spec.design))
    moved = [recast(part, spec) for part in parts]
    dealt = [replace(p, folds=tuple(merge(p.folds[k::folds]) for k in range(folds))) for p in moved]
    total = SufficientStats.merge(dealt)
    if spec.missing != "mean":
        return total
    return replace(total, spec=filled_with(spec, total.columns.sums / max(total.columns.used, 1)))


def _facts(spec: ModelSpec) -> dict[str, set[str]]:
    """What two parts of one table must have in common."""
    design, where = spec.design, spec.selection.where
    numbers = list(map(spec.column, spec.selection.numbers))
    return {
        "target": {design.target.name},
        "terms": {
            ":".join(sorted(f"C({v.name})" if v.categorical else v.name for v in term))
            for term in design.terms
            if term
        },
        "--weights": set() if design.weights is None else {describe(design.weights)},
        "--where": {describe(where.expression)} if isinstance(where, Where) else set(),
        "--missing": {spec.missing},
        "--by": {",".join(spec.by)} - {""},
        "--absorb": set(spec.absorbed),
        "instruments": set(map(term_name, spec.instruments)),
        "dates": {column.name for column in numbers if column.kind == "date"},
        "percentages": {column.name for column in numbers if "%" in (column.signs or "")},
    }


def _check_alike(first: Sums, second: Sums) -> None:
    names = first.spec.schema.name, second.spec.schema.name
    ours, theirs = _facts(first.spec), _facts(second.spec)
    for fact in ours:
        extras = ours[fact] - theirs[fact], theirs[fact] - ours[fact]
        if sides := [f"only {n} has {listing(sorted(e))}" for n, e in zip(names, extras) if e]:
            raise DataError(
                f"The sums differ in their {fact}: {', and '.join(sides)}. To merge them, make "
                "both with the same options."
            )
    for name in first.spec.selection.numbers:
        signs = {own.spec.column(name).signs for own in (first, second)} - {"", None}
        if len(signs) > 1 or first.spec.selection.where != second.spec.selection.where:
            cause = f"the currency of {name}" if len(signs) > 1 else "their --where"
            raise DataError(f"The sums of {names[0]} and of {names[1]} differ in {cause}.")
    if first.spec.timing or second.spec.timing:  # lags cross the seam, and folds go by time
        raise NeedsRows("Adding to sums that were made with --time")
    if first.spec.row_feature:
        raise NeedsRows("Adding to a column that is fitted against its row number")
    for part in (*first.parts.values(), *second.parts.values()):
        gaps = dict(zip(part.spec.number_columns, part.columns.gaps))
        if filled := [name for name in part.spec.design.fills if gaps[name]]:
            raise NeedsRows(f"Moving the mean that --missing mean filled into {filled[0]}")


def _with_whole(inputs: Sequence[Held]) -> list[Held]:
    """The inputs, and all of them as one, since the same rows may come again in a single file."""
    whole = sum((held.digest for held in inputs), Digest(0, 0))
    together = Held(listing([held.name for held in inputs], 2), whole)
    return list(inputs) if whole in (held.digest for held in inputs) else [*inputs, together]


def _check_disjoint(first: Sums, second: Sums) -> None:
    known = {held.digest: held.name for held in _with_whole(first.inputs) if held.digest.rows}
    for held in _with_whole(second.inputs):
        if held.digest in known:
            raise DataError(
                f"The sums already hold the {count(held.digest.rows, 'row')} of {held.name}, which "
                f"they took from {known[held.digest]}. Leave it out."
            )
        known |= {held.digest: held.name} if held.digest.rows else {}
