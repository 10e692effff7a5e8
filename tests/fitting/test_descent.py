import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

import linfit
from linfit.fitting import plan
from linfit.system import memory
from tests.oracles import codes, exact_theta, powers, random_frame

X = np.array([[6.0, 1], [5.5, 3], [8.5, 2], [7, 5], [12, 4], [9, 9]])
Y = np.array([17.0, 9, 13, 11, 20, 4])
FRAME = pd.DataFrame(X, columns=["a", "b"]).assign(y=Y)


def by_the_book(x, alpha, steps, start=0.0):
    x = np.column_stack([np.ones(len(x)), x])
    theta, costs = np.zeros(x.shape[1]) + start, []
    for step in range(steps + 1):
        costs.append(np.square(x @ theta - Y).mean() / 2)
        theta = theta - (step < steps) * alpha * x.T @ (x @ theta - Y) / len(x)
    return theta, costs


def test_the_unscaled_rule_is_the_textbook_loop():
    theta, costs = by_the_book(X, 0.01, 1500, np.array([-1, 2, 0.5]))
    model = linfit.fit(FRAME, alpha=0.01, no_scale=True, iterations=1500, init=[-1, 2, 0.5])
    assert_allclose(model.theta, theta, 1e-10)
    assert_allclose(model.cost_history, costs, 1e-10)
    assert (model.iterations, model.converged, model.sigma) == (1500, False, None)
    assert "not-converged" in codes(model)


@pytest.mark.parametrize("degree", [1, 3])
def test_the_scaled_rule_standardises_each_term_and_reports_both_units(degree):
    x = np.column_stack([X[:, 0] ** (power + 1) for power in range(degree)])
    deviations = x.std(axis=0, ddof=1)
    scaled, _ = by_the_book((x - x.mean(axis=0)) / deviations, 0.1, 40)
    model = linfit.fit(FRAME, features="a", degree=degree, alpha=0.1, iterations=40)
    assert_allclose(model.scaled_coefficients, scaled, 1e-10)
    assert_allclose(model.theta[1:], scaled[1:] / deviations, 1e-10)


def test_zero_iterations_report_the_cost_at_the_start():
    model = linfit.fit(FRAME, method="gd", iterations=0, init=[1, 1, 1])
    assert model.cost == pytest.approx(np.square(1 + X.sum(axis=1) - Y).mean() / 2)


def test_divergence_names_the_true_bound_and_a_rate_that_works():
    x = np.column_stack([np.ones(6), X])
    bound = 2 / np.linalg.eigvalsh(x.T @ x / 6)[-1]
    with pytest.raises(linfit.NoAnswer, match="diverges") as failure:
        linfit.fit(FRAME, alpha=bound * 1.001, no_scale=True)
    below, good = map(
        float, re.search(r"below (\S+)\. Try --alpha (\S+),", str(failure.value)).groups()
    )
    assert not failure.value.model.converged
    assert 0.99 * bound < below <= bound
    assert linfit.fit(FRAME, alpha=good, no_scale=True).converged


def test_a_tiny_rate_has_not_converged_and_its_history_is_thinned():
    with pytest.raises(linfit.NoAnswer) as failure:
        linfit.fit(FRAME, alpha=1e-12)
    model = failure.value.model
    assert (model.converged, model.iterations) == (False, 100_000)
    assert len(model.cost_history) == len(model.cost_steps) < 3000


def test_a_loose_tolerance_stops_sooner():
    loose, tight = linfit.fit(FRAME, alpha=0.1, tol=1e-3), linfit.fit(FRAME, alpha=0.1)
    assert loose.converged
    assert loose.iterations < tight.iterations / 2
    assert_allclose(loose.theta, tight.theta, 1e-2)


