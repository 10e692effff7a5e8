"""--where means what its writer meant."""

import io

import numpy as np
import pandas as pd
import pytest

import linfit
from tests.oracles import codes, message

HOURS = pd.date_range("2024-03-09", periods=96, freq="h")  # New York's clocks change on the 10th


def table(**columns):
    size = len(next(iter(columns.values())))
    return pd.DataFrame({**columns, "x": np.arange(size) ** 2 % 7, "y": np.arange(size) % 5})


def as_csv(frame):
    return io.StringIO(frame.to_csv(index=False))


def rows(data, where):
    return linfit.fit(data, features="x", where=where, ridge=1).rows_used


@pytest.mark.parametrize(
    "where",
    [
        "t >= 2024-3-10",
        "t >= 2024-03-10",
        "10/3/2024 < t",
        "t > 19000",
        "t > 2024",
        "t + 1 > 2024-3-1",
        "t < 2*9900",
    ],
)
def test_a_date_and_a_number_do_not_compare(where):
    with pytest.raises(linfit.UsageError, match='in quotes, as "2024-01-31"'):
        rows(table(t=HOURS), where)


@pytest.mark.parametrize("form", [as_csv, pd.DataFrame])
@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ('t <= "2024-03-10"', lambda t: t.day <= 10),
        ('t > "2024-03-10"', lambda t: t.day > 10),
        ('"2024-03-10" > t', lambda t: t.day < 10),
        ('t >= "2024-3-11"', lambda t: t.day >= 11),
        ('t == "2024-03-10"', lambda t: t.day == 10),
        ("t != 20240310", lambda t: t.day != 10),
        ('t in ("2024-03-09", "2024-03-11")', lambda t: t.day.isin([9, 11])),
        (f"t not in {tuple(f'2024-03-{d:02}' for d in range(1, 11))}", lambda t: t.day > 10),
        ('t <= "2024-03" and t == "2024"', lambda t: t.day > 0),
        ('t <= "2024-03-11 06:00"', lambda t: 24 * t.day + t.hour <= 24 * 11 + 6),
    ],
)
def test_a_date_is_its_whole_day_in_the_zone_of_its_column(form, zone, where, holds):
    times = pd.date_range(HOURS[0], periods=96, freq="h", tz=zone)
    assert rows(form(table(t=times)), where) == holds(times).sum()


def test_a_time_with_a_zone_keeps_it():
    times = HOURS.tz_localize("Asia/Kolkata")
    assert rows(as_csv(table(t=times)), 't < "2024-03-09 00:00Z"') == 6


@pytest.mark.parametrize("form", [as_csv, pd.DataFrame])
def test_a_new_time_is_in_the_zone_of_the_training_column(form, tmp_path):
    times = HOURS.tz_localize("Asia/Kolkata")
    linfit.fit(form(pd.DataFrame({"t": times, "y": range(96)}))).save(tmp_path / "m.json")
    model = linfit.load(tmp_path / "m.json")
    for new in HOURS, times, times.tz_convert("UTC"):
        for data in as_csv, pd.DataFrame:
            found = model.predict(data(pd.DataFrame({"t": new})), where='t <= "2024-03-09"')
            assert found.tolist()[:24] == pytest.approx(range(24), abs=1e-6)


@pytest.mark.parametrize("cells", [[True, False, False], ["TRUE", "false", "False"], [1, 0, 0]])
@pytest.mark.parametrize("form", [as_csv, pd.DataFrame])
def test_true_and_false_equal_their_names_and_digits(cells, form):
    for true in "1", "true", "TRUE", '"True"', '"1"':
        assert rows(form(table(k=cells * 4)), f"k == {true}") == 4
        assert rows(form(table(k=cells * 4)), f"k != {true}") == 8


@pytest.mark.parametrize(
    "where", ['g != "North"', 'g not in ("south", "North")', 'g in ("North", "south")']
)
def test_a_level_that_never_occurs(block_size, where):
    block_size(30)
    data = table(g=["south"] * 9 + ["north"] * 9)
    found = message(linfit.fit(as_csv(data), features="x", where=where), "absent-level")
    assert "g is never 'North'. Did you mean 'north'?" in found
    assert "absent-level" not in codes(linfit.fit(as_csv(data), features="x", where='g != "north"'))


def test_long_lists(tmp_path):
    data, odd = (
        table(n=np.arange(-50, 50), g=[f"k{i}" for i in range(100)]),
        range(-29_999, 30_000, 2),
    )
    assert rows(data, f"n in {tuple(odd)}") == rows(data, f"n + 1 not in {tuple(odd)}") == 50
    assert rows(data, f"g in {tuple(f'k{i}' for i in odd)}") == 50
    assert rows(data, " or ".join(f"n == {i}" for i in range(900))) == 50
    model = linfit.fit(data, formula=f"y ~ I(n in {tuple(range(20))})")
    model.save(tmp_path / "m.json")
    assert linfit.load(tmp_path / "m.json").predict(data).equals(model.predict(data))


@pytest.mark.parametrize(
    "where",
    [
        "(" * 900 + "x > 1" + ")" * 900,
        "x" + "+1" * 50_000 + ">0",
        "x>1 or " * 5000 + "x>1",
        "not " * 5000 + "x>1",
        "x>" + "-" * 5000 + "1",
        " " * 3_000_000,
    ],
    ids=range(6),
)
def test_past_a_limit(where):
    with pytest.raises(linfit.UsageError, match="up to") as refusal:
        rows(table(n=range(9)), where)
    assert len(str(refusal.value)) < 400
