import bz2
import gzip
import lzma
from compression import zstd

import pytest
from xopen import xopen

import linfit
from linfit.data.csv import file as csv_file
from linfit.data.csv import layout, records
from tests.data.helpers import read
from tests.oracles import codes, message

CLEAN = "town,size,price\nOslo,50,3.5\nBergen,60,4\nOslo,75,5.25\n"
TABLE = {"town": ["Oslo", "Bergen", "Oslo"], "size": [50, 60, 75], "price": [3.5, 4, 5.25]}
SAME = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": " " + CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "aligned, decimal commas": CLEAN.replace(",", "  ").replace(".", ","),
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "unended": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n \n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing on rows": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "trailing on header": CLEAN.replace("price", "price,"),
    "padded quotes": CLEAN.replace("town,", '"town" ,').replace(",50", ', "50"'),
    "title": "Prices, by town\nExported:,2024-05-01\n\n" + CLEAN,
    "padded title": "Prices,,\nRows:,3,\nAuthor,Sales,\n,,\n" + CLEAN,
    "comments": "# made by a script, in 2024\n" * 300 + CLEAN,
    "units": CLEAN.replace("price\n", "price\n,m²,€\n"),
    "commented header": "# " + CLEAN,
    "remarks": CLEAN + "\nNotes:\nSource: a survey, 2024\n",
    "padded xz": lzma.compress(CLEAN[:30].encode()) + bytes(8) + lzma.compress(CLEAN[30:].encode()),
    "header again": CLEAN.replace("Bergen", "\ufefftown,size,price\nBergen"),
    "statistics": CLEAN + "Total sales,185,12.75\nMax,75,5.25\n",
    "bom again": CLEAN.replace("Bergen", "\ufeffBergen"),
    "total": CLEAN + "\nTotal,185,12.75\nAverage,61.7,4.25\n,,\n\n",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian utf-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz of utf-16": lzma.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("size", [2, 1 << 20])
@pytest.mark.parametrize("form", SAME)
def test_reads_like_the_clean_file(block_size, form, size):
    block_size(size)
    assert read(SAME[form]) == read(SAME[form], careful=True) == TABLE


def test_skipping_more_lines_than_the_sample_has():
    assert read("a line of a very long preamble\n" * 50_000 + CLEAN, skip_rows=50_000) == TABLE


def test_every_file_has_its_notices(write):
    paths = [write("x,y\n1,2\n2,5\n"), write("A title\nx,y\n3,5\n", "b.csv")]
    assert "b.csv" in message(linfit.fit(paths), "rows-skipped")


def test_a_total_above_a_footnote_is_found_wherever_blocks_end(block_size):
    for size in range(20, 70):
        block_size(size)
        assert read(CLEAN + "Total,185,12.75\nSource: us,,\n") == TABLE


def test_zstd(tmp_path):
    with xopen(tmp_path / "in.zst", "w", threads=0) as stream:
        stream.write(CLEAN)
    assert read((tmp_path / "in.zst").read_bytes()) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["größe", "°C", "prix en €", "m²", "año", "µ", "€", "½", "$é"])
def test_names_keep_their_letters(name, encoding):
    assert read(f"{name},y\n1,2\n".encode(encoding)) == {name: [1], "y": [2]}


