import io

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len
from rich.console import Console

import linfit
from linfit.report.compare import comparison_document
from linfit.report.descent_charts import comparison_charts
from linfit.report.fit import fit_document
from linfit.report.fit_charts import fit_charts
from linfit.report.render import html, images, latex, markdown, terminal_plots
from linfit.report.render.delimited import as_csv
from linfit.report.render.terminal import draw
from linfit.report.table import Table
from linfit.report.text import number
from tests.oracles import survey

NASTY = "=w[kg] [/x] a:100:b|*$^$\x1b[2J"


def drawn(tables, width=80, encoding="utf-8", show=draw):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    show(tables, Console(file=stream, width=width))
    return stream.buffer.getvalue().decode(encoding)


def fit_tables(model):
    return fit_document(model).all_tables()


def as_markdown(tables):
    return "".join(markdown.render(tables))


def named(name, **options):
    return linfit.fit(pd.DataFrame({name: [1, 2, 3, 4], "y": [3, 5.5, 6.5, 9]}), **options)


@pytest.mark.parametrize("width", [8, 20, 30, 45, 60, 80, 120])
def test_no_number_is_cut_or_wrapped(width):
    frame = survey().assign(x=lambda f: f["x"] * 1e12).rename(columns={"z": "a long name " * 4})
    model, comparison = linfit.fit(frame), linfit.compare(frame, alpha=[0.1, 0.3, 0.5])
    for text in (
        drawn(fit_tables(model), width),
        drawn(comparison_document(comparison).all_tables(), width),
    ):
        assert all(number(value) in text for value in [*model.theta, model.cost])
        assert "…" not in text
        assert width < 45 or max(map(cell_len, text.splitlines())) <= width


def test_names_stay_text_everywhere(tmp_path):
    model = named(NASTY, plot=True)
    spelled = NASTY.replace("\x1b", "\\x1b")
    assert spelled in drawn(fit_tables(model), 200)
    assert spelled in drawn(fit_charts(model), 200, show=terminal_plots.show)
    assert r"| =w\[kg\] \[/x\] a:100:b\|\*\$^\$\\x1b\[2J | 1.9 |" in as_markdown(fit_tables(model))
    assert (
        as_csv({"term": ["=1+1", "a,b"], "v": np.array([-1.0, np.nan])})
        == b'term,v\n\'=1+1,-1.0\n"a,b",\n'
    )
    model.save(tmp_path / "a.svg")
    assert spelled in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_a_long_table_is_drawn_as_rich_would(monkeypatch, encoding):
    table = Table("", [[f"名{j}\x1b", f"{j / 7:.3g}"] for j in range(300)], ["name", "value"], [1])
    quick = drawn([table], encoding=encoding)
    monkeypatch.setattr("linfit.report.render.terminal._MANY_ROWS", 1000)
    assert quick.splitlines()[1:] == drawn([table], encoding=encoding).splitlines()[1:]


def test_an_ascii_terminal():
    model = named("größe", plot=True)
    text = drawn(fit_tables(model), encoding="ascii")
    assert "gr\\xf6\\xdfe" in text
    assert "theta" in text
    assert "Residuals" in drawn(fit_charts(model), encoding="ascii", show=terminal_plots.show)


def test_a_long_table_shows_the_numeric_terms_and_counts_the_levels():
    frame = survey().assign(firm=np.arange(300) % 100)
    text = drawn(fit_tables(linfit.fit(frame, formula="y ~ x + C(firm)")), 200)
    assert "firm (99 levels)" in text
    assert "--format csv" in text
    assert "firm=" not in text


def test_one_feature_is_drawn_with_its_curve():
    model = named("x", plot=True, method="gd")
    first, residuals, _, costs, _ = fit_charts(model, is_brief=True)
    band, curve, _ = first.series
    np.testing.assert_allclose(curve.y, 1.25 + 1.9 * curve.x)
    assert first.subtitle == "y = 1.25 + 1.9 x,  R² = 0.9757"
    limits = model.predict(pd.DataFrame({"x": [1]}), interval="confidence").iloc[0]
    np.testing.assert_allclose(band.y[[-1, 0]], limits[["lower", "upper"]])
    np.testing.assert_allclose(residuals.series[1].y, [-0.15, 0.45, -0.45, 0.15])
    assert costs.series[0].y[0] == pytest.approx((9 + 5.5**2 + 6.5**2 + 81) / 8)


