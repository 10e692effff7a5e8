"""Totals, headings and what stands under a table, in every format and at every size."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import assume, given
from hypothesis import strategies as st

import linfit
from linfit.data import columnar, dataset
from linfit.data.csv import file as csv_file
from tests.oracles import codes, message

FOUR = "shop,x,y\nAldi,1,3\nCostco,2,5.5\nLidl,4,9\nSpar,3,6.5\n"
YEARS = "year,x,y\n2001,1,3\n2002,2,5.5\n2003,3,6.5\n2004,4,9\n"
LINE = {"intercept": 1.25, "x": 1.9}


def shops(summary=None, regions=8):
    """Twelve shops in each region. `summary` writes a row from a region's name and its rows."""
    lines = ["region,shop,x,y"]
    for r in range(regions):
        x = 5 + (np.arange(12) ** 2 + 3 * r) % 11
        y = 30 - x + (np.arange(12) * r + np.arange(12) ** 3) % 5 / 4
        lines += [f"R{r},s{i},{x[i]},{y[i]}" for i in range(12)]
        lines += [summary(f"R{r}", x, y)] if summary else []
    return "\n".join(lines) + "\n"


SUMMARIES = {
    "second column": lambda r, x, y: f"{r},Total,{x.sum()},{y.sum()}",
    "sum": lambda r, x, y: f"Sum,,{x.sum()},{y.sum()}",
    "named after": lambda r, x, y: f"Total {r},,{x.sum()},{y.sum()}",
    "rounded": lambda r, x, y: f"{r} subtotal,,{x.sum()},{y.sum():.0f}",
    "sum and ratio": lambda r, x, y: f"{r},Summe,{x.sum() / y.sum():.3f},{y.sum()}",
    "average": lambda r, x, y: f"{r},Average,{x.mean():.2f},{y.mean():.1f}",
    "mean and sd": lambda r, x, y: f"{r},Mean,{x.mean()},{y.mean()}\n{r},SD,{x.std()},{y.std()}",
    "set apart": lambda r, x, y: f",,,\n{r},Total,{x.sum()},{y.sum()}\n,,,",
}


def in_format(kind, text, folder):
    frame = pd.read_csv(io.StringIO(text))
    if kind == "frame":
        return frame
    path = folder / f"in.{kind}"
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([frame.columns, *frame.to_numpy(object)]):
                sheet.write_row(at, 0, [None if pd.isna(cell) else cell for cell in row])
    else:
        path.write_text(text)
    return path


@pytest.fixture(params=[10_000, 9], ids=["in the opening", "past the opening"])
def opening(request, monkeypatch, block_size):
    for module in csv_file, columnar, dataset:
        monkeypatch.setattr(module, "OPENING_ROWS", request.param)
    if request.param < 100:
        block_size(300)


def theta(model):
    return pytest.approx(model.theta.to_dict())


@pytest.mark.usefixtures("opening")
@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "frame"])
@pytest.mark.parametrize("summary", SUMMARIES)
def test_summaries_that_the_rows_bear_out_are_left_out(tmp_path, kind, summary):
    clean = pd.read_csv(io.StringIO(shops()))
    slope, intercept = np.polyfit(clean.x, clean.y, 1)
    data = in_format(kind, shops(SUMMARIES[summary]), tmp_path)
    model = linfit.fit(data, features="x")
    assert (model.rows_used, theta(model)) == (96, {"intercept": intercept, "x": slope})
    assert "total-row" in codes(model)
    assert model.score(data).rows == 96


@pytest.mark.parametrize(
    "text",
    [
        FOUR + "Total,10,24\n",
        FOUR + "Total,700,9000\n",
        FOUR + "All shops,10,24\nAverage,2.5,6\nSD,1.29,2.48\nSource: us\n",
        FOUR + "Min,1,3\nMax,4,9\nMean,2.5,6\n",
        FOUR + "\n,2.5,6\n,1.29,2.48\n",
        FOUR + "\n,10,24\n",
        FOUR + "\nMean,2.5,6\nSlope,1.9,1.25\n",
        FOUR + "\nChecked on, Monday\n* estimated, 2020, or so\n",
        FOUR.replace("\n", "\nTotal,10,24\n", 1),
        FOUR.replace("Lidl", "\nSouth\nLidl"),
        FOUR.replace("Spar", "Total Wine"),
        FOUR.replace("Spar", "Max"),
        FOUR.replace("Spar", "Note: a very long remark " * 200),
        FOUR.replace("Lidl", "\nAverage Joe").replace("Spar", "Max") + "Total,10,24\n",
        FOUR.replace("\n", "\n\n"),
        YEARS + "Average,,\n2001-2004,2.5,6\n2003-2004,3.5,7.75\n",
        YEARS + "\n2001–02,1.5,4.25\n",
        YEARS + "Median,2.5,6\n",
        YEARS + "Total,#REF!,#REF!\n",
        YEARS + "\nSlope,1.9\nIntercept,1.25\n0.98,0.3,1\n",
        YEARS.replace("2003", "\nAfter the reform,,\n2003"),
    ],
)
def test_the_table_is_its_four_rows(write, text):
    model = linfit.fit(write(text), features="x")
    assert (model.rows_used, theta(model)) == (4, LINE)