@pytest.mark.parametrize(
    ("text", "options", "table"),
    [
        ("1,2\n3,4\n", {}, {"c1": [1, 3], "c2": [2, 4]}),
        ("Results\n1.5,2\n3,4\n", {}, {"c1": [1.5, 3], "c2": [2, 4]}),
        ("1,5;2,5\n", {}, {"c1": [1.5], "c2": [2.5]}),
        ("2019,2020\n3,4\n", {"header": True}, {"2019": [3], "2020": [4]}),
        ("a,b\nc,d\n", {"header": False}, {"c1": ["a", "c"], "c2": ["b", "d"]}),
        ("9,9\nx,y\n1,2\n", {"skip_rows": 1}, {"x": [1], "y": [2]}),
        ("Sample 1\t5\nSample 2\t7\n", {}, {"c1": ["Sample 1", "Sample 2"], "c2": [5, 7]}),
        ("my lab\ty\nLab 1\t5\nLab 2\t7\n", {}, {"my lab": ["Lab 1", "Lab 2"], "y": [5, 7]}),
        ("1.5  2\t3\n4.5  5\t6\n", {}, {"c1": [1.5, 4.5], "c2": [2, 5], "c3": [3, 6]}),
        ("g\t\ty\nlongname\t1\na\t\t2\n", {}, {"g": ["longname", "a"], "y": [1, 2]}),
        ("my lab,y\nLab 1,5\nLab 2,7\n", {}, {"my lab": ["Lab 1", "Lab 2"], "y": [5, 7]}),
        ("g y\na 1,5\nb 2,7\n", {}, {"g": ["a", "b"], "y": [1.5, 2.7]}),
        ("100 200,5\n101 202,5\n", {}, {"c1": [100, 101], "c2": [200.5, 202.5]}),
        ("a 1,5\nb 2,7\n", {"decimal": ","}, {"c1": ["a", "b"], "c2": [1.5, 2.7]}),
        ("x:y\n1:2\n", {"sep": ":"}, {"x": [1], "y": [2]}),
        ("t,2020,2021\na,1,2\nb,3,4\n", {}, {"t": ["a", "b"], "2020": [1, 3], "2021": [2, 4]}),
        (
            "g,y\nAverage,1\nMax,2\nAverage,3\n",
            {},
            {"g": ["Average", "Max", "Average"], "y": [1, 2, 3]},
        ),
        ("20,21\n1,2\n20,21\n3,4\n", {"header": True}, {"20": [1, 3], "21": [2, 4]}),
        ("g,y\nEva,1\nMax,2\n", {}, {"g": ["Eva", "Max"], "y": [1, 2]}),
        ("g,y\na,1\nTotal,1\nSource: us,\n", {}, {"g": ["a"], "y": [1]}),
        ("x,y\nr1,1,2\nr2,3,4\n", {}, {"c1": ["r1", "r2"], "x": [1, 3], "y": [2, 4]}),
        ("x,y,z\n1,2\n3,4\n", {}, {"x": [1, 3], "y": [2, 4]}),
        ("#,y\n1,2\n", {}, {"#": [1], "y": [2]}),
        ("# of rooms,y\n1,2\n", {}, {"# of rooms": [1], "y": [2]}),
        ("x\n1,5\n2,5\n", {"decimal": ","}, {"x": [1.5, 2.5]}),
        ('"area\n(m2)",y\n1,2\n', {}, {"area (m2)": [1], "y": [2]}),
        ('part,y\n5" pipe,1\n"a\n3,4",2\n', {}, {"part": ['5" pipe', "a\n3,4"], "y": [1, 2]}),
        ('1  "a b"\n2\t""\n', {}, {"c1": [1, 2], "c2": ["a b", ""]}),
        ("größe,y\n1,2\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, {"größe": [1], "y": [2]}),
        ("größe,y\n1,2\n".encode("cp850"), {"encoding": "cp850"}, {"größe": [1], "y": [2]}),
    ],
)
def test_headers_quotes_and_overrides(text, options, table):
    assert read(text, **options) == read(text, careful=True, **options) == table


@pytest.mark.parametrize("size", [2, 1 << 20])
@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("x,y\n", "no data rows"),
        ('"', "line 1: a quote"),
        (";\n,,x,nan", "line 2"),
        (";\n,\n", "empty|no data"),
        ('x,"y\n1,2\n3,4\n', "line 1: a quote"),
        ("x,y\n1,2\n\n3\n4,5\n", "line 4: 1 field where the table has 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: 3 fields"),
        ("x,y\n1,1,2\n2,3,4\n", "line 2: 3 fields"),
        ("x,y,z\n1,2\n3,4\n5,6,7\n", "line 2: 2 fields"),
        ("g,x,y\na,1,2\nb,2,3\nc,3", "line 4: 2 fields"),
        ("g,y\na,oops\nb,1\nb,2\n", "line 2, column y: 'oops'"),
        ('x,m\n1,"a\nb"\n2,"c\n3,d\n', "line 4: a quote"),
        ('x,m\n1,"a\n2,b\n3,"c\n4,d\n', "line 2: a quote"),
        ("x\n1,5\n2,5\n", "one number or two columns"),
        (b"PK\x03\x04\x14\0", "workbook"),
        ('{"a":1,"b":2}\n{"a":2,"b":3}\n', "is JSON"),
        ("x,y\n1,2,\n3,4,\n5,6,NA\n7,8,\n", "line 4: 3 fields"),
        (b"PAR1\x15\x04", "Parquet file that is damaged"),
        (bytes(range(256)), "binary"),
        ("Lab 1,5\nLab 2,7\n", "--sep , or --sep space"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16-le"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "truncated"),
        (bz2.compress(CLEAN.encode()) + b"BZh9" + b"nonsense" * 9, "damaged"),
        (lzma.compress(CLEAN.encode()) + lzma.compress(b"Oslo,1,2\n")[:-9], "truncated"),
        (b"\x1f\x8b" + b"nonsense" * 9, "damaged"),
    ],
)
def test_damage_is_named(block_size, size, content, complaint):
    block_size(size)
    with pytest.raises(linfit.DataError, match=complaint):
        read(content)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (b"oops,1,a", "column x: 'oops' is not a number"),
        (b"0x10,1,a", "column x: '0x10'"),
        (b"1e400,1,a", "column x: the value is infinite"),
        (b"1,2", "2 fields"),
        (b'1,2,"open', "a quote"),
        (b"1,2,caf\xe9", "byte 0xe9.*--encoding"),
    ],
)
def test_damage_beyond_the_sample_has_its_true_line(write, block_size, row, complaint):
    block_size(50_000)
    good = b'1,2,"two\nlines"\n\n3,5,b\r\n' * 20_000
    with pytest.raises(linfit.DataError, match=f"line 80,002.*{complaint}"):
        linfit.fit(write(b"x,y,memo\n" + good + row + b"\n4,4,c\n"), target="y", features="x")


