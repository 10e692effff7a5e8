"""Every format gives the fit of the plain CSV file."""

import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from linfit.data.workbook import book as workbook
from tests.oracles import codes, survey


def table(seed=0):
    frame = (
        survey(seed, 40).round(6).assign(day=pd.date_range("2024-01-01", periods=40, freq="30h"))
    )
    return frame.assign(
        x=frame["x"].mask(frame.index == 3), h=frame["h"].mask(frame.index % 7 == 0)
    )


def saved(frame, form):
    stream = io.BytesIO()
    if form == "parquet":
        frame.to_parquet(stream, row_group_size=9)
    else:
        frame.to_excel(stream, index=False, engine=form)
    return io.BytesIO(stream.getvalue())


def theta(data, **options):
    return linfit.fit(data, target="y", **options).theta.to_dict()


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from(["parquet", "openpyxl", "odf", "arrow"]))
def test_each_format_agrees_with_csv(seed, form):
    frame = table(seed)
    data = pa.table(frame).to_reader(7) if form == "arrow" else saved(frame, form)
    assert theta(data) == pytest.approx(theta(io.StringIO(frame.to_csv(index=False))), rel=1e-9)


def test_a_partitioned_folder_is_one_table(tmp_path):
    table().to_parquet(tmp_path / "parts", partition_cols=["g"])
    assert theta(tmp_path / "parts") == pytest.approx(theta(table()))


def test_an_untidy_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Year:", 2024]), book.active.append(["Version:", 3])
    sheet = book.create_sheet("Data")
    rows = [[1, 3], [2, 5.5], ["#DIV/0!", 1], [3, 6.5], [4, 9]]
    for row in ["A title"], [], ["x", "y"], ["s", "mm"], *rows, ["Total", 25], [], ["Source: us"]:
        sheet.append([None, *row] if len(row) == 9 else row)
    book.save(tmp_path / "a")
    for sheet in None, "data", 2:
        model = linfit.fit(tmp_path / "a", sheet=sheet)
        assert model.theta.to_dict() == {"intercept": 1.25, "x": 1.9}
        assert ("sheet-chosen" in codes(model)) == (sheet is None)


@pytest.mark.parametrize("form", ["parquet", "openpyxl"])
def test_a_truncated_file(form):
    with pytest.raises(linfit.DataError, match="damaged"):
        linfit.fit(io.BytesIO(saved(table(), form).getvalue()[:-99]))


def test_a_workbook_past_the_limit(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 12_000)
    with pytest.raises(linfit.DataError, match="too large"):
        linfit.fit(saved(table(), "openpyxl"))


def test_unusual_columns_of_a_frame():
    plain = survey()[["x", "z", "g", "y"]].round(3).rename(columns={"z": "é"})
    odd = plain.assign(
        x=pd.to_timedelta(plain["x"], "D").astype(pd.ArrowDtype(pa.duration("ns"))),
        g=pd.arrays.ArrowExtensionArray(pa.array(plain["g"].tolist(), pa.string_view())),
        y=plain["y"].astype(pd.SparseDtype(float, np.nan)),
    ).rename(columns=lambda name: unicodedata.normalize("NFD", name))
    assert theta(odd, features="x,é,g") == pytest.approx(theta(plain))


def test_predict_writes_csv(shell, tmp_path):
    table().to_parquet(tmp_path / "a"), table().to_excel(tmp_path / "b.xlsx", index=False)
    shell("linfit fit a -y y -x z -o m.json")
    outputs = [shell(f"cat {name} | linfit predict m.json").stdout for name in ("a", "b.xlsx")]
    first, second = (pd.read_csv(io.StringIO(text)) for text in outputs)
    pd.testing.assert_frame_equal(first, second)
    assert list(first) == [*table(), "predicted_y"]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_typed_cells_are_never_taken_for_thousands(tmp_path, options):
    cells = {"x": [1.125, 2.125, 3.125, "4,5"], "z": [1.125, 2.375, 1.625, 5.125]}
    pd.DataFrame(cells | {"y": ["3,375", "6,625", "7,875", "14,1250"]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert_allclose(linfit.fit(tmp_path / "a.xlsx", **options).theta, [0, 2, 1], atol=1e-12)


def test_a_list_of_details_and_a_hidden_sheet_are_not_the_table(tmp_path):
    details = [["Date", pd.Timestamp("2024-01-05")], ["Version", 3], ["Rows", 300]]
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        pd.DataFrame(details).to_excel(book, sheet_name="Cover", header=False, index=False)
        for name, rows in ("Old", 50), ("Data", 300):
            survey()[:rows].to_excel(book, sheet_name=name, index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert linfit.fit(tmp_path / "a.xlsx").rows_used == 300


def test_periods_an_index_and_intervals(tmp_path):
    frame = survey(rows=30)[["g", "y"]]
    frame.insert(1, "month", pd.period_range("2020-01", periods=30, freq="M"))
    frame.set_index("g").to_parquet(tmp_path / "a.parquet")
    assert_allclose(linfit.fit(tmp_path / "a.parquet").theta, linfit.fit(frame).theta)
    frame.assign(month=range(30)).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(linfit.DataError, match="one type"):
        linfit.fit([tmp_path / "a.parquet", tmp_path / "b.parquet"])
    days = pa.array([(0, day, 0) for day in range(4)], pa.month_day_nano_interval())
    assert_allclose(linfit.fit(pa.table({"d": days, "y": [1, 3, 5, 7]})).theta, [1, 2])
