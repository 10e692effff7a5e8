"""The model file: JSON that holds no training rows, and from which nothing is ever run."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
lazy from pydantic import TypeAdapter, ValidationError

from linfit.arrays import Floats
from linfit.data.source import Source, read_errors
from linfit.data.zones import is_zone
from linfit.design.calendar import PARTS
from linfit.design.expressions import Call
from linfit.design.lags import Timing
from linfit.design.layout import ColumnLayout
from linfit.design.matrix import JOINT
from linfit.design.terms import Design, numeric_part
from linfit.errors import ModelError
from linfit.inference.wald import ThetaCovariance
from linfit.notices import Notice
from linfit.results import Facts, Fit, Input, LevelMean, Outlier, Recipe, TermTest

FORMAT, VERSION = "linfit-model", 3
_MOST_PACKED_COLUMNS = 100_000  # far more than any factor that fits in memory has
_MOST_NULLS = 5000  # past this many terms, a table of nothing but nulls is left empty


@dataclass(frozen=True)
class _Packed:
    """A matrix with a row for each coefficient, without the rows that hold nothing."""

    width: int
    rows: list[int]
    values: str  # little-endian doubles, in Base64

    @staticmethod
    def of(matrix: Floats, blank: float) -> _Packed:
        is_blank = np.isnan(matrix) if np.isnan(blank) else matrix == blank
        rows = np.flatnonzero(~is_blank.all(axis=1))
        values = b64encode(matrix[rows].astype("<f8").tobytes()).decode()
        return _Packed(matrix.shape[1], rows.tolist(), values)

    def unpacked(self, size: int, blank: float) -> Floats:
        if self.width > _MOST_PACKED_COLUMNS:
            raise ValueError("its covariance is too wide")
        matrix = np.full((size, self.width), blank)
        values = np.frombuffer(b64decode(self.values), "<f8")
        matrix[self.rows] = values.reshape(len(self.rows), self.width)
        return matrix


@dataclass(frozen=True)
class _StoredCovariance:
    root: _Packed
    classic: _Packed | None  # None if the errors are classic, since it is then the root
    relations: _Packed
    sizes: _Packed

    @staticmethod
    def of(own: ThetaCovariance) -> _StoredCovariance:
        return _StoredCovariance(
            _Packed.of(own.root, np.nan),
            None
            if own.classic is None or own.classic is own.root
            else _Packed.of(own.classic, np.nan),
            _Packed.of(own.relations, 0),
            _Packed.of(own.sizes[:, None], 1),
        )

    def restored(self, size: int) -> ThetaCovariance:
        root, sizes = self.root.unpacked(size, np.nan), self.sizes.unpacked(size, 1.0)[:, 0]
        classic = self.classic.unpacked(size, np.nan) if self.classic else root
        return ThetaCovariance(root, classic, self.relations.unpacked(size, 0.0), sizes)


@dataclass(frozen=True)
class _StoredRecipe:
    design: Design
    levels: list[list[str]]
    baselines: list[list[str]]
    shifted: list[tuple[int, float]]  # the places at which φ differs from θ
    inputs: list[Input]
    na: list[str]
    positions: list[str] | None
    covariance_root: list[list[float]] | None
    probes: list[list[float]] | None
    effects: list[float] | None = None  # φ for the intercept and the absorbed levels
    theta_covariance: _StoredCovariance | None = None
    spelling: int | None = None
    timing: Timing | None = None
    verbatim_levels: bool = True  # what version 2 has in its place. Version 1 has neither


@dataclass(frozen=True, kw_only=True)
class _Stored(Facts):
    theta: dict[str, float]
    std_err: dict[str, float | None]
    scaled_theta: dict[str, float] | None
    recipe: _StoredRecipe
    anova: dict[str, TermTest] | None = None
    means: list[LevelMean] | None = None
    outliers: list[Outlier] | None = None


@dataclass(frozen=True)
class StoredGroups:
    by: list[str]
    labels: list[str]
    members: list[Fit | str]
    notices: list[Notice]


def dump(fit: Fit, timed: bool = True) -> bytes:
    return _as_json(fields_of(fit, timed))


def dump_groups(
    by: list[str], labels: list[str], members: Iterable[Fit | str], notices: list[Notice]
) -> bytes:
    groups = [
        {"key": dict(zip(by, label.split(JOINT)))}
        | ({"rows_used": 0, "error": fit} if isinstance(fit, str) else fields_of(fit, timed=False))
        for label, fit in zip(labels, members)
    ]
    return _as_json({"by": by, "groups": groups, "notices": notices})


def _as_json(document: dict[str, Any]) -> bytes:
    whole = {"format": FORMAT, "version": VERSION, **document}
    return orjson.dumps(whole, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def fields_of(fit: Fit, timed: bool) -> dict[str, Any]:
    recipe, layout = fit.recipe, fit.recipe.layout

    def by_term(values: Floats | None) -> dict[str, float] | None:
        return None if values is None else dict(zip(layout.listed_names, values.tolist()))

    is_blank = fit.std_errors is None and len(fit.coefficients) > _MOST_NULLS
    phi, effects = recipe.phi[layout.listed], np.delete(recipe.phi, layout.listed)
    shifted = np.flatnonzero(phi != fit.coefficients)
    facts = {field.name: getattr(fit, field.name) for field in fields(Facts)}
    if not timed:
        del facts["seconds"]
    return {
        "target": fit.target,
        "method": fit.method,
        **{
            key: {} if is_blank and key != "theta" else by_term(values)
            for key, values in fit.columns().items()
        },
        "scaled_theta": by_term(fit.scaled_coefficients),
        **facts,
        "f_p_value": fit.f_p_value,
        "anova": fit.term_tests,
        "means": fit.level_means,
        "outliers": fit.worst_rows,
        "recipe": {
            # One line each, since these are for programs and may be long.
            key: orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))
            for key, value in {
                "design": {f.name: getattr(layout.design, f.name) for f in fields(Design)},
                "levels": [levels.to_pylist() for levels in layout.levels],
                "baselines": [levels.to_pylist() for levels in layout.baselines],
                "shifted": list(zip(shifted.tolist(), phi[shifted].tolist())),
                "effects": effects if len(effects) else None,
                "inputs": recipe.inputs,
                "na": recipe.na,
                "positions": recipe.positions,
                "covariance_root": _by_rows(recipe.covariance_root),
                "probes": _by_rows(recipe.probes),
                "theta_covariance": _StoredCovariance.of(fit.stored_covariance)
                if fit.stored_covariance
                else None,
                "spelling": recipe.spelling,
                "timing": recipe.timing,
            }.items()
        },
    }


def _by_rows(matrix: Floats | None) -> Floats | None:
    return None if matrix is None else np.ascontiguousarray(matrix)


def load(source: Source) -> Fit | StoredGroups:
    document = _document(source)
    try:
        validate = TypeAdapter(_Stored).validate_python
        if "groups" not in document:
            return _restore(validate(document))
        by = TypeAdapter(list[str]).validate_python(document["by"])
        labels = [JOINT.join(group["key"][name] for name in by) for group in document["groups"]]
        members = [
            str(g["error"]) if "error" in g else _restore(validate(g)) for g in document["groups"]
        ]
        if not by or len(set(labels)) < len(labels) or all(isinstance(m, str) for m in members):
            raise ValueError("its groups are not those of a model")
        notices = TypeAdapter(list[Notice]).validate_python(document["notices"])
        return StoredGroups(by, labels, members, notices)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'][:4]))}: {first['msg'].lower()}"
    except (ValueError, LookupError, TypeError) as error:
        problem = str(error)
    raise ModelError(f"{source.name} is a damaged model ({problem}). Fit and save it again.")


def _looks_like_json(start: bytes) -> bool:
    """Whether bytes open a JSON object, in any encoding.

    PowerShell saves what is piped to it as UTF-16.
    """
    return bool(re.match(r'\s*\{\s*("|}|$)', start.decode(json.detect_encoding(start), "ignore")))


def holds_model(source: Source) -> bool:
    with source.open() as (stream, _), read_errors(source.name):
        return _looks_like_json(stream.read(1024))


def _document(source: Source) -> dict[str, Any]:
    how = "`linfit fit FILE -o model.json` or `--format json` makes one"
    with source.open() as (stream, _), read_errors(source.name):
        # A data file given by mistake may be huge, so look before reading it all.
        if not _looks_like_json(text := stream.read(1024)):
            problem = "is not a linfit model" if text else "is empty, where a model should be"
            raise ModelError(f"{source.name} {problem}. The model comes first; {how}.")
        text += stream.read()
    try:
        document: dict[str, Any] = orjson.loads(text.decode(json.detect_encoding(text), "replace"))
    except orjson.JSONDecodeError as error:
        raise ModelError(
            f"{source.name}, line {error.lineno:,}: the model is damaged or cut short. "
            "Fit and save it again."
        ) from None
    if document.get("format") != FORMAT or type(document.get("version")) is not int:
        raise ModelError(f"{source.name} is JSON, but not a linfit model; {how}.")
    if document["version"] > VERSION:
        raise ModelError(
            f"{source.name} has model format version {document['version']}, from a newer linfit. "
            f"This one reads up to version {VERSION}. Upgrade linfit."
        )
    return document


def _restore(stored: _Stored) -> Fit:
    recipe = stored.recipe
    levels, baselines = (
        [pa.array(labels, pa.string()) for labels in groups]
        for groups in (recipe.levels, recipe.baselines)
    )
    layout = ColumnLayout(recipe.design, levels, baselines)
    _check(stored, layout)

    def matrix(rows: list[list[float]] | None) -> Floats | None:
        if rows is not None and (len(rows) != len(layout) or len(set(map(len, rows))) != 1):
            raise ValueError("its matrices do not match its terms")
        return None if rows is None else np.array(rows, float)

    values = _in_order(stored.theta, layout.listed_names)
    coefficients = values.copy()
    for place, value in recipe.shifted:
        coefficients[place] = value
    effects = recipe.effects or []
    coefficients = np.concatenate([effects[:1], coefficients, effects[1:]])
    if len(coefficients) != len(layout):
        raise ValueError("its fixed effects do not match its levels")
    root, probes = matrix(recipe.covariance_root), matrix(recipe.probes)
    return Fit(
        **{field.name: getattr(stored, field.name) for field in fields(Facts)},
        recipe=Recipe(
            layout,
            coefficients,
            recipe.inputs,
            recipe.na,
            recipe.positions,
            root,
            probes,
            recipe.spelling or (1 if recipe.verbatim_levels else 2),
            recipe.timing,
        ),
        coefficients=values,
        stored_covariance=recipe.theta_covariance.restored(len(values))
        if recipe.theta_covariance
        else None,
        term_tests=stored.anova,
        level_means=stored.means,
        worst_rows=stored.outliers,
        std_errors=_in_order(stored.std_err, layout.listed_names) if stored.df else None,
        scaled_coefficients=_in_order(stored.scaled_theta, layout.listed_names)
        if stored.scaled_theta
        else None,
    )


def _check(stored: _Stored, layout: ColumnLayout) -> None:
    """Checks that the parts of a model agree with each other, which their types cannot show."""
    design, inputs = layout.design, stored.recipe.inputs
    if (
        not design.terms
        or () in design.terms[1:]
        or not 0 <= design.absorbed <= len(design.categorical)
    ):
        raise ValueError("its terms are not those of a model")
    if not len(design.categorical) == len(layout.levels) == len(layout.baselines):
        raise ValueError("its levels do not match its terms")
    if any(not 1 <= v.power <= 1000 for term in design.terms for v in numeric_part(term)):
        raise ValueError("a power is out of range")
    numbers = {column.name for column in inputs if column.kind in ("number", "date")}
    if not (
        numbers >= {*design.number_features, *design.response_columns}
        and {column.name for column in inputs} >= set(design.label_features)
        and all(is_zone(column.zone) for column in inputs if column.zone)
        and all(column.decimal in (None, ".", ",") for column in inputs)
    ):
        raise ValueError("its inputs do not match its terms")
    dated = (v.source for term in design.terms for v in term if v.categorical and not v.is_labelled)
    if not all(isinstance(own, Call) and own.function in PARTS for own in dated):
        raise ValueError("a category is neither a column nor a part of a date")
    if timing := stored.recipe.timing:
        timing.check(numbers)
    if any(
        len(set(a) | set(b)) < len(a) + len(b)
        for a, b in zip(stored.recipe.levels, stored.recipe.baselines)
    ):
        raise ValueError("a level is repeated")


def _in_order(table: Mapping[str, float | None], names: list[str]) -> Floats:
    """Matches values to terms by name, since tools such as `jq -S` reorder keys."""
    if list(table) == names:
        return np.array(list(table.values()), float)
    if table.keys() != set(names):
        raise ValueError("the names of its coefficients do not match its terms")
    return np.array([table[name] for name in names], float)
