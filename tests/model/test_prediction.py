import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linfit
from linfit.options import PredictOptions
from tests.oracles import survey


@pytest.mark.parametrize(("interval", "prefix"), [("confidence", "mean"), ("prediction", "obs")])
def test_weighted_intervals(interval, prefix):
    frame, new = survey(), survey(seed=1, rows=12)
    model = linfit.fit(frame, formula="y ~ x * g + I(x^2)", weights="w")
    peer = smf.wls("y ~ x * g + I(x**2)", frame, weights=frame["w"]).fit()
    expected = peer.get_prediction(new, weights=new["w"]).summary_frame(alpha=0.1)
    columns = ["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]
    assert_allclose(model.predict(new, interval=interval, level=0.9), expected[columns], 1e-9)


@pytest.mark.parametrize(
    ("function", "undo"), [("log", np.exp), ("log10", lambda v: 10**v), ("sqrt", np.square)]
)
def test_a_transformed_target_comes_back_in_its_own_units(function, undo):
    frame = survey()
    predicted = linfit.fit(frame, formula=f"{function}(y) ~ x").predict(frame)
    assert predicted.name == "predicted_y"
    assert_allclose(predicted, undo(smf.ols(f"np.{function}(y) ~ x", frame).fit().fittedvalues))


def test_every_row_keeps_its_place_and_its_cause():
    train = pd.DataFrame({"a": [1, 2, 3, 4, 5, 6], "g": list("ppqqpq"), "y": [2, 4, 7, 9, 10, 13]})
    model = linfit.fit(train.assign(b=2 * train["a"]), target="y")
    new = pd.DataFrame(
        {"g": list("pzqpp"), "B": [4, 4, 4, 40, 6], "a": [2, 2, None, 20, 2]}, index=list("vwxyz")
    )
    with pytest.warns(linfit.LinfitWarning) as caught:
        result = model.predict(new, notes=True)
    assert_allclose(result["predicted_y"], [4, np.nan, np.nan, 40, 4])
    assert result["notes"].to_dict() == {
        "v": "",
        "w": "unseen level of g",
        "x": "missing a",
        "y": "a outside the training range; b outside the training range",
        "z": "not estimable",
    }
    assert [str(w.message).split(":")[0] for w in caught] == ["unpredicted", "not-estimable"]
    assert "'z'" in str(caught[0].message)


def test_under_ridge_an_unseen_level_adds_nothing_but_is_counted():
    model = linfit.fit(pd.DataFrame({"g": list("aabb"), "y": [1, 3, 7, 9]}), ridge=1)
    with pytest.warns(linfit.LinfitWarning, match="unseen-level"):
        assert model.predict(pd.DataFrame({"g": ["new"]})).tolist() == pytest.approx([5])


def test_the_training_mean_fills_new_gaps():
    model = linfit.fit(pd.DataFrame({"x": [1, 2, 6], "y": [3, 5, 13]}), missing="mean")
    assert model.predict(pd.DataFrame({"x": [np.nan]})).tolist() == pytest.approx([7])


def test_predictions_lose_no_digits_to_raw_powers():
    years = np.arange(2000.0, 2025)
    frame = pd.DataFrame({"year": years, "y": (years - 2010) ** 5 / 7})
    assert_allclose(linfit.fit(frame, degree=5).predict(frame), frame["y"], atol=1e-9)


def test_score(block_size):
    model, new = linfit.fit(survey(), formula="y ~ x + g"), survey(seed=2)
    errors = new["y"] - smf.ols("y ~ x + g", survey()).fit().predict(new)
    block_size(900)
    score, mean_square = model.score(new), np.mean(errors**2)
    assert_allclose(
        [score.rmse, score.mae, score.r2, score.cost, score.rows],
        [
            mean_square**0.5,
            errors.abs().mean(),
            1 - mean_square / np.var(new["y"]),
            mean_square / 2,
            300,
        ],
    )


def test_training_settles_what_a_short_file_leaves_ambiguous(write):
    train = "day;mass;y\n13/01/2024;1,5;1\n14/02/2024;2,5;5\n20/02/2024;0,5;2\n15/03/2024;7;9\n"
    model = linfit.fit(write(train))
    meant = pd.DataFrame({"day": pd.to_datetime(["2024-02-01"]), "mass": [1.234]})
    for text in "day;mass\n01/02/2024;1,234\n", "mass,day\n1.234,2024-02-01\n":
        assert_allclose(model.predict(write(text, "new.csv")), model.predict(meant))


@pytest.mark.parametrize(("trained", "new"), [("True", "TRUE"), ("2", "2.0"), ("", "NA")])
def test_levels_match_as_other_programs_respell_them(write, trained, new):
    model = linfit.fit(write(f"g,y\n{trained},5\n{trained},7\nx,1\nx,3\n"), categorical="g")
    assert model.predict(write(f"g\n{new}\nx\n", "new.csv")).tolist() == pytest.approx([6, 2])


def test_a_missing_label_is_not_a_level_in_another_case(write):
    model = linfit.fit(write("ion,y\nNa,5\nNa,7\nK,1\nK,3\n"))
    assert model.predict(write("ion\nNA\nNa\n", "new.csv")).isna().tolist() == [True, False]


def test_a_file_and_pandas_agree_on_the_missing_level(write):
    path = write("g,y\nNA,5\nNA,7\nx,1\nx,3\n")
    assert linfit.fit(path).predict(pd.read_csv(path)).tolist() == pytest.approx([6, 6, 2, 2])


def test_a_level_that_sounds_like_a_total_is_predicted(write):
    model = linfit.fit(write("g,y\nmean,5\nmean,7\nx,1\nx,3\n"))
    assert model.predict(write("g\nx\nmean\n", "new.csv")).tolist() == pytest.approx([2, 6])


def test_missing_markers_hold_at_prediction(write):
    model = linfit.fit(write("x,y\n1,2\n2,4\n-999,5\n4,9\n"), na=-999)
    assert model.predict(write("x\n-999\n1\n", "new.csv")).isna().tolist() == [True, False]


def test_conventions_that_clash_with_the_new_file_settle_nothing(write):
    model = linfit.fit(
        write("day,x,y\n1/13/2024,1.5,1\n2/14/2024,3,4\n3/1/2024,2,2\n4/2/2024,7,7\n")
    )
    for text, option in ("2024-02-01;1,250", "--decimal"), ("01.02.2024;1", "--date-format"):
        with pytest.raises(linfit.DataError, match=option):
            model.predict(write(f"day;x\n{text}\n", "new.csv"))


def test_codes_stay_categories_in_new_data(write):
    model = linfit.fit(write("zip,y\n01,1\n01,3\n1,4\n1,6\n"), categorical="zip")
    assert model.predict(write("zip\n1\n01\n", "new.csv")).tolist() == pytest.approx([5, 2])


@pytest.mark.parametrize("text", ["2,5\n", "0,2,5\n"])
def test_headerless_input_matches_by_position(write, text):
    model = linfit.fit(write("1,0,0\n3,1,0\n11,0,1\n13,1,1\n"), target=1)
    assert model.predict(write(text, "new.csv")).tolist() == pytest.approx([55])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("x\n1\n", "lacks 1 column needed here: z"),
        ("1,2\n", "no header"),
        ("x,z\n1,lots\n", "line 2, column z"),
    ],
)
def test_input_that_cannot_be_matched(write, text, complaint):
    with pytest.raises(linfit.DataError, match=complaint):
        linfit.fit(survey(), formula="y ~ x + z").predict(write(text))


