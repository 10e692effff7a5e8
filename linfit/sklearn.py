"""linfit as a scikit-learn regressor. It needs the extra `sklearn`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from linfit import api
from linfit.arrays import Floats
from linfit.data.columns import unique_names
from linfit.data.frame import NAME
from linfit.data.source import Source
from linfit.errors import DataError, UsageError
from linfit.keywords import Degree, Names, Penalty
from linfit.options import Method, Missing


class LinfitRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, ridge or the lasso. The parameters are those of `linfit.fit`.

    Every column is a feature, and every column of numbers is a number. After fitting, `model_` is
    the linfit model, and `coef_` has the θ of each of its terms but the intercept.
    """

    def __init__(
        self,
        *,
        ridge: Penalty = 0.0,
        lasso: Penalty = 0.0,
        degree: Degree = 1,
        standardize: bool = False,
        fit_intercept: bool = True,
        method: Method = "auto",
        categorical: Names | None = None,
        missing: Missing = "auto",
    ) -> None:
        self.ridge, self.lasso, self.degree, self.standardize = ridge, lasso, degree, standardize
        self.fit_intercept, self.method = fit_intercept, method
        self.categorical, self.missing = categorical, missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if y is None:
            raise ValueError("LinfitRegressor requires y to be passed, but the target y is None.")
        table, options = self._table(X, reset=True), self.get_params()
        features, own_name = list(table.columns), str(getattr(y, "name", None) or "y")
        target, weights = unique_names([*features, own_name, "sample weight"])[-2:]
        added = {target: _vector(column_or_1d(y, warn=True), "y")}
        if sample_weight is not None:
            given = (
                np.full(len(table), sample_weight) if np.isscalar(sample_weight) else sample_weight
            )
            added[weights], options["weights"] = _vector(given, "sample_weight"), weights
            if not added[weights].any():
                raise ValueError("Every sample weight is zero.")
        check_consistent_length(table, *added.values())
        options["no_intercept"] = not options.pop("fit_intercept")
        try:
            self.model_ = api.fit(
                _literally(table.assign(**added)), target=target, features=features, **options
            )
        except (DataError, UsageError) as error:
            raise ValueError(str(error)) from error
        theta = self.model_.coefficients
        self.intercept_, self.coef_ = (
            (float(theta[0]), theta[1:]) if self.fit_intercept else (0.0, theta)
        )
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.array(self.model_.predict(_literally(self._table(X, reset=False))))

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes)):
            values = validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            is_filled = self.missing == "mean"
            values = validate_data(
                self,
                X,
                reset=reset,
                dtype=float,
                ensure_all_finite="allow-nan" if is_filled else True,
            )
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        table: pd.DataFrame = pd.DataFrame(values).set_axis(list(names), axis=1)
        return table


def _vector(values: Any, name: str) -> Floats:
    vector: Floats = check_array(values, ensure_2d=False, dtype=float, input_name=name)
    if vector.ndim != 1:
        raise ValueError(f"{name} must have one dimension.")
    return vector


def _literally(table: pd.DataFrame) -> Source:
    return Source(NAME, size=8 * table.size, table=table, is_literal=True)
