"""Restrictions and adjusted means, against statsmodels and a grid of predictions."""

import io
import itertools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import linfit
from tests.oracles import codes, message, survey

FORMULA = "y ~ x + z + g"  # statsmodels orders it as intercept, g=b, g=c, g=d, x, z
RESTRICTIONS = {
    "x - 2*z = 0.5": ([[0, 0, 0, 0, 1, -2]], [0.5]),
    "x, z": ([[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]], [0, 0]),
    "(`g=b` + `g=c`)/2 == -intercept*0.01 + 1e-1": ([[0.01, 0.5, 0.5, 0, 0, 0]], [0.1]),
    "g=b = g=c = g=d, g=b = g=d": ([[0, 1, -1, 0, 0, 0], [0, 0, 1, -1, 0, 0]], [0, 0]),
    "`g=d` - `g=a` = 4": ([[0, 0, 0, 1, 0, 0]], [4]),
    "g": (np.eye(6)[1:4], [0, 0, 0]),
}


@pytest.mark.parametrize("text", RESTRICTIONS)
@pytest.mark.parametrize("errors", ["classic", "hc3", "cluster"])
def test_restrictions_agree_with_statsmodels(text, errors):
    table = survey()
    ours, theirs = {
        "classic": ({}, {}),
        "hc3": ({"se": "hc3"}, {"cov_type": "HC3"}),
        "cluster": (
            {"cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": table.firm}},
        ),
    }[errors]
    model = linfit.fit(table, formula=FORMULA, test=text, **ours)
    other, (test,) = smf.ols(FORMULA, table).fit(use_t=True, **theirs), model.tests
    expected = other.f_test(RESTRICTIONS[text])
    assert_allclose(
        [test.f, test.df, test.p_value], [expected.fvalue, expected.df_num, expected.pvalue]
    )
    if test.df == 1:
        single = other.t_test(RESTRICTIONS[text][0])
        value = RESTRICTIONS[text][1][0]
        assert_allclose([test.lower, test.upper], single.conf_int()[0] - value)
        assert_allclose([test.estimate, test.std_err], [single.effect[0] - value, single.sd.item()])
    assert linfit.load(io.BytesIO(model.to_json())).test(text).f == pytest.approx(test.f, 1e-12)


def test_terms_are_named_as_in_theta_or_as_in_the_formula():
    model = linfit.fit(survey(), formula="y ~ log(x) + z + I(z^2) + x:h")
    for text, term in (
        ("log( x )", "log(x)"),
        ("I(z^2)", "z^2"),
        ("z^2", "z^2"),
        ("x:h=no", "x:h=no"),
    ):
        assert model.test(text).p_value == pytest.approx(model.p_value[term])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("xx = 0", "no term 'xx'. Did you mean 'x'"),
        ("`g=e`", "no term 'g=e'"),
        ("x * z", "linear"),
        ("x / 0", "linear"),
        ("x = 1, x = 2", "contradicts"),
        ("x = x", "nothing to test"),
        ("g = x", "one level"),
        ("x +", "write it as"),
        ("", "write it as"),
        ("x < 2", "no term '<'"),
        ("(" * 300 + "x" + ")" * 300, "write it as"),
    ],
)
def test_a_bad_restriction_says_why(text, problem):
    with pytest.raises(linfit.UsageError, match=problem):
        linfit.fit(survey(), formula=FORMULA, test=text)


def test_only_what_can_be_estimated_is_tested():
    table = survey().assign(twice=lambda f: 2e6 * f.x)
    model = linfit.fit(table, features="x,twice,z", target="y", test=["x", "x + 2e6*twice", "z"])
    plain = linfit.fit(table, features="x,z", target="y").p_value
    assert [test.p_value for test in model.tests] == [None, *map(pytest.approx, plain[1:])]
    assert "cannot be estimated" in message(model, "not-estimable")


def test_levels_beyond_the_small_size_can_be_tested():
    table = survey(rows=3000).assign(firm=np.arange(3000) % 600)
    model = linfit.fit(table, formula="y ~ x + C(firm)", test="firm=7")
    assert model.tests[0].p_value == pytest.approx(model.p_value["firm=7"])


