import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import linfit
from linfit.data.levels import as_levels
from tests.data.helpers import read
from tests.oracles import codes, survey


def column(*cells, sep=";", **options):
    text = f"v{sep}n\n" + "".join(f'"{cell}"{sep}1\n' for cell in cells)
    assert read(text, **options) == read(text, careful=True, **options)
    return read(text, **options)["v"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,5", 1.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1\u202f234\u202f567", 1234567),
        ("1'234.5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("0,123", 0.123),
        ("1,5E-3", 0.0015),
        ("$1,200.50 ", 1200.5),
        ("-$3", -3),
        ("$-3", -3),
        ("R$ 3,5", 3.5),
        ("3,50 €", 3.5),
        ("12%", 12),
        (" $ -   ", 0),
        ("-   €", 0),
        ("(5)", -5),
        ("($1,200.5)", -1200.5),
        ("−3", -3),
        ("3-", -3),
        ("+.5", 0.5),
        ("0.00000000000000000123", 1.23e-18),
        ("0.1234567890123456789", 0.1234567890123456789),
    ],
)
def test_numbers(cell, value):
    assert column(cell) == [value]


@pytest.mark.parametrize(
    "marker", ["", " na ", "N/A", "nan", "NULL", "None", "?", "-", ".", "#DIV/0!"]
)
def test_missing_markers(marker):
    assert column("1", marker, "2") == [1, None, 2]


def test_percentages_with_a_sign_left_off():
    assert column("0.5%", "0", "12", "0.0") == [0.5, 0, 12, 0]


@pytest.mark.parametrize(("usual", "odd"), [("$1", "€2"), ("20%", "0.3")])
def test_units_that_change_further_down_or_in_another_file(write, block_size, usual, odd):
    block_size(5000)
    rows = f"{usual},1\n"
    with pytest.raises(linfit.DataError, match=f"line 12,002, column x: '{odd}'"):
        linfit.fit(write("x,y\n" + rows * 12_000 + f"{odd},2\n" * 9))
    with pytest.raises(linfit.DataError, match=f"b.csv, line 2, column x: '{odd}'"):
        linfit.fit([write(f"x,y\n{rows}", "a.csv"), write(f"x,y\n{odd},2\n", "b.csv")])


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["Dec-23", "Jan-24", "Feb-24"], ["2023-12-01", "2024-01-01", "2024-02-01"]),
        (["03/2024", "11/2024"], ["2024-03-01", "2024-11-01"]),
        (["Jan-99", "Jan-00"], ["1999-01-01", "2000-01-01"]),
        (["2021/01", "2021/12"], ["2021-01-01", "2021-12-01"]),
        (["2021-Q1", "2021 Q4", "2022Q2"], ["2021-01-01", "2021-10-01", "2022-04-01"]),
        (["20141013T060000"], ["2014-10-13 06:00"]),
        (["20240229", "19000101"], ["2024-02-29", "1900-01-01"]),
        (["202402", "210012"], ["2024-02-01", "2100-12-01"]),
        (["15/03/62", "15/03/74"], ["1962-03-15", "1974-03-15"]),
        (["05JAN2024"], ["2024-01-05"]),
        (["Jan 5 2024 6:00PM"], ["2024-01-05 18:00"]),
        (["31/12/15", "31/12/16", "31/12/24"], ["2015-12-31", "2016-12-31", "2024-12-31"]),
        (["95/01/05", "96/02/14"], ["1995-01-05", "1996-02-14"]),
    ],
)
def test_dates_that_take_several_cells_to_settle(cells, dates):
    assert column(*cells) == [pd.Timestamp(date).timestamp() / 86_400 for date in dates]


def test_digits_that_are_not_all_dates_are_numbers():
    assert column("20230228", "20230229") == [20230228, 20230229]


def test_durations():
    assert column("06:00:00", "30:00:00", "120:00:00") == [0.25, 1.25, 5]
    assert column("14:24", date_format="%M:%S") == [0.01]


def test_own_markers():
    assert column("1", "1,000", "2.5", na="1,000") == [1, None, 2.5]
    assert column("1,5", "-99,90", na="-99.9") == [1.5, None]
    assert column("1", "-200.0", "Unknown", "2", na=["-200", "unknown"]) == [1, None, None, 2]


def test_the_decimal_mark_is_settled_per_file():
    assert read("a;b\n1,234;2,5\n") == {"a": [1.234], "b": [2.5]}
    assert read("a;b\n1.234;2,5\n") == {"a": [1234], "b": [2.5]}
    assert read("a;b\n1,234;2.5\n") == {"a": [1234], "b": [2.5]}
    assert column("1,234", sep=",") == [1234]
    assert column("1.234", "950", sep="\t") == [1.234, 950]
    with pytest.raises(linfit.DataError, match="--decimal"):
        column("1.200", "950", sep="\t")
    assert column("1,234", decimal=",") == [1.234]


