import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import linfit
from tests.oracles import codes, message, random_frame, survey

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.integers(2, 12), st.floats(-3, 0.5), st.sampled_from([0, 0, 7.0]), st.booleans())
def test_the_lasso_agrees_with_scikit_learn(seed, features, exponent, ridge, no_intercept):
    frame, lasso = random_frame(seed, 40, features), 10**exponent
    x = frame.drop(columns="y")
    alpha, deviations = lasso + ridge / 40, x.std(ddof=0)
    peer = ElasticNet(
        alpha, l1_ratio=lasso / alpha, fit_intercept=not no_intercept, tol=1e-14, max_iter=10**6
    ).fit(x / deviations, frame["y"])
    model = linfit.fit(frame, lasso=lasso, ridge=ridge, no_intercept=no_intercept)
    assert_allclose(model.theta[x.columns] * deviations, peer.coef_, 1e-7, 1e-9)
    assert ((model.theta[x.columns] == 0) == (peer.coef_ == 0)).all()
    errors = frame["y"] - peer.predict(x / deviations)
    penalty = lasso * np.abs(peer.coef_).sum() + ridge * np.square(peer.coef_).sum() / 80
    assert model.cost == pytest.approx((errors**2).mean() / 2 + penalty)


@given(SEEDS, st.integers(3, 30), st.floats(-4, 0))
def test_the_optimality_conditions_hold_with_few_rows_and_repeated_columns(seed, rows, exponent):
    random, lasso = np.random.default_rng(seed), 10**exponent
    x = pd.DataFrame(random.integers(0, 3, (rows, 12))).add_prefix("x")
    x = x.assign(copy=x["x0"] * 5 + 1e6, both=x["x1"] + x["x2"], still=0.1)
    frame = x.assign(g=random.choice(list("abc"), rows), w=random.uniform(1, 2, rows))
    frame["y"] = x["x0"] + x["both"] + random.integers(0, 4, rows)
    options = {"lasso": lasso, "weights": "w", "categorical": "g"}
    model = linfit.fit(frame, **options)
    centred = x - np.average(x, axis=0, weights=frame["w"])
    deviations = np.sqrt(np.average(centred**2, axis=0, weights=frame["w"]))
    scaled = (centred / deviations).loc[:, x.nunique() > 1]
    scaled = scaled.join(pd.get_dummies(frame["g"], "g", "=", dtype=float))
    errors = frame["w"] * (frame["y"] - model.predict(frame))
    slopes, signs = errors @ scaled / frame["w"].sum(), np.sign(model.theta[scaled.columns])
    assert (slopes.abs() <= lasso * (1 + 1e-8) + 1e-9).all()
    assert_allclose(slopes[signs != 0], lasso * signs[signs != 0], 1e-8, 1e-9)
    assert model.theta["still"] == model.theta["copy"] == 0
    assert_allclose(linfit.fit(frame[::-1], **options).theta, model.theta, 1e-6, 1e-8)


def test_powers_are_penalised_as_the_user_sees_them():
    frame = survey()[["z", "y"]]
    expanded = frame.assign(z2=frame["z"] ** 2)[["z", "z2", "y"]]
    assert_allclose(
        linfit.fit(frame, degree=2, lasso=1e-4).theta, linfit.fit(expanded, lasso=1e-4).theta, 1e-7
    )


@pytest.mark.parametrize("setting", ["lasso", "ridge", "degree"])
def test_auto_is_the_fit_at_its_choice_in_any_order_of_rows(setting):
    frame = survey().assign(y=lambda f: f["y"] + (f["x"] - 5) ** 3 / 3)
    model = linfit.fit(frame, **{setting: "auto"})
    (curve,) = model.validation_curves
    assert f"{setting}-chosen" in codes(model)
    assert curve.validation.min() == pytest.approx(model.cv.rmse, rel=1 / 300)
    assert setting != "degree" or curve.chosen == 3
    assert_allclose(model.theta, linfit.fit(frame, **{setting: curve.chosen}).theta, 1e-7)
    assert_allclose(
        linfit.fit(frame.sort_values("y"), **{setting: "auto"}).theta, model.theta, 1e-7
    )


def test_the_lassos_validation_error_is_that_of_refitting():
    frame = random_frame(3, 12, 5)
    model = linfit.fit(frame, lasso="auto", cv=12)
    errors = [
        linfit.fit(frame.drop(row), lasso=model.lasso).score(frame.loc[[row]]).rmse
        for row in frame.index
    ]
    assert model.cv.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_the_report_gives_the_features_that_refit_the_lasso(shell):
    text = shell("COLUMNS=200 linfit fit sample_data/houses.csv --lasso 9000").stdout
    assert "4 terms left out" in text
    assert "-x size,bedrooms,age" in text
    assert "district" not in text


def test_overfitting_and_uneven_ridge_are_pointed_out():
    assert "overfit" in codes(linfit.fit(random_frame(0, 12, 1), degree=8, cv=4))
    assert "overfit" not in codes(linfit.fit(survey(), cv=4))
    frame = survey().assign(z=lambda f: f["z"] * 1e4)
    assert message(linfit.fit(frame, ridge=1), "ridge-unscaled").startswith("z spreads")
    assert "ridge-unscaled" not in codes(linfit.fit(frame, ridge=1, standardize=True))


@pytest.mark.parametrize("options", [{"method": "gd"}, {"absorb": "g"}, {"se": "hc1"}])
def test_what_the_lasso_cannot_do_is_refused(options):
    with pytest.raises(linfit.UsageError, match="--lasso"):
        linfit.fit(survey(), lasso=1, **options)


@pytest.mark.parametrize("rows", [40, 30_000])
def test_copies_of_a_row_are_spread_over_the_folds(rows):
    x = np.arange(rows) % 4
    frame = pd.DataFrame({"x": x, "y": x * x})
    assert linfit.fit(frame, degree="auto").validation_curves[0].chosen == 2
    model = linfit.fit(frame, lasso="auto")
    assert model.cv.r2 == pytest.approx(model.r2, abs=0.01)


def test_many_distinct_rows_choose_alike_in_any_order():
    frame = random_frame(0, 12_000)
    models = [linfit.fit(rows, lasso="auto") for rows in (frame, frame.sort_values("y"))]
    assert models[0].cv.rmse == pytest.approx(models[1].cv.rmse, rel=1e-12)


def test_the_search_for_lambda_goes_on_while_the_error_falls():
    frame = random_frame(0, 200)
    frame["y"] += 1e6 * frame["x0"] / frame["x0"].std()
    assert linfit.fit(frame, lasso="auto").cv.rmse < 1.2
