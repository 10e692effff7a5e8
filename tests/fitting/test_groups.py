"""--by, --where and --baseline, against plain fits of the same rows."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from linfit.accumulate import by_group
from linfit.fitting import groups
from linfit.fitting.plan import Plan
from tests.oracles import codes, message, survey

OPTIONS = [
    {"features": "x,z"},
    {"features": "x,z", "weights": "w", "no_intercept": True},
    {"features": "x,z", "ridge": 2, "standardize": True},
    {"formula": "log(y) ~ x * h", "se": "hc3"},
    {"features": "x,z", "missing": "mean", "degree": 2},
]


@given(
    st.integers(0, 99),
    st.sampled_from(OPTIONS),
    st.sampled_from([0, 100]),
    st.sampled_from([99, 10**6]),
)
def test_each_group_is_fitted_as_if_alone(monkeypatch, block_size, seed, options, few, held):
    monkeypatch.setattr(Plan, "FEW_GROUPS", few)
    monkeypatch.setattr(groups, "_HELD_CELLS", held)
    monkeypatch.setattr(by_group, "_BACKLOG_BYTES", 1)
    block_size(1500)
    frame = survey(seed, 150)
    frame["z"] = (frame["z"] + 1e5 * (frame["g"] == "b")).mask(frame.index % 17 == 0)
    frame.loc[frame["g"] == "c", "z"] = 0.1
    model = linfit.fit(frame, by="g", **options)
    assert model.keys() == list("abcd")
    can_batch = not few and not options.keys() & {"se", "missing"}
    assert (len(model.members.alone) < 4) == can_batch
    for key, rows in frame.groupby("g"):
        alone, own = linfit.fit(rows, **options), model[key]
        assert (own.redundant, own.rows_dropped) == (alone.redundant, alone.rows_dropped)
        assert codes(own) == codes(alone) - {"target-guessed", "column-skipped"}
        assert_allclose(model.table.loc[key].iloc[:, :2], alone.table.iloc[:, :2], 1e-9, 1e-12)
        assert [own.cost, own.r2, own.aic] == pytest.approx([alone.cost, alone.r2, alone.aic])
        assert_allclose(model.predict(frame)[rows.index], alone.predict(rows), 1e-9)


def test_a_failed_group_stops_no_other_and_all_are_saved(tmp_path):
    frame = survey().assign(y=lambda f: f["y"].mask((f["g"] == "a") & (f["h"] == "no"), -1))
    model = linfit.fit(frame, formula="log(y) ~ x", by=["g", "h"])
    assert "g/h=a/no: the data frame, row" in message(model, "group-failed")
    assert model.theta.isna().all(axis=1).tolist() == [True] + [False] * 7
    model.save(tmp_path / "m.json")
    again = linfit.load(tmp_path / "m.json")
    assert again.table.equals(model.table)
    new = pd.DataFrame({"g": ["a", "a", "?"], "h": ["yes", "no", "no"], "x": 3})
    limits = again.predict(new, interval="confidence")
    assert_allclose(limits[:1], model["a", "yes"].predict(new[:1], interval="confidence"))
    assert limits[1:].isna().all(axis=None)


CONDITIONS = {
    'x < 5 and g != "a"': lambda f: (f.x < 5) & (f.g != "a"),
    "g in ('a', 'c') or not (z / 10 >= 5)": lambda f: f.g.isin(["a", "c"]) | (f.z < 50),
    "2 < x <= 8 and firm not in (1, 2)": lambda f: f.x.between(2, 8) & ~f.firm.isin([1, 2]),
    'day >= "2024-03-01"': lambda f: f.day >= "2024-03-01",
    "z != 0": lambda f: f.z.notna(),
}


@given(st.sampled_from(list(CONDITIONS)), st.integers(0, 99), st.integers(500, 9000))
def test_where_equals_a_file_of_those_rows(write, block_size, text, seed, size):
    block_size(size)
    frame = survey(seed, 120).assign(day=pd.date_range("2024-01-01", periods=120))
    frame.loc[::11, "z"] = np.nan
    kept = frame[CONDITIONS[text](frame)]
    alone = linfit.fit(write(kept.to_csv(index=False), "b.csv"), target="y")
    model = linfit.fit(write(frame.to_csv(index=False)), target="y", where=text)
    assert model.theta.to_dict() == pytest.approx(alone.theta.to_dict())
    assert model.rows_dropped == alone.rows_dropped
    assert f"left out {120 - len(kept)} rows" in message(model, "rows-excluded")
    assert model.predict(frame, where=text).index.equals(kept.index)


def test_excluded_rows_decide_nothing(write):
    path = write(
        "t,firm,x,late,y\n1,a,1,,2\n1,b,2,,5\n1,c,4,,6\n2,a,oops,1,1\n2,b,2,2,2\n2,c,3,5,3\n"
    )
    model = linfit.fit(path, where="t == 1", drop="t")
    assert list(model.theta.index) == ["intercept", "x"]
    assert "column-skipped" in codes(model)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"where": 'h == "Yes"'}, "No row.*Did you mean 'yes'"),
        ({"where": "h > 1"}, "h holds text"),
        ({"where": "x"}, "needs a comparison"),
        ({"where": "open('f') > 1"}, "functions are"),
        ({"baseline": {"h": "yess"}}, "Did you mean 'yes'"),
    ],
)
def test_mistakes(options, complaint):
    with pytest.raises(linfit.LinfitError, match=complaint):
        linfit.fit(survey(), **options)


def test_a_baseline_holds_in_interactions():
    chosen = linfit.fit(survey(), formula="y ~ x * g", baseline="g=c")
    renamed = linfit.fit(survey().replace({"g": {"c": "A"}}), formula="y ~ x * g")
    assert chosen.theta.to_dict() == pytest.approx(renamed.theta.to_dict())


def test_a_condition_reads_a_number_as_its_column_is_read(write):
    rows = "".join(f"{20200101 + j},{2**60 + j % 2},{j * j % 7}\n" for j in range(20))
    path = write(f"day,key,y\n{rows}")
    assert linfit.fit(path, features="day", where="day < 20200110").rows_used == 9
    assert linfit.fit(path, features="day", where=f"key == {2**60}").rows_used == 10
    with pytest.raises(linfit.UsageError, match="in quotes"):
        linfit.fit(path, features="day", where="day > 2020")


def test_a_group_chooses_its_penalty_as_it_would_alone():
    frame, options = survey(), {"formula": "y ~ x + z + h", "ridge": "auto"}
    alone = linfit.fit(frame[frame["g"] == "b"], **options)
    assert linfit.fit(frame, by="g", **options)["b"].cv.rmse == pytest.approx(alone.cv.rmse)


def test_groups_under_a_condition_that_no_row_meets():
    with pytest.raises(linfit.DataError, match="No row"):
        linfit.fit(survey(), formula="y ~ x", by="g", where="x > 100")


@pytest.mark.parametrize(
    "options",
    [
        {"features": "g,x,h"},
        {"features": "g"},
        {"features": "flat"},
        {"features": "x,flat,g", "se": "hc1"},
        {"features": "x,flat", "ridge": 1},
        {"features": "x,g", "se": "hc1", "weights": "w"},
        {"features": "x,g", "se": "hc2"},
        {"features": "x,g", "ridge": 1, "standardize": True},
        {"features": "x,z", "cluster": "g"},
        {"formula": "y ~ g + stamp + x", "se": "hc0"},
    ],
)
def test_small_groups_with_their_own_levels_are_solved_together(monkeypatch, options):
    table = survey(rows=1320).assign(
        part=lambda f: f.index // 12, g=lambda f: f.g.replace("d", "NA")
    )
    table["flat"] = table.z.where(table.part % 3 == 0, 0.1 * table.part)
    table["stamp"] = 1.7e9 + table.index
    options = {"by": "part", **options} | ({} if "formula" in options else {"target": "y"})
    together = linfit.fit(table, **options)
    monkeypatch.setattr(Plan, "FEW_GROUPS", 1000)
    alone = linfit.fit(table, **options)
    assert len(together.members.alone) < (60 if "hc2" in options.values() else 10)
    pd.testing.assert_frame_equal(together.table, alone.table, rtol=1e-6)
    assert [own.message[:40] for own in together.notices] == [
        own.message[:40] for own in alone.notices
    ]
    saved = linfit.load(io.BytesIO(together.to_json()))
    new = table.assign(flat=table.flat + table.index % 2)
    pd.testing.assert_frame_equal(saved.predict(new, notes=True), alone.predict(new, notes=True))
    for (_, ours), (_, theirs) in zip(saved.items(), alone.items(), strict=True):
        assert (codes(ours), ours.df, ours.clusters) == (codes(theirs), theirs.df, theirs.clusters)
        assert (ours.rank, ours.redundant) == (theirs.rank, theirs.redundant)
        assert (ours.cost, ours.f) == pytest.approx((theirs.cost, theirs.f))
        assert (ours.scaling or {}).keys() == (theirs.scaling or {}).keys()
        if ours.df:
            assert_allclose(ours.covariance, theirs.covariance, 1e-6, 1e-9)


def test_a_condition_that_leaves_no_group():
    with pytest.raises(linfit.DataError, match="meets --where"):
        linfit.fit(survey(), features="x", by="g", where="x > 99")