def test_a_weighted_fit_draws_weighted_residuals_and_a_line_for_each_level():
    frame = survey()
    model = linfit.fit(frame, formula="y ~ x * g", weights="w", plot=True)
    first, residuals, _ = fit_charts(model, is_brief=True)
    assert [series.label for series in first.series if series.label] == list("abcd")
    line = first.series[2]
    np.testing.assert_allclose(line.y, model.predict(pd.DataFrame({"x": line.x, "g": "b"})))
    expected = (frame["y"] - model.predict(frame)) * frame["w"] ** 0.5
    np.testing.assert_allclose(residuals.series[1].y, expected)


@pytest.mark.parametrize("no_scale", [False, True])
def test_contours_are_level_and_the_path_ends_at_the_minimum(no_scale):
    frame = survey()[["x", "y"]]
    model = linfit.fit(frame, alpha=0.02, no_scale=no_scale, plot=True)
    *rings, path, minimum = fit_charts(model)[-1].series
    x = frame["x"] if no_scale else (frame["x"] - frame["x"].mean()) / frame["x"].std()

    def costs(series):
        return [((a + b * x - frame["y"]) ** 2).mean() / 2 for a, b in zip(series.x, series.y)]

    assert np.ptp(costs(rings[2])) < 1e-9 * costs(rings[2])[0]
    assert float(rings[2].label) == pytest.approx(costs(rings[2])[0], 5e-3)
    np.testing.assert_allclose(costs(path)[:50], model.cost_history[:50])
    np.testing.assert_allclose([path.x[-1], path.y[-1]], [minimum.x[0], minimum.y[0]], 1e-6)


def test_pages_and_latex_keep_text_as_text():
    tables = fit_tables(named("<b>a&b</b> 5%_#[x]\\input{--}"))
    page, source = "".join(html.render(tables)), "".join(latex.render(tables))
    assert "&lt;b&gt;a&amp;b&lt;/b&gt;" in page
    assert "<b>" not in page
    assert page.count("<table>") == page.count("</table>") == len(tables)
    assert r"$<$b$>$a\&b$<$/b$>$ 5\%\_\#{[}x{]}\textbackslash{}input\{-{}-\} & 1.9 &" in source


def test_a_narrow_table_gives_up_t_before_the_limits():
    header = drawn(fit_tables(named("x", level=0.9)), 62).splitlines()[2]
    assert "90% from" in header
    assert " t " not in header


def test_a_large_fit_plots_a_bounded_sample_from_all_of_it(block_size):
    block_size(90_000)
    x = np.arange(30_000.0)
    frame = pd.DataFrame({"x": x, "y": np.sin(x) + 50 * (x == 12_345)})
    *_, points, worst = fit_charts(linfit.fit(frame, plot=True))[0].series
    assert (len(points.x), points.label) == (2000, "a random 2,000 of 30,000 rows")
    assert (worst.style, 12_345 in worst.x) == ("apart", True)
    assert np.histogram(points.x, 10, (0, 30_000))[0].min() > 150


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_comparison_plots_every_descent(suffix, start):
    charts = comparison_charts(linfit.compare(survey(), alpha=[0.1, 9]))
    assert [series.label for series in charts[0].series] == [
        "conjugate gradient",
        "gd α=0.1",
        "gd α=9 (diverged)",
    ]
    assert images.image_of(charts, suffix).startswith(start)


def test_a_grouped_fit_shows_its_tests_validation_and_outliers(shell):
    fit = "linfit fit sample_data/houses.csv -x size,age --by district --cv 3"
    for form in "table", "markdown", "html", "latex":
        text = shell(f"{fit} --anova --outliers 2 --format {form}").stdout
        assert all(title in text for title in ("Cross-validation", "Tests of terms", "influential"))
    for option, column in ("", "theta"), ("--anova", "partial_r2"), ("--outliers 2", "leverage"):
        header, *rows = shell(f"{fit} {option} --format csv").stdout.splitlines()
        assert {"district", column, "cv_rmse"} <= set(header.split(","))
        assert len(rows) == (8 if option else 12)
