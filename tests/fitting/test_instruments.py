"""Two-stage least squares and crossed effects, against their definitions on explicit matrices."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import linfit
from linfit.fitting.plan import Plan
from tests.oracles import codes, exact_theta, survey

FORMULA = "y ~ x | p ~ z + u"


def market(rows=300):
    """p and the choice d move with y's noise, and with the instruments z and u."""
    table, random = survey(rows=rows), np.random.default_rng(1)
    noise, u = random.normal(size=(2, rows))
    p = table.z / 4 + u + noise + table.firm % 3 + random.normal(size=rows)
    d = np.where(u + noise > 0, "on", "off")
    return table.assign(u=u, p=p, d=d, y=table.y + 2 * p + 3 * noise)


def dummies(*columns):
    return [pd.get_dummies(column, dtype=float).to_numpy() for column in columns]


def two_stages(table, given, instrumented, instruments, weights=1.0):
    """θ, the bread, X̂ and the residuals, all scaled by √w."""
    root = np.sqrt(weights * np.ones(len(table)))[:, None]
    x, z = (root * np.column_stack([*own, *given]) for own in (instrumented, instruments))
    fitted, y = z @ np.linalg.lstsq(z, x, 1e-10)[0], root[:, 0] * table.y.to_numpy()
    theta = np.linalg.lstsq(fitted, y, 1e-10)[0]
    return theta, np.linalg.pinv(fitted.T @ fitted, 1e-13), fitted, y - x @ theta


