"""Sends each row to its group's model."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from linfit.arrays import Mask, Texts
from linfit.data.rows import Rows
from linfit.design.labels import LabelIndex
from linfit.design.matrix import joint_labels
from linfit.options import PredictOptions
from linfit.predict.inverse import Inverse
from linfit.predict.predictor import (
    BlockPredictions,
    Cause,
    Predictor,
    check_intervals,
    unseen_example,
)
from linfit.results import Fit


class GroupPredictor:
    """Predicts each row by its group's model.

    Groups with the same numeric columns are computed together.
    """

    def __init__(
        self,
        by: Sequence[str],
        keys: Texts,
        fits: Sequence[Fit | None],
        columns: list[str],
        options: PredictOptions,
    ) -> None:
        self._by, self._index, self._options = by, LabelIndex(keys), options
        self._keys = keys
        teams: dict[object, list[int]] = {}
        for group, fit in enumerate(fits):
            if fit is not None:
                design = fit.recipe.layout.design
                is_alone = any(
                    (options.interval, options.inverse, design.categorical, design.fills)
                )
                is_alone |= fit.recipe.probes is not None
                teams.setdefault(group if is_alone else tuple(design.centres), []).append(group)
        self._teams, self._seats = np.full((2, len(fits) + 1), -1)  # the last is for unseen groups
        for team, groups in enumerate(teams.values()):
            self._teams[groups], self._seats[groups] = team, np.arange(len(groups))
        members = [[fit for group in groups if (fit := fits[group])] for groups in teams.values()]

        @cache
        def predictor(team: int) -> Predictor | Inverse:
            first, *others = members[team]
            if options.inverse:
                return Inverse(first, columns, options)
            return Predictor(first, columns, options, others)

        self._predictor = predictor
        if options.interval and not any(m[0].recipe.covariance_root is not None for m in members):
            check_intervals(members[0][0])

    def predict(self, rows: Rows) -> BlockPredictions:
        keys = joint_labels(self._by, rows)
        groups = self._index.find(keys)
        teams, seats, options = self._teams[groups], self._seats[groups], self._options
        columns = np.full((3 if options.interval else 1, len(rows)), np.nan)
        unseen = Cause("group", ":".join(self._by))
        causes: dict[Cause, Mask] = {unseen: teams < 0} if (teams < 0).any() else {}
        order = np.argsort(teams, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(teams[order])) + 1):
            if len(chosen) and (team := int(teams[chosen[0]])) >= 0:
                found = self._predictor(team).predict(rows.take(chosen), seats[chosen])
                columns[: len(found.columns), chosen] = found.columns
                for cause, affected in found.causes.items():
                    causes.setdefault(cause, np.zeros(len(rows), bool))[chosen] = affected

        def example(cause: Cause, row: int) -> str:
            if cause == unseen:
                return unseen_example(keys[row].as_py(), self._keys)
            one = self._predictor(int(teams[row])).predict(rows.take(np.array([row])), seats[[row]])
            return one.example(cause, 0)

        return BlockPredictions(list(columns), causes, example)
