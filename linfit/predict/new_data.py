"""Opens the data to predict on, and matches its columns to the model's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from linfit.data.columns import Column, Names, name_columns, names_for
from linfit.data.csv.file import CsvFile
from linfit.data.dataset import File, Reading
from linfit.data.kinds import with_kind, with_spellings
from linfit.data.skipping import words
from linfit.data.skipping.verdict import Verdict
from linfit.design.expressions import columns_in
from linfit.errors import DataError
from linfit.notices import count, excerpt, listing
from linfit.options import ReadOptions
from linfit.results import Recipe


def open_new(
    file: File, recipe: Recipe, needed: Collection[str], options: ReadOptions, scoring: bool
) -> Reading:
    """The input, with the model's names and kinds for the columns that it needs.

    For `scoring`, rows are judged as a fit would judge them. Otherwise they keep their places.
    """
    if isinstance(file, CsvFile):
        file, titles = _laid_out(file, recipe, needed)
    else:
        lacks_names = recipe.positions and any(_lacking(file.titles, needed))
        titles = _by_position(file.name, len(file.titles), recipe) if lacks_names else file.titles
    levels = (*recipe.layout.levels, *recipe.layout.baselines)
    ordinary = frozenset[str]().union(
        *(own.filter(words.nominate(own)).to_pylist() for own in levels)
    )
    file.judge = replace(file.judge, keeps_places=not scoring, ordinary=ordinary)
    if not scoring and not isinstance(file, CsvFile):  # its predictions must line up with its rows
        file.judge = replace(file.judge, verdict=Verdict())
    # A model that was trained on columns of one name knows them as x and x (2).
    uses, unique = Counter(titles), names_for(titles)
    trained = {title for title, name in zip(titles, unique) if name != title and name in needed}
    shown, titles = titles, [n if t in trained else t for t, n in zip(titles, unique)]
    if repeated := [
        name for name in uses if uses[name] > 1 and name in needed and name not in trained
    ]:
        raise DataError(
            f"{file.name}: several columns in the header line are named {excerpt(repeated[0])}. "
            "Rename all but the one to predict from."
        )
    columns = _matched(file.name, titles, recipe, needed)
    columns = [replace(column, title=title) for column, title in zip(columns, shown)]
    seen = dict(zip((column.name for column in columns), file.opening()[1].values()))
    columns = [
        c
        if c.kind != "empty"
        else with_kind(replace(c, zone=file.zones.get(c.name)), [seen[c.name]], None, options)
        for c in columns
    ]
    columns = with_spellings(columns, seen, file.separator, options)
    return Reading(file, columns, options.na)


def _laid_out(file: CsvFile, recipe: Recipe, needed: Collection[str]) -> tuple[CsvFile, list[str]]:
    trained, options = recipe.positions, file.options
    # A row of nothing but text looks like a header, unless the model expects none.
    only_text = all(column.kind == "text" for column in recipe.inputs if column.name in needed)
    if trained and only_text and options.header is None and any(_lacking(file.titles, needed)):
        file = CsvFile.open(file.source, replace(options, header=False))
    layout, titles = file.layout, file.titles
    if not file.has_header:
        # Separators that end every row may hold the place of a column that is blank throughout.
        if trained and len(layout.names) < len(trained) <= layout.width:
            layout = replace(layout, names=[""] * len(trained))
        titles = _by_position(file.name, len(layout.names), recipe)
    return replace(file, layout=replace(layout, keeps_blanks=True)), titles


def _lacking(titles: Sequence[str], needed: Collection[str]) -> Iterator[str]:
    names = Names(name_columns(titles))
    return (name for name in needed if names.get(name, by_position=False) is None)


def _by_position(name: str, width: int, recipe: Recipe) -> list[str]:
    if (trained := recipe.positions) is None:
        raise DataError(
            f"{name} has no header, and the model finds its columns by name. Add a first line "
            f"that names {listing([column.name for column in recipe.inputs])}, or use --header."
        )
    target = set(columns_in(recipe.layout.design.target.source))
    for names in trained, [own for own in trained if own not in target]:
        if len(names) == width:
            return names
    raise DataError(
        f"{name} has {count(width, 'column')} and no header. The training file had "
        f"{len(trained)}: give those, with or without the target, or add a header."
    )


def _matched(
    name: str, titles: Sequence[str], recipe: Recipe, needed: Collection[str]
) -> list[Column]:
    """The columns, with the model's names and kinds for those that it needs."""
    if lacking := list(_lacking(titles, needed)):
        raise DataError(
            f"{name} lacks {count(len(lacking), 'column')} needed here: {listing(lacking)}. "
            f"It has {listing([title for title in titles if title], 20)}."
        )
    columns = name_columns(titles)
    names, known = Names(columns), {}
    for wanted in (column for column in recipe.inputs if column.name in needed):
        found = names.find(wanted.name)
        if found.name in known:
            raise DataError(f"In {name}, {found.name} could be two of the model's columns.")
        known[found.name] = wanted.as_column(found.title)
    return [known.get(column.name, column) for column in columns]
