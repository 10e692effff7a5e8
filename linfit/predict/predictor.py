"""The arithmetic of prediction for one block, and the causes for doubting a row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.rows import Rows
from linfit.data.zones import column_behind
from linfit.design.expressions import Call, Expression, evaluate
from linfit.design.layout import UNSEEN, CodedMatrix
from linfit.design.matrix import JOINT, Encoder
from linfit.design.terms import categories
from linfit.errors import UsageError
from linfit.inference.distributions import t_critical
from linfit.notices import Notice, count, excerpt, listing, nearest, note, warning
from linfit.options import PredictOptions
from linfit.results import Fit

_UNDO: dict[str, Callable[[Floats], Floats]] = {
    "log": np.exp,
    "log10": lambda values: 10.0**values,
    "log1p": np.expm1,
    "sqrt": lambda values: np.square(values.clip(0)),
}
# For each kind of cause: its notice, and how a row's cause reads.
_KINDS: dict[str, tuple[str, str]] = {
    "missing": ("unpredicted", "missing {}"),
    "unlagged": ("unpredicted", "no earlier value for {}"),
    "unseen": ("unpredicted", "unseen level of {}"),
    "group": ("unpredicted", "no model for its {}"),
    "undefined": ("unpredicted", "a term is undefined or too large"),
    "reading": ("unpredicted", "no value of {}"),
    "unreached": ("unpredicted", "no solution, since the curve does not reach the reading"),
    "twice": ("unpredicted", "two solutions, since the curve reaches the reading twice"),
    "unbounded": ("no-interval", "the band never leaves the reading, or has no weight"),
    "filled": ("values-filled", "mean used for {}"),
    "ignored": ("unseen-level", "unseen level of {} taken as 0"),
    "outside": ("extrapolation", "{} outside the training range"),
    "far": ("extrapolation", "{} far outside the training range"),
    "blank": ("missing-level", "blank {} taken for the level NA"),
    "not-estimable": ("not-estimable", "not estimable"),
    "weight": ("no-interval", "no positive, finite weight"),
}
_NOTICES = {
    "unpredicted": (warning, "No prediction for {}"),
    "values-filled": (note, "Filled in missing values in {}"),
    "unseen-level": (warning, "Predicted {} without the effect of a level that training lacked"),
    "extrapolation": (note, "Extrapolated in {}"),
    "not-estimable": (
        warning,
        "A relation that made a term redundant in training fails in {}, so the prediction "
        "there depends on which term was left out",
    ),
    "missing-level": (warning, "Guessed the level in {}"),
    "no-interval": (warning, "No interval for {}"),
}
_FIXES = {"missing": " Fit with --missing mean to fill missing numbers in."}
_FAR_WIDTHS = 3  # of the training range: no fit can vouch for a value further out than this
_CODE_BELOW = -99  # a value as low as this, where training had none below 0, stands for missing
_LEVELS_SEARCHED = 5000  # for the one nearest to an unseen level


class Cause(NamedTuple):
    kind: str  # from _KINDS; or, with column *, a notice's code, for all of its causes
    column: str = ""


@dataclass(frozen=True)
class BlockPredictions:
    columns: list[Floats]  # the prediction, then any limits
    causes: dict[Cause, Mask]
    example: Callable[[Cause, int], str]

    def notes(self) -> Any:
        return _notes(self.causes, len(self.columns[0]))

    @cached_property
    def first_rows(self) -> dict[Cause, int]:
        return {cause: int(rows.argmax()) for cause, rows in self.causes.items()}

    @cached_property
    def counts(self) -> dict[Cause, int]:
        affected = dict(self.causes)
        for cause, rows in self.causes.items():
            whole = Cause(_KINDS[cause.kind][0], "*")
            affected[whole] = affected.get(whole, False) | rows
        return {cause: int(np.count_nonzero(rows)) for cause, rows in affected.items()}


def own_units(target: Expression) -> tuple[Expression, Callable[[Floats], Floats] | None]:
    """The column that predictions are of, and the function that undoes the target's log or root."""
    if isinstance(target, Call) and target.function in _UNDO:
        return target.arguments[0], _UNDO[target.function]
    return target, None


def check_intervals(fit: Fit) -> None:
    if fit.recipe.covariance_root is None or not fit.df:
        raise UsageError(f"This model has no intervals: {why_no_errors(fit)}.")