def test_ridge_has_no_intervals():
    with pytest.raises(linfit.UsageError, match="ridge"):
        linfit.fit(survey(), ridge=1).predict(survey(), interval="confidence")


def test_only_a_sure_total_loses_its_place(write):
    model = linfit.fit(write("x,y\n1,2\n2,4\n4,8\n"))
    for label, expected in ("Total Wine", [2, 10]), ("All", [2, 10]), ("Total", [2]):
        path = write(f"shop,x\nAldi,1\n{label},5\n", "new.csv")
        assert model.predict(path).tolist() == pytest.approx(expected)


def test_a_blank_last_column_shifts_no_other(write):
    model = linfit.fit(write("7,1,5\n5,2,1\n10,3,4\n11,4,2\n19,5,9\n"), target=1)
    assert model.predict(write("7,1,\n5,2,\n", "new.csv")).isna().all()


def test_the_date_format_of_training_holds(write):
    path = write("d,y\n24/01/05,5\n24/01/07,7\n24/01/08,8\n")
    model = linfit.fit(path, date_format="%y/%m/%d")
    assert model.predict(write("d\n24/01/20\n", "new.csv")).tolist() == pytest.approx([20])


def test_two_columns_of_a_needed_name(write):
    model = linfit.fit(write("x,y\n1,2\n2,4\n4,9\n"))
    with pytest.raises(linfit.DataError, match=r"new\.csv: several columns"):
        model.predict(write("x,x\n1,2\n", "new.csv"))


