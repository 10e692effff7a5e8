"""Hold-outs, validation on a file and forward in time, and learning curves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

import linfit
from linfit.accumulate import splitting
from tests.oracles import codes, message, survey

OPTIONS = {"features": "x,z,g", "target": "y"}


def timed(rows=120):
    return survey(rows=rows).assign(t=np.arange(rows))


@pytest.mark.parametrize("more", [{}, {"ridge": "auto"}, {"se": "hc1"}, {"missing": "mean"}])
def test_a_holdout_in_time_is_the_latest_rows(more):
    table = timed().assign(z=lambda f: f.z.mask(f.t % 11 == 0)) if "missing" in more else timed()
    model = linfit.fit(table[::-1], time="t", holdout=0.25, **OPTIONS, **more)
    expected = linfit.fit(table[:90], time="t", **OPTIONS, **more)
    assert_allclose(model.table, expected.table, 1e-9)
    score = expected.score(table[90:])
    assert (model.holdout.rows, model.holdout.rmse, model.holdout.r2) == pytest.approx(
        (30, score.rmse, score.r2)
    )


@pytest.mark.parametrize(("counted", "rows"), [(100_000, 203), (10_000, 30_000)])
def test_a_holdout_goes_by_values_and_is_never_seen(monkeypatch, block_size, counted, rows):
    monkeypatch.setattr(splitting, "_COUNTED_ROWS", counted)
    block_size(rows * 5)
    table, options = survey(rows=rows), {"holdout": 0.3, "ridge": "auto", **OPTIONS}
    model, other = linfit.fit(table, **options), linfit.fit(table[::-1].iloc[:, ::-1], **options)
    assert model.rows_used + model.holdout.rows == rows
    assert model.holdout.rows == pytest.approx(0.3 * rows, rel=0.02)
    assert_allclose(model.theta, other.theta, 1e-9)
    total = model.rmse**2 * model.rows_used + model.holdout.rmse**2 * model.holdout.rows
    assert total == pytest.approx(np.square(table.y - model.predict(table)).sum())


def test_copies_of_a_row_are_shared_out():
    table = pd.DataFrame({"x": [0, 0, 1, 1] * 2500, "y": [0, 1, 1, 3] * 2500})
    model, whole = linfit.fit(table, holdout=0.1, learning_curve=True), linfit.fit(table)
    assert (model.holdout.rows, model.holdout.rmse) == (1000, pytest.approx(whole.rmse))
    assert_allclose(model.theta, whole.theta)
    assert [point.cv_rmse for point in model.learning_curve[-7:]] == pytest.approx(
        [whole.rmse] * 7, 0.02
    )
    assert_allclose(
        linfit.fit(table, alpha=0.01, batch_size=4, iterations=1000).theta, whole.theta, atol=0.2
    )


def test_an_error_that_grows_with_time_is_not_blamed_on_noise():
    table = timed(400).assign(y=lambda f: f.y + f.t / 10)
    model = linfit.fit(table, features="x", target="y", time="t", holdout=0.2, learning_curve=True)
    assert all("trend" in message(model, code) for code in ("overfit", "learning-curve"))


def test_a_level_that_is_only_held_out_is_not_scored():
    table = timed().assign(g=lambda f: f.g.mask(f.t > 115, "new"))
    model = linfit.fit(table, time="t", holdout=0.25, **OPTIONS)
    assert "g=new" not in model.theta
    assert model.holdout.unscored == 4
    assert "4 rows" in message(model, "cv-unscored")


def test_each_group_has_its_holdout():
    groups = linfit.fit(survey(), by="h", holdout=0.2, **OPTIONS)
    alone = linfit.fit(survey().query("h == 'no'"), holdout=0.2, **OPTIONS)
    assert groups["no"].holdout.rmse == pytest.approx(alone.holdout.rmse)


def test_folds_in_time_look_only_forward():
    table = timed(103)
    model = linfit.fit(
        table.sample(frac=1, random_state=0), features="x,z", target="y", time="t", cv=4
    )
    scores = cross_val_score(
        LinearRegression(),
        table[["x", "z"]],
        table.y,
        cv=TimeSeriesSplit(4),
        scoring="neg_mean_squared_error",
    )
    assert (model.cv.folds, model.cv.rmse) == (4, pytest.approx((-scores.mean()) ** 0.5))


@pytest.mark.parametrize("as_sums", [False, True])
def test_a_file_validates_and_chooses(as_sums):
    train, other = survey(1, 12), survey(2)
    data = linfit.summarise(train, features="x,z,w") if as_sums else train
    model = linfit.fit(data, features="x,z,w", cv=other, ridge="auto")
    assert (model.cv.rmse, model.cv.r2) == pytest.approx(
        (model.score(other).rmse, model.score(other).r2)
    )
    columns = ["x", "z", "w"]
    fits = (Ridge(value).fit(train[columns], train.y) for value in np.geomspace(1e-3, 1e4, 200))
    best = min(np.mean((own.predict(other[columns]) - other.y) ** 2) ** 0.5 for own in fits)
    assert model.cv.rmse == pytest.approx(best, 1e-3)


def test_a_file_chooses_the_degree_and_the_lasso(write):
    x = np.linspace(0, 4, 40)
    train, other = pd.DataFrame({"x": x, "y": x**3}), pd.DataFrame({"x": x, "y": 14.5 * x - 13})
    path = write(other.to_csv(index=False))
    assert list(linfit.fit(train, cv=path, degree="auto").theta.index) == ["intercept", "x"]
    assert linfit.fit(train, cv=train.assign(y=16.4), lasso="auto").theta["x"] == 0


def test_a_new_level_in_the_file_is_counted():
    other = survey(2).assign(g=lambda f: f.g.mask(f.index < 7, "new"))
    assert linfit.fit(survey(), cv=other, **OPTIONS).cv.unscored == 7
    assert linfit.fit(survey(), cv=other, ridge="auto", **OPTIONS).cv.unscored == 0


@pytest.mark.parametrize("rows", [40, 30_000])
def test_a_learning_curve_runs_from_a_few_rows_to_all(rows):
    table = survey(rows=rows)
    model = linfit.fit(table, learning_curve=True, **OPTIONS)
    first, *_, last = model.learning_curve
    assert first.rows < 20
    assert first.train_rmse < last.train_rmse < last.cv_rmse < first.cv_rmse
    assert (last.rows, last.cv_rmse) == (0.8 * rows, pytest.approx(model.cv.rmse))
    assert_allclose(model.table, linfit.fit(table, **OPTIONS).table)
    again = linfit.fit(table[::-1], learning_curve=True, **OPTIONS).learning_curve
    assert [point.rows for point in again] == [point.rows for point in model.learning_curve]


def test_the_learning_curve_says_what_would_help():
    few = linfit.fit(survey(rows=30), features="x,z,w", degree=4, learning_curve=True)
    many = linfit.fit(survey(rows=3000), features="z", learning_curve=True)
    assert "more rows would help" in message(few, "learning-curve")
    assert "more terms might" in message(many, "learning-curve")


def test_settings_side_by_side_are_the_single_fits():
    table = survey()
    found = linfit.compare(table, ridge=[0, 5], degree=[1, 3], **OPTIONS)
    assert list(found.models) == [f"degree {d}, ridge {r}" for d in (1, 3) for r in (0, 5)]
    for (degree, ridge), model in zip([(1, 0), (1, 5), (3, 0), (3, 5)], found.models.values()):
        assert_allclose(
            model.table, linfit.fit(table, degree=degree, ridge=ridge, **OPTIONS).table, 1e-7
        )
        assert model.cv.rmse > model.rmse
    lassos = linfit.compare(table, lasso=[0.1, "auto"], **OPTIONS).models
    assert_allclose(lassos["lasso auto"].theta, linfit.fit(table, lasso="auto", **OPTIONS).theta)
    assert "not-tested" not in codes(found)
