"""The tables of what was asked of a fit besides θ: tests, adjusted means and outliers."""

from typing import Any

from linfit.model.model import Model
from linfit.notices import count
from linfit.report.document import as_columns
from linfit.report.table import Table
from linfit.report.text import number, p_value
from linfit.results import Hypothesis, LearningPoint, LevelMean, LevelPair, Outlier, TermTest


def further_tables(model: Model) -> list[Table]:
    tables = (
        _anova(model),
        _tests(model),
        _means(model),
        _pairs(model),
        _learning(model),
        _outliers(model),
    )
    return [table for table in tables if table.rows]


def asked_records(model: Model) -> dict[str, list[Any]] | None:
    """The exact values of the one table that was asked for, if any was."""
    if (tests := model.term_tests) is not None:
        return {"term": list(tests), **as_columns(list(tests.values()), TermTest)}
    if model.tests is not None:
        return as_columns(model.tests, Hypothesis)
    if model.level_means is not None:  # the means, and then the pairs
        rows = [*model.level_means, *(model.pairs or ())]
        names = {
            "level": [],
            "against": [],
            **as_columns([], LevelMean),
            **as_columns([], LevelPair),
        }
        return {name: [getattr(row, name, None) for row in rows] for name in names}
    if model.learning_curve is not None:
        return as_columns(model.learning_curve, LearningPoint)
    return None if model.worst_rows is None else as_columns(model.worst_rows, Outlier)


def counts(columns: dict[str, int] | None) -> str:
    return ", ".join(f"{name} ({size:,})" for name, size in (columns or {}).items())


def errors_kind(model: Model) -> str:
    if model.clusters:
        return f"clustered by {counts(model.clusters)}"
    return model.se if model.lags is None else f"hac, {count(model.lags, 'lag')}"


def limit_headers(model: Model) -> list[str]:
    return [f"{100 * model.level:g}% from", f"{100 * model.level:g}% to"]


def _anova(model: Model) -> Table:
    tests = model.term_tests or {}
    rows = [
        [
            name,
            f"{test.df:,}",
            number(test.f, 5),
            p_value(test.p_value),
            number(test.partial_r2, 3),
            number(test.sum_sq, 6),
        ]
        for name, test in tests.items()
    ]
    kind = "Type II" if model.se == "classic" else f"Type II Wald, {errors_kind(model)}"
    caption = f"{kind}: each term, after all that do not contain it."
    if any(test.df and test.f is None for test in tests.values()):
        caption += " F is blank where these errors cannot support a test of so many columns."
    headers = ["term", "df", "F", "p", "partial R²", "sum of squares"]
    return Table("Tests of terms", rows, headers, range(1, 6), [[5]], caption)


def _tests(model: Model) -> Table:
    rows = [
        [
            test.restriction,
            f"{test.df:,}",
            number(test.f, 5),
            p_value(test.p_value),
            number(test.estimate, 6),
            *(number(value, 4) for value in (test.std_err, test.lower, test.upper)),
        ]
        for test in model.tests or ()
    ]
    headers = ["restriction", "df", "F", "p", "estimate", "std err", *limit_headers(model)]
    caption = "A small p is evidence against it. The estimate is its left side less its right."
    return Table("Tests of restrictions", rows, headers, range(1, 8), [[6, 7], [5]], caption)


def _means(model: Model) -> Table:
    rows = [
        [
            own.level,
            number(own.mean),
            number(own.std_err, 4),
            number(own.lower, 5),
            number(own.upper, 5),
        ]
        for own in model.level_means or ()
    ]
    headers = [model.means_of or "", "mean", "std err", *limit_headers(model)]
    caption = "With numbers at their means, and the levels of other categories weighed equally."
    return Table(f"Adjusted means of {model.target}", rows, headers, range(1, 5), caption=caption)


def _pairs(model: Model) -> Table:
    rows = [
        [
            own.level,
            own.against,
            number(own.difference),
            number(own.std_err, 4),
            p_value(own.p_value),
        ]
        for own in model.pairs or ()
    ]
    headers = [model.means_of or "", "against", "difference", "std err", "p"]
    caption = "p allows for the number of pairs, by Tukey's method."
    return Table("Differences of means", rows, headers, range(2, 5), caption=caption)


def _learning(model: Model) -> Table:
    points = model.learning_curve or ()
    rows = [[f"{own.rows:,}", number(own.train_rmse, 5), number(own.cv_rmse, 5)] for own in points]
    return Table("Learning curve", rows, ["rows", "training RMSE", "validation RMSE"], range(3))


def _outliers(model: Model) -> Table:
    found = model.worst_rows or []
    has_files, has_ids = len({row.file for row in found}) > 1, any(row.id for row in found)
    rows = [
        [
            f"{row.file}, {row.line}" if has_files else str(row.line),
            *[row.id or ""] * has_ids,
            number(row.residual, 5),
            *(number(value, 3) for value in (row.leverage, row.studentized, row.cooks_distance)),
        ]
        for row in found
    ]
    headers = ["line", *["id"] * has_ids, "residual", "leverage", "studentized", "Cook's distance"]
    caption = "A distance above 1, or a studentized residual beyond ±3, deserves a look."
    numbers = [0] * (not has_files) + list(range(1 + has_ids, len(headers)))
    return Table("Most influential rows", rows, headers, numbers, caption=caption)
