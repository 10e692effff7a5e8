"""One or more CSV files as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from linfit.arrays import Ints, Texts
from linfit.data.columns import Column, name_columns, names_for
from linfit.data.csv.cells import all_cells
from linfit.data.csv.file import CsvFile
from linfit.data.csv.parsing import CsvBlock
from linfit.data.csv.raw_block import RawBlock
from linfit.data.kinds import SAMPLE_BYTES, SAMPLE_ROWS, Sample, settle
from linfit.data.rows import Selection
from linfit.data.source import Source
from linfit.errors import DataError
from linfit.notices import listing
from linfit.options import ReadOptions

_OPTIONAL_SPOOL_BYTES = 1 << 30


class CsvDataset:
    """The columns' kinds are settled on the first rows, from as many files as that takes."""

    def __init__(self, sources: Sequence[Source], options: ReadOptions) -> None:
        self.sources, self.options = sources, options
        self.name = listing([source.name for source in sources], 2)
        sizes = [source.size for source in sources if source.size is not None]
        self.size = sum(sizes) if len(sizes) == len(sources) else None

        first = CsvFile.open(sources[0], options)
        self.has_header = first.layout.header is not None
        self.columns = name_columns(first.layout.names)
        self._opened = {0: first}
        sample = self._sample()
        self.sampled = sample.rows
        if not sample.rows:
            raise DataError(f"{self.name} has a header but no data rows.")
        self.columns = settle(sample, self.columns, _dialect(first), options)
        self._is_plain = all(
            c.kind == "text" or (c.plain and c.decimal == ".") for c in self.columns
        )
        if len(self._opened) == 1:
            first.columns = self.columns

    def _sample(self) -> Sample:
        raw_blocks: list[RawBlock] = []
        pieces: list[Texts] = []
        orders: list[Ints] = []  # for each file, where its (columns, rows) are among all the pieces
        for index in range(len(self.sources)):
            file = self._opened[index] = self._open(index)
            raw_blocks.append(file.sample())
            pieces.append(all_cells(raw_blocks[-1]))
            position = {name: j for j, name in enumerate(_names(file))}
            places = sum(map(len, pieces[:-1])) + np.arange(len(pieces[-1]))
            orders.append(
                places.reshape(len(position), -1)[[position[c.name] for c in self.columns]]
            )
            ends = np.cumsum([order.shape[1] for order in orders])
            if ends[-1] >= SAMPLE_ROWS or sum(len(p.data) for p in raw_blocks) >= SAMPLE_BYTES:
                break

        def location(row: int) -> str:
            index = int(ends.searchsorted(row, "right"))
            return raw_blocks[index].location(row - ends[index] + orders[index].shape[1])

        flat = (
            pieces[0]
            if len(pieces) == 1
            else pa.concat_arrays(pieces).take(np.hstack(orders).ravel())
        )
        return Sample(flat, len(self.columns), location, self.options.na)

    def _open(self, index: int) -> CsvFile:
        known, like = {column.title for column in self.columns} - {""}, self._opened[0].layout
        file = self._opened.get(index)
        file = file or CsvFile.open(self.sources[index], self.options, known, like)
        ours, theirs = {column.name for column in self.columns}, set(_names(file))
        if ours != theirs:
            differences = ("lacks", sorted(ours - theirs)), ("adds", sorted(theirs - ours))
            raise DataError(
                f"{file.source.name} does not have the columns of {self.sources[0].name}: it "
                + " and ".join(f"{verb} {listing(names)}" for verb, names in differences if names)
                + ". Files that are fitted together need the same columns."
            )
        return file

    def file(self, index: int) -> CsvFile:
        """A file, with the table's kinds and its own way of writing them."""
        file = self._open(index)
        # Between commas, a plain number can be written in one way only.
        is_alike = file.layout is self._opened[0].layout and file.layout.separator == ","
        if is_alike and index not in self._opened and self._is_plain:
            file.columns = self.columns
        if not file.columns:
            known = {column.name: column for column in self.columns}
            adopt_kinds(file, [known[name] for name in _names(file)])
        return file

    def blocks(self, selection: Selection) -> Iterator[CsvBlock]:
        for index in range(len(self.sources)):
            yield from self.file(index).blocks(selection)

    def allow_rereading(self, needed: bool) -> None:
        for source in self.sources:
            if source.spool and not needed:
                source.spool.limit = _OPTIONAL_SPOOL_BYTES

    def can_reread(self) -> bool:
        return all(source.spool is None or source.spool.whole for source in self.sources)


def _names(file: CsvFile) -> list[str]:
    return names_for(file.layout.names)


def _dialect(file: CsvFile) -> str | None:
    """The separator, as a clue to the decimal mark. A file of one column shows none."""
    return file.layout.separator if len(file.layout.names) > 1 else None


def adopt_kinds(file: CsvFile, known: Sequence[Column]) -> None:
    """Settle a file's columns from ones whose kinds are known, one for each position."""
    raw = file.sample()
    sample = Sample(all_cells(raw), len(known), raw.location, file.options.na)
    undoubted = [replace(column, doubt=None) for column in known]
    file.columns = settle(sample, undoubted, _dialect(file), file.options)
