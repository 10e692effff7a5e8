import pickle

import pytest
from numpy.testing import assert_allclose

import linfit
from linfit.comparing import sweep
from tests.oracles import exact_theta, message, random_frame


def test_each_run_says_how_it_ended():
    frame = random_frame(0)
    result = linfit.compare(frame, alpha=[0.3, 1e-4, 5], iterations=2000)
    normal, tuned, good, slow, diverged = result.methods
    statuses = ["solved", "converged", "converged", "not-converged", "diverged"]
    assert [run.status for run in result.methods] == statuses
    for run in normal, tuned, good:
        assert_allclose(
            run.coefficients, exact_theta([[1] * 40, *frame.to_numpy().T[:-1]], frame["y"]), 1e-7
        )
    assert slow.digits < 1 < 8 < good.digits
    assert diverged.digits == 0
    assert linfit.compare(frame, alpha=5).methods[-1].coefficients is None
    assert diverged.cost_history[-1] > diverged.cost_history[0]
    assert "Use the normal equation" in result.verdict
    assert "α=5: Descent diverges" in result.verdict


def test_a_bad_rate_is_refused():
    with pytest.raises(linfit.UsageError, match="--alpha"):
        linfit.compare(random_frame(0), alpha=[0.1, -1])


def test_the_sweep_solves_each_width_both_ways(monkeypatch):
    monkeypatch.setattr(sweep, "WIDTHS", (5, 40))
    result = linfit.sweep()
    assert [timing.features for timing in result.sweep] == [5, 40]
    assert all(timing.digits >= 8 for timing in result.sweep)


def test_the_sweep_admits_noise():
    times = {10: (1, 9), 100: (5, 5.1), 1000: (9, 1)}
    timings = [sweep._best([sweep.Timing(1, n, *pair, 9, 9)]) for n, pair in times.items()]
    assert "between 10 and 1,000 features. At 100 features, noise" in sweep._verdict(timings)


def test_a_rate_near_its_bound_is_to_be_lowered():
    frame = random_frame(0, features=1)
    model = linfit.fit(frame, alpha=1.999, iterations=50)
    assert "a lower rate, such as --alpha 1" in message(model, "not-converged")
    assert "a lower rate" in message(linfit.fit(frame, alpha=1.999), "slow-descent")


def test_a_divergence_can_be_sent_to_another_process():
    with pytest.raises(linfit.NoAnswer) as caught:
        linfit.fit(random_frame(0), alpha=9)
    assert "diverges" in str(pickle.loads(pickle.dumps(caught.value)))
