"""Groups that were solved together. Each becomes a model only when it is asked for."""

import numpy as np

from linfit.accumulate.by_group import GroupSums
from linfit.arrays import Floats, Ints
from linfit.data.dataset import Dataset
from linfit.design.layout import ColumnLayout
from linfit.design.spec import ModelSpec
from linfit.inference.goodness import Goodness
from linfit.model.model import Model
from linfit.options import FitOptions
from linfit.results import Input, Recipe
from linfit.solver.batched import solve_batch


class Batched:
    def __init__(
        self, dataset: Dataset, spec: ModelSpec, sums: GroupSums, order: Ints, options: FitOptions
    ) -> None:
        self._spec, self._layout = spec, ColumnLayout(spec.design, [], [])
        self._columns = {column.name: column for column in dataset.columns}
        self._positions = None if dataset.has_header else list(self._columns)
        self._ridge, self._level = float(options.penalty.ridge), options.inference.level
        self._where = options.model.where
        self._counts, self._extremes = sums.counts[:, order], sums.extremes[:, order]
        self._weights, self.names = sums.products[0, 0, order], self._layout.names
        self.rows: Floats = self._counts[0]
        self.df: Floats = self.rows - len(self.names)
        products = sums.products[..., order]
        with np.errstate(all="ignore"):
            batch = self._batch = solve_batch(
                products + np.swapaxes(products, 0, 1) * np.tri(len(products), k=-1)[..., None],
                sums.origins[:, order],
                spec.design.has_intercept,
                self._ridge,
                options.penalty.standardize,
            )
            self.r2: Floats = 1 - batch.squared_error / batch.total
            self._roots = batch.root * (
                np.nan if self._ridge else np.sqrt(batch.squared_error / self.df)
            )
            self.std_errors: Floats = np.sqrt(np.square(self._roots).sum(axis=1))
        self.theta = batch.theta
        self.is_sound = batch.is_sound & (self.df > 0) & np.isfinite(self._counts[2])

    def model(self, group: int) -> Model:
        spec, batch, size, is_plain = self._spec, self._batch, len(self.names), not self._ridge
        rows, dropped, log_weights = self._counts[:, group].tolist()
        goodness = Goodness(
            squared_error=float(batch.squared_error[group]),
            total=float(batch.total[group]),
            rows=int(rows),
            weight=float(self._weights[group]),
            log_weights=log_weights,
            has_intercept=spec.design.has_intercept,
            parameters=size if is_plain else None,
        )
        lows, highs = self._extremes[:, group].reshape(2, -1).tolist()
        inputs = [
            Input.of_numbers(name, self._columns[name], low, -high)
            for name, low, high in zip(spec.number_columns, lows, highs)
        ]
        theta, root = self.theta[:, group].copy(), self._roots[..., group] if is_plain else None
        return Model(
            **goodness.figures(),  # type: ignore[arg-type]
            cost=(goodness.squared_error + float(batch.penalty[group])) / (2 * rows),
            target=spec.design.target.name,
            method="normal",
            rows_used=int(rows),
            rows_dropped=int(dropped),
            rank=size,
            ridge=self._ridge,
            where=self._where,
            df=goodness.df,
            level=self._level,
            recipe=Recipe(self._layout, theta, inputs, list(spec.na), self._positions, root, None),
            coefficients=theta,
            std_errors=self.std_errors[:, group] if is_plain else None,
        )