def margins(fit: Fit, options: PredictOptions, coded: CodedMatrix, rows: Rows) -> Floats:
    """Half the width of each row's interval."""
    if fit.recipe.covariance_root is None or not fit.df:
        return np.full(len(rows), np.nan)
    variance = coded.squared_lengths(fit.recipe.covariance_root)
    if options.interval == "prediction":
        variance += np.square(fit.sigma or 0.0) / _weights(fit, rows) / (options.replicates or 1)
    return t_critical(options.level, fit.df) * np.sqrt(variance)


def _weights(fit: Fit, rows: Rows) -> Floats:
    expression = fit.recipe.layout.design.weights
    weights = evaluate(1.0 if expression is None else expression, rows)
    return np.where((weights > 0) & np.isfinite(weights), weights, np.nan)


class Predictor:
    def __init__(
        self, fit: Fit, columns: list[str], options: PredictOptions, others: Sequence[Fit] = ()
    ) -> None:
        """`others` have the same numeric columns, and each row says which model is its own."""
        self.fit, self.options, self.columns = fit, options, columns
        self.recipe, self.design = fit.recipe, fit.recipe.layout.design
        self.undo = own_units(self.design.target.source)[1]
        self._encoder = Encoder(self.design, columns, with_target=False)
        features, recipes = self.design.number_features, [one.recipe for one in (fit, *others)]
        spans = [{c.name: (c.low, c.high) for c in recipe.inputs} for recipe in recipes]
        ranges = np.array([[own[name] for name in features] for own in spans], float)
        self._ranges = ranges.reshape(len(recipes), -1, 2).T  # features are first in `columns`
        self._phis = np.column_stack([recipe.phi for recipe in recipes]) if others else None
        kinds = {column.name: column.kind for column in fit.recipe.inputs}
        self._moves_on = [kinds[name] == "date" for name in features]  # as time does
        self._fills = np.array([self.design.fills.get(name, np.nan) for name in columns])

    def predict(self, rows: Rows, models: Ints | None = None) -> BlockPredictions:
        causes, rows = self._screen(
            rows, self._ranges if self._phis is None else self._ranges[..., models]
        )
        with np.errstate(all="ignore"):
            coded = self.recipe.layout.coded(self._encoder.encode(rows))
            if self._phis is None:
                centre = coded.fitted(self.recipe.phi)
            else:
                centre = (coded.matrix.dense[-len(self._phis) :] * self._phis[:, models]).sum(
                    axis=0
                )
            centre += self.design.target.centre
            for category, (term, places) in enumerate(
                zip(self.design.categorical, coded.level_columns)
            ):
                if self.recipe.layout.takes_blank_for_na(category):
                    is_blank = np.asarray(pc.equal(coded.matrix.categorical[category].labels, ""))
                    causes[Cause("blank", categories(term)[0])] = is_blank
                kind = (
                    "ignored"
                    if self.fit.is_penalised and term not in self.design.absorbed_terms
                    else "unseen"
                )
                causes[Cause(kind, ":".join(categories(term)))] = places == UNSEEN
            columns = [centre, *self._limits(centre, coded, rows, causes)]
            columns = [self.undo(column) for column in columns] if self.undo else columns
            lost = np.zeros(len(rows), bool)
            for cause in (
                cause for cause in causes if cause.kind in ("missing", "unlagged", "unseen")
            ):
                lost |= causes[cause]
            causes[Cause("undefined")] = ~(np.isfinite(centre) & np.isfinite(columns[0])) & ~lost
            lost |= causes[Cause("undefined")]
            if self.recipe.probes is not None:
                causes[Cause("not-estimable")] = coded.squared_lengths(self.recipe.probes) > 1
        for cause in (cause for cause in causes if _KINDS[cause.kind][0] != "unpredicted"):
            causes[cause] = causes[cause] & ~lost
        causes = {cause: mask for cause, mask in causes.items() if mask.any()}
        added: list[Floats] = [np.where(lost, np.nan, column) for column in columns]
        return BlockPredictions(
            added, causes, lambda cause, row: self._example(cause, coded, rows, row)
        )

    def _screen(self, rows: Rows, ranges: Floats) -> tuple[dict[Cause, Mask], Rows]:
        """Missing and extrapolated numbers, and the rows with means filled in."""
        (low, high), causes = ranges, {}
        values = rows.values[: len(low)]
        least, most = np.minmax(values, axis=1, initial=(np.inf, -np.inf))
        is_within = (least >= low.max(axis=1)) & (most <= high.min(axis=1))  # and has no NaN
        for j in np.flatnonzero(~is_within):
            name, lags = self.columns[j], self.recipe.timing.lags if self.recipe.timing else {}
            kind = (
                "unlagged" if name in lags else "missing" if np.isnan(self._fills[j]) else "filled"
            )
            causes[Cause(kind, column_behind(name))] = np.isnan(values[j])
            if name not in self.design.measured:  # the parts of a date recur, so it has no range
                continue
            is_outside, reach = (
                (values[j] < low[j]) | (values[j] > high[j]),
                _FAR_WIDTHS * (high[j] - low[j]),
            )
            is_far = (values[j] < low[j] - reach) | ((values[j] <= _CODE_BELOW) & (low[j] >= 0))
            is_far |= (values[j] > high[j] + reach) & (not self._moves_on[j])
            causes[Cause("far", self.columns[j])] = is_far = is_far & (reach > 0)
            causes[Cause("outside", self.columns[j])] = is_outside & ~is_far
        if self.design.fills and np.isnan(least).any():
            rows = rows.filled(self._fills)
        return causes, rows

    def _limits(
        self, centre: Floats, coded: CodedMatrix, rows: Rows, causes: dict[Cause, Mask]
    ) -> list[Floats]:
        if not self.options.interval or self.recipe.covariance_root is None:
            return []
        if self.options.interval == "prediction":
            causes[Cause("weight")] = np.isnan(_weights(self.fit, rows))
        margin = margins(self.fit, self.options, coded, rows)
        return [centre - margin, centre + margin]

    def _example(self, cause: Cause, coded: CodedMatrix, rows: Rows, row: int) -> str:
        if cause.kind == "far":
            value = rows[cause.column][row]
            is_date = self._moves_on[self.columns.index(cause.column)]
            return f", such as {np.datetime64(int(value), 'D') if is_date else f'{value:.15g}'}"
        if cause.kind not in ("unseen", "ignored"):
            return ""
        category = [":".join(categories(term)) for term in self.design.categorical].index(
            cause.column
        )
        known = pa.concat_arrays(
            [self.recipe.layout.baselines[category], self.recipe.layout.levels[category]]
        )
        return unseen_example(coded.matrix.categorical[category].labels[row].as_py(), known)


