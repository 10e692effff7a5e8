"""How well the model fits, by the conventions of R's lm. None is undefined."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Goodness:
    squared_error: float  # Σw·e²
    total: float  # the same with no features: about the mean, or about 0 if there is no intercept
    rows: int
    weight: float  # Σw
    log_weights: float  # Σ log w
    has_intercept: bool
    parameters: int | None  # None unless this is the unpenalised minimum, which inference presumes
    is_least: bool = True  # whether no θ has a smaller error. With instruments some do

    @property
    def df(self) -> int | None:
        spare = None if self.parameters is None else self.rows - self.parameters
        return spare if spare and spare > 0 else None

    @property
    def slopes(self) -> int:
        return (self.parameters or 0) - self.has_intercept

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared_error / self.weight)

    @property
    def r2(self) -> float | None:
        if not self.total:
            return None
        r2 = 1 - self.squared_error / self.total
        is_rounding = self.df and self.is_least and (r2 < 0 or not self.slopes)
        return 0.0 if is_rounding else r2

    @property
    def adj_r2(self) -> float | None:
        if self.r2 is None or not self.df:
            return None
        return 1 - (1 - self.r2) * (self.rows - self.has_intercept) / self.df

    @property
    def sigma(self) -> float | None:
        return math.sqrt(self.squared_error / self.df) if self.df else None

    @property
    def f(self) -> float | None:
        if not (self.df and self.is_least and self.slopes and self.squared_error and self.total):
            return None
        return (
            max(self.total - self.squared_error, 0) / self.slopes / (self.squared_error / self.df)
        )

    @property
    def aic(self) -> float | None:
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        return self._criterion(math.log(self.rows))

    def _criterion(self, charge: float) -> float | None:
        """−2 log L, plus a charge for each parameter and for sigma."""
        if not (self.df and self.is_least and self.squared_error):
            return None
        deviance = self.rows * (math.log(2 * math.pi * self.squared_error / self.rows) + 1)
        return deviance - self.log_weights + charge * (self.rows - self.df + 1)

    def figures(self) -> dict[str, float | None]:
        names = "rmse", "r2", "adj_r2", "sigma", "f", "aic", "bic"
        return {name: getattr(self, name) for name in names}
