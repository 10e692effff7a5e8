"""Python as its users expect it, and the scikit-learn regressor."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import linfit
from linfit.sklearn import LinfitRegressor
from tests.oracles import survey


def test_results_print_briefly_with_their_warnings():
    table = survey(rows=2000).assign(twice=lambda f: 2 * f.x, firm=lambda f: f.index % 200)
    options = {"target": "y", "features": "x,twice"}
    model = linfit.fit(table, target="y", categorical="firm")
    for result in model, linfit.fit(table, by="g", **options), linfit.compare(table, **options):
        for text in repr(result), str(result), result._repr_html_():
            assert all(part in text for part in ("R²", "2,000 rows", "warning [redundant]"))
        assert len(repr(result).splitlines()) < 45
    assert "ridge 2" in repr(linfit.compare(table, ridge=[1, 2], **options))


def test_dicts_and_single_rows():
    model = linfit.fit({"x": [1, 2, 3, 4], "g": list("abab"), "y": np.array([2, 14, 6, 18])})
    assert model.predict({"x": [5, 6], "g": "a"}).tolist() == pytest.approx([10, 12])
    assert model.predict({"x": 5, "g": "b"}).item() == pytest.approx(20)
    assert model.predict(pd.Series({"x": 5, "g": "b"}, name="mine"))["mine"] == pytest.approx(20)
    with pytest.raises(linfit.UsageError, match="same length"):
        linfit.fit({"x": [1, 2], "y": [1]})


def test_a_true_or_false_target_is_1_and_0(write):
    table = pd.DataFrame({"x": [1, 2, 3, 4, 5], "won": pd.array([False, False, True, True, None])})
    for data in table, write("x,won\n1,FALSE\n2,false\n3,True\n4,TRUE\n5,\n"):
        model = linfit.load(io.BytesIO(linfit.fit(data).to_json()))
        assert (model.target, model.theta["x"]) == ("won", pytest.approx(0.4))
        assert model.score(data).rmse == pytest.approx(model.rmse)
    with pytest.raises(linfit.DataError, match="holds text"):
        linfit.fit(write("x,won\n" + "1,true\n2,false\n" * 6000 + "3,maybe\n"))


def test_an_ordered_categorical_keeps_its_order(tmp_path):
    levels = pd.CategoricalDtype(["unused", "d", "b", "c", "a"], ordered=True)
    table = survey().astype({"g": levels})
    table.to_parquet(tmp_path / "in.parquet")
    for data in table, tmp_path / "in.parquet", linfit.summarise(table, formula="y ~ g"):
        model = linfit.fit(data, formula="y ~ g")
        assert list(model.theta.index) == ["intercept", "g=b", "g=c", "g=a"]
        assert list(model.means("g").means.index) == list("dbca")


def test_digits_stored_as_text_are_labels_in_a_formula():
    table = survey().assign(area=lambda f: (1000 + f.firm % 3).astype(str))
    assert list(linfit.fit(table, formula="y ~ area").theta.index[1:]) == ["area=1001", "area=1002"]
    assert list(linfit.fit(table.astype(str), formula="y ~ area").theta.index[1:]) == ["area"]


def test_a_model_saves_by_the_extension(tmp_path):
    model = linfit.fit(survey(), keep_sums=True)
    for name in "m.txt", "m.md", "m.sums":
        model.save(tmp_path / name)
    assert linfit.load(tmp_path / "m.txt").theta.equals(model.theta)
    assert (tmp_path / "m.md").read_text().startswith("**Coefficients")
    assert linfit.load(tmp_path / "m.sums").rows == 300
    with pytest.raises(linfit.UsageError, match="keep_sums"):
        linfit.fit(survey()).save(tmp_path / "m.sums")


@parametrize_with_checks([LinfitRegressor()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_an_array_is_only_numbers():
    table = survey()
    x = np.column_stack([np.arange(1, 301), 20240101 + table.firm, table.x])
    ours, theirs = (kind().fit(x, table.y, table.w) for kind in (LinfitRegressor, LinearRegression))
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], 1e-6)
    assert_allclose(ours.predict(x), theirs.predict(x), 1e-8)
    assert ours.model_.std_err.notna().all()


def test_frames_with_text_and_dates_in_a_search():
    table = survey().assign(day=pd.date_range("2024-01-01", periods=300))
    x, y = table[["x", "g", "day"]], table.y
    search = GridSearchCV(LinfitRegressor(), {"ridge": [0.0, 1e9]}, cv=3).fit(x, y)
    assert search.best_params_ == {"ridge": 0}
    expected = linfit.fit(table, features="x,g,day", target="y")
    assert_allclose(search.best_estimator_.coef_, expected.theta[1:])
    pipelines = (
        make_pipeline(StandardScaler(), kind()) for kind in (LinfitRegressor, LinearRegression)
    )
    assert_allclose(*(cross_val_score(own, table[["x", "z"]], y) for own in pipelines))


def test_a_fit_loads_neither_scikit_learn_nor_matplotlib():
    script = "import linfit, sys; linfit.fit({'x': [1, 2, 4], 'y': [1, 3, 4]}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "matplotlib"} & set(loaded)
