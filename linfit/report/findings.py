"""A fit in plain sentences, in the units of its columns."""

import math
import re
from collections.abc import Iterator

import numpy as np

from linfit.arrays import Floats
from linfit.data.numbers import CURRENCY_SIGNS
from linfit.design.expressions import Call, columns_in, describe, evaluate, is_condition
from linfit.design.terms import numeric_part, term_name
from linfit.model.averaging import middle
from linfit.model.model import Model
from linfit.notices import count, listing
from linfit.predict.predictor import own_units
from linfit.report.effects import Effects, Feature
from linfit.results import Input

_BASES = {"log": math.e, "log10": 10.0, "log1p": math.e}
_MOST_LEVELS = 8
_YEAR = 365.25


def findings(model: Model, effects: Effects) -> list[str]:
    if not model.converged:
        return ["The solver did not reach the minimum, so θ says nothing sure about the data."]
    teller = _Teller(model, effects)
    told = [sentence for feature in effects.features for sentence in teller.of(feature)]
    told += teller.conditions()
    if effects.others:
        told.append(f"For {count(effects.others, 'more feature')}, see the coefficients.")
    return told


def fit_summary(model: Model) -> str:
    """How far off the model typically is, and how much it explains."""
    source = model.recipe.layout.design.target.source
    column, undo = own_units(source)
    target, sample = _input(model, column), model.sample
    if undo and sample:
        actual = evaluate(source, sample.rows)
        errors = undo(actual) - undo(actual - sample.residuals)
        name, error = describe(column), amount(float(np.mean(errors**2)) ** 0.5, target, True)
    else:
        name, error = model.target, amount(model.rmse, None if undo else target, True)
    text = f"A prediction of {name} is typically off by {error}"
    if base := _base(source):
        text += f", or about {amount(100 * (base**model.rmse - 1), digits=3)}%"
    text += " (RMSE)."
    if (new := model.holdout or model.cv) and new.rmse is not None and model.rmse:
        text += (
            f" On rows that were not fitted, the error is {new.rmse / model.rmse:.3g} times as "
            "large."
        )
    if model.r2 is not None and model.r2 >= 0 and model.recipe.layout.design.has_intercept:
        text += f" The model explains {100 * model.r2:.4g}% of the variance of {model.target}."
    return text


def amount(
    value: float, column: Input | None = None, is_change: bool = False, digits: int = 4
) -> str:
    """A number with its column's currency or percent sign."""
    signs = (column.signs or "") if column else ""
    if column and column.kind == "date":
        is_day = not is_change and abs(value) < 1e6
        return str(np.datetime64(round(value), "D")) if is_day else f"{amount(value)} days"
    if "%" in signs:
        return amount(value) + (" percentage points" if is_change else "%")
    size = abs(value)
    text = f"{size:,.0f}" if 10 ** (digits - 1) <= size < 1e15 else f"{size:.{digits}g}"
    return "−" * bool(value < 0) + "".join(re.findall(f"[{CURRENCY_SIGNS}]", signs)[:1]) + text


def _base(source: object) -> float | None:
    return _BASES.get(source.function) if isinstance(source, Call) else None


def _input(model: Model, source: object) -> Input | None:
    return next((own for own in model.recipe.inputs if own.name == source), None)


