"""The options that sums were made with, and how those of a later command amend them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from linfit.design.expressions import columns_in
from linfit.design.spec import ModelSpec
from linfit.errors import NeedsRows
from linfit.options import (
    FitOptions,
    InferenceOptions,
    PenaltyOptions,
    SolverOptions,
    only_given,
    require,
)

type Keywords = Mapping[str, Any]

_FOR_ONE_RUN = (
    "rows",
    "mentions",
    "cluster",
    "se",
    "lags",
    "outliers",
    "cv_file",
    "learning_curve",
    "batch_size",
)
_FIXED = (
    "weights",
    "where",
    "missing",
    "by",
    "time",
    "panel",
)  # these decide which rows count, and how much
_OF_READING = (
    "sep",
    "skip_rows",
    "rows",
    "sheet",
    "range",
    "header",
    "encoding",
    "decimal",
    "date_format",
    "na",
)


def keywords_of(options: FitOptions, spec: ModelSpec) -> Keywords:
    """The options that can be repeated without the rows, with the default target spelt out."""
    parts = options.reading, options.model, options.penalty, options.solver, options.inference
    keywords = {
        name: list(value) if isinstance(value, tuple) else value
        for part in parts
        for name, value in vars(part).items()
        if value != getattr(type(part)(), name) and name not in _FOR_ONE_RUN
    }
    if options.model.formula is None:
        keywords["target"] = spec.design.target.name
        with_roles = {*spec.clusters, *columns_in(spec.design.weights)} - {keywords["target"]}
        if passed_over := sorted(with_roles - spec.design.features):
            keywords["drop"] = [*options.model.drop, *passed_over]
    return keywords


def amended(
    stored: Keywords, asked: Keywords, spec: ModelSpec, given: Keywords, has_rows: bool
) -> Keywords:
    """The options of the last fit, `asked`, with those now `given` in their place.

    `stored` are the options that chose the terms of the sums, which `spec` has. The options for
    reading apply only if the command `has_rows` of its own.
    """
    given = only_given(given)
    for name in given.keys() & (() if has_rows else _OF_READING):
        if _as_set(given[name]) != _as_set(stored.get(name)):
            raise NeedsRows(f"A new --{name.replace('_', '-')}")
    for name in given.keys() & _FIXED:
        if _as_set(given[name]) != _as_set(stored.get(name, "auto" if name == "missing" else None)):
            raise NeedsRows(f"A new --{name}")
    result = dict(asked)
    for kind in PenaltyOptions, SolverOptions:  # whose options only make sense together
        if given.keys() & (names := {own.name for own in fields(kind)}) - {"standardize"}:
            result = {name: value for name, value in result.items() if name not in names}
    if given.keys() & {"ridge", "lasso"}:
        kept = {"level", "cv"}
        result = {n: v for n, v in result.items() if n in kept or n not in vars(InferenceOptions())}
    if given.keys() & {"formula", "features", "drop", "target", "absorb", "degree"}:
        result = {n: v for n, v in result.items() if n not in ("test", "means")}  # they name terms
    if given.keys() & {"formula", "features", "drop"}:
        result["drop"] = [*stored.get("drop", ()), *_as_list(given.get("drop", ()))]
    result = _with_columns(result, spec, given)
    settled = {
        "drop",
        *(("features", "degree") if "formula" in result.keys() - given.keys() else ()),
    }
    return result | {name: value for name, value in given.items() if name not in settled}


def _with_columns(keywords: dict[str, Any], spec: ModelSpec, given: Keywords) -> dict[str, Any]:
    """A formula replaces -y, -x and --degree, and any of those replaces a formula."""
    target = spec.design.target.name
    if "formula" in given:
        return {n: v for n, v in keywords.items() if n not in ("target", "features", "degree")}
    if not given.keys() & {"target", "features", "degree"}:
        return keywords
    if formula := keywords.pop("formula", None):
        design, own = spec.design, [column.name for column in spec.schema.columns]
        require(
            not spec.instrumented,
            "These sums have instruments. To change their terms, give --formula or --drop.",
        )
        features = [name for name in own if name in design.features - {*spec.absorbed_columns}]
        labels = [name for name in design.label_features if name not in spec.absorbed_columns]
        keywords |= {
            "absorb": spec.absorbed,
            "no_intercept": not design.has_intercept,
            "categorical": labels,
        }
        if target in own:
            keywords |= {"target": target, "features": features}
        else:  # a computed target can be named only in a formula
            keywords["formula"] = _formula_for(formula.partition("~")[0], features, spec, given)
            return keywords
    if "target" in given and keywords.get("features"):  # the old target becomes a feature
        new = spec.find_all([str(given["target"])])
        columns = dict.fromkeys([*spec.find_all(keywords["features"]), keywords["target"]])
        keywords["features"] = [name for name in columns if name not in new]
    return keywords


def _formula_for(target: str, features: list[str], spec: ModelSpec, given: Keywords) -> str:
    degree = given.get("degree", 1)
    require(
        "target" not in given and isinstance(degree, int),
        f"The sums are of {target.strip()}. Give a --formula of their terms.",
    )
    names = spec.find_all(_as_list(given.get("features", features)))
    powers = ((name, p + 1) for name in names for p in range(degree))
    terms = (
        f"`{n}`" if p == 1 or n in spec.design.label_features else f"I(`{n}`^{p})"
        for n, p in powers
    )
    return f"{target}~ {' + '.join(terms) or 1}"


def check_answerable(options: FitOptions, folds: int) -> None:
    inference = options.inference
    for is_asked, name in (
        (options.model.cluster, "--cluster"),
        (inference.se != "classic", f"--se {inference.se}"),
        (inference.outliers, "--outliers"),
        (inference.holdout, "--holdout"),
        (inference.learning_curve, "--learning-curve"),
        (options.solver.batch_size, "--batch-size"),
        (inference.cv not in (None, folds), f"--cv with other folds than the {folds} stored"),
    ):
        if is_asked:
            raise NeedsRows(name)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_set(value: Any) -> set[str]:
    return {piece.strip() for item in _as_list(value) for piece in str(item).split(",")}
