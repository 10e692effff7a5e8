"""What people send on: files by their names, the page's sentences, and Parquet."""

import html
import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import linfit
from linfit.report.effects import Effects
from linfit.report.findings import findings, fit_summary
from linfit.report.outputs import document_of, rendered
from tests.oracles import codes, message, survey

HOUSES = "linfit fit sample_data/houses.csv"


def told(data, **options):
    model = linfit.fit(data, **options)
    return model, " ".join(findings(model, Effects(model)))


def test_each_extension_picks_its_format(shell, tmp_path):
    starts = {
        "m.json": b"{",
        "r.html": b"<!DOCTYPE",
        "t.tex": b"\\begin",
        "n.md": b"**Coef",
        "c.csv": b"term,",
        "p.png": b"\x89PNG",
        "p.svg": b"<?xml",
        "p.pdf": b"%PDF",
        "s.sums": b"PK",
        "plain": b"{",
    }
    shell(f"{HOUSES} -x size -o {' -o '.join(starts)}")
    assert {
        name: (tmp_path / name).read_bytes()[: len(own)] for name, own in starts.items()
    } == starts
    shell("linfit compare m.json plain -o both.html -o both.png && linfit fit s.sums -o s.html")
    shell("linfit compare sample_data/houses.csv -x size --alpha 0.1 -o a.html -o a.json")
    assert "Contours of J" in (tmp_path / "a.html").read_text()
    assert len(json.loads((tmp_path / "a.json").read_text())["methods"]) == 3


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ("-o x.xlsx", 2),
        ("-o ./m.json", 2),
        ("-o no/r.html", 1),
        ("-o /dev/full", 1),
        ("--alpha 9", 3),
    ],
)
def test_a_failed_run_replaces_no_file(shell, write, more, status):
    files = [write("old", name) for name in ("m.json", "r.md")]
    shell(f"{HOUSES} -o m.json -o r.md {more}", status)
    assert [path.read_text() for path in files] == ["old", "old"]


