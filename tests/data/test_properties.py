"""Generated input. With HYPOTHESIS_PROFILE=fuzz these are the fuzzers."""

import csv
import io

from hypothesis import example, given
from hypothesis import strategies as st

import linfit
from linfit.data.csv.records import Records, cut_blocks, ends_in_quote
from tests.data.helpers import read

numbers = (
    st.none() | st.floats(-1e9, 1e9, allow_subnormal=False) | st.integers(-999, 999).map(float)
)
labels = st.text('ab ,;"\n\té5', max_size=6).map(lambda text: f"t{text}".strip())


@st.composite
def files(draw):
    """A table, and its text in some dialect."""
    rows = draw(st.lists(st.tuples(numbers, labels, st.floats(-9, 9), numbers), max_size=12))
    rows = [(1.5, "t", 2.25, -0.5), *rows]
    kept = draw(st.sampled_from([(0, 1, 2, 3), (1, 2), (0, 2, 3), (2, 1)]))
    names = [["first", "label", "y", "last"][j] for j in kept]
    separator = draw(st.sampled_from(",;\t|"))
    decimal = draw(st.sampled_from(".,"))
    gap, trailing = draw(st.sampled_from(["", "NA", "?"])), draw(st.sampled_from([[], [""]]))

    def cell(value):
        return (
            value
            if isinstance(value, str)
            else gap
            if value is None
            else repr(value).replace(".", decimal)
        )

    text = io.StringIO()
    ending = draw(st.sampled_from(["\n", "\r\n", "\n\n"]))
    text.write(draw(st.sampled_from(["", f"A title{ending}"])))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([names, *([cell(row[j]) for j in kept] + trailing for row in rows)])
    table = {name: [row[j] for row in rows] for name, j in zip(names, kept)}
    return table, text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@given(files(), st.integers(2, 400))
def test_any_dialect_at_any_block_size_reads_back_the_same_both_ways(block_size, file, size):
    table, content = file
    block_size(size)
    assert read(content) == read(content, careful=True) == table


@example('"\n","""\n', 2)
@given(st.text('a,"\n ', max_size=40), st.integers(2, 20))
def test_records_end_where_the_csv_module_ends_them(text, size):
    data = (text + "\n").encode()
    reader = csv.reader(io.StringIO(text + "\n"), skipinitialspace=True)
    line_counts = [reader.line_num for _ in reader]
    records = Records(data, ",")
    assert [records.lines_before(k + 1) for k in range(len(records))] == line_counts
    blocks = list(cut_blocks(io.BytesIO(data), ",", size, None))
    assert b"".join(blocks) == data
    assert not any(ends_in_quote(block, ",") for block in blocks[:-1])


PIECES = [
    *',,,;\t |"\n\n\n\r#',
    "1",
    "2.5",
    "3,5",
    "x",
    "y",
    "NA",
    "Total",
    "é",
    "2024-01-02",
    "$",
    "sep=",
    ":",
]


@example(b'sep="\n,,\n,')
@given(
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode)
    | st.binary(max_size=40)
)
def test_any_bytes_give_a_fit_or_a_linfit_error(content):
    try:
        model = linfit.fit(io.BytesIO(content))
    except linfit.DataError:
        return
    assert model.cost >= 0
    if all(notice.code != "row-feature" for notice in model.notices):  # which no file holds
        assert len(model.predict(io.BytesIO(content))) >= model.rows_used


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_in_an_unused_cell_leaves_the_fit_alone(memo):
    cell = memo.replace('"', '""').replace("\0", "")
    content = f'x,y,memo\n1,3,a\n2,5.5,"{cell}"\n3,6.5,b\n4,9,c\n'.encode()
    assert linfit.fit(io.BytesIO(content), features="x", target="y").theta.tolist() == [1.25, 1.9]


_NUMBERS = st.sampled_from(["1", "-2.5", " 3 ", '"4"', "", "NA", "1e3", '"1,000"'])
_LABELS = st.sampled_from(["a", " b", '"c,d"', '"e\nf"', '5" pipe', '"g""h"', "", "é", "Total"])
_ROWS = st.tuples(_NUMBERS, _LABELS, st.sampled_from(["\n", "\r\n", "\n\n", ",\n", "\nx,g\n"]))


@given(st.lists(_ROWS, max_size=12), st.integers(2, 30))
def test_arrow_and_pandas_agree_on_sound_rows(block_size, rows, size):
    text = "x,g\n" + "1,a\n2,b\n" * 7 + "".join(f"{x},{g}{end}" for x, g, end in rows)
    block_size(1 << 20)
    expected = read(text, sep=",", careful=True)
    block_size(size)
    assert read(text, sep=",") == expected


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(2, 30))
def test_arrow_refuses_what_pandas_refuses(block_size, rows, size):
    def is_refused(**settings):
        try:
            return not read("x,g\n1,a\n2,b\n1,a\n" + rows, sep=",", **settings)
        except linfit.DataError:
            return True

    block_size(1 << 20)
    expected = is_refused(careful=True)
    block_size(size)
    assert is_refused() == expected
