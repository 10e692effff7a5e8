import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from tests.conftest import ROOT
from tests.oracles import codes, exact_theta, message, random_frame

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(8, 60))
def test_a_planted_dependence_is_found(method, seed, rows):
    frame = random_frame(seed, rows)
    plain = linfit.fit(frame)
    frame.insert(
        2, "mix", 0.3 * frame["x0"] / frame["x0"].std() - frame["x1"] / frame["x1"].std() + 7
    )
    model = linfit.fit(frame, method=method)
    assert model.redundant == ["mix"]
    assert model.theta["mix"] == 0
    assert np.isnan(model.std_err["mix"])
    assert_allclose(model.theta.drop("mix"), plain.theta, 1e-6)


@given(seeds, st.integers(20, 200), st.integers(1, 8))
def test_none_is_invented(method, seed, rows, features):
    model = linfit.fit(random_frame(seed, rows, features), method=method)
    assert codes(model) - {"influential-rows"} == {"target-guessed"}


@given(seeds, st.booleans())
def test_a_duration_between_timestamps(seed, weighted):
    random = np.random.default_rng(seed)
    start, duration = random.integers(16 * 10**8, 17 * 10**8, 50), random.integers(1, 60, 50)
    frame = pd.DataFrame({"start": start, "end": start + duration, "duration": duration})
    frame = frame.assign(w=random.uniform(1, 2, 50) if weighted else 1, y=random.normal(size=50))
    model = linfit.fit(frame, weights="w")
    assert model.redundant == ["duration"]
    assert "duration = end - start\n" in message(model, "redundant")


@given(seeds, st.booleans())
def test_a_number_that_is_constant_within_each_level(block_size, seed, weighted):
    random = np.random.default_rng(seed)
    town = random.integers(0, 6, 200)
    frame = pd.DataFrame({"town": town, "altitude": random.uniform(0, 3000, 6)[town]})
    frame = frame.assign(w=random.uniform(1, 2, 200) if weighted else 1, y=random.normal(size=200))
    block_size(1500)
    assert linfit.fit(frame, categorical="town", weights="w").redundant == ["altitude"]


def test_nested_categories(method):
    store = np.arange(1200) % 120
    frame = pd.DataFrame({"store": store, "city": store // 3, "y": np.sin(np.arange(1200))})
    model = linfit.fit(frame, categorical="store,city", method=method)
    assert model.redundant == [f"city={city}" for city in range(1, 40)]
    assert "city=1 = [store=3] + [store=4] + [store=5]\n" in message(model, "redundant")
    assert_allclose(model.predict(frame), frame.groupby("store")["y"].transform("mean"), atol=1e-12)


def test_the_notice_has_the_equation_and_both_fixes(write):
    model = linfit.fit(
        write("a,b,all in,y\n.1,.2,.3,1\n.2,.5,.7,2\n.7,.1,.8,2\n.4,.4,.8,3\n.9,.3,1.2,4\n")
    )
    text = message(model, "redundant")
    assert "all in = a + b\n" in text
    assert "--drop 'all in'" in text
    assert "--ridge" in text


def test_an_equation_has_its_constant():
    celsius = np.array([0.0, 10, 25, 31, 18])
    model = linfit.fit(pd.DataFrame({"c": celsius, "f": 1.8 * celsius + 32, "y": [1, 3, 2, 5, 9]}))
    assert "f = 1.8 × c + 32\n" in message(model, "redundant")


def test_a_constant_column_is_redundant_only_beside_an_intercept(method):
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "k": 0.1, "y": [3, 5, 8, 9]})
    assert "k = 0.1 in every row" in message(linfit.fit(frame, method=method), "redundant")
    assert_allclose(linfit.fit(frame, method=method, no_intercept=True).theta, [2.1, 10])


def test_a_kept_power_of_a_redundant_column(method):
    a = np.array([11.0, 12, 14, 17, 18, 21])
    frame = pd.DataFrame({"a": a, "b": 2 * a + 1, "y": [3, 1, 4, 1, 5, 9]})
    model = linfit.fit(frame, formula="y ~ a + b + I(b^2)", method=method)
    truth = exact_theta([[1] * 6, a, frame["b"] ** 2], frame["y"])
    assert_allclose(model.theta, np.insert(truth, 2, 0), 1e-7)


