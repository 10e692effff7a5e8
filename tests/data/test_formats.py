"""Every format gives the fit of the plain CSV file."""

import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from linfit.data.workbook import book as workbook
from tests.oracles import codes, message, survey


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


FOUR = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [3, 5.5, 6.5, 9]})
LINE = pytest.approx({"intercept": 1.25, "x": 1.9})


@pytest.mark.parametrize("scheduler", [None, "local"])
def test_every_parquet_file_in_a_folder_is_a_part(tmp_path, scheduler):
    folder, elsewhere = tmp_path / "table", tmp_path / "elsewhere"
    folder.mkdir(), elsewhere.mkdir()
    paths = [folder / "a.parquet", folder / "000001_0", folder / "c.gzip", elsewhere / "d"]
    for row, path in enumerate(paths):
        FOUR[row : row + 1].to_parquet(path)
    (folder / "linked").symlink_to(elsewhere), (elsewhere / "loop").symlink_to(folder)
    FOUR.to_parquet(folder / "_temporary"), (folder / "README.md").write_text("Generated.")
    model = linfit.fit(folder, scheduler=scheduler)
    assert (model.rows_used, model.theta.to_dict()) == (4, LINE)
    assert message(model, "files-skipped").endswith(": README.md.")


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("b.parquet", b"", "b.parquet is a damaged"),
        ("000001_0", b"????" + bytes(40) + b"PAR1", "000001_0 is a damaged"),
        ("000001_0", b"PAR1\x15" + bytes(40), "000001_0 is a Parquet file that is damaged"),
        ("_delta_log/0.json", b"{}", "Delta"),
        ("metadata/v1.metadata.json", b"{}", "Iceberg"),
    ],
)
def test_a_folder_that_cannot_be_trusted(tmp_path, name, content, complaint):
    FOUR.to_parquet(tmp_path / "a.parquet")
    (tmp_path / name).parent.mkdir(exist_ok=True), (tmp_path / name).write_bytes(content)
    with pytest.raises(linfit.DataError, match=complaint):
        linfit.fit(tmp_path)


def test_a_folder_of_csv_files(tmp_path):
    (
        FOUR[:2].to_csv(tmp_path / "a.csv.gz", index=False),
        FOUR[2:].to_csv(tmp_path / "b.CSV", index=False),
    )
    (tmp_path / "notes.txt").write_text("Generated.")
    assert linfit.fit(tmp_path).theta.to_dict() == LINE


def test_a_page_that_fails_its_checksum(tmp_path):
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table(FOUR), tmp_path / "a", write_page_checksum=True, **plain)
    spoilt = (tmp_path / "a").read_bytes().replace(np.float64(5.5).tobytes(), bytes(8))
    with pytest.raises(linfit.DataError, match="damaged"):
        linfit.fit(io.BytesIO(spoilt))


@pytest.mark.parametrize("about", [b"\xff", b"{", b'{"index_columns": [{}]}', b"[1]"])
def test_damaged_metadata(tmp_path, about):
    pq.write_table(pa.table(FOUR).replace_schema_metadata({b"pandas": about}), tmp_path / "a")
    with pytest.raises(linfit.DataError, match="damaged"):
        linfit.fit(tmp_path / "a")


def test_a_named_index_that_is_stored_as_a_range(tmp_path):
    FOUR[["y"]].set_index(pd.RangeIndex(1, 5, name="x")).to_parquet(
        tmp_path / "a", row_group_size=3
    )
    assert linfit.fit(tmp_path / "a").theta.to_dict() == LINE


def test_int96_dates_of_any_year(tmp_path):
    days = np.datetime64("1500-01-01", "us") + np.arange(1, 5) * np.timedelta64(1, "D")
    pq.write_table(
        pa.table({"x": days, "y": FOUR.y}), tmp_path / "a", use_deprecated_int96_timestamps=True
    )
    first = np.datetime64("1500-01-01").astype(int)
    assert linfit.fit(tmp_path / "a").theta.tolist() == pytest.approx([1.25 - 1.9 * first, 1.9])


@pytest.mark.parametrize(
    ("type_", "most"), [(pa.date32(), 2**31 - 1), (pa.timestamp("us"), 2**63 - 1)]
)
def test_an_infinite_date(type_, most):
    with pytest.raises(linfit.DataError, match="row 4, column x: the value is infinite"):
        linfit.fit(pa.table({"x": pa.array([1, 2, 3, most], type_), "y": FOUR.y}))


@pytest.mark.parametrize("as_input", [pa.table, pd.DataFrame])
def test_a_marker_matches_a_single_float_as_typed(as_input):
    columns = {"x": np.array([*FOUR.x, -99.9], np.float32), "y": [*FOUR.y, 0]}
    assert linfit.fit(as_input(columns), na="-99.9").theta.to_dict() == LINE


@pytest.mark.parametrize(
    ("name", "cells", "term"),
    [
        ("tract_id", [36061000001.0, 36061000002.0], "tract_id=36061000002"),
        ("store", ["10", "002"], "store=10"),
    ],
)
def test_ids_as_floats_and_codes_as_text_are_labels(name, cells, term):
    assert term in linfit.fit(pa.table({name: cells * 2, "y": FOUR.y})).theta
