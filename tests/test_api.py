import numpy as np
import pytest

import linfit
from tests.oracles import survey


def test_numpy_numbers_are_numbers():
    two = np.int64(2)
    model = linfit.fit(survey(), degree=two, cv=two, ridge=np.float32(1), iterations=99 * two)
    assert b'"folds": 2' in model.to_json()


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (np.ones((3, 2)), {}),
        ([], {}),
        (survey(), {"weights": np.ones(300)}),
        (survey(), {"degree": 1.5}),
        (survey(), {"method": "qr"}),
        (survey(), {"no_intercept": "false"}),
        (survey(), {"taget": "y"}),
    ],
)
def test_misuse_is_a_usage_error(data, options):
    with pytest.raises(linfit.UsageError):
        linfit.fit(data, **options)


@pytest.mark.parametrize("options", [{"method": "normal"}, {"se": "hc3"}, {"holdout": 0.2}])
def test_compare_refuses_what_only_fit_takes(options):
    with pytest.raises(linfit.UsageError, match=f"{next(iter(options))} is not an option"):
        linfit.compare(survey(), **options)


def test_durations_are_days_and_the_frame_is_untouched():
    frame = survey()[["x", "y"]]
    timed = frame.assign(x=frame["x"] * np.timedelta64(86_400 * 10**9, "ns"))
    np.testing.assert_allclose(linfit.fit(timed).theta, linfit.fit(frame).theta)
    assert timed["x"].dtype.kind == "m"
