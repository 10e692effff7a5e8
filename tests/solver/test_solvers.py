"""Each solver on bare arrays, against exact fractions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linfit.solver.conjugate_gradient import ConjugateGradient
from linfit.solver.gradient_descent import GradientDescent
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Problem
from tests.oracles import exact_theta

RANDOM = np.random.default_rng(0)
X = np.column_stack([np.ones(30), RANDOM.normal(size=(30, 3)) * [1, 5, 0.2]])
Y = X @ [1, 2, -3, 4] + RANDOM.normal(size=30)


@pytest.mark.parametrize("ridge", [0, 2.5])
@pytest.mark.parametrize(
    ("solver", "tolerance"),
    [
        (NormalEquation(), 1e-15),
        (ConjugateGradient(), 1e-7),
        (ConjugateGradient(measured=True), 1e-13),
        (GradientDescent(measured=True, alpha=0.1), 1e-7),
    ],
)
def test_it_finds_the_minimum(solver, tolerance, ridge):
    solution = solver.solve(Problem.of_arrays(X, Y, ridge))
    assert solution.status in ("solved", "converged")
    assert_allclose(solution.phi.high, exact_theta(X.T, Y, None, [0] + [ridge] * 3), tolerance)


def test_one_step_of_gradient_descent():
    solver = GradientDescent(alpha=0.01, standardise=False, iterations=1, measured=True)
    assert_allclose(solver.solve(Problem.of_arrays(X, Y)).phi.high, 0.01 * X.T @ Y / 30)


def test_conjugate_gradient_needs_a_step_for_each_column():
    solver = ConjugateGradient(measured=True, tolerance=1e-10)
    assert solver.solve(Problem.of_arrays(X, Y)).iterations <= 4


def test_the_normal_equation_leaves_out_a_repeated_column():
    solution = NormalEquation().solve(Problem.of_arrays(X[:, [0, 1, 1, 2, 3]], Y))
    assert solution.factor.kept.tolist() == [True, True, False, True, True]
    assert_allclose(solution.phi.high, np.insert(exact_theta(X.T, Y), 2, 0), 1e-15)