@pytest.mark.parametrize("exact_columns", [0, 128])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("errors", [{}, {"se": "hc1"}, {"cluster": "firm"}])
@pytest.mark.parametrize("effects", ["", "| g ", "| g + h ", "| g:h "])
def test_theta_and_errors(monkeypatch, exact_columns, weights, errors, effects):
    monkeypatch.setattr(Plan, "EXACT_COLUMNS", exact_columns)
    table = market()
    levels = {
        "": [],
        "| g ": [table.g],
        "| g + h ": [table.g, table.h],
        "| g:h ": [table.g + table.h],
    }
    given = [table.x, np.ones(300), *dummies(*levels[effects])]
    theta, bread, x, e = two_stages(
        table, given, [table.p], [table.z, table.u], table.w.to_numpy() if weights else 1.0
    )
    df, scores = 300 - np.linalg.matrix_rank(x, 1e-8), x * e[:, None]
    if "cluster" in errors:
        scores = pd.DataFrame(scores).groupby(table.firm).sum().to_numpy()
    factor = 25 / 24 * 299 / df if "cluster" in errors else 300 / df
    covariance = factor * bread @ scores.T @ scores @ bread if errors else e @ e / df * bread
    model = linfit.fit(table, formula=f"y ~ x {effects}| p ~ z + u", weights=weights, **errors)
    assert_allclose(model.theta[["p", "x"]], theta[:2], 1e-8)
    assert_allclose(model.std_err[["p", "x"]], covariance.diagonal()[:2] ** 0.5, 1e-7)
    saved = linfit.load(io.BytesIO(model.to_json())).predict(table.drop(columns=["z", "u"]))
    assert_allclose((table.y - saved) * np.sqrt(table.w if weights else 1), e, atol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ x + g | p ~ z + u", "y ~ x | g | p ~ z + u"])
def test_the_three_tests(formula):
    table = market()
    model, given = linfit.fit(table, formula=formula), np.column_stack([table.x, *dummies(table.g)])
    z = np.column_stack([table.z, table.u, given])
    first = sm.OLS(table.p, z).fit()
    assert model.first_stage_f == {"p": pytest.approx(first.f_test(np.eye(7)[:2]).fvalue)}
    sargan = 300 * sm.OLS(table.y - model.predict(table), z).fit().rsquared
    assert (model.overidentification.statistic, model.overidentification.df) == (
        pytest.approx(sargan),
        1,
    )
    augmented = sm.OLS(table.y.to_numpy(), np.column_stack([first.resid, table.p, given])).fit()
    assert model.endogeneity.p_value == pytest.approx(augmented.pvalues[0])
    assert (model.aic, model.bic, model.f) == (None, None, None)


def test_categories_on_either_side():
    table = market()
    model = linfit.fit(table, formula="y ~ x | p + d ~ C(firm) + u")
    instruments = [*dummies(table.firm), table.u]
    theta = two_stages(table, [table.x, np.ones(300)], [table.p, table.d == "on"], instruments)[0]
    assert_allclose(model.theta[["p", "d=on", "x", "intercept"]], theta, 1e-8)
    assert list(model.first_stage_f) == ["p", "d=on"]


def test_offsets_cost_no_digits():
    table = market().round(3)
    moved = table.assign(p=np.round(table.p * 64) + 1.7e9, z=np.round(table.z * 64) + 2e12)
    slopes = [exact_theta([[1] * 300, moved.z], moved[name])[1] for name in "yp"]
    theta = linfit.fit(moved, formula="y ~ 1 | p ~ z").theta
    assert theta["p"] == pytest.approx(slopes[0] / slopes[1], 1e-13)


def test_weak_instruments_and_a_negative_r2():
    model = linfit.fit(market(), formula="y ~ 1 | z ~ x")
    assert "weak-instruments" in codes(model)
    assert model.r2 < 0
    assert "weak-instruments" not in codes(linfit.fit(market(), formula=FORMULA))


def test_sums_groups_and_defaults():
    table = market()[["x", "p", "z", "u", "h", "y"]]
    expected = linfit.fit(table.query("h == 'no'"), formula=FORMULA).table
    sums = linfit.summarise(table, by="h")
    assert_allclose(linfit.fit(sums, formula=FORMULA)["no"].table, expected, 1e-9)
    assert_allclose(
        linfit.fit(table, formula="y ~ . | p ~ z + u", by="h")["no"].table, expected, 1e-9
    )


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"formula": "y ~ 1 | p + x ~ z"}, "2 instrumented terms .* 1 instrument"),
        ({"formula": "y ~ z | p ~ z"}, "0 instruments"),
        ({"formula": "y ~ z | p ~ I(2*z)"}, "0 instruments"),
        ({"formula": "y ~ 1 | g ~ z + u"}, "3 instrumented"),
        ({"formula": "y ~ 1 | p ~ p + z"}, "its own instrument"),
        ({"formula": "y ~ x + p | x + z"}, "Instruments are written"),
        ({"formula": "y ~ x | p ~ z | g"}, "after the last bar"),
        ({"formula": "y ~ x | "}, "after a bar"),
        ({"ridge": 1}, "--ridge"),
        ({"lasso": "auto"}, "--lasso"),
        ({"method": "gd"}, "--method gd"),
        ({"cv": 5}, "--cv"),
        ({"outliers": 5}, "--outliers"),
        ({"se": "hc3"}, "--se hc3"),
    ],
)
def test_what_has_no_meaning_is_refused(options, problem):
    with pytest.raises(linfit.UsageError, match=problem):
        linfit.fit(market(), **{"formula": FORMULA} | options)


def test_classic_errors_need_one_pass(monkeypatch, write):
    monkeypatch.setattr("linfit.data.dataset.Dataset.can_reread", lambda _: False)
    model = linfit.fit(write(market().to_csv(index=False)), formula=FORMULA)
    monkeypatch.undo()
    assert_allclose(model.table, linfit.fit(market(), formula=FORMULA).table)


@pytest.mark.parametrize("errors", [{}, {"cluster": "firm"}, {"weights": "w", "se": "hc1"}])
def test_crossed_effects_are_those_of_a_joined_column(errors):
    table = survey().assign(both=lambda f: f.firm.astype(str) + f.h)
    expected = linfit.fit(table, formula="y ~ x + z", absorb="g,both", **errors)
    for options in (
        {"formula": "y ~ x + z | g + firm^h"},
        {"formula": "y ~ x + z", "absorb": "g,firm:h"},
    ):
        model = linfit.fit(table, **options, **errors)
        assert_allclose(model.table, expected.table, 1e-8)
        assert model.absorbed == {"g": 4, "firm:h": 50}
        assert model.within_r2 == pytest.approx(expected.within_r2)
        assert_allclose(model.predict(table), expected.predict(table))
