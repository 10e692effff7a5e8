"""One suite over both backends, against exact fractions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from tests.oracles import codes, exact_cost, exact_theta, powers, random_frame

seeds = st.integers(0, 2**32)
TOLERANCE = {"normal": 1e-13, "gd": 1e-7}


def exact_fit(frame, **settings):
    return exact_theta([[1] * len(frame), *frame.to_numpy().T[:-1]], frame["y"], **settings)


@given(seeds)
def test_theta_is_the_exact_solution(method, seed):
    frame = random_frame(seed)
    assert_allclose(linfit.fit(frame, method=method).theta, exact_fit(frame), TOLERANCE[method])


@given(seeds, st.integers(-30, 50), st.sampled_from([0, 2020, 1.7e9, -1e12]))
def test_units_and_offsets_do_not_change_the_fit(method, seed, power, offset):
    frame = random_frame(seed)
    frame["x1"] = np.round(frame["x1"] / frame["x1"].std() * 64) / 64  # so that the shift is exact
    moved = frame.assign(x0=frame["x0"] * 2.0**power, x1=frame["x1"] + offset)
    before, after = linfit.fit(frame, method=method), linfit.fit(moved, method=method)
    assert_allclose(after.theta[1:] * [2.0**power, 1, 1], before.theta[1:], TOLERANCE[method])
    assert_allclose(after.theta, exact_fit(moved), TOLERANCE[method])
    assert after.cost == pytest.approx(before.cost, rel=1e-12)
    assert codes(after) == {"target-guessed"}


@given(seeds, st.integers(2, 2000))
def test_row_order_and_block_size_do_not_change_the_fit(method, write, block_size, seed, size):
    frame = random_frame(seed)
    block_size(size)
    path = write(frame.sample(frac=1, random_state=size).to_csv(index=False))
    assert_allclose(linfit.fit(path, method=method).theta, exact_fit(frame), TOLERANCE[method])


@given(
    seeds,
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 0.5, 300]),
    st.booleans(),
)
def test_options_combine(method, seed, degree, intercept, weighted, ridge, standardize):
    random = np.random.default_rng(seed)
    x, w = random.uniform(10, 20, 30), random.uniform(0.1, 5, 30) if weighted else np.ones(30)
    y = np.sin(x) + x + random.normal(size=30)
    columns = powers(x, degree)[not intercept :]
    numbers = np.array(columns, float)
    variances = np.cov(numbers, aweights=w, ddof=0).reshape(len(numbers), -1).diagonal()
    penalties = ridge * (variances if standardize else np.ones(len(columns)))
    penalties[:intercept] = 0
    model = linfit.fit(
        pd.DataFrame({"x": x, "w": w, "y": y}),
        weights="w",
        degree=degree,
        no_intercept=not intercept,
        ridge=ridge,
        standardize=standardize,
        method=method,
    )
    truth, sizes = exact_theta(columns, y, w, penalties), np.abs(numbers).max(axis=1)
    slack = {"normal": 1e-11, "gd": 1e-8}[method] * np.abs(truth * sizes).max()
    assert_allclose(model.theta * sizes, truth * sizes, rtol=0, atol=slack)
    errors = y - truth @ numbers
    assert model.cost == pytest.approx((w @ errors**2 + penalties @ truth**2) / 60, rel=1e-9)


@pytest.mark.parametrize("size", [40, 1 << 20])
@pytest.mark.parametrize("noise", [0, 2e7])
def test_a_quintic_under_huge_noise_keeps_every_digit(write, block_size, size, noise):
    x = np.arange(21.0)
    y = np.polyval(np.ones(6), x) + np.round(np.random.default_rng(0).normal(size=21) * noise)
    block_size(size)
    model = linfit.fit(write(pd.DataFrame({"x": x, "y": y}).to_csv(index=False)), degree=5)
    assert_allclose(model.theta, exact_theta(powers(x, 5), y), 1e-14)


def test_degree_ten_far_from_the_origin(method):
    random = np.random.default_rng(1)
    x = random.uniform(-9, -3, 80)
    y = np.tanh(2 * (x + 6)) + random.normal(0, 0.01, 80)
    model = linfit.fit(pd.DataFrame({"x": x, "y": y}), degree=10, method=method)
    assert_allclose(model.theta, exact_theta(powers(x, 10), y), max(1e-11, TOLERANCE[method]))
    assert codes(model) == {"target-guessed", "influential-rows"}


@pytest.mark.parametrize("ridge", [0, 1e-3, 10])
@pytest.mark.parametrize("degree", [3, 5])
def test_polynomials_in_calendar_years(degree, ridge):
    years = np.arange(1990.0, 2025)
    y = np.cos(years / 5)
    model = linfit.fit(pd.DataFrame({"year": years, "y": y}), degree=degree, ridge=ridge)
    truth = exact_theta(powers(years, degree), y, penalties=[0] + [ridge] * degree)
    assert_allclose(model.theta, truth, 1e-9)


def test_a_sorted_file_is_centred_on_all_of_it(block_size):
    x = np.arange(120_000.0)
    y = np.round(1000 * np.sin(x / 20_000))
    block_size(150_000)
    frame = pd.DataFrame({"x": x, "y": y})
    ordered, shuffled = (
        linfit.fit(frame, degree=12),
        linfit.fit(frame.sample(frac=1, random_state=0), degree=12),
    )
    assert ordered.rank == 13
    assert_allclose(ordered.theta, shuffled.theta, 1e-9)


def test_a_tiny_ridge_shares_the_effect_between_twins():
    frame = random_frame(0, features=1)
    frame.insert(1, "twin", frame["x0"])
    model = linfit.fit(frame * 1e4, ridge=1e-6)
    assert_allclose(model.theta, exact_fit(frame * 1e4, penalties=[0, 1e-6, 1e-6]), 1e-9)


def test_a_penalty_lost_in_rounding_warns_and_leaves_the_fit_right():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": list("ab") * 20, "x": 1e7 + random.normal(size=40)})
    frame["y"] = random.normal(size=40)
    model = linfit.fit(frame, formula="y ~ g * (x + I(x^2))", ridge=1e-6)
    one, xs, squares = powers(frame["x"], 2)
    crossed = [
        [v * (g == k) for v, g in zip(c, frame["g"])] for c in (one, xs, squares) for k in "ab"
    ]
    columns, penalties = [one, xs, squares, *crossed], [0] + [1e-6] * 8
    assert codes(model) == {"low-precision", "ridge-unscaled"}
    assert model.cost == pytest.approx(exact_cost(columns, frame["y"], penalties), rel=1e-6)


def test_a_near_perfect_fit_has_its_true_cost():
    x = np.arange(50.0)
    y = 3 * x + 2.0**-30 * np.tile([1, -1, -1, 1, 0], 10)
    assert linfit.fit(pd.DataFrame({"x": x, "y": y})).cost == pytest.approx(
        0.4 * 2.0**-60, rel=1e-4
    )


def test_many_levels_after_two_columns_that_nearly_cancel():
    random = np.random.default_rng(0)
    start, wait = random.integers(16 * 10**8, 17 * 10**8, 2000), random.integers(1, 60, 2000)
    frame = pd.DataFrame({"start": start, "end": start + wait, "g": np.arange(2000) % 400})
    frame["y"] = wait + random.normal(size=2000)
    hard, easy = (
        linfit.fit(frame, formula=f"y ~ start + {second} + C(g)").table[["theta", "std_err"]][2:]
        for second in ("end", "I(end - start)")
    )
    assert_allclose(hard, easy, 1e-9)


def test_a_wide_file_is_read_again_precisely_when_it_is_ill_conditioned():
    random = np.random.default_rng(0)
    x = random.integers(-1000, 1000, (400, 150)).astype(float)
    x[:, -1] = x[:, 0] * 4096 + random.integers(-1, 2, 400)
    theta = random.integers(1, 9, 150)
    model = linfit.fit(pd.DataFrame(x).assign(y=x @ theta + 5))
    assert_allclose(model.theta, [5, *theta], 1e-12)


@pytest.mark.parametrize(("scale", "complaint"), [(1e200, "too large"), (1e-200, "too small")])
def test_values_that_cannot_be_squared_are_refused(scale, complaint):
    with pytest.raises(linfit.DataError, match=f"x are {complaint}"):
        linfit.fit(pd.DataFrame({"x": np.array([1, 2, 4]) * scale, "y": [1, 2, 3]}))