class _Teller:
    def __init__(self, model: Model, effects: Effects) -> None:
        self._model, self._effects = model, effects
        source = model.recipe.layout.design.target.source
        self._base, (column, undo) = _base(source), own_units(source)
        self._undo, self._own_target = undo or (lambda values: values), _input(model, column)
        self._target, self._own_name = _input(model, source), describe(column)
        self._name = describe(column) if self._base else model.target
        if isinstance(source, Call) and source.function == "log1p":
            self._name = f"1 + {self._name}"

    def of(self, feature: Feature) -> Iterator[str]:
        if feature.column is None:
            return self._levels(feature)
        variables = {
            v
            for t in feature.terms
            for v in numeric_part(t)
            if feature.name in columns_in(v.source)
        }
        (first, *others), column = variables, feature.column
        centre, width = middle(column), (column.high or 0) - (column.low or 0)
        if others or first.power > 1:
            return self._curve(feature, column)
        if first.source in (Call("log", (feature.name,)), Call("log10", (feature.name,))):
            return self._slope(feature, f"each 1% more in {feature.name}", centre, 1.01 * centre)
        if is_condition(first.source) and not feature.partners:
            return iter(())
        if first.source != feature.name:
            return self._curve(feature, column)
        if feature.is_date:
            unit, step = ("year", _YEAR) if width > 2 * _YEAR else ("day", 1.0)
            return self._slope(
                feature, f"each {unit} later in {feature.name}", centre, centre + step
            )
        step = 10.0 ** math.floor(math.log10(width)) if 0 < width < 1 else 1.0
        each = amount(step, column, True).removesuffix("s")
        return self._slope(feature, f"each {each} more in {feature.name}", centre, centre + step)

    def _where(self, feature: Feature) -> list[str]:
        """The condition that opens each sentence on a feature, such as `where city is Oslo`."""
        others = [name for name in feature.partners if name != feature.by]
        numbers = [name for name in others if name not in self._effects.levels]
        labels = [name for name in others if name not in numbers]
        averaged = [f"at the average {listing(numbers, 4)}"] * bool(numbers)
        averaged += [f"with each level of {listing(labels, 4)} counted equally"] * bool(labels)
        levels = (
            [[f"where {feature.by} is {own}"] for own in self._effects.names(feature.by)]
            if feature.by
            else [[]]
        )
        return [" and ".join([*own, *averaged]) + ", " * bool(own or averaged) for own in levels]

    def _slope(self, feature: Feature, subject: str, start: float, end: float) -> Iterator[str]:
        rows = self._effects.rows(feature.by, {feature.name: np.array([start, end])})
        found = self._effects.with_limits(rows.weights[:, 1] - rows.weights[:, 0])
        for where, change in zip(self._where(feature), found.T):
            yield _sentence(f"{where}{subject} {self._goes_with(change)}")

    def _curve(self, feature: Feature, column: Input) -> Iterator[str]:
        points = np.array([column.low, middle(column), column.high], float)
        rows = self._effects.rows(feature.by, {feature.name: points})
        for where, weights in zip(self._where(feature), rows.weights):
            values = self._undo(self._effects.predictions(weights)[1])
            if np.isfinite(values).all():
                steps = (
                    f"{amount(y, self._own_target)} at {amount(x, column)}"
                    for x, y in zip(points, values)
                )
                yield _sentence(
                    f"{where}the effect of {feature.name} is not a straight line. From its least "
                    "value "
                    f"through its mean to its greatest, {self._own_name} is predicted as "
                    f"{', '.join(steps)}"
                )

    def _levels(self, feature: Feature) -> Iterator[str]:
        names, effects = self._effects.names(feature.name), self._effects
        if len(names) > _MOST_LEVELS:
            yield _sentence(
                f"the {len(names):,} levels of {feature.name} are compared under Coefficients"
            )
            return
        for level, where in enumerate(self._where(feature)):
            rows = effects.rows(feature.name, held={feature.by: level} if feature.by else {})
            is_known = rows.has_own_cells[1:] & rows.has_own_cells[0]
            found = effects.with_limits(rows.weights[1:, 0] - rows.weights[0, 0], is_known)
            for name, change in zip(names[1:], found.T):
                subject = f"having {feature.name} {name} rather than {names[0]}"
                yield _sentence(f"{where}{subject} {self._goes_with(change)}")

    def conditions(self) -> list[str]:
        """For terms such as I(age > 30)."""
        layout = self._model.recipe.layout
        terms = [t for t in layout.design.dense if len(t) == 1 and is_condition(t[0].source)]
        alone = [
            t
            for t in terms
            if not any(t[0] in other for other in layout.design.terms if other != t)
        ]
        units = [
            np.eye(1, len(layout), layout.bounds[layout.term_numbers[t]])
            for t in alone[:_MOST_LEVELS]
        ]
        return [
            _sentence(
                f"meeting {term_name(term)} "
                f"{self._goes_with(self._effects.with_limits(unit)[:, 0])}"
            )
            for term, unit in zip(alone, units)
        ]

    def _goes_with(self, change: Floats) -> str:
        low, size, high = (100 * (self._base**change - 1) if self._base else change).tolist()
        if math.isnan(size):
            return "has an effect that these rows cannot tell apart from those of other terms"

        def shown(value: float) -> str:
            return (
                f"{amount(value, digits=3)}%" if self._base else amount(value, self._target, True)
            )

        level = f"{100 * self._model.level:g}% limits"
        if low < 0 < high:
            return f"has no clear link with {self._name} ({level}: {shown(low)} to {shown(high)})"
        if not size:
            return f"makes no difference to the predicted {self._name}"
        ends = sorted([abs(low), abs(high)])
        limits = "" if math.isnan(low) else f" ({level}: {shown(ends[0])} to {shown(ends[1])})"
        return (
            f"goes with {shown(abs(size))} {'more' if size > 0 else 'less'} in {self._name}{limits}"
        )


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