@pytest.mark.parametrize(
    "formula", ["y ~ g + h + x", "y ~ g * h + g * log(x) + z + I(z^2)", "y ~ g:h"]
)
def test_adjusted_means_are_mean_predictions_over_a_grid(formula):
    table = survey()
    found = linfit.fit(table, formula=formula).means("g")
    other = smf.ols(formula.replace("log", "np.log").replace("^", "**"), table).fit()
    grid = pd.DataFrame(itertools.product("abcd", ["no", "yes"]), columns=["g", "h"])
    grid = grid.assign(x=table.x.mean(), z=table.z.mean())
    rows = other.get_prediction(grid).predicted_mean.reshape(4, 2).mean(axis=1)
    x = np.asarray(other._transform_predict_exog(grid)[0]).reshape(4, 2, -1).mean(axis=1)
    assert_allclose(found.means["mean"], rows)
    assert_allclose(found.means["std_err"], other.t_test(x).sd)
    gaps = other.t_test([x[b] - x[a] for a, b in itertools.combinations(range(4), 2)])
    assert_allclose(found.pairs[["difference", "std_err"]].T, [gaps.effect, gaps.sd])


def test_pairs_are_tukeys():
    table = survey(rows=60)
    pairs = linfit.fit(table, features="g").means("g").pairs
    expected = stats.tukey_hsd(*(own.y for _, own in table.groupby("g"))).pvalue
    assert list(pairs.index[:2]) == [("b", "a"), ("c", "a")]
    assert_allclose(pairs.p_value, expected[np.triu_indices(4, 1)], 1e-8)


def test_a_level_with_an_empty_cell_has_no_mean():
    table = survey().query("g != 'c' or h != 'no'")
    model = linfit.fit(table, formula="y ~ g * h", means="g")
    assert [own.mean is None for own in model.level_means] == [False, False, True, False]
    assert "for c:" in message(model, "not-estimable")


def test_pairs_beside_absorbed_effects_and_beyond_the_limit():
    absorbed = linfit.fit(survey(), formula="y ~ g + x | firm").means("g")
    listed = linfit.fit(survey(), formula="y ~ g + x + C(firm)", means="firm")
    assert_allclose(absorbed.pairs, listed.means("g").pairs, 1e-7)
    assert_allclose(absorbed.means["mean"], listed.means("g").means["mean"])
    assert (len(listed.level_means), listed.pairs) == (25, [])
    assert "not-tested" in codes(listed)


def test_groups_and_sums_answer_too():
    table, asked = survey().query("g != 'c' or h != 'no'"), {"test": "`g=c` = 0", "means": "g"}
    groups = linfit.fit(linfit.summarise(table, formula=FORMULA, by="h"), **asked)
    alone = linfit.fit(table[table.h == "yes"], formula=FORMULA, **asked)
    assert [model.tests[0].f for _, model in groups.items()] == [
        None,
        pytest.approx(alone.tests[0].f),
    ]
    assert_allclose(groups.means("g").pairs.loc["yes"], alone.means("g").pairs)
    assert groups.test("x = 1").f["yes"] == pytest.approx(alone.test("x = 1").f)


def test_sums_of_squares():
    model, other = linfit.fit(survey(), formula=FORMULA), smf.ols("y ~ x + z", survey()).fit()
    assert model.anova().sum_sq["g"] == pytest.approx(other.ssr - 600 * model.cost)


def test_limits_for_the_mean_of_replicates():
    model, new = linfit.fit(survey(), features="x"), pd.DataFrame({"x": [3.0], "y": [35.0]})
    one, four, mean = (
        np.ptp(model.predict(new, interval=kind, replicates=count).to_numpy()) ** 2
        for kind, count in (("prediction", 1), ("prediction", 4), ("confidence", None))
    )
    assert four - mean == pytest.approx((one - mean) / 4)
    asked = {"interval": "prediction", "replicates": 40}
    lowest = model.predict(new, inverse=True, **asked).iloc[0, 1]
    assert model.predict(new.assign(x=lowest), **asked).iloc[0, 2] == pytest.approx(35)


@pytest.mark.parametrize("format", ["table", "csv", "markdown", "html", "latex", "json"])
def test_every_format_has_them(shell, format):
    fit = f"linfit fit sample_data/houses.csv --format {format}"
    assert "size = 100" in shell(f"{fit} --test 'size = 100'").stdout
    shown = shell(f"{fit} --means district --plot").stdout
    assert "against" in shown
    if format == "json":
        assert len(json.loads(shown)["pairs"]) == 6