@pytest.mark.parametrize("gap", [1e-4, 1e-6])
def test_converged_is_true_with_two_columns_almost_alike(gap):
    frame = random_frame(5, rows=60, features=6)
    frame["x5"] = frame["x0"] + gap * frame["x0"].std() * np.cos(np.arange(60))
    truth = exact_theta([[1] * 60, *frame.to_numpy().T[:-1]], frame["y"])
    scaled = frame.std()[:-1].to_numpy()
    error = (linfit.fit(frame, method="gd").theta.to_numpy() - truth)[1:] * scaled
    assert np.abs(error).max() < 1e-8 * np.abs(truth[1:] * scaled).max()


def test_init_must_match_the_terms():
    with pytest.raises(linfit.UsageError, match="3 terms: intercept, a, b"):
        linfit.fit(FRAME, init=[1, 2])


@pytest.fixture
def many_levels():
    random = np.random.default_rng(0)
    user, item = random.integers(0, 6000, 30_000), random.integers(0, 900, 30_000)
    x = random.normal(size=30_000)
    y = 2 * x + random.normal(size=6000)[user] + random.normal(size=900)[item]
    return pd.DataFrame({"x": x, "user": user, "item": item, "y": y + random.normal(size=30_000)})


def dummies(frame):
    parts = [pd.get_dummies(frame[name], sparse=True, dtype=float) for name in ("user", "item")]
    return sparse.hstack(
        [frame[["x"]].to_numpy(), *(part.sparse.to_coo() for part in parts)]
    ).tocsr()


def test_many_levels_under_ridge(many_levels, block_size):
    block_size(90_000)
    model = linfit.fit(many_levels, categorical="user,item", ridge=2)
    peer = Ridge(alpha=2, solver="sparse_cg", tol=1e-13).fit(dummies(many_levels), many_levels["y"])
    assert (model.method, model.converged) == ("gd", True)
    assert "method-chosen" in codes(model)
    assert_allclose(model.theta, [peer.intercept_, *peer.coef_], atol=1e-7)


def test_many_levels_without_ridge_promise_the_fitted_values(many_levels):
    many_levels["shelf"] = many_levels["item"] // 10  # nested, so θ is not unique
    model = linfit.fit(many_levels, target="y", categorical="user,item,shelf", method="gd")
    errors = many_levels["y"] - model.predict(many_levels)
    assert np.abs(dummies(many_levels).T @ errors.to_numpy()).max() < 1e-6
    assert model.cost == pytest.approx(np.square(errors).mean() / 2, rel=1e-10)
    assert {"not-diagnosed", "distance-estimated"} <= codes(model)
    assert model.rank is None


@pytest.mark.parametrize(
    ("ridge", "options"), [(300, {}), (1e-4, {}), (300, {"alpha": 0.02, "tol": 1e-6})]
)
def test_dense_and_wide(ridge, options):
    random = np.random.default_rng(0)
    x, y = random.normal(5, 1, (80, 3200)), random.normal(size=80)
    model = linfit.fit(pd.DataFrame(x).assign(y=y), ridge=ridge, **options)
    peer = Ridge(alpha=ridge).fit(x, y)
    assert model.method == "gd"
    assert_allclose(model.theta[1:], peer.coef_, atol=1e-8)


@pytest.fixture
def awkward():
    """About 600 levels, beside columns that are dependent, nearly so, or far from 0."""
    random = np.random.default_rng(1)
    g, a, b = random.integers(0, 600, 3000), random.normal(0, 900, 3000), random.normal(size=3000)
    start, wait = random.integers(16 * 10**8, 17 * 10**8, 3000), random.integers(1, 60, 3000)
    return pd.DataFrame(
        {
            "g": g,
            "a": a,
            "b": b,
            "total": a + b,
            "start": start,
            "end": start + wait,
            "year": random.integers(1990, 2025, 3000),
            "size": random.uniform(100, 9000, 600)[g],
            "y": 100 * a + wait + random.normal(size=600)[g] + random.normal(size=3000),
        }
    )


