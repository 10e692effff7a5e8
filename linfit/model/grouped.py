"""One model for each group of rows, held, saved and used for prediction as one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts
from linfit.data.levels import as_levels
from linfit.design.layout import split_labels
from linfit.design.matrix import JOINT
from linfit.inference.distributions import coefficient_table
from linfit.model import file
from linfit.model.model import FittedModel, KeptSums, Means, Model, as_frame
from linfit.notices import Notice, count
from linfit.options import PredictOptions
from linfit.predict.groups import GroupPredictor
from linfit.results import Hypothesis, Provenance, Recipe

type Member = Model | str  # or why the group could not be fitted


class Together(Protocol):
    """Groups with the same columns, as arrays whose last axis is the group."""

    names: list[str]
    theta: Floats  # NaN where a group lacks the term
    std_errors: Floats
    df: Floats
    rows: Floats
    r2: Floats

    def model(self, group: int) -> Model: ...


@dataclass(frozen=True)
class Members:
    count: int
    alone: Mapping[int, Member]
    together: Together | None = None

    def __getitem__(self, group: int) -> Member:
        if group in self.alone or not self.together:
            return self.alone[group]
        return self.together.model(group)

    def __iter__(self) -> Iterator[Member]:
        return map(self.__getitem__, range(self.count))


@dataclass(frozen=True, eq=False, repr=False)
class GroupedModel(FittedModel):
    by: list[str]
    labels: Texts  # each group's levels, joined, in sorted order
    members: Members
    notices: list[Notice]
    sums: KeptSums | None = None  # if they were kept
    provenance: Provenance | None = None

    def __len__(self) -> int:
        return self.members.count

    def keys(self) -> list[Any]:
        """Each group's level, or with several columns a tuple of them."""
        keys = [tuple(label.split(JOINT)) for label in self.labels.to_pylist()]
        return keys if len(self.by) > 1 else [key for (key,) in keys]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __getitem__(self, key: Any) -> Model:
        parts = [str(part) for part in (key if isinstance(key, tuple) else [key])]
        # Spell the key as a frame's value, such as 3.0 or a Timestamp, was spelt as a level.
        levels = as_levels(pa.array(parts), self.recipe.spelling).to_pylist()
        label = JOINT.join(levels)
        if self.labels.index(label).as_py() < 0:
            label = JOINT.join(level.removesuffix(" 00:00:00") for level in levels)
        if (group := self.labels.index(label).as_py()) < 0:
            raise KeyError(key)
        if isinstance(member := self.members[group], str):
            raise KeyError(f"{key} could not be fitted: {member}")
        return member

    @cached_property
    def first(self) -> Model:
        return next(member for member in self.members if not isinstance(member, str))

    @property
    def recipe(self) -> Recipe:
        return self.first.recipe

    @cached_property
    def summary(self) -> tuple[Floats, Floats]:
        """Each group's rows used and R²."""
        together = self.members.together
        rows, r2 = np.array([together.rows, together.r2]) if together else np.zeros((2, len(self)))
        for group, member in self.members.alone.items():
            is_fitted = not isinstance(member, str)
            rows[group], r2[group] = (member.rows_used, member.r2) if is_fitted else (0, None)  # type: ignore[union-attr]
        return rows, r2

    @cached_property
    def long(self) -> tuple[Ints, Texts, dict[str, Floats]]:
        """For each group and term: the group's number, the term, and the usual figures."""
        groups, names, numbers = [], [], []
        if together := self.members.together:
            own = np.setdiff1d(np.arange(len(self)), list(self.members.alone))
            size = len(together.names)
            groups.append(own.repeat(size))
            names.append(pa.array(together.names).take(np.tile(np.arange(size), len(own))))
            arrays = np.broadcast_arrays(together.theta, together.std_errors, together.df)
            numbers.append(np.array([array[:, own].T.ravel() for array in arrays]))
        for group, member in self.members.alone.items():
            if not isinstance(member, str):
                errors = np.nan if member.std_errors is None else member.std_errors
                groups.append(np.full(len(member.coefficients), group))
                names.append(pa.array(member.recipe.layout.listed_names, pa.string()))
                numbers.append(
                    np.array(np.broadcast_arrays(member.coefficients, errors, member.df or 1))
                )
        order = np.argsort(np.concatenate(groups), kind="stable")
        order = order[~np.isnan(np.hstack(numbers)[0, order])]
        theta, errors, df = np.hstack(numbers)[:, order]
        table = coefficient_table(theta, errors, df, self.first.level)
        return np.concatenate(groups)[order], pa.concat_arrays(names).take(order), table

    def key_columns(self, groups: Ints) -> dict[str, Texts]:
        return dict(zip(self.by, split_labels(self.labels.take(groups), len(self.by))))

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each group and term."""
        groups, terms, figures = self.long
        levels = [own.to_pandas() for own in (*self.key_columns(groups).values(), terms)]
        return pd.DataFrame(figures, pd.MultiIndex.from_arrays(levels, names=[*self.by, "term"]))

    @cached_property
    def theta(self) -> pd.DataFrame:
        """A row for each group, and NaN where it lacks a term."""
        groups, terms, figures = self.long
        coded = terms.dictionary_encode()
        values = np.full((len(self), len(coded.dictionary)), np.nan)
        values[groups, np.asarray(coded.indices)] = figures["theta"]
        index = pd.Index(self.keys()).set_names(self.by)
        return pd.DataFrame(values, index, coded.dictionary.to_pylist())

    def test(self, restriction: str) -> pd.DataFrame:
        """`Model.test`, with a row for each group."""
        tests = {key: as_frame([m.test(restriction)], Hypothesis, 1) for key, m in self.items()}
        table: pd.DataFrame = pd.concat(tests, names=self.by)
        return table.droplevel(-1)

    def means(self, column: str) -> Means:
        """`Model.means`, for each group."""
        found = {key: model.means(column) for key, model in self.items()}
        parts = zip(*found.values())
        return Means(*(pd.concat(part, keys=list(found), names=self.by) for part in parts))

    def items(self) -> Iterator[tuple[Any, Model]]:
        """The groups that could be fitted, each with its key."""
        return ((key, m) for key, m in zip(self.keys(), self.members) if not isinstance(m, str))

    def brief(self) -> tuple[str, pd.DataFrame, str]:
        rows, r2 = self.summary
        table = pd.concat(
            [self.theta, pd.DataFrame({"R²": r2, "rows": rows.astype(int)}, self.theta.index)],
            axis=1,
        )
        title = f"Coefficients for {self.first.target}, by {', '.join(self.by)}"
        return title, table, f"{rows.sum():,.0f} rows used, in {count(len(self), 'group')}"

    def predictor(self, columns: list[str], options: PredictOptions) -> GroupPredictor:
        fits = [None if isinstance(member, str) else member for member in self.members]
        return GroupPredictor(self.by, self.labels, fits, columns, options)

    def to_json(self, timed: bool = True) -> bytes:
        return file.dump_groups(self.by, self.labels.to_pylist(), self.members, self.notices)
