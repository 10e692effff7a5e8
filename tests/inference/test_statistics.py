import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import linfit
from linfit.accumulate.sampling import fold_of
from tests.oracles import codes, random_frame, survey

FORMULA = "y ~ g + h + x + z"  # in the order that statsmodels puts terms


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ 0 + x + z"])
def test_classic_statistics(method, formula, weights):
    frame = survey()
    model = linfit.fit(frame, formula=formula, weights=weights, method=method)
    peer = smf.wls(formula, frame, weights=frame[weights] if weights else 1.0).fit()
    expected = [peer.params, peer.bse, peer.tvalues, peer.pvalues, *peer.conf_int().T.to_numpy()]
    assert_allclose(model.table.T, expected, 1e-6)
    assert_allclose(
        [model.r2, model.adj_r2, model.sigma, model.f, model.cost],
        [peer.rsquared, peer.rsquared_adj, peer.scale**0.5, peer.fvalue, peer.ssr / 600],
    )
    # R counts sigma as a parameter, and statsmodels does not.
    assert_allclose([model.aic, model.bic], [peer.aic + 2, peer.bic + np.log(300)])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("kind", ["hc0", "hc1", "hc2", "hc3"])
def test_robust_errors(block_size, kind, weights):
    frame = survey()
    block_size(2000)
    model = linfit.fit(frame, formula=FORMULA, weights=weights, se=kind)
    peer = smf.wls(FORMULA, frame, weights=frame[weights] if weights else 1.0)
    assert_allclose(model.std_err, peer.fit(cov_type=kind.upper()).bse, 1e-9)
    assert model.f is None


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cluster", ["firm", "g"])
def test_clustered_errors(block_size, cluster, weights):
    frame = survey()
    block_size(2000)
    model = linfit.fit(frame, formula=FORMULA, weights=weights, cluster=cluster)
    peer = smf.wls(FORMULA, frame, weights=frame[weights] if weights else 1.0).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(frame[cluster])[0]}, use_t=True
    )
    expected = np.array([peer.params, peer.bse, peer.pvalues])
    expected[1:, : 4 * (cluster == "g")] = np.nan  # the cluster's own levels, and their baseline
    assert_allclose(model.table[["theta", "std_err", "p_value"]].T, expected, 1e-7)
    assert ("few-clusters" in codes(model)) == (cluster == "g")


def test_a_level_with_one_row_is_pointed_out_under_hc3():
    frame = survey()
    frame.loc[0, "g"] = "lonely"
    assert "full-leverage" in codes(linfit.fit(frame, formula=FORMULA, se="hc3"))


def test_no_term_at_all_has_clustered_errors():
    model = linfit.fit(survey().assign(x=0), formula="y ~ 0 + x", cluster="firm")
    assert (model.rank, model.std_err.isna().all()) == (0, True)


def test_what_is_undefined_is_none():
    constant = linfit.fit(pd.DataFrame({"x": [1, 2, 3], "y": 0.1}))
    assert (constant.r2, constant.f, constant.theta.tolist()) == (None, None, [0.1, 0])
    ridge = linfit.fit(survey(), ridge=1)
    assert (ridge.sigma, ridge.aic, ridge.df) == (None, None, None)
    assert ridge.std_err.isna().all()


def test_standardised_ridge_is_a_scaler_then_ridge(method):
    frame = random_frame(0)
    scaler = StandardScaler().fit(frame.iloc[:, :-1])
    peer = Ridge(alpha=7).fit(scaler.transform(frame.iloc[:, :-1]), frame["y"])
    model = linfit.fit(frame, ridge=7, standardize=True, method=method)
    assert_allclose(model.theta[1:], peer.coef_ / scaler.scale_, 1e-8)


def test_leave_one_out_is_the_press_statistic_even_with_dropped_rows():
    frame = survey(rows=40)
    frame.loc[[3, 17], "x"] = np.nan
    press = smf.ols("y ~ h + x", frame).fit().get_influence().resid_press
    assert linfit.fit(frame, formula="y ~ h + x", cv=38).cv.rmse == pytest.approx(
        np.sqrt(np.mean(press**2))
    )


def held_out_error(frame, ridge, folds=5):
    x, y, fold = frame.iloc[:, :-1], frame["y"], fold_of(np.arange(len(frame)), folds)
    errors = [
        y[fold == k] - Ridge(ridge).fit(x[fold != k], y[fold != k]).predict(x[fold == k])
        for k in range(folds)
    ]
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_folds_do_not_depend_on_blocks(block_size, size):
    frame = random_frame(1, rows=103)
    block_size(size)
    assert linfit.fit(frame, cv=5, ridge=3).cv.rmse == pytest.approx(held_out_error(frame, 3))


def test_folds_are_even_and_ignore_cycles():
    fold = fold_of(np.arange(50_000), 5)
    assert np.bincount(fold).tolist() == [10_000] * 5
    assert np.bincount(fold[::5]).min() > 1800


def test_ridge_auto_finds_the_best_penalty():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 30))
    frame = pd.DataFrame(x).rename(columns=str).assign(y=x.sum(axis=1) + 4 * random.normal(size=60))
    model = linfit.fit(frame, ridge="auto", cv=60)
    assert model.cv.rmse == pytest.approx(held_out_error(frame, model.ridge, 60))
    assert model.cv.rmse < 1.005 * min(held_out_error(frame, r, 60) for r in np.logspace(0, 3, 10))


def test_rows_that_the_other_folds_cannot_predict_are_counted():
    frame = pd.DataFrame({"g": list("abbbccc"), "y": [50, 1, 2, 3, 7, 8, 9]})
    validation = linfit.fit(frame, cv=7).cv
    assert validation.unscored == 1
    assert validation.rmse == pytest.approx(np.sqrt(4 * 1.5**2 / 6))


def test_more_folds_than_rows():
    with pytest.raises(linfit.DataError, match="smaller --cv"):
        linfit.fit(random_frame(0, rows=6), cv=7)


def test_a_missing_cluster_is_an_error_on_request(write):
    path = write("k,x,y\na,1,2\nb,2,5\n,3,5\na,4,9\n")
    with pytest.raises(linfit.DataError, match="line 4, column k"):
        linfit.fit(path, features="x", cluster="k", missing="error")
