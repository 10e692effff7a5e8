"""Mini-batch descent, the pseudo-inverse and scaling, against the loops that a student writes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit
from linfit.solver.gradient_descent import GradientDescent
from linfit.solver.mini_batch import MiniBatch
from linfit.solver.problem import Problem
from tests.oracles import codes, message, random_frame, survey


def arrays(rows=12):
    random = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), random.normal(size=(rows, 2))])
    return x, x @ [1, 2, 3] + random.normal(size=rows)


@pytest.mark.parametrize("ridge", [0, 3])
def test_one_pass_is_the_textbooks(ridge):
    (x, y), theta = arrays(), np.zeros(3)
    for rows in np.split(np.random.default_rng(0).permutation(12), [5, 10]):
        gradient = x[rows].T @ (x[rows] @ theta - y[rows]) / len(y[rows])
        theta = theta - 0.1 * (gradient + ridge / 12 * theta * [0, 1, 1])
    rule = GradientDescent(alpha=0.1, standardise=False, iterations=3, measured=True)
    solution = MiniBatch(rule, 5, np.column_stack([x, y])).solve(Problem.of_arrays(x, y, ridge))
    assert_allclose(solution.phi.high, theta)


def test_a_batch_of_all_the_rows_takes_batch_descents_steps():
    x, y = arrays()
    rule, problem = (
        GradientDescent(alpha=0.1, iterations=25, measured=True),
        Problem.of_arrays(x, y, 2),
    )
    by_rows = MiniBatch(rule, 12, np.column_stack([x, y])).solve(problem)
    assert_allclose(by_rows.trace.costs, rule.solve(problem).trace.costs)
    options = {"alpha": 0.1, "iterations": 25}
    whole = linfit.fit(random_frame(0), batch_size=40, **options)
    assert whole.cost_history == linfit.fit(random_frame(0), **options).cost_history


def test_stochastic_descent_wanders_near_whatever_the_order():
    options = {"features": "x,z,g", "weights": "w", "target": "y"}
    steps = {"alpha": 0.002, "batch_size": 1, "iterations": 20_000, **options}
    model, best = linfit.fit(survey(), **steps), linfit.fit(survey(), **options)
    assert best.cost < model.cost < 1.05 * best.cost
    assert "wander" in message(model, "not-converged")
    assert_allclose(linfit.fit(survey()[::-1], **steps).theta, model.theta, 1e-9)


def test_a_rate_that_is_too_high_for_single_rows_diverges():
    options = {"features": "x,z,g", "target": "y", "alpha": 0.9}
    assert linfit.fit(survey(), **options).converged
    with pytest.raises(linfit.NoAnswer, match=r"diverges.*--batch-size"):
        linfit.fit(survey(), batch_size=1, **options)


def test_compare_takes_several_sizes():
    options = {"features": "x", "target": "y", "alpha": 0.02, "iterations": 300}
    runs = linfit.compare(survey(), batch_size=[1, 16], **options).methods
    assert [run.label for run in runs[2:]] == ["gd α=0.02 B=1", "gd α=0.02 B=16"]
    assert_allclose(runs[3].theta, linfit.fit(survey(), batch_size=16, **options).theta)


@pytest.mark.parametrize("rows", [3, 40])
def test_the_pseudo_inverse_is_numpys(rows):
    table = random_frame(1, rows).round(3)
    table = table.assign(x1=table.x1 + 50, twice=2 * table.x0, one=7.0)
    model = linfit.fit(table, target="y", pinv=True)
    x = np.column_stack([np.ones(rows), table.drop(columns="y")])
    assert_allclose(model.theta, np.linalg.pinv(x, 1e-13) @ table.y, 1e-7, 1e-9)
    assert_allclose(model.predict(table), x @ model.theta)
    plain = linfit.fit(table, target="y")
    assert codes(model) == codes(plain)
    assert "--pinv" in message(plain, "redundant" if rows > 3 else "too-many-features")


@pytest.mark.parametrize(
    ("options", "ddof"), [({"alpha": 0.1}, 1), ({"standardize": True}, 1), ({"lasso": 0.1}, 0)]
)
def test_a_fit_that_scaled_says_how(options, ddof):
    table = survey()[["x", "z", "y"]]
    scaling = pd.DataFrame(
        {name: vars(own) for name, own in linfit.fit(table, **options).scaling.items()}
    )
    assert_allclose(scaling, [table.mean()[:2], table.std(ddof=ddof)[:2]])
    assert linfit.fit(table).scaling is None