def test_limits_are_refused_in_bounded_memory(monkeypatch):
    for module in records, csv_file:
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(layout, "MAX_COLUMNS", 50)
    with pytest.raises(linfit.DataError, match=r"line 3: .*quote that is never closed"):
        read('x,m\n1,a\n2,"b\n' + "3,c\n" * 100_000)
    with pytest.raises(linfit.DataError, match="The limit is 50"):
        read("1," * 60 + "1\n")


def test_decisions_are_notices(write):
    model = linfit.fit(write("Größen\n\n1.5,2\n2,5\n3,6\nTotal,13\n".encode("cp1252")))
    decisions = {"rows-skipped", "no-header", "encoding", "total-row", "target-guessed"}
    assert codes(model) == decisions | {"influential-rows"}


def test_a_subtotal_is_pointed_out(write):
    path = write("g,x,y\na,1,2\na,2,5\na Total,3,7\nb,3,5\nb,4,4\n")
    assert "line 4: 'a Total,3,7'" in message(linfit.fit(path, features="x"), "total-row")


@pytest.mark.parametrize(("label", "warns"), [("SUBTOTAL:", True), ("Total Recall", False)])
def test_a_subtotal_far_down(write, block_size, label, warns):
    block_size(9000)
    rows = "a,1,2\nb,2,5\nc,3,5\n" * 4000
    model = linfit.fit(write(f"name,x,y\n{rows}{label},9,9\n{rows}"), features="x")
    assert ("total-row" in codes(model)) == warns


def test_files_joined_by_cat_each_lose_their_totals(block_size):
    part = CLEAN + "Total,185,12.75\nAverage,61.7,4.25\n"
    for size in range(2, 130, 3):
        block_size(size)
        assert read(part + "\ufeff" + part) == {name: 2 * cells for name, cells in TABLE.items()}


def test_a_country_above_the_total_is_no_statistic():
    assert read("land,y\nNO,1\nSE,2\nTotal,3\nSD,0.7\n") == {"land": ["NO", "SE"], "y": [1, 2]}


def test_a_laboratory_footer():
    assert read(CLEAN + "Mean,61.7,4.25\nStd. Dev.,12.6,1\n%RSD,20,24\n") == TABLE


@pytest.mark.parametrize("mark", [", ", ",  ", " , ", "  ,", ",\t", "; ", " | "])
@pytest.mark.parametrize("first", [[1, 2], [1.125, 2.25], ["a", "10 Main St"]])
@pytest.mark.parametrize("header", [True, False])
def test_padding_beside_the_separator_is_no_separator(mark, first, header):
    rows = [("x", "y")] * header + list(zip(first, ["2.125", "4.250"]))
    text = "".join(f"{a}{mark}{b}\n" for a, b in rows)
    assert list(read(text, decimal="." if ";" in mark else None).values()) == [first, [2.125, 4.25]]


def test_padding_before_a_comma_makes_no_decimal():
    assert read("x  ,y\n1  ,2\n2  ,5\n") == {"x": [1, 2], "y": [2, 5]}


def test_a_header_of_mostly_numbers_is_a_notice(write):
    assert "header-guessed" in codes(linfit.fit(write("n.d.,1,2\n2,4,5\n3,7,9\n4,8,12\n5,9,12\n")))


@pytest.mark.parametrize("offset", [0, 1_000_000])
def test_a_totals_row_with_no_label_is_pointed_out(write, offset):
    rows = [(offset + x, offset + y) for x, y in [(1, 2), (2, 5), (3, 7), (5, 9), (8, 20)]]
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in rows)
    assert "total-row" not in codes(linfit.fit(write(text)))
    x, y = map(sum, zip(*rows))
    assert f"x is {x}" in message(linfit.fit(write(f"{text}{x},{y}\n")), "total-row")