@pytest.mark.parametrize(
    ("terms", "ridge"),
    [
        ("a + b + total + C(g)", 1),
        ("a + size + C(g)", 0.1),
        ("year * C(g)", 1),
        ("a * C(g)", 10),
        ("a + start + end + C(g)", 0),
    ],
)
def test_ill_conditioning_beside_many_levels(awkward, terms, ridge):
    exact, found = (
        linfit.fit(awkward, formula=f"y ~ {terms}", ridge=ridge, method=m) for m in ("normal", "gd")
    )
    assert found.cost == pytest.approx(exact.cost, rel=1e-9)
    assert_allclose(found.theta, exact.theta, rtol=1e-6, atol=1e-6)


def test_compare_is_as_precise_as_fit_when_descent_runs_alone(awkward, monkeypatch):
    options = {"formula": "y ~ a + start + end + C(g)"}
    exact = linfit.fit(awkward, **options, method="normal")
    monkeypatch.setattr(plan.Plan, "EXACT_COLUMNS", 0)
    monkeypatch.setattr(plan.Plan, "normal", lambda *_: "no room")
    _, descent = linfit.compare(awkward, **options).methods
    assert_allclose(descent.theta, exact.theta, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("ridge", "warns"), [(1e-20, True), (1e-7, False)])
def test_a_vanishing_penalty_on_many_levels_warns(awkward, ridge, warns):
    model = linfit.fit(awkward, formula="y ~ a + C(g)", ridge=ridge, method="gd")
    assert ("low-precision" in codes(model)) == warns


@pytest.mark.parametrize("unit", [1, 1e4])
def test_ridge_shares_an_effect_between_a_number_and_its_levels(method, unit):
    random = np.random.default_rng(0)
    x, g = unit * random.integers(1990, 2025, 60), np.arange(60) % 2
    frame = pd.DataFrame({"x": x, "g": g, "y": random.normal(size=60)})
    model = linfit.fit(frame, formula="y ~ (x + I(x^2)) * C(g)", ridge=1, method=method)
    one, xs, squares = powers(x.tolist(), 2)
    crossed = [
        [v * int(at == level) for v, at in zip(c, g)]
        for c in (one, xs, squares)
        for level in (0, 1)
    ]
    truth = exact_theta([one, xs, squares, *crossed], frame["y"], penalties=[0] + [1] * 8)
    sizes = np.array([0, unit, unit**2, 1, 1, unit, unit, unit**2, unit**2])
    assert np.abs((model.theta - truth) * sizes).max() < 1e-6 * np.abs(truth * sizes).max()
    assert (model.redundant, model.rank) == ([], 9)


def test_the_normal_equation_is_refused_or_skipped_when_it_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 10**8)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4000)))
    with pytest.raises(linfit.DataError, match=r"need about \d\.\d GB.*--method gd"):
        linfit.fit(wide, method="normal")
    assert [run.status for run in linfit.compare(wide, ridge=1).methods] == ["skipped", "converged"]


def test_large_descent_has_no_robust_errors(many_levels):
    with pytest.raises(linfit.UsageError, match="no standard errors"):
        linfit.fit(many_levels, categorical="user,item", se="hc1", method="gd")


@pytest.mark.parametrize(
    ("options", "inferred"),
    [({"tol": 0.1}, False), ({"iterations": 5}, False), ({"tol": 1e-7}, True)],
)
def test_inference_needs_a_theta_near_the_minimum(options, inferred):
    model = linfit.fit(random_frame(0), alpha=0.1, cv=4, **options)
    assert (model.sigma is not None, model.cv is not None) == (inferred, inferred)
    assert ("off-minimum" in codes(model)) != inferred


def test_a_start_is_matched_by_name():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [2, 5, 5]})
    for start in {"x": 2, "intercept": 7}, pd.Series({"x": 2, "intercept": 7}), pd.Series([7, 2]):
        assert linfit.fit(frame, init=start, iterations=0).theta.tolist() == [7, 2]
    for start in {"x": 2, "z": 7}, "7,2":
        with pytest.raises(linfit.UsageError, match="--init"):
            linfit.fit(frame, init=start)


def test_a_constant_target_has_no_slopes():
    model = linfit.fit(random_frame(0).assign(y=5.0), method="gd")
    assert model.theta.tolist() == [5, 0, 0, 0]
