"""One question has one answer, by every path. Each path shows that it really ran."""

import io
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from linfit.accumulate.dask import DaskRunner
from linfit.data import columnar, dataset
from linfit.data.csv import file as csv_file
from linfit.data.csv import parsing, raw_block
from linfit.data.frame import Frame
from linfit.data.parquet import Parquet
from linfit.data.source import Spool
from linfit.data.workbook.sheet import Sheet
from linfit.fitting import batch, groups, influence
from linfit.fitting.plan import Plan
from linfit.solver.elimination import Elimination
from linfit.sums import file as sums_file
from linfit.sums import sums
from tests.dask_cluster import running_cluster
from tests.oracles import codes, survey

FAULTS = {
    "none": lambda f: f,
    "gaps": lambda f: f.assign(z=f.z.mask(f.index % 9 == 0)),
    "a code": lambda f: f.assign(z=f.z.mask(f.index % 20 == 0, -999)),
    "a wild row": lambda f: f.assign(x=f.x.mask(f.index == 7, 900)),
    "a repeat": lambda f: f.assign(z=2 * f.x),
}
NUMERIC = [
    {"features": "x,z"},
    {"features": "x,z", "weights": "w", "no_intercept": True},
    {"features": "x,z", "ridge": 2},
]
BATCHED = [
    *NUMERIC,
    {"features": "g,x,h,z", "se": "hc3"},
    {"features": "x,g", "ridge": 2, "standardize": True},
    {"features": "x,z", "cluster": "firm", "weights": "w"},
]
OPTIONS = [
    *BATCHED,
    {"features": "x,z,g", "se": "hc1", "anova": True},
    {"features": "x,z", "absorb": "g", "cluster": "firm"},
    {"formula": "y ~ x * h + z", "ridge": "auto"},
    {"features": "x,z", "alpha": 9},
]


@dataclass
class Answer:
    model: linfit.Model
    status: int

    def agrees_with(self, other, apart_from=()):
        ours, theirs = self.model, other.model
        assert self.status == other.status
        assert (ours.rows_used, ours.rows_dropped) == (theirs.rows_used, theirs.rows_dropped)
        assert codes(ours) - set(apart_from) == codes(theirs) - set(apart_from)
        assert (list(ours.theta.index), ours.ridge) == (list(theirs.theta.index), theirs.ridge)
        assert_allclose(ours.table.iloc[:, :2], theirs.table.iloc[:, :2], 1e-7, 1e-9)


def ask(data, options, **more):
    target = {} if "formula" in options else {"target": "y"}
    try:
        return Answer(linfit.fit(data, strict=True, **target, **options, **more), 0)
    except linfit.NoAnswer as failure:
        return Answer(failure.model, failure.exit_status)


@contextmanager
def running(owner, name, *settings):
    """Sets each (owner, name, value), and fails unless the named function is then called."""
    calls, function = Counter(), getattr(owner, name)

    def counted(*arguments, **keywords):
        calls[name] += 1
        return function(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counted)
        for setting in settings:
            patch.setattr(*setting)
        yield
    assert calls, f"{name} never ran"


def examples(options):
    tables = st.builds(
        lambda seed, fault: FAULTS[fault](survey(seed, 120).round(5)),
        st.integers(0, 999),
        st.sampled_from(list(FAULTS)),
    )
    return lambda test: settings(max_examples=20)(given(tables, st.sampled_from(options))(test))


@examples(OPTIONS)
def test_every_input_and_order(write, tmp_path, table, options):
    text = table.to_csv(index=False)
    expected = ask(write(text), options)
    table.to_parquet(tmp_path / "in.parquet"), table.to_excel(tmp_path / "in.xlsx", index=False)
    parts = [write(table[at : at + 50].to_csv(index=False), f"{at}.csv") for at in (100, 0, 50)]
    for data, witness in (
        (io.BytesIO(text.encode()), (Spool, "read_at")),
        (parts, (dataset.Dataset, "_spelt")),
        (tmp_path / "in.parquet", (Parquet, "batches")),
        (tmp_path / "in.xlsx", (Sheet, "as_csv")),
        (table, (Frame, "batches")),
        (table.sample(frac=1, random_state=1).iloc[:, ::-1], (Frame, "batches")),
    ):
        with running(*witness):
            ask(data, options).agrees_with(expected)


@examples(OPTIONS)
def test_each_side_of_every_size(write, table, options):
    path = write(table.to_csv(index=False))
    expected = ask(path, options)
    small_blocks = [(csv_file, "BLOCK_BYTES", 900), (raw_block, "_SMALL_FILE", 0)]
    small_blocks += [(module, "OPENING_ROWS", 10) for module in (csv_file, columnar, dataset)]
    with running(parsing.Parser, "quickly", *small_blocks):
        ask(path, options).agrees_with(expected)
    with running(Plan, "accumulation", (Plan, "EXACT_COLUMNS", 0)):
        ask(path, options).agrees_with(expected)
    if expected.model.std_errors is not None:
        with running(influence, "_could_be_swayed", (Plan, "RECHECKED_CELLS", 0)):
            ask(path, options).agrees_with(expected)


