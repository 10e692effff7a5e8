"""The sums file: a zip archive of a JSON index and one run of numbers. Nothing in it is run."""

import io
import math
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any, BinaryIO

import numpy as np
import orjson
import pyarrow as pa
lazy from pydantic import TypeAdapter

from linfit.accumulate.column_stats import ColumnStats, Extremes, Peaks
from linfit.accumulate.cross_products import Cross, CrossProducts, Levels
from linfit.accumulate.sampling import Dealing
from linfit.accumulate.stats import Accumulation, SufficientStats
from linfit.data.columns import Schema
from linfit.data.evidence import Findings
from linfit.data.source import Source, read_errors
from linfit.design.lags import Step
from linfit.design.spec import ModelSpec, specify
from linfit.design.terms import Design
from linfit.errors import LinfitError, ModelError
from linfit.keywords import GroupKeywords
from linfit.notices import Notice
from linfit.options import FitOptions, from_keywords
from linfit.sums.recognising import INDEX
from linfit.sums.sums import Held, Sums
from linfit.system.writing import version_of

FORMAT, VERSION = "linfit-sums", 1
NUMBERS = "numbers.bin"
_FLOAT, _INTEGER, _HASH = "<f8", "<i8", "<u8"


@dataclass(frozen=True)
class _Index:
    schema: Schema
    design: Design
    folds: int
    stored: dict[str, Any]
    asked: dict[str, Any]
    inputs: list[Held]
    notices: list[Notice]
    excluded: int
    gaps: dict[str, int]


def dump(sums: Sums, stream: BinaryIO) -> None:
    numbers = io.BytesIO()

    def place(array: Any, kind: str = _FLOAT) -> int:
        """Appends an array to the numbers, and gives the position of its first."""
        start = numbers.tell() // 8
        numbers.write(np.asarray(array, kind).tobytes())
        return start

    index = {
        "format": FORMAT,
        "version": VERSION,
        "schema": _public(sums.spec.schema),
        "design": _public(sums.spec.design),
        **{own.name: getattr(sums, own.name) for own in fields(_Index)[2:]},
        "step": sums.spec.timing and sums.spec.timing.step,
        "parts": {key: _part_entry(part, place) for key, part in sums.parts.items()},
    }
    with zipfile.ZipFile(stream, "w") as archive:  # with no dates, so equal sums are equal files
        text = orjson.dumps(index, option=orjson.OPT_SERIALIZE_NUMPY)
        archive.writestr(zipfile.ZipInfo(INDEX), text)
        archive.writestr(zipfile.ZipInfo(NUMBERS), numbers.getbuffer())


def _public(value: Any) -> dict[str, Any]:
    return {own.name: getattr(value, own.name) for own in fields(value)}


def _part_entry(part: SufficientStats, place: Any) -> dict[str, Any]:
    columns, design, peaks = part.columns, part.spec.design, part.peaks
    extremes = [[own.least, own.counts, own.next] for own in (columns.bottom, columns.top)]
    return {
        "counts": [columns.used, columns.dropped, columns.weightless],
        "exact": part.total.exact,
        "centres": place(design.centres),
        "fills": design.fills,
        "gaps": place(columns.gaps, _INTEGER),
        "sums": place(columns.sums),
        "extremes": place(extremes),
        "peaks": place(np.concatenate([peaks.low, peaks.high, peaks.levels, [peaks.weight]])),
        "checksums": place(part.checksums, _HASH),
        "folds": [
            {
                "rows": fold.rows,
                "log_weights": fold.log_weights,
                "dense": place(fold.dense),
                "levels": [
                    [own.labels.to_pylist(), place(own.sums), place(own.squares)]
                    for own in fold.levels
                ],
                "crosses": [
                    [
                        *pair,
                        len(own.first),
                        place([own.first, own.second], _INTEGER),
                        place(own.sums),
                    ]
                    for pair, own in fold.crosses.items()
                ],
            }
            for fold in part.folds
        ],
    }