def test_a_name_is_no_total(write):
    assert "total-row" not in codes(linfit.fit(write(FOUR.replace("Spar", "Total Wine"))))


def test_a_total_that_adds_up_to_nothing_is_data_with_a_warning(write):
    model = linfit.fit(write(FOUR.replace("Spar", "Total")))
    assert (model.rows_used, message(model, "total-row")[:14]) == (4, "Read 1 row lab")


@pytest.mark.usefixtures("opening")
@pytest.mark.parametrize("level", ["Average", "Total", "All", "N"])
def test_a_level_is_no_summary_even_if_it_is_the_mean(write, level):
    rows = [f"{name},{y}\n" for name, y in [("Poor", 1), ("Good", 5), (level, 3)] * 60]
    model = linfit.fit(write("quality,y\n" + "".join(rows)))
    assert (model.rows_used, "total-row" in codes(model)) == (180, False)


@pytest.mark.usefixtures("opening")
def test_means_with_no_label_end_a_long_table(write):
    clean = pd.read_csv(io.StringIO(shops()))
    text = shops() + f"\n,,{clean.x.mean():.3f},{clean.y.mean():.3f}\n,,3.1,3.2\n"
    assert linfit.fit(write(text), features="x").rows_used == 96


def test_a_group_after_a_total_set_apart_goes_on(write):
    text = FOUR + "\nTotal,10,24\n\nA,5,9\nB,7,15\nC,8,16\n"
    assert linfit.fit(write(text), features="x").rows_used == 7


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        (YEARS + "\n2005,8..7,3\n", "8..7"),
        (YEARS + "\n20O5,8,3\n2006,1,2\n", "20O5"),
        (YEARS + "\nsoon,8,3\n2006,1,2\n", "soon"),
        (FOUR.replace("1,3", "<5,<5"), "<5"),
    ],
)
def test_a_mistyped_number_is_an_error(write, text, cell):
    with pytest.raises(linfit.DataError, match=re.escape(cell)):
        linfit.fit(write(text))


def test_predict_writes_a_row_for_each(write):
    model = linfit.fit(write(FOUR), features="x")
    text = shops(SUMMARIES["sum"])[:-1] + f"\nR9,{'long ' * 900},1,1\nR9,,,\n"
    assert len(model.predict(write(text, "new.csv"))) == 96 + 8 + 2


_ROWS = st.sampled_from(
    [
        *["a,{x},{y},1", "b,{x},{y},2"] * 4,
        *("a,,{y},1", "b,{x},{y},0", "c,{x},{y},1", "Total Wine,{x},{y},1", "Total,900,900,900"),
        *("", ",,,", "g,x,y,w", "Mean,{x},{y},1", "Source: head office"),
    ]
)


@given(st.lists(_ROWS, max_size=30), st.integers(20, 400))
def test_every_row_is_used_or_counted(rows, size):
    rows = ["a,1,2,1", "b,2,5,1", "a,4,7,2", "b,5,3,1", *rows]
    text = "".join(row.format(x=i * i % 13, y=i % 7) + "\n" for i, row in enumerate(rows))
    assume(not re.search(r"office\n(,*\n)*g,x", text))  # a title and a header start a second table
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_file, "BLOCK_BYTES", size)
        model = linfit.fit(
            io.StringIO(f"g,x,y,w\n{text}"), features="x", weights="w", where="g != 'c'"
        )
    counts = (
        re.search(r"(?:Dropped|[Ll]eft out|Skipped) (\d+) row", n.message) for n in model.notices
    )
    counted = sum(int(found[1]) for found in counts if found)
    assert model.rows_used + counted == sum(bool(row.strip(",")) for row in rows)
