"""Independent answers in exact fractions, and data to ask them about."""

from fractions import Fraction

import numpy as np
import pandas as pd


def exact_theta(columns, target, weights=None, penalties=None):
    return np.array(_solution(columns, target, weights, penalties), float)


def exact_cost(columns, target, penalties):
    """At the minimum, 2m·J = yᵀy − θᵀXᵀy."""
    theta, y = _solution(columns, target, None, penalties), list(map(Fraction, target))
    fitted = [sum(t * Fraction(x) for t, x in zip(theta, row)) for row in zip(*columns)]
    return float(sum(actual * (actual - fit) for actual, fit in zip(y, fitted)) / (2 * len(y)))


def _solution(columns, target, weights, penalties):
    """Solve (XᵀWX + Λ)θ = XᵀWy by Gauss-Jordan elimination, with no rounding at all."""
    vectors = [[Fraction(value) for value in column] for column in (*columns, target)]
    weights = [Fraction(w) for w in ([1] * len(target) if weights is None else weights)]
    rows = [[sum(w * p * q for w, p, q in zip(weights, a, b)) for b in vectors] for a in vectors]
    rows.pop()
    for index, penalty in enumerate([] if penalties is None else penalties):
        rows[index][index] += Fraction(penalty)
    for index in range(len(rows)):
        pivot = rows[index] = [value / rows[index][index] for value in rows[index]]
        rows = [r if r is pivot else [a - r[index] * b for a, b in zip(r, pivot)] for r in rows]
    return [row[-1] for row in rows]


def powers(values, degree):
    """The columns 1, x, x², ..., exactly."""
    return [[Fraction(value) ** power for value in values] for power in range(degree + 1)]


def random_frame(seed, rows=40, features=3):
    """Correlated features in assorted units, and a noisy target `y`."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)) + 0.7 * random.normal(size=(rows, 1))
    y = 2 + x @ (random.uniform(1, 3, features) * random.choice([-1, 1], features))
    units = 10.0 ** random.integers(-3, 4, features)
    frame = pd.DataFrame(x * units, columns=[f"x{j}" for j in range(features)])
    return frame.assign(y=y + random.normal(size=rows))


def survey(seed=0, rows=300):
    """Numbers, categories, weights and clusters, with noise that grows with x."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": random.uniform(1, 9, rows),
            "z": random.normal(50, 4, rows),
            "g": random.choice(list("abcd"), rows),
            "h": random.choice(["no", "yes"], rows),
            "w": random.uniform(0.5, 3, rows),
            "firm": random.integers(0, 25, rows),
        }
    )
    effect = frame["g"].map({"a": 0, "b": 2, "c": -1, "d": 4}) + (frame["h"] == "yes") * frame["x"]
    return frame.assign(y=30 + frame["x"] + effect + random.normal(size=rows) * frame["x"] / 2)


def codes(result):
    return {notice.code for notice in result.notices}


def message(result, code):
    (text,) = (notice.message for notice in result.notices if notice.code == code)
    return text
