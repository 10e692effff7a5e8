import numpy as np
import pandas as pd
import pytest

import linfit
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
