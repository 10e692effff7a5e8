"""Options do what was asked, and advice mends the problem that it is given for."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import linfit
from tests.oracles import codes, message, survey


def by_hand(x, y, alpha, steps, scaled):
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1) if scaled else x
    x, theta = np.column_stack([np.ones(len(y)), x]), np.zeros(x.shape[1] + 1)
    for _ in range(steps):
        theta -= alpha * x.T @ (x @ theta - y) / len(y)
    return theta, np.mean((x @ theta - y) ** 2) / 2


def repeating():
    data = survey(rows=40)[["x", "z", "y"]]
    return data.assign(twice=2 * data.x)[["x", "twice", "z", "y"]]


def test_textbook_descent_runs_on_redundant_terms():
    data = repeating()
    model = linfit.fit(data, alpha=0.1, iterations=30)
    theta, cost = by_hand(data.to_numpy()[:, :-1], data.y.to_numpy(), 0.1, 30, scaled=True)
    assert (model.scaled_coefficients, model.cost) == (pytest.approx(theta), pytest.approx(cost))
    assert "one of many θ" in message(model, "redundant")
    converged, plain = linfit.fit(data, alpha=0.1), linfit.fit(data)
    assert converged.theta["x"] == pytest.approx(plain.theta["x"] / 2)
    assert converged.std_err.isna().tolist() == [False, True, True, False]
    assert converged.std_err["z"] == pytest.approx(plain.std_err["z"])
    assert linfit.compare(data, alpha=0.1).methods[-1].digits > 7
    with pytest.raises(linfit.NoAnswer, match="diverges"):
        linfit.fit(data, alpha=1.2)  # which would converge without the repeat


@pytest.mark.parametrize("steps", [1, 12])
def test_a_diverging_run_shows_its_last_step(steps):
    data = repeating()
    with pytest.raises(linfit.NoAnswer, match="diverges") as failure:
        linfit.fit(data, alpha=3, no_scale=True, iterations=steps)
    theta, cost = by_hand(data.to_numpy()[:, :-1], data.y.to_numpy(), 3, steps, scaled=False)
    model = failure.value.model
    assert (model.coefficients, model.cost) == (pytest.approx(theta), pytest.approx(cost))


@pytest.mark.parametrize(
    "role", [{"cluster": "k"}, {"absorb": "k"}, {"weights": "k"}, {"weights": "1/k^2"}, {"by": "k"}]
)
def test_a_column_with_a_role_is_not_the_default_target(role):
    model = linfit.fit(survey()[["x", "y"]].assign(k=np.arange(300) % 3 + 1), **role).first
    assert (model.target, list(model.theta.index)[-1]) == ("y", "x")


def panel():
    random = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(120), 6)
    data = pd.DataFrame({"firm": firm, "group": firm // 4, "year": year + 2010})
    return data.assign(treated=1 * (firm < 8), x=random.normal(size=120), y=random.normal(size=120))


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_an_absorbed_column_stays_a_number_in_the_formula():
    model = linfit.fit(panel(), formula="y ~ x + C(firm):year", absorb="firm,year")
    expected = smf.ols(
        "y ~ x + C(firm):year + C(firm) + C(year)", panel().assign(year=lambda d: d.year - 2010)
    )
    assert model.theta["x"] == pytest.approx(expected.fit().params["x"])


@pytest.mark.parametrize("term", ["treated", "I(firm < 8)"])
def test_an_event_study_is_measured_against_its_baseline(term):
    model = linfit.fit(
        panel(), formula=f"y ~ {term}:C(year)", absorb="firm,year", baseline="year=2012"
    )
    gaps = panel().groupby(["treated", "year"]).y.mean().unstack(0).diff(axis=1)[1]
    assert model.theta.tolist() == pytest.approx((gaps - gaps[2012]).drop(2012).tolist())
    assert "redundant" not in codes(model)


def test_a_baseline_never_takes_a_needed_slope():
    model = linfit.fit(
        panel(), formula="y ~ x:C(year) + treated", absorb="firm", baseline="year=2012"
    )
    assert "x:year=2012" in model.theta


@pytest.mark.parametrize("absorb", ["firm,group", "group,firm", "group,year,firm"])
def test_nested_absorbed_categories_cost_their_rank(absorb):
    model = linfit.fit(panel(), features="x", target="y", absorb=absorb)
    expected = smf.ols("y ~ x + C(firm)" + " + C(year)" * ("year" in absorb), panel()).fit()
    assert (model.df, model.std_err["x"]) == (expected.df_resid, pytest.approx(expected.bse["x"]))


def test_missing_labels_and_lone_rows_beside_absorbed_levels():
    firms = panel().firm.astype(str).mask(panel().index < 2, "").mask(panel().index == 2, "NA")
    data = panel().assign(firm=firms.mask(panel().index == 3, "alone"))
    model = linfit.fit(data, features="x", target="y", absorb="firm")
    assert (model.rows_used, model.rows_dropped) == (117, 3)
    assert message(model, "singletons").startswith("Fitted 1 row")


def test_a_blank_label_under_a_comparison_is_dropped():
    text = "jail,y\nno,1\nno,3\n,50\nyes,6\nyes,8\nNA,9\n"
    model = linfit.fit(io.StringIO(text), formula='y ~ I(jail=="yes")')
    assert (model.theta.tolist(), model.rows_dropped) == ([2, 5], 2)
    assert linfit.fit(io.StringIO(text), formula='y ~ I(jail=="NA")').rows_dropped == 1


def test_the_verdict_opens_with_the_run_that_was_asked_for():
    verdict = linfit.compare(survey(), alpha=0.01, iterations=50).verdict
    assert verdict.startswith("gd α=0.01: Descent has not converged")
    assert "two methods agree" not in verdict


def test_no_degree_is_charted_that_scores_no_row():
    data = pd.DataFrame({"x": range(8), "y": [1, 3, 2, 5, 4, 7, 9, 8]})
    (curve,) = linfit.fit(data, degree="auto", cv=4).validation_curves
    assert curve.values.tolist() == [1, 2, 3, 4, 5]  # six rows determine six terms


@pytest.mark.parametrize(
    ("columns", "options", "code"),
    [
        ("size,age,{twice},price", "", "redundant"),
        ("size,{gaps},price", "", "rows-dropped"),
        ("{gaps},price", "", "rows-dropped"),
        ("size,{coded},price", "", "possible-missing-code"),
        ("size,age,{leak},price", "", "perfect-fit"),
        ("{count},size,price", "", "row-counter"),
        ("size,age,price", "--ridge 1", "ridge-unscaled"),
        ("size,age,price", "--alpha 0.0001 --iterations 900", "not-converged"),
    ],
)
def test_each_suggested_option_mends_its_problem(shell, tmp_path, columns, options, code):
    size, age = np.random.default_rng(0).uniform([900, 1], [3000, 9], (40, 2)).round(1).T
    data = pd.DataFrame(
        {"size": size, "age": age, "price": size + 90 * age + np.arange(40) ** 2 % 97}
    )
    data = data.assign(twice=2 * age, gaps=data.age.mask(data.index < 9), leak=data.price - size)
    data = data.assign(coded=data.age.mask(data.index < 4, -999), count=data.index + 1)
    data[re.sub("[{}]", "", columns).split(",")].to_csv(tmp_path / "in.csv", index=False)

    def told(options):
        lines = shell(f"linfit fit in.csv --format csv {options}").stderr
        return re.search(rf"\[{code}\]: (.*?)(?=\n\w+ \[|\Z)", lines, re.DOTALL)

    pattern = r"--(?:drop|ridge|missing|alpha) [\w.,]*\w|--na=\S*\d|--standardize"
    suggested = re.findall(pattern, told(options)[1])
    assert suggested
    for fix in suggested:
        kept = re.sub(rf"{fix.split()[0]} \S+", "", options)
        assert not told(f"{kept} {shlex.join(fix.split())}"), fix