@examples([{"features": "x,z,firm", "categorical": "firm"}])
def test_eliminated_levels(table, options):
    expected = ask(table, options)
    with running(Elimination, "solve", (Plan, "SMALL_COLUMNS", 4)):
        ask(table, options).agrees_with(expected)


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(2) as running:
        yield running


@examples(OPTIONS)
def test_threads_and_dask(cluster, write, table, options):
    path = write(table.to_csv(index=False))
    with running(DaskRunner, "run"):
        ask(path, options, scheduler=cluster.address).agrees_with(ask(path, options))


@examples(OPTIONS)
def test_a_group_and_the_same_rows(table, options):
    table = table.assign(part=table.index // 60)
    alone = [ask(table, options, where=f"part == {part}") for part in (0, 1)]
    ways = [(groups, "_with_rows_held"), (groups, "_fit_alone", (groups, "_HELD_CELLS", 1))]
    if options in BATCHED:
        many = Plan, "FEW_GROUPS", 0
        ways += [(batch, "solve_batch", many, (Plan, "RECHECKED_CELLS", size)) for size in (0, 1e9)]
    for way in ways:
        with running(*way):
            together = ask(table, options, by="part")
        assert together.status == max(one.status for one in alone)
        unchecked = ["uneven-noise"] * ("not-checked" in codes(together.model))
        for part, expected in enumerate(alone):
            Answer(together.model[part], expected.status).agrees_with(
                expected, ["rows-excluded", *unchecked]
            )


@examples(OPTIONS)
def test_a_live_and_a_saved_model(table, options):
    live = ask(table, options)
    saved = linfit.load(io.BytesIO(live.model.to_json()))
    assert saved is not live.model
    Answer(saved, live.status).agrees_with(live)
    assert saved.predict(table).equals(live.model.predict(table))
    if live.model.std_errors is not None:
        assert saved.covariance.equals(live.model.covariance)
        assert saved.anova().equals(live.model.anova())


@examples(NUMERIC)
def test_compare_and_fit(table, options):
    assert codes(linfit.compare(table, target="y", **options)) == codes(ask(table, options).model)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_the_order_of_the_features_never_changes_auto(penalty):
    orders = "x,z,g,h,firm", "firm,h,g,z,x", "h,z,firm,x,g"
    models = [linfit.fit(survey(), features=own, **{penalty: "auto"}) for own in orders]
    assert len({getattr(model, penalty) for model in models}) == 1
    assert [model.cv.rmse for model in models] == pytest.approx([models[0].cv.rmse] * 3)


@pytest.mark.parametrize(
    "cells",
    [
        [1e-7, 2e10, 1.5],
        pd.to_datetime(["2024-01-05", "2024-01-05 06:30", "2024-02-01"], format="ISO8601"),
    ],
)
def test_a_level_is_the_same_in_every_format(write, tmp_path, cells):
    table = pd.DataFrame({"k": np.tile(cells, 2), "y": range(6)})
    table.to_parquet(tmp_path / "in.parquet"), table.to_excel(tmp_path / "in.xlsx", index=False)
    inputs = write(table.to_csv(index=False)), tmp_path / "in.parquet", tmp_path / "in.xlsx", table
    assert len({tuple(linfit.fit(data, categorical="k").theta.index) for data in inputs}) == 1


def test_a_clean_large_file_is_read_once(monkeypatch):
    monkeypatch.setattr(Plan, "RECHECKED_CELLS", 0)
    monkeypatch.setattr(influence, "shortlists", lambda *_: pytest.fail("a second pass"))
    assert linfit.fit(survey(rows=50_000), features="x,z,g").rows_used == 50_000


@examples([options for options in OPTIONS if not options.keys() & {"se", "cluster"}])
def test_rows_sums_and_merged_sums(tmp_path, table, options):
    options = options | ({"ridge": 2} if "ridge" in options else {})  # parts have their own folds
    expected = ask(table, options)
    terms = options if "formula" in options else {"target": "y", **options}
    linfit.summarise(table, **terms).save(tmp_path / "all.sums")
    merged = [linfit.summarise(table[70:], **terms), table[:70]]
    for data, witness in (tmp_path / "all.sums", (sums_file, "load")), (merged, (sums, "_merged")):
        with running(*witness):
            answer = ask(data, options)
        assert "not-checked" in codes(answer.model) or "uneven-noise" not in codes(expected.model)
        answer.agrees_with(expected, ["not-checked", "influential-rows", "uneven-noise"])
