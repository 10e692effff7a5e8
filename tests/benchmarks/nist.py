"""Correct digits on NIST's certified regressions: python -m tests.benchmarks.nist FOLDER

The folder holds NAME.csv for each set, with the target `y` first, and certified.json, which maps
each NAME to its `degree`, `intercept`, and certified `theta` and `std_err` as lists of strings.
"""

import json
import math
import sys
import warnings
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import linfit


def digits(found, certified):
    """Of the worst value, from 0 to the 15 that are certified."""
    truths = map(Fraction, certified)
    error = max(
        abs(Fraction(value) - truth) / (abs(truth) or 1) for value, truth in zip(found, truths)
    )
    return f"{min(max(0, -math.log10(error or 1e-15)), 15):.1f}"


def main(folder):
    warnings.simplefilter("ignore")
    print("| Set | linfit θ | linfit standard errors | statsmodels θ (QR) | scikit-learn θ |")
    print("| --- " * 5 + "|")
    for name, truth in json.loads((folder / "certified.json").read_text()).items():
        path, degree, intercept = folder / f"{name}.csv", truth["degree"], truth["intercept"]
        model = linfit.fit(path, target="y", degree=degree, no_intercept=not intercept)
        frame = pd.read_csv(path, dtype=float)
        x = np.hstack([frame.drop(columns="y") ** (power + 1) for power in range(degree)])
        by_qr = sm.OLS(frame["y"], sm.add_constant(x) if intercept else x).fit(method="qr").params
        scikit = LinearRegression(fit_intercept=intercept).fit(x, frame["y"])
        by_scikit = [scikit.intercept_] * intercept + list(scikit.coef_)
        ours = digits(model.theta, truth["theta"]), digits(model.std_err, truth["std_err"])
        peers = (digits(theta, truth["theta"]) for theta in (by_qr, by_scikit))
        print(f"| {' | '.join([name, *ours, *peers])} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