def test_as_many_features_as_rows(method):
    path = ROOT / "sample_data/four_houses.csv"
    model, frame = linfit.fit(path, method=method), pd.read_csv(path).astype(float)
    truth = exact_theta([[1] * 4, *frame.to_numpy().T[:3]], frame["price"])
    assert_allclose(model.theta, [*truth, 0], 1e-7)
    assert "4 rows cannot determine 4 features" in message(model, "too-many-features")
    assert "--drop age" in message(model, "too-many-features")
    assert (model.sigma, model.cost) == (None, 0)
    assert codes(linfit.fit(path, method=method, ridge=10)) == {"target-guessed", "ridge-unscaled"}


def test_area_in_two_units_is_nearly_redundant():
    model = linfit.fit(ROOT / "sample_data/two_units.csv")
    assert "area_m2 ≈ 0.0929" in message(model, "near-redundant")
    assert model.rank == 4


def test_a_rare_baseline_is_not_near_redundancy():
    frame = pd.DataFrame({"g": ["a"] + ["b", "c"] * 30_000}).assign(y=lambda f: np.sin(f.index))
    assert codes(linfit.fit(frame)) == {"target-guessed"}


def test_a_leaked_target_is_a_perfect_fit(method):
    frame = random_frame(3).assign(y=lambda f: f["x0"] / f["x0"].std() + f["x2"] / f["x2"].std())
    text = message(linfit.fit(frame, method=method), "perfect-fit")
    assert "--drop x0,x2" in text


def test_strict_fails_on_a_warning_and_keeps_the_model_for_inspection():
    with pytest.raises(linfit.NoAnswer, match="near-redundant") as failure:
        linfit.fit(ROOT / "sample_data/two_units.csv", strict=True)
    assert failure.value.model.rank == 4


@pytest.mark.parametrize(
    ("xs", "terms", "equation"),
    [
        ([0, 1] * 4, "x + I(x^2)", "x^2 = x"),
        ([3, 5] * 4, "x + I(x^2)", "x^2 = 8 × x - 15"),
        ([1, 2, 3, 4] * 2, "x + I(x^2) + z + I(z^2)", "z^2 = 4 × x^2"),
        ([2001, 2002, 2005, 2009] * 2, "x + I(x^2) + z + I(z^2)", "z^2 = 4 × x^2"),
        ([1, 2, 3, 4] * 2, "x * z + I(x^2)", "x:z = 2 × x^2"),
        ([1, 2, 3, 3] * 2, "x + I(x^2) + I(x^3)", "x^3 = 6 × x^2 + 6 - 11 × x"),
    ],
)
def test_equations_among_powers_are_in_the_columns_as_written(method, xs, terms, equation):
    frame = pd.DataFrame({"x": xs, "z": 2 * np.array(xs), "y": [3, 1, 4, 1, 5, 9, 2, 6]})
    model = linfit.fit(frame, formula=f"y ~ {terms}", method=method)
    assert f"  {equation}\n" in message(model, "redundant")


def test_powers_do_not_hide_a_plain_near_relation():
    text = message(linfit.fit(ROOT / "sample_data/two_units.csv", degree=2), "near-redundant")
    assert "area_m2 ≈ 0.09" in text
    assert "--drop area_m2" in text


def test_the_suggested_drop_works_on_a_formula():
    frame = pd.DataFrame({"x": [1, 2, 3, 5], "z": [2, 4, 6, 10], "y": [3, 1, 4, 1]})
    assert list(linfit.fit(frame, formula="y ~ x * z", drop="z").theta.index) == ["intercept", "x"]


def test_powers_do_not_clutter_a_near_relation():
    model = linfit.fit(ROOT / "sample_data/two_units.csv", degree=3)
    assert "area_m2 ≈ 0.09291 × area_ft2  (" in message(model, "near-redundant")
