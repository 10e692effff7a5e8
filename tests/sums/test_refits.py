"""Saved sums give the answer that their rows would give, or say that they cannot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linfit
from tests.oracles import codes, exact_theta, message, powers, survey

STORED = {"target": "y", "features": "x,z,w,g,h", "degree": 2}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("sums") / "any name"
    linfit.summarise(survey(), **STORED).save(path)
    return path


def assert_same(ours, theirs):
    assert list(ours.theta.index) == list(theirs.theta.index)
    assert_allclose(ours.table, theirs.table, 1e-7, 1e-9)
    assert (ours.r2, ours.cost) == pytest.approx((theirs.r2, theirs.cost), 1e-9)
    assert_allclose(ours.predict(survey(1)), theirs.predict(survey(1)), 1e-7)


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"features": "x,g"},
        {"degree": 1},
        {"no_intercept": True},
        {"baseline": {"g": "c"}},
        {"features": "x,z", "absorb": "g"},
        {"ridge": 3},
        {"lasso": 0.1},
        {"method": "gd", "degree": 1},
        {"alpha": 0.1, "iterations": 20},
    ],
)
def test_a_refit_is_the_fit_of_the_rows(saved, asked):
    assert_same(linfit.fit(saved, **asked), linfit.fit(survey(), **STORED | asked))


@pytest.mark.parametrize("formula", ["y ~ I(z^2) + g", "z ~ x + y", "y ~ 0 + h + x"])
def test_a_formula_of_stored_terms(saved, formula):
    assert_same(linfit.fit(saved, formula=formula), linfit.fit(survey(), formula=formula))


def test_drop_and_another_target():
    table = survey()[["x", "z", "g", "y"]]
    sums = linfit.summarise(table)
    for asked in {"drop": "z"}, {"target": "x"}, {"target": "z", "drop": "g"}:
        assert_same(linfit.fit(sums, **asked), linfit.fit(table, **asked))


@pytest.mark.parametrize("asked", [{"cv": 5}, {"ridge": "auto"}, {"lasso": "auto"}])
def test_the_stored_folds_are_those_of_the_fit_that_saved_them(saved, asked):
    ours, theirs = (
        linfit.fit(saved, **asked),
        linfit.fit(survey(), **STORED, **asked, keep_sums=True),
    )
    assert_same(ours, theirs)
    assert ours.cv.rmse == pytest.approx(theirs.cv.rmse)


def test_anova_and_compare(saved):
    assert_allclose(linfit.fit(saved).anova(), linfit.fit(survey(), **STORED).anova(), 1e-7)
    for run in linfit.compare(saved, degree=1).methods:
        assert_allclose(run.theta, linfit.fit(survey(), **STORED | {"degree": 1}).theta, 1e-6)


def test_a_power_without_its_lower_powers_keeps_its_digits():
    years = np.arange(1950.0, 2020)
    table = survey(rows=70).assign(x=years)
    sums = linfit.summarise(table, features="x", degree=3)
    one, _, _, cube = powers(years, 3)
    theta = linfit.fit(sums, formula="y ~ I(x^3)").theta
    assert_allclose(theta, exact_theta([one, cube], table.y), 1e-12)


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({"se": "hc3"}, "--se hc3"),
        ({"cluster": "g"}, "--cluster"),
        ({"outliers": 3}, "--outliers"),
        ({"where": "x > 2"}, "--where"),
        ({"weights": "w"}, "--weights"),
        ({"cv": 7}, "--cv"),
        ({"formula": "y ~ log(x)"}, r"log\(x\)"),
        ({"formula": "y ~ x:g"}, "x:g"),
        ({"degree": 3}, r"\^3"),
    ],
)
def test_what_needs_the_rows_is_refused_by_name(saved, asked, named):
    with pytest.raises(linfit.UsageError, match=f"{named}.* needs the rows"):
        linfit.fit(saved, **asked)


def test_checks_that_need_the_rows_are_said_to_be_missing(saved):
    assert "rows" in message(linfit.fit(saved), "not-checked")


def test_rows_lost_to_a_column_that_is_no_longer_used():
    table = survey()[["x", "z", "y"]]
    sums = linfit.summarise(table.assign(z=table.z.mask(table.index < 4)), missing="drop")
    assert "rows-lost" not in codes(linfit.fit(sums))
    assert "z (4 rows)" in message(linfit.fit(sums, drop="z"), "rows-lost")


def test_the_command_repeats_the_fit_and_reads_a_pipe(shell):
    first = shell("linfit fit sample_data/houses.csv --ridge 2 --format csv -o h.sums").stdout
    assert shell("cat h.sums | linfit fit --format csv").stdout[:40] == first[:40]
    shell("linfit compare h.sums")
    assert "not a model" in shell("linfit predict h.sums --at size=1", 1).stderr
    assert "needs the rows" in shell("linfit fit h.sums --where 'age > 3'", 2).stderr


@pytest.mark.parametrize(
    ("stored", "asked", "formula"),
    [
        ("y ~ x + z | g", {"features": "x"}, "y ~ x | g"),
        ("y ~ 0 + x + z + C(firm)", {"features": "x,firm"}, "y ~ 0 + x + C(firm)"),
        ("log(y) ~ x + z + h | g", {"features": "h,x"}, "log(y) ~ h + x | g"),
        ("log(y) ~ x + I(x^2) + I(x^3) + h", {"degree": 2}, "log(y) ~ x + I(x^2) + h"),
    ],
)
def test_features_keep_the_rest_of_a_formula(stored, asked, formula):
    sums = linfit.summarise(survey(), formula=stored)
    assert_same(linfit.fit(sums, **asked), linfit.fit(survey(), formula=formula))


def test_instruments_are_never_dropped_in_silence():
    with pytest.raises(linfit.UsageError, match="have instruments"):
        linfit.fit(linfit.summarise(survey(), formula="y ~ w | x ~ z"), features="x")


def test_rows_that_also_lack_the_target_are_not_lost():
    table = survey()[["x", "z", "y"]]
    table.loc[:3, ["z", "y"]] = np.nan
    assert "rows-lost" not in codes(linfit.fit(linfit.summarise(table), drop="z"))