def test_columns_that_disagree_are_each_read_their_own_way(write):
    model = linfit.fit(write("x;y\n1,5;3.5\n2,5;5.5\n4,5;9.6\n"))
    assert "mixed-decimals" in codes(model)
    assert model.theta["x"] == pytest.approx(2.0357142857)


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        (["1,234", "2,345"], "line 2, column v: '1,234'.*--decimal"),
        (["1.234", "2"], "--decimal"),
        (["1.5", "2.5", "3,5"], "line 4.*another decimal mark"),
        (["1", "about 3", "4"], "line 3.*--na 'about 3'"),
        (["1", "inf", "4"], "line 3"),
        (["1,23,456.5", "12,34,567.5"], "not of three"),
        (["12 kg", "500 g"], r"unit \(kg\)"),
        (["12kg", "15kg"], r"unit \(kg\)"),
        (["12 fl oz", "20 fl oz"], r"unit \(fl oz\)"),
        (["$12/hr", "$15/hr"], r"unit \(/hr\)"),
        (["24/01/05", "24/02/14", "24/03/23"], "%d/%m/%y or --date-format %y/%m/%d"),
        (["<0.5"] * 9 + list("12345"), "'<0.5' is not a number"),
        (["$1", "€2"], "line 3.*another currency"),
        (["45%", "0", "0.5"], "line 4.*'0.5' is among percentages"),
        (["01/02/2024", "03/04/2024"], "--date-format %d/%m/%Y or --date-format %m/%d/%Y"),
        (["2024-01-30", "2024-01-31", "2024-02-30"], "line 4.*not a date"),
        (["30/01/2024", "31/01/2024", "30/02/2024"], "line 4.*not a date"),
        (["30/01/2024", "31/01/2024", "30/01/24"], "line 4.*not a date"),
        (["2024-01-30", "2024-01-31", "today"], "line 4"),
    ],
)
def test_what_is_ambiguous_or_stray_is_an_error(cells, complaint):
    with pytest.raises(linfit.DataError, match=complaint):
        column(*cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["1Story", "2Story", "Loft"],
        ["true", "false"],
        ["NA", "EU"],
        ["Jan-05", "Jan-06"],
    ],
)
def test_other_text_is_categories(cells):
    assert column(*cells) == cells


@pytest.mark.parametrize(
    ("cell", "fraction"),
    [
        ("2024-03-15", 0),
        ("2024/3/15", 0),
        ("2024-03-15T18:00:00", 0.75),
        ("2024-03-15 20:00:00+02:00", 0.75),
        ("2024-03-15T06:00:00.000Z", 0.25),
        ("2024-03-15 06:00:00 UTC", 0.25),
        ("Friday, March 15, 2024", 0),
        ("15/03/2024", 0),
        ("3/15/24", 0),
        ("15.03.2024 06:00", 0.25),
        ("15/03/2024 06:00:00", 0.25),
        ("3/15/2024 6:00 PM", 0.75),
        ("15-Mar-24", 0),
        ("15 March 2024", 0),
        ("Mar 15, 2024", 0),
    ],
)
def test_dates_are_days_since_1970(cell, fraction):
    assert column(cell, "") == [19797 + fraction, None]


def test_times_alone_and_times_on_some_rows():
    assert column("06:00", "18:00:00") == [0.25, 0.75]
    assert column("15/03/2024", "15/03/2024 12:00") == [19797, 19797.5]


def test_a_date_format_settles_it():
    assert column("01/02/1970", date_format="%d/%m/%Y") == [31]
    assert column("19700103", date_format="%Y%m%d") == [2]


def test_a_frame_gives_the_same_fit_as_its_file(write):
    frame = survey(rows=60).assign(
        day=pd.date_range("2024-01-01", periods=60),
        flag=lambda f: f["z"] > 50,
        g=lambda f: f["g"].astype("category"),
        firm=lambda f: f["firm"].astype("Int64").mask(f.index == 5),
        w=lambda f: f["w"].map("${:.2f}".format),
        h=lambda f: f["h"].mask(f.index % 9 == 0),
    )
    from_frame, from_file = (
        linfit.fit(d, target="y") for d in (frame, write(frame.to_csv(index=False)))
    )
    assert list(from_frame.theta.index) == list(from_file.theta.index)
    np.testing.assert_allclose(from_frame.theta, from_file.theta, 1e-12)


