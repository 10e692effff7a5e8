"""Opens the data to predict on, and matches its columns to the model's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from linfit.data.columns import Column, Names, name_columns
from linfit.data.csv.dataset import adopt_kinds
from linfit.data.csv.file import CsvFile
from linfit.data.frame import FrameDataset
from linfit.data.source import Source
from linfit.design.expressions import columns_in
from linfit.errors import DataError
from linfit.model.results import Recipe
from linfit.notices import count, excerpt, listing
from linfit.options import ReadOptions


def open_file(
    source: Source, recipe: Recipe, needed: Collection[str], options: ReadOptions
) -> CsvFile:
    file = CsvFile.open(source, options, {column.name for column in recipe.inputs})
    titles, trained = file.layout.names, recipe.positions
    # A row of nothing but text looks like a header, unless the model expects none.
    only_text = all(column.kind == "text" for column in recipe.inputs if column.name in needed)
    if trained and only_text and options.header is None and any(_lacking(titles, needed)):
        file = CsvFile.open(source, replace(options, header=False))
    if file.layout.header is None:
        # Separators that end every row may hold the place of a column that is blank throughout.
        if trained and len(file.layout.names) < len(trained) <= file.layout.width:
            file.layout = replace(file.layout, names=[""] * len(trained))
        titles = _by_position(source.name, len(file.layout.names), recipe)
    # A blank row keeps its place like any other, and so does one whose level sounds like a total.
    few = (
        labels for labels in (*recipe.layout.levels, *recipe.layout.baselines) if len(labels) < 9999
    )
    ordinary = file.layout.ordinary_labels.union(*(labels.to_pylist() for labels in few))
    file.layout = replace(file.layout, keeps_places=True, ordinary_labels=ordinary)
    if repeated := [name for name, uses in Counter(titles).items() if uses > 1 and name in needed]:
        raise DataError(
            f"{source.name}, line {file.layout.header_line:,}: several columns are named "
            f"{excerpt(repeated[0])}. Rename all but the one to predict from."
        )
    adopt_kinds(file, _matched(source.name, titles, recipe, needed))
    if source.spool:
        source.spool.limit = 0
    return file


def open_frame(
    frame: pd.DataFrame, recipe: Recipe, needed: Collection[str], options: ReadOptions
) -> FrameDataset:
    titles = [str(title).strip() for title in frame.columns]
    if recipe.positions and list(_lacking(titles, needed)):
        titles = _by_position(FrameDataset.name, len(titles), recipe)
    columns = _matched(FrameDataset.name, titles, recipe, needed)
    return FrameDataset(frame, options, columns)


def _lacking(titles: Sequence[str], needed: Collection[str]) -> Iterator[str]:
    names = Names(name_columns(titles))
    return (name for name in needed if names.get(name, by_position=False) is None)


def _by_position(place: str, width: int, recipe: Recipe) -> list[str]:
    if (trained := recipe.positions) is None:
        raise DataError(
            f"{place} has no header, and the model finds its columns by name. Add a first line "
            f"that names {listing([column.name for column in recipe.inputs])}, or use --header."
        )
    target = set(columns_in(recipe.layout.design.target.source))
    for names in trained, [name for name in trained if name not in target]:
        if len(names) == width:
            return names
    raise DataError(
        f"{place} has {count(width, 'column')} and no header. The training file had "
        f"{len(trained)}: give those, with or without the target, or add a header."
    )


def _matched(
    place: str, titles: Sequence[str], recipe: Recipe, needed: Collection[str]
) -> list[Column]:
    """The columns, with the model's names and kinds for those that it needs."""
    if lacking := list(_lacking(titles, needed)):
        raise DataError(
            f"{place} lacks {count(len(lacking), 'column')} needed here: {listing(lacking)}. "
            f"It has {listing([title for title in titles if title], 20)}."
        )
    columns = name_columns(titles)
    names, known = Names(columns), {}
    for wanted in (column for column in recipe.inputs if column.name in needed):
        found = names.find(wanted.name)
        if found.name in known:
            raise DataError(f"In {place}, {found.name} could be two of the model's columns.")
        known[found.name] = Column(
            wanted.name, wanted.kind, wanted.decimal, wanted.date_format, found.title
        )
    return [known.get(column.name, column) for column in columns]
