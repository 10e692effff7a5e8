"""Lags, date parts and errors in time, against pandas and statsmodels on sorted frames."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.stats.stattools import durbin_watson

import linfit
from linfit.design import timeline
from tests.dask_cluster import running_cluster
from tests.oracles import codes, message

FORMULA = "y ~ lag(y) + lag(x, 3) + diff(log(x)) + lag(diff(x), 2)"
TIMED = {"time": "t", "panel": "unit"}


def panel(seed=0, units=3, times=40, kept=0.9):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        [(f"u{u}", t) for u in range(units) for t in range(times)], columns=["unit", "t"]
    )
    table = table.assign(
        x=random.uniform(1, 9, len(table)), y=random.normal(size=len(table)).cumsum()
    )
    return table[random.random(len(table)) < kept].round(4)


def with_lags(table):
    def back(name, steps):
        earlier = table.set_index(["unit", "t"])[name]
        return earlier.reindex(zip(table.unit, table.t - steps)).to_numpy()

    change = np.log(table.x) - np.log(back("x", 1))
    return table.assign(a=back("y", 1), b=back("x", 3), c=change, d=back("x", 2) - back("x", 3))


ORDERS = {
    "stacked": lambda table: table,
    "by time": lambda table: table.sort_values(["t", "unit"]),
    "reversed": lambda table: table[::-1],
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
}


@given(st.integers(0, 99), st.sampled_from(list(ORDERS)), st.integers(40, 3000))
def test_lags_in_any_order_and_any_blocks(write, block_size, seed, order, size):
    table = panel(seed)
    block_size(size)
    path = write(ORDERS[order](table).to_csv(index=False))
    model = linfit.fit(path, formula=FORMULA, where="x > 2", **TIMED)
    expected = linfit.fit(with_lags(table), formula="y ~ a + b + c + d", where="x > 2")
    assert_allclose(model.table, expected.table, 1e-8)
    predicted = linfit.load(io.BytesIO(model.to_json())).predict(path)
    assert_allclose(predicted, expected.predict(ORDERS[order](with_lags(table))), 1e-8)


def test_sorted_input_keeps_only_the_ends_of_its_blocks(monkeypatch, write, block_size):
    sizes, original = [], timeline.History
    monkeypatch.setattr(
        "linfit.design.timeline.History", lambda *own: sizes.append(len(own[0])) or original(*own)
    )
    block_size(4000)
    for order in "stacked", "shuffled":
        path = write(ORDERS[order](panel(units=2, times=1000, kept=1)).to_csv(index=False))
        linfit.fit(path, formula="y ~ lag(x)", **TIMED)
    assert sizes[0] < 30
    assert sizes[1] == 2000


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (pd.date_range("2020-01-01", periods=30), "1 day"),
        (pd.date_range("2020-01-01", periods=30, freq="W"), "1 week"),
        (pd.date_range("2020-01-01", periods=30, freq="B"), "1 business day"),
        (pd.date_range("2020-01-01", periods=30, freq="MS"), "1 month"),
        (pd.date_range("2020-01-01", periods=30, freq="BME"), "1 month"),
        (pd.date_range("2020-01-01", periods=30, freq="QE"), "3 months"),
        (pd.date_range("1950-01-01", periods=30, freq="YS"), "1 year"),
        (pd.date_range("2020-01-01", periods=30, freq="30D"), "30 days"),
        (pd.date_range("2020-01-01", periods=30, freq="15min"), "15 minutes"),
        (pd.date_range("2024-03-15", periods=30, tz="Europe/Oslo"), "1 day"),
        (pd.date_range("2024-10-26 12:00", periods=30, freq="h", tz="Europe/Oslo"), "1 hour"),
        (np.arange(1900, 2050, 5), "5"),
        (np.arange(30) / 4 + 2000, "0.25"),
    ],
)
@pytest.mark.parametrize("as_file", [False, True])
def test_the_step_is_the_times_own(write, times, step, as_file):
    table = panel(units=1, times=30, kept=1).assign(t=times).drop(index=12)
    data = write(table.to_csv(index=False)) if as_file else table
    model = linfit.fit(data, formula="y ~ lag(x)", time="t")
    assert (model.rows_used, model.rows_dropped) == (27, 2)
    assert f"steps of {step} in" in message(model, "time-step")
    assert np.flatnonzero(model.predict(data).isna()).tolist() == [0, 12]


def test_uneven_times_are_named_as_the_cause():
    table = panel(units=1, kept=1).assign(t=lambda f: np.round(2000 + f.t / 12, 3))
    with pytest.raises(linfit.DataError, match=r"step that fits every t is 0\.001"):
        linfit.fit(table, formula="y ~ lag(y)", time="t")


def test_a_forecast_needs_no_target_and_says_what_it_lacks():
    table = panel(units=1, kept=1)
    model = linfit.fit(table, formula="y ~ lag(y)", time="t")
    found = model.predict(pd.DataFrame({"t": [51, 50, 52], "y": [None, 2.0, None]}), notes=True)
    assert found.predicted_y[0] == pytest.approx(model.theta @ [1, 2])
    assert found.notes.tolist()[1:] == ["no earlier value for lag(y)"] * 2
    assert model.predict(pd.DataFrame({"lag(y)": [2.0]}))[0] == found.predicted_y[0]


@pytest.mark.parametrize("order", ["stacked", "shuffled"])
def test_a_repeated_time_is_an_error(block_size, order):
    block_size(100)
    with pytest.raises(linfit.DataError, match=r"t is \d+ in more than one row.*--panel"):
        linfit.fit(ORDERS[order](panel()), features="x", time="t")
    assert linfit.fit(panel(), features="x", time="t", where="unit == 'u1'").durbin_watson


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"formula": "y ~ lag(x)"}, "--time"),
        ({"formula": "y ~ lag(x, 0)", "time": "t"}, "whole N"),
        ({"formula": "y ~ lag(x, -1)", "time": "t"}, "whole N"),
        ({"where": "lag(x) > 1", **TIMED}, "belongs in --formula"),
        ({"panel": "unit"}, "--time"),
        ({"se": "hac", "absorb": "unit"}, "--time"),
        ({"time": "unit"}, "holds text"),
        ({"formula": "y ~ lag(unit)", **TIMED}, "holds text"),
        ({"formula": "y ~ month(x)"}, "takes dates"),
    ],
)
def test_misuse(options, problem):
    with pytest.raises(linfit.LinfitError, match=problem):
        linfit.fit(panel(), **options)


@given(st.sampled_from(list(ORDERS)), st.integers(40, 3000), st.integers(0, 12))
def test_hac_and_durbin_watson_follow_each_series(write, block_size, order, size, lags):
    table = panel()
    block_size(size)
    path = write(ORDERS[order](table).to_csv(index=False))
    model = linfit.fit(path, features="x", se="hac", lags=lags, **TIMED)
    settings = {"groups": pd.factorize(table.unit)[0], "maxlags": lags, "use_correction": "hac"}
    other = sm.OLS(table.y, sm.add_constant(table.x)).fit(cov_type="hac-panel", cov_kwds=settings)
    assert_allclose(model.std_err, other.bse, 1e-8)
    squares = other.resid.groupby(table.unit).diff().pow(2).sum()
    assert model.durbin_watson == pytest.approx(squares / other.ssr)
    assert "serial-errors" not in codes(model)


def test_errors_that_run_on_are_a_warning():
    table = panel(units=1, times=300, kept=1)
    model = linfit.fit(table, features="x", time="t")
    assert model.durbin_watson == pytest.approx(durbin_watson(table.y - model.predict(table)))
    assert "--se hac" in message(model, "serial-errors")
    assert "serial-errors" not in codes(linfit.fit(table, formula="diff(y) ~ x", time="t"))


def test_hac_is_refused_where_the_dates_are_out_of_order(block_size):
    block_size(300)
    table = panel().assign(t=lambda f: pd.to_datetime(f.t, unit="D"))
    for usable in table.query("unit == 'u0'"), table.query("unit == 'u0'")[::-1]:
        assert linfit.fit(usable, features="x", se="hac").lags
    assert linfit.fit(table, features="x", se="hac", by="unit")["u1"].lags
    with pytest.raises(linfit.DataError, match="--time t"):
        linfit.fit(table, features="x", se="hac")


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("part", ["year", "quarter", "month", "weekday", "hour"])
def test_the_parts_of_a_date_go_by_its_own_clock(write, part, zone):
    table = panel(units=1, times=400, kept=1)
    table["t"] = pd.date_range("1968-12-30", periods=400, freq="53h", tz=zone)
    table["k"] = getattr(table.t.dt, part.replace("weekday", "day_of_week"))
    expected = linfit.fit(table, formula="y ~ x * C(k)")
    for data in table, write(table.to_csv(index=False)):
        model = linfit.fit(data, formula=f"y ~ x * {part}(t)")
        assert_allclose(model.table, expected.table, 1e-8)
        saved = linfit.load(io.BytesIO(model.to_json()))
        assert_allclose(saved.predict(data, strict=True), expected.predict(table))
    absorbed = linfit.fit(table, formula=f"y ~ x | {part}(t)", weights="x")
    assert_allclose(absorbed.table, linfit.fit(table, formula="y ~ x | k", weights="x").table)


def test_groups_sums_and_a_cluster(write, tmp_path):
    table, options = ORDERS["shuffled"](panel()), {"formula": FORMULA, "se": "hac"}
    groups = linfit.fit(table, by="unit", time="t", **options)
    alone = linfit.fit(table.query("unit == 'u1'"), time="t", **options)
    assert_allclose(groups["u1"].table, alone.table)
    assert_allclose(
        groups.predict(table)[table.unit == "u1"], alone.predict(table.query("unit == 'u1'"))
    )
    linfit.summarise(table, formula=FORMULA, **TIMED).save(path := tmp_path / "t.sums")
    refit, expected = linfit.fit(path, cv=5), linfit.fit(table, formula=FORMULA, cv=5, **TIMED)
    assert_allclose(refit.predict(table), expected.predict(table))
    assert (refit.cv.kind, refit.cv.rmse) == ("forward", pytest.approx(expected.cv.rmse))
    with pytest.raises(linfit.UsageError, match="--time needs the rows"):
        linfit.fit([path, panel(1)])
    with running_cluster(1) as cluster:
        options |= {"holdout": 0.2, **TIMED}
        found = linfit.fit(write(table.to_csv(index=False)), scheduler=cluster.address, **options)
    assert_allclose(found.table, linfit.fit(table, **options).table)