@pytest.mark.parametrize(("sign", "new"), [("{}%", "0.5"), ("${}", "¥5"), ("{}", "5%")])
def test_units_must_be_those_of_training(write, sign, new):
    model = linfit.fit(write("x,y\n" + "".join(f"{sign.format(i)},{i * i}\n" for i in (1, 2, 4))))
    with pytest.raises(linfit.DataError, match=f"line 2, column x: '{new}'"):
        model.predict(write(f"x\n{new}\n", "new.csv"))


def test_the_century_of_training_holds(write):
    model = linfit.fit(write("d,y\n15/03/62,0\n15/03/66,1461\n15/03/74,4383\n"))
    assert model.predict(write("d\n15/03/58\n", "new.csv")).tolist() == pytest.approx([-1461])


LINE = pd.DataFrame({"x": [1, 2, 3, 4], "y": [3, 5.5, 6.5, 9]})
DAYS = pd.DataFrame({"t": pd.date_range("2024-03-01", periods=4), "y": LINE.y})


def notices(model, new, scoring=False, **options):
    prediction = model.stream(new, PredictOptions(**options), scoring)
    prediction.score() if scoring else list(prediction.batches(id))
    return {notice.code: notice for notice in prediction.notices()}


def test_a_number_is_no_date(write):
    for trained in DAYS, write(DAYS.to_csv(index=False)):
        for new in write("t\n45353\n", "new.csv"), pd.DataFrame({"t": [45353]}):
            with pytest.raises(linfit.DataError, match="'45353' is not a date"):
                linfit.fit(trained).predict(new)


@pytest.mark.parametrize(
    ("trained", "value", "level"),
    [
        (LINE, 5, "note"),
        (LINE, -999, "warning"),
        (LINE, 40, "warning"),
        (LINE.assign(x=1000 * LINE.x), -999, "warning"),
        (DAYS, "2031-01-01", "note"),
        (DAYS, "1900-01-01", "warning"),
    ],
)
def test_how_far_outside(trained, value, level):
    for by in None, "g":
        model = linfit.fit(trained.assign(g="a"), features=trained.columns[0], target="y", by=by)
        found = notices(model, pd.DataFrame({trained.columns[0]: [value], "g": "a"}))[
            "extrapolation"
        ]
        assert (found.level, str(value) in found.message) == (level, level == "warning")


def test_a_column_that_is_mostly_filled_in():
    model = linfit.fit(LINE, missing="mean")
    for cells, level in ([1, 2, None], "note"), ([1, None, None], "warning"):
        assert notices(model, pd.DataFrame({"x": cells}))["values-filled"].level == level


def test_a_blank_taken_for_na_and_a_misspelt_level(write):
    model = linfit.fit(write("g,y\nNA,1\nNA,2\nEurope,11\nEurope,12\n"))
    found = notices(model, write("g,k\n,1\neurope,1\n", "new.csv"))
    assert found["missing-level"].level == "warning"
    assert "near 'Europe'" in found["unpredicted"].message
    assert "--ridge" not in found["unpredicted"].message


def test_the_model_keeps_its_condition(tmp_path, write):
    linfit.fit(survey(), features="x", where='g == "a" and z > -99').save(tmp_path / "m.json")
    model, unlike = linfit.load(tmp_path / "m.json"), (survey().g != "a").sum()
    assert f"{unlike} rows" in notices(model, survey())["outside-where"].message
    for new in survey()[["x"]], write("x,g,z\n1,a,1\n1,b,2\n1,a,oops\n"):
        assert "unpredicted" not in notices(model, new)


def test_no_interval_at_an_infinite_weight():
    model, new = linfit.fit(LINE, weights="1/x^2"), pd.DataFrame({"x": [0.0]})
    assert "no-interval" in notices(model, new, interval="prediction")
    assert model.predict(new, interval="prediction").isna().to_numpy().tolist() == [
        [False, True, True]
    ]


def test_a_score_worse_than_the_mean():
    model = linfit.fit(LINE)
    assert "poor-score" in notices(model, LINE.assign(y=LINE.y[::-1].to_numpy()), scoring=True)
    assert "poor-score" not in notices(model, LINE, scoring=True)
