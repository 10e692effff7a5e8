import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit
from tests.oracles import survey


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ x"},
        {"formula": "y ~ x + I(x^2)", "weights": "1/x^2"},
        {"formula": "log(y) ~ log(x)"},
        {"formula": "y ~ 0 + sqrt(x)"},
    ],
)
def test_the_curve_and_its_band_meet_the_reading(options, interval):
    x = np.linspace(1, 20, 30)
    frame = pd.DataFrame({"x": x, "y": (90 - 5 * x + 0.05 * x * x) * (1 + 0.01 * np.sin(9 * x))})
    if "sqrt" in options["formula"]:
        frame["y"] = 15 * np.sqrt(x) + np.sin(9 * x)
    model, readings = linfit.fit(frame, **options), [25.0, 40.0, 60.0]
    found = model.predict(pd.DataFrame({"y": readings}), inverse=True, interval=interval)
    assert (found["lower"] < found["predicted_x"]).all()
    assert (found["predicted_x"] < found["upper"]).all()
    for column in found:
        forward = model.predict(pd.DataFrame({"x": found[column]}), interval=interval)
        meeting = forward[["predicted_y"] if column == "predicted_x" else ["lower", "upper"]]
        assert_allclose(meeting.sub(readings, axis=0).abs().min(axis=1), 0, atol=1e-9)


def test_each_doubt_has_its_cause():
    x = np.arange(-2.0, 6)
    model = linfit.fit(pd.DataFrame({"x": x, "y": x * x}), degree=2)
    found = model.predict(pd.DataFrame({"y": [16, 1, -3, None, 25]}), inverse=True, notes=True)
    assert_allclose(found["predicted_x"], [4, np.nan, np.nan, np.nan, 5])
    starts = ["", "two solutions", "no solution", "no value of y", ""]
    assert [note.split(",")[0] for note in found["notes"]] == starts
    with pytest.raises(linfit.UsageError, match="one numeric feature"):
        linfit.fit(survey()).predict(survey(), inverse=True)


def test_a_jump_meets_no_reading():
    x = np.arange(20.0)
    model = linfit.fit(pd.DataFrame({"x": x, "y": x + 10 * (x > 10)}), formula="y ~ x + I(x > 10)")
    found = model.predict(pd.DataFrame({"y": [5, 15, 25]}), inverse=True)
    assert_allclose(found, [5, np.nan, 15])


def test_a_flat_curve_has_no_limits_and_each_group_has_its_own_curve():
    frame = survey()
    flat = linfit.fit(frame, formula="y ~ z").predict(
        frame[:1], inverse=True, interval="prediction"
    )
    assert flat.iloc[0].isna().tolist() == [False, True, True]
    model = linfit.fit(frame, formula="y ~ x", by="h")
    found = model.predict(frame, inverse=True)
    assert_allclose(model.predict(frame.assign(x=found)), frame["y"])


def test_residuals_and_the_error_on_the_log_scale():
    frame = survey()
    model = linfit.fit(frame, formula="log(y) ~ x + g")
    found = model.predict(frame, residuals=True)
    assert_allclose(found["predicted_y"] + found["residual"], frame["y"])
    assert model.score(frame).log_rmse == pytest.approx(model.rmse)


def test_a_condition_may_leave_a_block_with_no_readings(block_size):
    frame = survey().sort_values("y")
    model = linfit.fit(frame, formula="y ~ x")
    block_size(600)
    found = model.predict(frame, inverse=True, interval="confidence", where="y > 40")
    expected = (frame["y"][frame["y"] > 40] - model.theta["intercept"]) / model.theta["x"]
    assert_allclose(found["predicted_x"], expected)
