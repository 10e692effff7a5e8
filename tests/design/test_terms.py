import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linfit
from tests.oracles import codes, message, survey


def factors(name):
    """A column's name as a set, whether linfit or statsmodels spelt it."""
    name = re.sub(r"\[(?:T\.)?(\w+)\]", r"=\1", name.replace("np.", "").replace(" ", ""))
    name = re.sub(r"^I\((.*)\)$", r"\1", re.sub(r"C\((\w+)\)", r"\1", name))
    return set(name.replace("**", "^").lower().replace("(-x)", "-x").split(":"))


LEVELS = "g,y\nb,4\nb,6\na,1\na,3\nc,10\nc,12\n"


@pytest.mark.parametrize(
    ("options", "theta"),
    [
        ({}, {"intercept": 2, "g=b": 3, "g=c": 9}),
        ({"no_intercept": True}, {"g=a": 2, "g=b": 5, "g=c": 11}),
        ({"ridge": 2}, {"intercept": 6, "g=a": -2, "g=b": -0.5, "g=c": 2.5}),
    ],
)
def test_baselines(write, block_size, method, options, theta):
    block_size(2)  # so that each level first appears in a block of its own
    model = linfit.fit(write(LEVELS), method=method, **options)
    assert list(model.theta.index) == list(theta)
    assert model.theta.to_dict() == pytest.approx(theta)


def test_levels_sort_by_value_only_if_all_are_numbers(write):
    numbers = linfit.fit(write("g,y\n10,1\n9,2\n09,3\n100,4\n"), categorical="g")
    mixed = linfit.fit(write("g,y\n10,1\n9,2\nx,3\n"), categorical="g")
    assert list(numbers.theta.index) == ["intercept", "g=9", "g=10", "g=100"]
    assert list(mixed.theta.index) == ["intercept", "g=9", "g=x"]


def test_a_level_seen_only_in_dropped_rows_makes_no_term(write):
    assert list(linfit.fit(write(LEVELS + "A,\nA,NA\n")).theta.index) == ["intercept", "g=b", "g=c"]


def test_term_names_are_unique(write):
    model = linfit.fit(
        write(
            "intercept,x,x^2,y\n" + "".join(f"{i % 3},{i},{i**3 % 7},{i % 4}\n" for i in range(12))
        ),
        degree=2,
    )
    assert list(model.theta.index) == [
        "intercept",
        "intercept (2)",
        "intercept^2",
        "x",
        "x^2",
        "x^2 (2)",
        "x^2^2",
    ]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x * g", "y ~ x * g"),
        ("y ~ g * h + z", "y ~ g * h + z"),
        ("y ~ g + x:g", "y ~ g + x:g"),
        ("y ~ x:g", "y ~ x:g"),
        ("y ~ 0 + g + h", "y ~ 0 + g + h"),
        ("y ~ g:h - 1", "y ~ g:h - 1"),
        ("y ~ h * g + x * g * h", "y ~ x * g * h"),
        ("y ~ x * z * h", "y ~ x * z * h"),
        ("y ~ (x + z + h)^2", "y ~ (x + z + h)**2"),
        ("y ~ . - w - firm", "y ~ x + z + g + h"),
        ("y ~ 1", "y ~ 1"),
        ("y ~ C(firm) + I(x^2)", "y ~ C(firm) + I(x**2)"),
        ("log(y) ~ sqrt(x) + abs(z - 50)", "np.log(y) ~ np.sqrt(x) + np.abs(z - 50)"),
        ("y ~ exp(-x / 2) + log10(`z`)", "y ~ np.exp(-x / 2) + np.log10(z)"),
        ("I(y / z) ~ I(2 * x^2 + 1)", "I(y / z) ~ I(2 * x**2 + 1)"),
    ],
)
def test_formulas_agree_with_statsmodels(ours, theirs):
    model, peer = linfit.fit(survey(), formula=ours), smf.ols(theirs, survey()).fit()
    order = [list(map(factors, peer.params.index)).index(factors(n)) for n in model.theta.index]
    assert sorted(order) == list(range(len(peer.params)))
    assert_allclose(model.theta, peer.params.iloc[order], 1e-8)
    assert_allclose(model.std_err, peer.bse.iloc[order], 1e-8)
    assert not model.redundant


