"""Workbooks as people keep them, with working cells around the data. All are generated."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import linfit
from tests.oracles import codes, message

TABLE = [["x", "y"], [1, 3], [2, 5.5], [3, 6.5], [4, 9]]
OTHER = [["x", "y"], [1, 1], [2, 4], [3, 9], [4, 16]]
LINE = pytest.approx({"intercept": 1.25, "x": 1.9})
REPORT = [
    *(["SUMMARY OUTPUT"], [], ["Regression Statistics"], ["Multiple R", 0.99], ["R Square", 0.98]),
    *(["Observations", 4], [], ["ANOVA"], [None, "df", "SS"], ["Regression", 1, 18.05]),
    *(
        ["Residual", 2, 0.45],
        ["Total", 3, 18.5],
        [],
        [None, "Coefficients", "Standard Error", "t Stat"],
    ),
    *(["Intercept", 1.25, 0.58, 2.1], ["x", 1.9, 0.21, 8.9], [], ["RESIDUAL OUTPUT"], []),
    *(
        ["Observation", "Predicted y", "Residuals"],
        [1, 3.15, -0.15],
        [2, 5.05, 0.45],
        [3, 6.95, -0.45],
    ),
]


@pytest.fixture
def book(tmp_path):
    """Writes a sheet for each mapping from a corner to the rows that start there."""

    def write(*sheets, finish=lambda book, sheet: None):
        with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
            for blocks in sheets:
                sheet = book.add_worksheet()
                for corner, rows in blocks.items():
                    top, left = xlsxwriter.utility.xl_cell_to_rowcol(corner)
                    for at, row in enumerate(rows):
                        sheet.write_row(top + at, left, row)
            finish(book, sheet)
        return tmp_path / "in.xlsx"

    return write


AROUND = {
    "a slope beside it": {"E4": [["slope", 1.9], ["intercept", 1.25]]},
    "a slope that touches it": {"D4": [[1.9], [1.25]]},
    "a longer grid beside it": {"E3": [["t", "fit"], *([t, 2 * t] for t in range(30))]},
    "a report beside it": {"E1": REPORT},
    "a report under it": {"B10": REPORT},
    "a report further left under it": {"A10": REPORT[7:]},
    "means under it": {"B9": [[2.5, 6], [1.29, 2.48]]},
    "means with a label": {"A8": [["Mean", 2.5, 6], ["SD", 1.29, 2.48]]},
    "notes under it": {"B9": [["slope", 1.9], ["Taken on a wet day"]]},
    "details above it": {"B1": [["Year:", 2024]]},
    "a copy with working": {"F3": [[x, y, "xy" if x == "x" else x * y] for x, y in TABLE]},
}


@pytest.mark.parametrize("names", [{}, {"features": "x", "target": "y"}, {"formula": "y ~ x"}])
@pytest.mark.parametrize("around", AROUND)
def test_the_table_is_found_among_working_cells(book, around, names):
    model = linfit.fit(book({"B3": TABLE, **AROUND[around]}), **names)
    assert (model.rows_used, model.theta.to_dict()) == (4, LINE)
    assert codes(model) & {"range-chosen", "total-row", "rows-skipped"}


def test_the_notice_gives_the_range_and_what_lay_outside(book):
    model = linfit.fit(book({"B3": TABLE, **AROUND["a slope beside it"]}))
    assert "Read B3:C7" in message(model, "range-chosen")
    assert "4 cells outside it, from 'slope' in E4" in message(model, "range-chosen")
    assert "range-chosen" not in codes(linfit.fit(book({"B3": TABLE})))


def test_a_report_under_named_rows_is_not_fitted(book):
    rows = [["g", "y"], *(["ab"[i % 2], i] for i in range(8))]
    assert linfit.fit(book({"A1": rows, "A12": REPORT})).rows_used == 8


def test_names_choose_the_sheet_and_the_table(book):
    unrelated = [["a", "b"], *OTHER[1:]]
    path = book({"A1": REPORT}, {"A1": unrelated}, {"A1": unrelated, "D2": TABLE})
    assert list(linfit.fit(path).theta.index) == ["intercept", "a"]
    model = linfit.fit(path, formula="y ~ x")
    assert model.theta.to_dict() == LINE
    assert model.predict(path).tolist() == pytest.approx([3.15, 5.05, 6.95, 8.85])


def test_names_on_both_sides_of_an_empty_column(book):
    path = book({"A1": [[x, None, y] for x, y in TABLE]})
    assert linfit.fit(path, features="x", target="y").theta.to_dict() == LINE


@pytest.mark.parametrize(("corner", "second"), [("D2", "D2:E6"), ("A9", "A9:B13")])
def test_two_tables_that_could_be_meant_are_both_named(book, corner, second):
    path = book({"A2": OTHER, "A8": [["Second run"]], corner: TABLE})
    with pytest.raises(linfit.DataError, match=f"A2:B. and {second}"):
        linfit.fit(path, features="x", target="y")
    assert linfit.fit(path, range=second).theta.to_dict() == LINE


def test_two_sheets_that_could_be_meant_are_both_named(book):
    model = linfit.fit(book({"A1": TABLE}, {"B1": OTHER}), features="x", target="y")
    assert "Sheet1!A1:B5 and Sheet2!B1:C5" in message(model, "sheet-chosen")


@pytest.mark.parametrize("area", ["B3:C7", "c7:b3", "$B$3:$C", "B3:C900"])
@pytest.mark.parametrize("mark", [",", ";", " "])
def test_a_range_of_a_csv_file(write, area, mark):
    rows = [["Title"], ["k", "k", "k", "k"], *(["a", x, y, "9"] for x, y in TABLE)]
    path = write("".join(mark.join(map(str, row)) + "\n" for row in rows))
    model = linfit.fit(path, range=area)
    assert model.theta.to_dict() == LINE
    assert len(model.predict(path, range="B3:B5")) == 2


def test_a_range_keeps_the_lines_of_a_pipe(shell):
    done = shell(r"printf 't\nk,x,y\na,1,2\na,2,4\na,3,oops\n' | linfit fit --range B2:C9", 1)
    assert "line 5" in done.stderr


@pytest.mark.parametrize("options", [{"range": "B2"}, {"range": "A1:B2", "skip_rows": 1}])
def test_a_bad_range(book, options):
    with pytest.raises(linfit.UsageError, match="--range"):
        linfit.fit(book({"A1": TABLE}), **options)


@pytest.mark.parametrize("engine", ["xlsxwriter", "odf"])
def test_a_merged_label_holds_for_its_rows(tmp_path, engine):
    frame = pd.DataFrame({"site": list("aaabbb"), "x": [1, 2, 4] * 2, "y": [2, 4, 8, 12, 14, 18]})
    with open(tmp_path / "in", "wb") as stream:
        frame.set_index(["site", "x"]).to_excel(stream, engine=engine)
    theta = linfit.fit(tmp_path / "in").theta.to_dict()
    assert theta == pytest.approx({"intercept": 0, "site=b": 10, "x": 2})


@pytest.mark.parametrize("writer", ["xlsxwriter", "openpyxl"])
def test_a_formula_that_was_never_calculated(book, tmp_path, writer):
    rows = [["x", "twice", "y"], *([x, f"=2*{x}", y] for x, y in TABLE[1:])]
    rows.append(["Total", "=SUM(B2:B5)", "=SUM(C2:C5)"])
    path = book({"A1": rows})
    if writer == "openpyxl":
        openpyxl.load_workbook(path).save(path)
    with pytest.raises(linfit.DataError, match="cell B2 holds a formula that was never calculated"):
        linfit.fit(path)
    assert linfit.fit(path, features="x").theta.to_dict() == LINE


def test_a_calculated_zero_is_a_value(book):
    def formulas(book, sheet):
        for row, (x, _) in enumerate(TABLE[1:], 1):
            sheet.write_formula(row, 0, f"={x}-1", None, x - 1)

    assert linfit.fit(book({"A1": TABLE}, finish=formulas)).theta["intercept"] == pytest.approx(
        3.15
    )


def test_a_far_cell(book):
    def bold(book, sheet):
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))

    assert linfit.fit(book({"A1": TABLE}, finish=bold)).theta.to_dict() == LINE
    path = book({"A1": TABLE, "XFD1048576": [[1]]})
    without_dimension = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(without_dimension, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<dimension ref="A1:XFD1048576"/>', b""))
    for data in path, io.BytesIO(without_dimension.getvalue()):
        with pytest.raises(linfit.DataError, match="as far out as XFD1048576"):
            linfit.fit(data)


def test_a_chart_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        first, sheet, chart = (
            book.add_chartsheet(),
            book.add_worksheet(),
            book.add_chart({"type": "line"}),
        )
        chart.add_series({"values": "=Sheet1!$B$2:$B$5"})
        first.set_chart(chart)
        for at, row in enumerate(TABLE):
            sheet.write_row(at, 0, row)
    model = linfit.fit(tmp_path / "in.xlsx")
    assert (model.theta.to_dict(), "sheet-chosen" in codes(model)) == (LINE, False)


def test_a_long_duration_in_ods_is_days(book):
    rows = [["x", "y"], *([f"PT{24 * x}H00M00S", y] for x, y in TABLE[1:])]
    assert linfit.fit(book({"A1": rows})).theta.to_dict() == LINE
