"""Files or a frame as one table. Its first rows give a guess at each column, to be revised."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from linfit.data.columns import Column, Schema, Stored, name_columns
from linfit.data.conversion import Converter
from linfit.data.dates import ISO
from linfit.data.evidence import Evidence, Findings
from linfit.data.kinds import Seen, may_be_label, with_kind, with_roles, with_spellings
from linfit.data.rows import Block, Ready, Rows, Selection
from linfit.data.skipping.judge import Judge
from linfit.data.skipping.page import Page
from linfit.data.source import Source
from linfit.data.zones import column_behind
from linfit.errors import DataError
from linfit.notices import listing
from linfit.options import ReadOptions

OPENING_ROWS = 10_000
OPTIONAL_SPOOL_BYTES = 1 << 30


class File(Protocol):
    """One input, in any format."""

    name: str
    titles: list[str]  # as the header has them
    has_header: bool
    separator: str | None  # as a clue to the decimal mark
    stored: Mapping[str, Stored]  # the kinds that the format itself states
    zones: Mapping[str, str]  # and the time zones,
    orders: Mapping[str, tuple[str, ...]]  # and the order of any ordered levels
    judge: Judge  # of which rows are data

    def opening(self) -> tuple[int, dict[str, Seen]]:
        """How many of the first rows were looked at, and what each column showed there."""

    def pages(self) -> Iterator[Page]:
        """All the rows, for the judge."""

    def blocks(self, converter: Converter, span: Any = None) -> Iterator[Block]: ...

    def stretches(self) -> list[Callable[[], Any]]:
        """Plans the scans that `spans` needs. They can run on different workers."""

    def spans(self, scanned: Sequence[Any]) -> Sequence[Any]:
        """Divides the file into parts that different workers can read."""


def judged_whole[Format: File](file: Format) -> Format:
    """Returns a copy of the file whose judge has a verdict on every row."""
    judged = copy.copy(file)
    judged.judge = file.judge.of_whole(file.pages())
    return judged


@dataclass(frozen=True)
class Reading:
    """A file, and its columns as it writes them."""

    file: File
    columns: list[Column]
    na: Sequence[str]
    number: int = 0

    def blocks(self, selection: Selection, span: Any = None) -> Iterator[Block]:
        return self.file.blocks(Converter(self.columns, selection, self.na, self.number), span)


class Dataset:
    def __init__(
        self,
        sources: Sequence[Source],
        open_file: Callable[[Source, File | None], File],
        options: ReadOptions,
        history: Schema | None = None,
    ) -> None:
        """`open_file` is also given the first file, which later ones are likely to resemble.

        The rows continue those of any `history`, which settles their kinds and their spellings.
        """
        self.history = history
        self.sources, self._open_file, self.options = sources, open_file, options
        self.name = listing([source.name for source in sources], 2)
        sizes = [source.size for source in sources if source.size is not None]
        self.size = sum(sizes) if len(sizes) == len(sources) else None
        self._files = {0: open_file(sources[0], None)}
        self._openings: dict[int, dict[str, Seen]] = {}
        self._readings: dict[int, Reading] = {}
        self._whole: Mapping[tuple[int | None, str], Evidence] = {}
        self.has_header, rows = self._files[0].has_header, 0
        for number in range(len(sources)):
            count, self._openings[number] = self._file(number).opening()
            if (rows := rows + count) >= OPENING_ROWS:
                break
        if not rows:
            raise DataError(f"{self.name} has a header but no data rows.")
        self._sampled = list(self._openings)
        self.columns = self._judged(name_columns(self._files[0].titles))

    @property
    def schema(self) -> Schema:
        if self.history:
            return replace(self.history, name=self.name, inputs=len(self.sources))
        return Schema(self.name, self.columns, self.has_header, len(self.sources))

    def _file(self, number: int) -> File:
        if number not in self._files:
            self._files[number] = self._open_file(self.sources[number], self._files[0])
        return self._files[number]

    def _judged(self, columns: Sequence[Column]) -> list[Column]:
        """Gives each column its kind, and the spelling that the first files show as a hint for the
        others.
        """
        whole: dict[str, list[Seen]] = {}
        for (_, name), evidence in self._whole.items():
            whole.setdefault(name, []).append(evidence)
        openings, first = [self._openings[n] for n in self._sampled], self._files[0]
        result = []
        for column in columns:
            seen = whole.get(column.name) or [o[column.name] for o in openings if column.name in o]
            zone, order = first.zones.get(column.name), first.orders.get(column.name, ())
            blank = Column(column.name, title=column.title, zone=zone, order=order)
            judged = with_kind(blank, seen, first.stored.get(column.name), self.options)
            # Where every number is stored as text, that says nothing of any one column.
            is_telling = "number" in first.stored.values() or judged.role
            result.append(judged if is_telling else replace(judged, is_digit_text=False))
        known = self.history.by_name if self.history else {}
        result = [_as_known(column, known.get(column.name)) for column in with_roles(result)]
        for number in self._sampled:  # a later file may settle what the first leaves open
            if number == 0 or any(c.rivals or (c.is_presumed and not c.decimal) for c in result):
                open_ended = [replace(c, date_format=None) if c.rivals else c for c in result]
                result = self._spelt(open_ended, number)
        return result

    def _spelt(self, columns: Sequence[Column], number: int) -> list[Column]:
        whole = {name: found for (file, name), found in self._whole.items() if file == number}
        seen = self._openings[number] | whole
        return with_spellings(columns, seen, self._files[number].separator, self.options)

    def reading(self, number: int) -> Reading:
        if number not in self._readings:
            file = self._file(number)
            if number not in self._openings:  # its kinds are settled, so only look at spellings
                texts = {column.name for column in self.columns if column.kind == "text"}
                seen = self._openings[0] if self._is_like_first(file) else file.opening()[1]
                self._openings[number] = {n: s for n, s in seen.items() if n not in texts}
            first = self._files[0]
            for name, kind in file.stored.items():
                if {kind, first.stored.get(name)} == {"number", "date"}:
                    raise DataError(
                        f"Column {name} holds {kind}s in {file.name}, but {first.stored[name]}s in "
                        f"{first.name}. Give it one type."
                    )
            known = {column.name: column for column in self.columns}
            columns = [known.get(own.name, own) for own in name_columns(file.titles)]
            if len(self.sources) > 1:
                columns = [replace(c, date_format=None) if c.rivals else c for c in columns]
                columns = self._spelt(columns, number)
            self._readings[number] = Reading(file, columns, self.options.na, number)
        return self._readings[number]

    def _is_like_first(self, file: File) -> bool:
        """Whether a file has the first one's header and only plain numbers between commas, and so
        needs no look of its own.
        """
        first = self._files[0]
        return (file.titles, file.stored, file.separator) == (first.titles, first.stored, ",") and (
            first.separator == ","
            and all(c.kind == "text" or (c.plain and c.decimal == ".") for c in self.columns)
        )

    def reading_for(self, number: int, selection: Selection) -> tuple[Reading, Selection]:
        """A file that has the columns in use, and the selection with its own guesses watched."""
        reading = self.reading(number)
        own = {column.name: column for column in reading.columns}
        needed = replace(selection, watched=()).columns
        if lacking := [
            name for name in needed if column_behind(name) not in own and name not in own
        ]:
            raise DataError(
                f"{reading.file.name} lacks {listing(lacking)}, which the model uses. Files that "
                f"are fitted together need those columns. It has {listing(list(own))}."
            )
        first, known = (self.history or self._files[0]).name, self.schema.by_name
        extra = [c.name for c in reading.columns if c.title and c.name not in known]
        if extra and selection.needs_same_columns:
            raise DataError(
                f"{reading.file.name} has {listing(extra)}, which {first} lacks, so "
                "the default columns would depend on the files' order. Name them with -x and -y."
            )
        watched = [name for name in selection.watched if name in own]
        return reading, replace(selection, watched=watched)

    def blocks(self, selection: Selection) -> Iterator[Block]:
        for number in range(len(self.sources)):
            reading, own = self.reading_for(number, selection)
            yield from reading.blocks(own)

    def guesses(self, names: Collection[str]) -> list[str]:
        """Picks out the columns whose kind or spelling later rows could change without causing an
        error.
        """
        settled, stored = {name for _, name in self._whole}, self._files[0].stored
        return [
            column.name
            for column in self.columns
            if column.name in names and column.name not in settled
            if column.kind in ("text", "empty")
            or column.is_presumed
            or (column.kind == "number" and stored.get(column.name) == "string")
            or "%y" in (column.date_format or "")
            or (may_be_label(column.name) and stored.get(column.name) != "date")
        ]

    def revised(self, findings: Findings) -> tuple[Dataset, list[str]]:
        """The dataset as the whole of it shows it to be, and the columns that were misread.

        The list has a blank name if rows may have been wrongly taken for data or for totals.
        """
        new = copy.copy(self)
        if findings.unjudged and self.can_reread():  # the evidence may be of the wrong rows
            judged = {number: judged_whole(self._file(number)) for number in findings.unjudged}
            new._files, new._readings = self._files | judged, {}
            return new, [""]
        new._whole, new._files, new._readings = {**self._whole, **findings.evidence}, {}, {}
        new._files.update(self._files)
        spelt = {number for number, _ in findings.evidence if number is not None}
        for number in spelt:
            self.reading(number)
        new._files.update(self._files)
        new.columns = new._judged(self.columns) if findings.evidence else self.columns
        pairs = list(zip(self.columns, new.columns))
        for number in spelt:
            pairs += zip(self.reading(number).columns, new.reading(number).columns)
        misread = [old.name for old, now in pairs if old != now]
        return new, list(dict.fromkeys(misread))

    def allow_rereading(self, needed: bool) -> None:
        for source in self.sources:
            if source.spool and not needed:
                source.spool.limit = OPTIONAL_SPOOL_BYTES

    def can_reread(self) -> bool:
        return all(source.can_reread for source in self.sources)


def _as_known(column: Column, known: Column | None) -> Column:
    if known is None or known.kind == "empty":
        return column
    form = known.date_format or (ISO if known.kind == "date" else None)
    return replace(
        known, title=column.title, date_format=form, rivals=(), signs_are_fixed=True, plain=False
    )


class HeldRows(Dataset):
    """Some of a dataset's rows, already read."""

    def __init__(self, whole: Dataset, rows: Rows) -> None:
        vars(self).update(vars(whole), name="the group", size=8 * rows.values.size, sources=[])
        self.rows = rows

    def blocks(self, selection: Selection) -> Iterator[Block]:
        return iter([Ready(self.rows)])