def load(source: Source) -> Sums:
    loaded = version_of(source.name)  # before reading, so that a change meanwhile is noticed
    try:
        document, numbers = _members(source)
        if type(version := document["version"]) is int and version > VERSION:
            raise ModelError(
                f"{source.name} has sums format version {version}, from a newer linfit. This one "
                f"reads up to version {VERSION}. Upgrade linfit."
            )
        index = TypeAdapter(_Index).validate_python(document)
        schema = replace(index.schema, name=source.name)
        spec = specify(schema, from_keywords(FitOptions, index.stored, GroupKeywords))
        from_keywords(FitOptions, index.asked, GroupKeywords)
        if spec.design != index.design or not document["parts"]:
            raise ValueError("its terms are not those of its options")
        if spec.timing:
            step = TypeAdapter(Step).validate_python(document["step"])
            spec = replace(spec, timing=replace(spec.timing, step=step))
        spec, reader = replace(spec, selection=spec.unwatched), _Numbers(numbers)
        parts = {
            str(key): _part(entry, spec, index.folds, reader)
            for key, entry in document["parts"].items()
        }
    except ModelError:
        raise
    except zipfile.BadZipFile, EOFError, OSError, NotImplementedError, RuntimeError:
        problem = "cut short, or changed since it was saved"
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, LinfitError:
        problem = "its parts do not agree with each other"
    else:
        rest = {own.name: getattr(index, own.name) for own in fields(_Index)[2:]}
        return Sums(spec, parts, **rest, loaded=loaded)
    raise ModelError(
        f"{source.name} is a damaged sums file ({problem}). Restore it, or make it again."
    )


def _members(source: Source) -> tuple[dict[str, Any], bytes]:
    """Members are stored without compression, so none can be larger than the file."""
    with source.open() as (stream, _), read_errors(source.name):
        content = io.BytesIO(stream.read())
    with zipfile.ZipFile(content) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise zipfile.BadZipFile
        return orjson.loads(archive.read(INDEX)), archive.read(NUMBERS)


@dataclass(frozen=True)
class _Numbers:
    data: bytes

    def at(self, start: int, *shape: int, kind: str = _FLOAT) -> Any:
        if min(shape) < 0:
            raise ValueError("a size is negative")
        return np.frombuffer(self.data, kind, math.prod(shape), 8 * start).reshape(shape)


def _part(
    entry: Mapping[str, Any], spec: ModelSpec, folds: int, numbers: _Numbers
) -> SufficientStats:
    design, size = spec.design, len(spec.number_columns)
    width, exact = len(design.dense) + 2, bool(entry["exact"])
    design = replace(
        design.with_centres(numbers.at(entry["centres"], len(design.centres)).tolist()),
        fills={
            name: float(entry["fills"][name]) for name in entry["fills"].keys() & design.features
        },
    )
    used, dropped, weightless = map(int, entry["counts"])
    bottom, top = (
        Extremes(least, counts.astype(int), following)
        for least, counts, following in numbers.at(entry["extremes"], 2, 3, size)
    )
    gaps = numbers.at(entry["gaps"], len(spec.gap_columns), kind=_INTEGER)
    columns = ColumnStats(
        used,
        dropped,
        weightless,
        gaps,
        numbers.at(entry["sums"], size),
        bottom,
        top,
        [],
        Findings(),
    )
    peaks = numbers.at(entry["peaks"], 2 * width + len(design.categorical) + 1)
    products = tuple(_fold(fold, design, exact, numbers) for fold in entry["folds"])
    time = spec.timing.time if spec.timing else None  # its first stretch is one more fold
    if not 1 < folds == len(products) - bool(time) or sum(fold.rows for fold in products) != used:
        raise ValueError("its folds do not hold its rows")
    return SufficientStats(
        spec=replace(spec, design=design),
        how=Accumulation(
            exact, shifts="dense", dealing=Dealing(len(products), by_value=True, time=time)
        ),
        folds=products,
        columns=columns,
        peaks=Peaks(
            peaks[:width], peaks[width : 2 * width], peaks[2 * width : -1], float(peaks[-1])
        ),
        checksums=numbers.at(entry["checksums"], size + 1, kind=_HASH),
        keys=np.zeros(0, np.uint64),
    )


def _fold(
    entry: Mapping[str, Any], design: Design, exact: bool, numbers: _Numbers
) -> CrossProducts:
    depth, width, terms = 1 + exact, len(design.dense) + 2, len(design.categorical)
    levels = [
        Levels(
            pa.array(list(map(str, labels)), pa.string()),
            numbers.at(sums, depth, width, len(labels)),
            numbers.at(squares, depth, 1, len(labels)),
        )
        for labels, sums, squares in entry["levels"]
    ]
    crosses = {}
    for a, b, size, places, sums in entry["crosses"]:
        first, second = pairs = numbers.at(places, 2, size, kind=_INTEGER)
        if ((pairs.T < 0) | ((len(levels[a].labels), len(levels[b].labels)) <= pairs.T)).any():
            raise ValueError("a level is out of range")
        crosses[a, b] = Cross(
            first.astype(np.int32), second.astype(np.int32), numbers.at(sums, depth, 1, size)
        )
    if len(levels) != terms or list(crosses) != list(combinations(range(terms), 2)):
        raise ValueError("its levels do not match its terms")
    dense = numbers.at(entry["dense"], depth, width, width)
    return CrossProducts(
        int(entry["rows"]), float(entry["log_weights"]), dense, [], levels, crosses, exact
    )