def test_the_pages_command_repeats_the_fit(shell, tmp_path):
    options = """--where 'district != "Old Town"' --init=-1,2 -x size --weights 1/size --strict"""
    page = shell(f"{HOUSES} {options} -o m.json --format html").stdout
    command = html.unescape(re.search("<pre>(.*)</pre>", page)[1])
    shell(f"{command} -o again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "m.json").read_bytes()


def test_a_page_reads_from_the_top_and_keeps_text_as_text():
    name = "<script>x</script>"
    table = survey().rename(columns={"x": name}).assign(twice=lambda f: 2 * f.z)
    page = rendered(
        document_of(linfit.fit(table, target="y", means="g", test="w")), "html"
    ).decode()
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings[:4] == ["Warnings", "Findings", "How well it fits", "Coefficients for y"]
    assert {"Tests of restrictions", "Adjusted means of y", "Charts"} <= set(headings)
    assert "<script" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert page.count("<figure>") == len(re.findall("<figcaption>[A-Z]", page)) > 8


def test_findings_have_units_levels_and_percentages(write):
    rows = "".join(
        f"{x},{'ab'[x % 2]},{x % 7}%,${5 + 3 * x - 20 * (x % 2) + 2 * (x % 7)}\n"
        for x in range(9, 40)
    )
    _, text = told(write(f"size,shop,rate,price\n{rows}"))
    assert "Each 1 more in size goes with $3 more in price" in text
    assert "Having shop b rather than a goes with $20 less in price" in text
    assert "Each 1 percentage point more in rate goes with $2 more" in text
    model, text = told(survey(), formula="log(y) ~ log(x) + h")
    assert (
        f"Each 1% more in x goes with {100 * (1.01 ** model.theta['log(x)'] - 1):.3g}% more in y"
        in text
    )
    assert f"{100 * np.expm1(model.theta['h=yes']):.3g}% more in y" in text
    errors = survey().y - model.predict(survey())
    assert f"off by {np.sqrt(np.mean(errors**2)):.4g}," in fit_summary(model)


def test_findings_follow_interactions_and_curves():
    model, text = told(survey(), formula="y ~ x * h + z + I(z^2) + w")
    theta = model.theta
    assert (
        f"Where h is yes, each 1 more in x goes with {theta['x'] + theta['x:h=yes']:.4g} more"
        in text
    )
    gap = theta["h=yes"] + theta["x:h=yes"] * survey().x.mean()
    assert f"At the average x, having h yes rather than no goes with {gap:.4g} more" in text
    assert "effect of z is not a straight line" in text
    assert "each 1 more in w has no clear link" in text.lower()


def test_crossed_categories_get_a_sentence_for_each_level():
    table = survey().assign(y=lambda f: (f.h == "yes") * np.where(f.g == "a", -10, 2) + f.w / 1e6)
    _, text = told(table, formula="y ~ h * g")
    assert "Where g is a, having h yes rather than no goes with 10 less" in text
    assert "Where g is b, having h yes rather than no goes with 2 more" in text


@pytest.mark.parametrize(
    "options",
    [
        {"features": "x,g", "ridge": "auto"},
        {"features": "x,z,g", "lasso": 0.5, "no_intercept": True},
        {"formula": "sqrt(y) ~ x:z + g:h + I(w > 2) + I(h == 'no')"},
        {"formula": "y ~ x + g | firm", "cluster": "firm"},
        {"formula": "y ~ g | x ~ z + w"},
        {"formula": "y ~ C(firm) + x + I(2 * x)", "learning_curve": True},
        {"formula": "y ~ 1"},
        {"formula": "y ~ lag(y) + month(day) + day", "time": "day", "holdout": 0.2},
        {"features": "x", "by": "g"},
        {"features": "x,h", "by": "firm,g"},
        {"features": "x", "alpha": 0.01, "iterations": 3},
    ],
)
def test_every_kind_of_fit_has_a_page_and_a_figure(tmp_path, options):
    table = survey().assign(day=pd.date_range("2024-01-01", periods=300))
    model = linfit.fit(
        table, plot=True, **options, **({} if "formula" in options else {"target": "y"})
    )
    model.save(tmp_path / "m.json")
    for own in model, linfit.load(tmp_path / "m.json"):
        document = document_of(own)
        assert "nan" not in " ".join(document.story().findings)
        assert all(chart.hint for chart in document.charts())
    for axes in model.plot().axes:
        low, high = axes.get_xlim()
        assert sum(low <= tick <= high for tick in axes.get_xticks()) >= 3


def test_uneven_noise_is_noted_at_any_size():
    for rows in 300, 40_000:
        table, options = survey(rows=rows), {"features": "x,z", "target": "y"}
        assert "--se hc3" in message(linfit.fit(table, **options), "uneven-noise")
        assert "shrink" in message(linfit.fit(table.assign(y=-table.y), **options), "uneven-noise")
        assert "uneven-noise" not in codes(linfit.fit(table, se="hc3", **options))
    for seed in range(30):
        even = survey(seed).assign(y=lambda f: f.x + f.z)
        assert "uneven-noise" not in codes(linfit.fit(even, features="x", target="y"))


def test_parquet_from_text_has_the_types_that_all_the_cells_have(shell, write, tmp_path):
    rows = "".join(f"{j},{j % 9:03},{j},{j},2024-01-{j % 28 + 1:02},\n" for j in range(90_000))
    write(f"size,code,late,odd,day,blank\n{rows},12,0.5,x7,,\n")
    shell(f"{HOUSES} -x size -o m.json && linfit predict m.json in.csv --notes -o p.parquet")
    table = pq.read_table(tmp_path / "p.parquet")
    text = pa.string()
    assert table.schema.types == [
        pa.int64(),
        text,
        pa.float64(),
        text,
        pa.date32(),
        text,
        pa.float64(),
        text,
    ]
    assert table["code"][7].as_py() == "007"
    assert list(table.slice(90_000).to_pylist()[0].values()) == [
        None,
        "12",
        0.5,
        "x7",
        None,
        None,
        None,
        "missing size",
    ]


@pytest.mark.parametrize(
    ("last", "expected"),
    [("2e3", 2000.0), ("$2 000", 2000.0), ("(4)", -4.0), ("NA", None), ("inf", "inf")],
)
def test_parquet_reads_any_spelling_after_plain_numbers(shell, write, tmp_path, last, expected):
    write(f"size,cost\n1,1.5\n2,+3\n3,{last}\n")
    shell(f"{HOUSES} -x size -o m.json && linfit predict m.json in.csv -o p.parquet")
    before = ["1.5", "+3"] if isinstance(expected, str) else [1.5, 3.0]
    assert pq.read_table(tmp_path / "p.parquet")["cost"].to_pylist() == [*before, expected]


def test_parquet_from_parquet_keeps_its_types(shell, tmp_path):
    given = pa.table(
        {"size": pa.array([1500, 900], pa.int16()), "tags": [["a"], []], "ok": [True, None]}
    )
    pq.write_table(given, tmp_path / "in.parquet")
    shell(
        f"{HOUSES} -x size -o m.json && linfit predict m.json in.parquet --where 'size > 999' -o "
        "p.parquet"
    )
    assert (
        pq.read_table(tmp_path / "p.parquet").drop(["predicted_price"]).to_pylist()
        == given.to_pylist()[:1]
    )
    assert pq.read_schema(tmp_path / "p.parquet").field("size").type == pa.int16()


def test_at_gives_every_combination(shell):
    at = "--at size=1 --at age=5 --at size=2 --at age=6"
    rows = shell(f"{HOUSES} -x size,age --format json | linfit predict - {at} --format csv").stdout
    assert re.findall(r"^\W?(\d)\W+(\d)", rows, re.MULTILINE) == [
        ("1", "5"),
        ("1", "6"),
        ("2", "5"),
        ("2", "6"),
    ]


def test_a_score_has_the_bias_and_the_percentage_error():
    model = linfit.fit({"x": [1, 2, 3], "y": [2, 4, 6]})
    score = model.score({"x": [1, 2], "y": [1, 5]})
    assert (score.bias, score.mape) == pytest.approx((0, 60))
    assert (model.score({"x": 1, "y": 0}).bias, model.score({"x": 1, "y": 0}).mape) == (2, None)


@pytest.mark.parametrize("by", [{}, {"by": "h"}])
def test_outliers_are_named_by_the_identifier(by):
    table = survey().assign(
        ticket=[f"T{j}" if j else "" for j in range(300)], y=lambda f: f.y + 99 * (f.index == 7)
    )
    model = linfit.fit(table, features="x", target="y", outliers=2, missing="drop", **by)
    model = model[table.h[7]] if by else model
    assert (model.outliers.id[0], model.rows_dropped) == ("T7", 0)