def test_rare_flags_are_no_totals_row(write):
    assert "total-row" not in codes(linfit.fit(write("x,y\n1,1\n1,0\n0,1\n0,0\n0,0\n0,0\n")))


def test_stray_quotes_that_merge_rows_are_pointed_out(write):
    model = linfit.fit(
        write('x,y,m\n1,2,a\n2,3,"\n3,5,"\n4,4,b\n5,9,b\n'), target="y", features="x"
    )
    assert "line 3" in message(model, "quoted-rows")


def test_a_column_that_opens_empty_is_a_feature(write):
    path = write("x,late,y\n" + "1,,2\n2,,5\n3,,5\n" * 4000 + "4,7,9\n")
    assert linfit.fit(path).rows_used == 1


def test_several_files_are_one_table(write):
    paths = [
        write("x,g,y\n1,a,3\n2,b,5.5\n"),
        write("y;g;x\n", "b"),
        write("y;g;x\n6,5;a;3\n9;b;4\n", "c"),
    ]
    whole = linfit.fit(write("x,g,y\n1,a,3\n2,b,5.5\n3,a,6.5\n4,b,9\n", "whole"))
    assert linfit.fit(paths).theta.to_dict() == pytest.approx(whole.theta.to_dict())
    with pytest.raises(linfit.DataError, match="d lacks g"):
        linfit.fit([*paths, write("x,h,y\n1,a,2\n", "d")])


@pytest.mark.parametrize("ending", ["\n\x1a", "\x1a", "\r\n\x1a\x1a"])
def test_a_closing_ctrl_z(ending):
    assert read(CLEAN.rstrip("\n") + ending) == TABLE


def test_a_zstd_stream_that_opens_with_a_skippable_frame():
    assert read(b"\x50\x2a\x4d\x18\x04\0\0\0size" + zstd.compress(CLEAN.encode())) == TABLE


@pytest.mark.parametrize("step", [1, -1])
def test_a_column_that_only_some_files_have(write, step):
    paths = [write("x,y\n1,3\n2,5.5\n"), write("x,promo,y\n3,1,6.5\n4,0,9\n", "b")][::step]
    with pytest.raises(linfit.DataError, match="promo"):
        linfit.fit(paths, target="y")
    assert linfit.fit(paths, features="x", target="y").theta["x"] == pytest.approx(1.9)


def test_features_that_share_a_name(write):
    path = write("x,x,y\n0,0,1\n1,0,3\n0,1,11\n1,1,13\n")
    model = linfit.fit(path)
    assert model.theta.to_dict() == {"intercept": 1, "x": 2, "x (2)": 10}
    assert "x (2)" in message(model, "columns-renamed")
    assert model.predict(path).tolist() == [1, 3, 11, 13]
    for text, options in ("x,x,y\n", {"features": "x"}), ("x,y,y\n", {}):
        with pytest.raises(linfit.DataError, match="2 columns in the header line"):
            linfit.fit(write(text + "0,0,1\n1,0,3\n0,1,11\n"), **options)


COUNT, SHUFFLED, MEASURED = range(1, 7), [3, 1, 6, 2, 5, 4], [163, 249, 126, 94, 31, 207]


@pytest.mark.parametrize(
    ("names", "cells", "outcome"),
    [
        ("NO,NO2", MEASURED, "feature"),
        ("NO,CO", MEASURED, "feature"),
        ("no,no2", MEASURED, "feature"),
        ("NO,x", COUNT, "label"),
        ("rownames,x", [1.1, 1.2, 2.1, 2.2, 2.2, 3], "label"),
        *((f"{name},x", SHUFFLED, "label") for name in ("Número", "Nr", "N°", "Lfd. Nr.", "序号")),
        ("Número,x", MEASURED, "feature"),
        ("Reihe,x", COUNT, "counter"),
        ("Reihe,x", SHUFFLED, "counter"),
        ("Reihe,x", [1, 2, 2, 5, 5, 6], "feature"),
    ],
)
@pytest.mark.parametrize("where", [None, "y > 0"])
def test_a_first_column_that_may_count_the_rows(write, names, cells, outcome, where):
    rows = "".join(f"{cell},{i * i % 5},{i % 4}\n" for i, cell in enumerate(cells))
    model = linfit.fit(write(f"{names},y\n{rows}"), where=where)
    is_feature, is_noted = names.split(",")[0] in model.theta, "row-counter" in codes(model)
    assert (is_feature, is_noted) == (outcome != "label", outcome == "counter")
