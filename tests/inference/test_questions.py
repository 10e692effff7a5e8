"""Tests of terms, influential rows and nested models, against statsmodels or refitting."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linfit
from linfit.fitting.plan import Plan
from tests.oracles import codes, message, survey


def reloaded(model):
    return linfit.load(io.BytesIO(model.to_json()))


def refitted_f(frame, whole, smaller, larger):
    full, small, large = (smf.ols(f"y ~ {side}", frame).fit() for side in (whole, smaller, larger))
    df = small.df_resid - large.df_resid
    return [df, (small.ssr - large.ssr) / df / full.scale]


@pytest.mark.parametrize("se", ["classic", "hc3"])
@pytest.mark.parametrize("formula", ["y ~ g + h + x + z", "y ~ g * h + h * x + z"])
def test_type_two_tests(formula, se):
    frame = survey()
    peer = smf.wls(formula, frame, weights=frame["w"]).fit()
    classic = sm.stats.anova_lm(peer, typ=2)
    robust = sm.stats.anova_lm(peer.get_robustcov_results("HC3"), typ=2) if se == "hc3" else classic
    model = linfit.fit(frame, formula=formula, weights="w", se=se)
    asked = linfit.fit(frame, formula=formula, weights="w", se=se, anova=True)
    for one in model, reloaded(model), reloaded(asked):
        found = one.anova()
        assert_allclose(found[["df", "f", "p_value"]], robust.loc[found.index].iloc[:, 1:], 1e-7)
    explained = classic["sum_sq"][found.index]
    assert_allclose(found["partial_r2"], explained / (explained + peer.ssr))


@pytest.mark.filterwarnings("ignore:The design matrix")
def test_a_term_is_tested_only_for_what_others_do_not_repeat():
    frame = survey().assign(sector=lambda f: f["firm"] % 3, twice=lambda f: 2e6 * f["z"])
    whole = "x + z + twice + C(sector) + C(firm)"
    found = linfit.fit(frame, formula=f"y ~ {whole}").anova()
    assert found["df"].to_dict() == {"x": 1, "z": 0, "twice": 0, "sector": 0, "firm": 22}
    expected = refitted_f(frame, "x + z + C(firm)", "x + z + C(sector)", "x + z + C(firm)")
    assert_allclose(found.loc["firm", ["df", "f"]], expected)
    saved = reloaded(linfit.fit(frame, formula="y ~ x + z + twice + g")).anova()
    assert saved["df"].tolist() == [1, 0, 0, 3]


@pytest.mark.parametrize("most", [3000, 5])
def test_eliminated_categories_are_tested_too(monkeypatch, most):
    frame = survey().assign(shop=np.arange(300) % 13)
    options = {"formula": "y ~ x + h + C(firm) + C(shop)", "anova": True}
    expected = linfit.fit(frame, **options).anova()
    monkeypatch.setattr(Plan, "SMALL_COLUMNS", 4 if most == 5 else 30)
    monkeypatch.setattr(Plan, "NORMAL_COLUMNS", most)
    monkeypatch.setattr("linfit.fitting.plan._LISTED_LEVELS", 5)
    model = linfit.fit(frame, **options)
    assert "eliminated" in model.method_reason
    assert_allclose(model.anova(), expected, 1e-6)


def test_absorbed_effects_leave_the_other_tests_as_they_are():
    dummies = linfit.fit(survey(), formula="y ~ x + g + C(firm)", outliers=4)
    absorbed = linfit.fit(survey(), formula="y ~ x + g", absorb="firm", outliers=4)
    assert_allclose(absorbed.anova(), dummies.anova().loc[["x", "g"]])
    pd.testing.assert_frame_equal(absorbed.outliers, dummies.outliers)


def test_covariance_and_theta_per_deviation():
    frame = survey()
    model = linfit.fit(frame, formula="y ~ x + z + I(x^2)", standardize=True)
    peer = smf.ols("y ~ x + z + I(x**2)", frame).fit()
    assert_allclose([model.covariance, reloaded(model).covariance], [peer.cov_params()] * 2, 1e-7)
    deviations = peer.model.exog.std(axis=0, ddof=1)
    assert_allclose(model.scaled_coefficients[1:], (peer.params * deviations)[1:])
    assert "std_err" in str(model)
    with pytest.raises(linfit.UsageError, match="ridge"):
        linfit.fit(frame, ridge=1).anova()


@pytest.mark.parametrize("weights", [None, "w"])
def test_outliers(write, block_size, weights):
    frame = survey().assign(z=lambda f: f["z"].mask(f.index % 7 == 0))
    block_size(1500)
    path = write("A title\n" + frame.to_csv(index=False))
    found = reloaded(
        linfit.fit(path, formula="y ~ x + z + g", weights=weights, outliers=6)
    ).outliers
    peer = smf.wls("y ~ x + z + g", frame, weights=frame["w"] if weights else 1.0).fit()
    influence = sm.OLS(peer.model.wendog, peer.model.wexog).fit().get_influence()
    figures = [
        peer.resid.index + 3,
        peer.resid,
        influence.hat_matrix_diag,
        influence.resid_studentized_external,
        influence.cooks_distance[0],
    ]
    assert_allclose(found.iloc[:, 1:].T, np.array(figures)[:, np.argsort(-figures[-1])[:6]])


def test_influential_rows_are_pointed_out_unasked():
    frame = survey()
    frame.loc[0, "g"] = "lonely"
    assert "influential-rows" not in codes(linfit.fit(frame))
    frame["spike"] = frame.index == 40
    frame = frame.astype({"spike": float})
    frame.loc[9, "z"] = 5000
    told = message(linfit.fit(frame, target="y"), "influential-rows")
    assert "row 40 (it alone sets a numeric term), row 9 (Cook's distance" in told


def test_nested_models_in_either_order_of_rows_and_of_models():
    frame, sides = survey(), ["x", "x + z + g", "g + z"]
    models = [
        reloaded(linfit.fit(frame.sample(frac=1, random_state=j), formula=f"y ~ {side}"))
        for j, side in enumerate(sides)
    ]
    first, second = linfit.compare_models(*models).tests
    assert_allclose([first.df, first.f], refitted_f(frame, sides[1], sides[0], sides[1]))
    assert_allclose([second.df, second.f], refitted_f(frame, sides[1], sides[2], sides[1]))
    assert second.smaller == "model 3"
    assert codes(linfit.compare_models(models[0], models[2])) == {"not-tested"}


def test_a_line_is_nested_in_its_levels_and_robust_errors_get_a_wald_test():
    frame = survey()
    line, levels = (linfit.fit(frame, formula=f"y ~ {side}") for side in ("firm", "C(firm)"))
    (test,) = linfit.compare_models(line, levels).tests
    assert_allclose([test.df, test.f], refitted_f(frame, "C(firm)", "firm", "C(firm)"))
    small, large = (linfit.fit(frame, formula=f"y ~ {side}", se="hc1") for side in ("x", "x + g"))
    (test,) = linfit.compare_models(small, reloaded(large)).tests
    assert test.f == pytest.approx(large.anova().loc["g", "f"])


@pytest.mark.parametrize(
    "change", [{"formula": "log(y) ~ x + z"}, {"weights": "w"}, {"where": "z > 45"}, {}]
)
def test_models_of_other_rows_are_not_tested(change):
    frame = survey()
    other = frame if change else frame.assign(x=frame["x"].to_numpy()[::-1])
    large = linfit.fit(other, **{"formula": "y ~ x + z"} | change)
    result = linfit.compare_models(linfit.fit(frame, formula="y ~ x"), large)
    assert (result.tests, codes(result)) == ([], {"different-rows"})


def test_saved_models_in_the_terminal(shell):
    fit = "linfit fit sample_data/houses.csv"
    shell(f"{fit} -x size -o a.json && {fit} --cv 5 -o b.json")
    both = shell("cat a.json | linfit compare - b.json").stdout
    assert all(word in both for word in ("district=Harbour", "CV RMSE", "Tests of nested"))
    assert "Coefficients for price" in shell("linfit compare b.json").stdout
    assert shell("linfit compare a.json b.json --format csv").stdout.startswith("model,term,theta")
    assert "only the output's options" in shell("linfit compare a.json --ridge 1", status=2).stderr