def test_formula_terms_are_named_as_written():
    model = linfit.fit(survey(), formula="y ~ log(x) + I(z^2) + I((x + 1) / z) + h:x + x")
    assert list(model.theta.index) == ["intercept", "log(x)", "z^2", "(x+1)/z", "x", "h=yes:x"]


def test_a_formula_and_degree_build_the_same_model():
    by_options = linfit.fit(survey(), target="y", features="x", degree=3)
    assert by_options.theta.equals(linfit.fit(survey(), formula="y ~ x + I(x^2) + I(x^3)").theta)


def test_offsets_do_not_decide_rank_in_interactions():
    frame = survey().assign(t=lambda f: 1.7e9 + np.round(f["x"] * 8), s=lambda f: f["t"] - 1.7e9)
    far, near = (linfit.fit(frame, formula=f"y ~ {name} * g + {name} * z") for name in "ts")
    assert codes(far) == codes(near) == {"uneven-noise"}
    assert far.cost == pytest.approx(near.cost, rel=1e-12)


def test_names_may_be_keywords_or_hold_anything():
    frame = pd.DataFrame(
        {"class": [1, 2, 4], "a (m) ~`": 1, "lot size": [3, 1, 2], "yield": [1, 5, 7]}
    )
    model = linfit.fit(frame, formula="log(yield) ~ log(class) + `lot size`")
    assert list(model.theta.index) == ["intercept", "log(class)", "lot size"]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(__import__('os').getcwd())",
        "y ~ eval(x)",
        "y ~ {x}",
        "y ~ x + x^2",
        "y ~ log(x)^2",
        "y ~ z + (x/w)",
        "y ~ log(x, 2)",
        "y ~ log()",
        "y ~ (x",
        "y ~ x +* z",
        "y ~ 2",
        "y ~ 0",
        "y ~ C(x + 1)",
        "y ~ x ~ z",
        "y ~ y",
        f"y ~ I({'x + ' * 140}x)",
        "x + z",
    ],
)
def test_a_bad_formula_is_a_usage_error(formula):
    with pytest.raises(linfit.UsageError):
        linfit.fit(survey(), formula=formula)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"formula": "y ~ log(x)"}, r"line 4: log\(x\) has no finite value where x is 0"),
        ({"formula": "y ~ exp(log(x))"}, "line 4"),
        ({"formula": "sqrt(y) ~ x"}, r"line 5: sqrt\(y\)"),
        ({"weights": "1/x^2"}, r"line 4: 1/x\^2"),
        ({"weights": "y", "formula": "x ~ 1"}, "line 5: the weight, y, is -9"),
    ],
)
def test_a_value_outside_a_domain_names_its_line(write, options, complaint):
    with pytest.raises(linfit.DataError, match=complaint):
        linfit.fit(write("x,y\n1,3\n,1\n0,5\n4,-9\n"), **options)


def test_arithmetic_weights_take_only_columns_of_precision_out_of_the_model():
    frame = survey()[["x", "z", "y", "w"]].rename(columns={"w": "y_sd"})
    peer = smf.wls("y ~ x + z", frame, weights=frame["y_sd"] ** -2).fit()
    weighed = linfit.fit(frame, weights="1/y_sd^2")
    assert_allclose(weighed.theta, peer.params)
    assert "Left out y_sd" in message(weighed, "column-skipped")
    calibration = linfit.fit(frame[["x", "z", "y"]], weights="1/x^2")
    assert list(calibration.theta.index) == ["intercept", "x", "z"]