def rents(odd, mark=",", separator=",", order=slice(None)):
    sizes = [f"{600 + i * 37:,}".replace(",", mark) for i in range(60)]
    rows = [f'"{size}"{separator}{i}\n' for i, size in enumerate([*sizes[:8], odd, *sizes[8:]])]
    return f"size{separator}rent\n" + "".join(rows[order])


@pytest.mark.parametrize("opening", [10, 10_000])
@pytest.mark.parametrize(("order", "line"), [(slice(None), 10), (slice(None, None, -1), 54)])
@pytest.mark.parametrize(("odd", "mark", "separator"), [("1,25", ",", ","), ("1.25", ".", ";")])
def test_one_odd_cell_sets_no_decimal_mark(monkeypatch, opening, order, line, odd, mark, separator):
    monkeypatch.setattr("linfit.data.csv.file.OPENING_ROWS", opening)
    monkeypatch.setattr("linfit.data.dataset.OPENING_ROWS", opening)
    with pytest.raises(linfit.DataError, match=f"line {line}, column size: '{odd}'"):
        linfit.fit(io.StringIO(rents(odd, mark, separator, order)))


def test_trimmed_decimals_are_no_odd_cells():
    assert read("x;y\n1,125;1\n2,375;2\n3,25;3\n4,625;4\n")["x"] == [1.125, 2.375, 3.25, 4.625]


@pytest.mark.parametrize(
    ("cells", "odd"), [("5% 0.1 0.2 0.3", "5%"), ("0.1 5% 6% 7%", "0.1"), ("€1 $2 $3 $4", "€1")]
)
def test_the_cell_in_other_units_is_the_one_named(cells, odd):
    text = "x,y\n" + "".join(f"{cell},{i}\n" for i, cell in enumerate(cells.split()))
    with pytest.raises(linfit.DataError, match=f"line 2, column x: '{odd}'"):
        linfit.fit(io.StringIO(text))


@pytest.mark.parametrize("opening", [2, 10_000])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("cells", ["0.01 0.02 0.03 4% 5% 6%", "$1 $2 $3 €4 €5 €6"])
def test_files_in_different_units_are_refused(write, monkeypatch, opening, step, cells):
    monkeypatch.setattr("linfit.data.dataset.OPENING_ROWS", opening)
    rows = [f"{cell},{i * i}\n" for i, cell in enumerate(cells.split())]
    paths = [write("x,y\n" + "".join(rows[at : at + 3]), f"{at}.csv") for at in (0, 3)]
    with pytest.raises(linfit.DataError, match="column x"):
        linfit.fit(paths[::step])


def test_a_sign_that_comes_late_is_no_error(write, monkeypatch):
    monkeypatch.setattr("linfit.data.dataset.OPENING_ROWS", 2)
    paths = [write("x,y\n1,2\n2,4\n3,6\n"), write("x,y\n$4,8\n$5,10\n", "b.csv")]
    assert linfit.fit(paths).theta["x"] == pytest.approx(2)


@pytest.mark.parametrize(
    "spellings",
    [
        ["1.5", "1.50", "1.5e0", "1.500"],
        ["0", "-0", "0.0", "-0.00"],
        ["0.0000001", "1e-07", "1.0E-7", ".0000001"],
        ["20000000000", "2e+10", "20000000000.0"],
        ["1,5", "1,50"],
        ["2024-01-05", "2024-01-05T00:00", "2024-01-05 00:00:00.000"],
        ["2024-01-05 06:30:00.5+00:00", "2024-01-05T06:30:00.500Z"],
    ],
)
def test_equal_values_are_one_level(spellings):
    assert as_levels(pa.array(spellings)).to_pylist() == spellings[:1] * len(spellings)


def test_codes_keep_their_spelling():
    cells = ["01", "1", "2E10", "1.2.0", "1,000", "A-0", "10", "12:30", "v1.0", "01.50"]
    assert as_levels(pa.array(cells)).to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "form", "days"),
    [
        (["2020 Jan", "2020 Mar"], None, ["2020-01-01", "2020-03-01"]),
        (["2020-January", "2020-June"], None, ["2020-01-01", "2020-06-01"]),
        (["2020-W01", "2020-W53"], "%G-W%V", ["2019-12-30", "2020-12-28"]),
        (["2020-W01", "2021-W01"], "%Y-W%V", ["2019-12-30", "2021-01-04"]),
        (["2020-W01-3", "2020-W02-7"], "%G-W%V-%u", ["2020-01-01", "2020-01-12"]),
        (["2024-01", "2024-10"], "%Y-%U", ["2024-01-07", "2024-03-10"]),
    ],
)
def test_months_and_weeks(cells, form, days):
    found = read("t,y\n" + "".join(f"{cell},1\n" for cell in cells), date_format=form)["t"]
    assert found == np.array(days, "datetime64[D]").astype(int).tolist()