def unseen_example(label: str, known: Texts) -> str:
    near = nearest(label, known[:_LEVELS_SEARCHED].to_pylist())
    hint = "" if near is None else f", which is near {excerpt(near.replace(JOINT, ':'))}"
    return f", such as {excerpt(label.replace(JOINT, ':'))}{hint}"


def why_no_errors(fit: Fit) -> str:
    if fit.is_penalised:
        penalty = "lasso" if fit.lasso else "ridge"
        return f"a {penalty} fit has no standard errors. Fit again without --{penalty}"
    if fit.absorbed:
        return "absorbed levels have no standard errors. Name them in --categorical instead"
    if not fit.converged:
        return "its descent had not converged"
    if fit.df or fit.rank is None:
        return f"with {len(fit.coefficients):,} terms, their covariance is too large to keep"
    if fit.rank < fit.rows_used:
        return "its descent stopped too far from the minimum. Fit again with a smaller --tol"
    return "it has no rows to spare"


def _phrase(cause: Cause) -> str:
    return _KINDS[cause.kind][1].format(cause.column)


def _notes(causes: Mapping[Cause, Mask], rows: int) -> Any:
    notes = np.full(rows, "", dtype=object)
    for cause, affected in causes.items():
        notes[affected] = [
            f"{text}; {_phrase(cause)}".removeprefix("; ") for text in notes[affected]
        ]
    return notes


def cause_notices(
    counts: Mapping[Cause, int], examples: Mapping[Cause, str], rows: int
) -> Iterator[Notice]:
    """A notice for each kind of cause. `rows` counts all the rows, with or without one."""
    for code, (make, headline) in _NOTICES.items():
        own = [cause for cause in examples if _KINDS[cause.kind][0] == code]
        own.sort(key=lambda cause: (cause.kind != "far", -counts[cause], cause))
        if own:
            details = [f"{_phrase(c)} ({counts[c]:,}{examples[c]})" for c in own if c.kind != code]
            fixes = dict.fromkeys(_FIXES.get(cause.kind, "") for cause in own)
            message = headline.format(count(counts[Cause(code, "*")], "row"))
            is_grave = any(
                c.kind == "far" or (c.kind == "filled" and 2 * counts[c] > rows) for c in own
            )
            yield (warning if is_grave else make)(
                code, f"{message}{': ' if details else ''}{listing(details, 6)}.{''.join(fixes)}"
            )
