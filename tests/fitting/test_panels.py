"""Eliminated and absorbed levels, against explicit dummies."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import linfit
from linfit.fitting.plan import Plan
from linfit.linalg import schur
from tests.oracles import codes, message, survey

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")


def panel(seed=0, rows=900, islands=1):
    """Unbalanced. Workers of one island never meet the firms of another."""
    random = np.random.default_rng(seed)
    worker = random.integers(0, 130, rows)
    firm = random.integers(0, 110 // islands, rows) * islands + worker % islands
    x, z = random.normal(size=(2, rows)) + np.sin(worker)
    frame = pd.DataFrame({"worker": worker, "firm": firm, "x": x + 100, "z": z})
    frame = frame.assign(t=random.integers(0, 30, rows), w=random.uniform(0.5, 2, rows))
    frame["y"] = x - z + np.cos(worker) + firm % 3 + random.normal(size=rows) * (1 + z * z)
    return frame[frame.groupby("worker").x.transform("size") > 2].reset_index(drop=True)


@pytest.fixture
def small_limits(monkeypatch):
    def shrink(normal=3000, exact=128):
        for name, value in ("SMALL", 20), ("NORMAL", normal), ("EXACT", exact):
            monkeypatch.setattr(Plan, f"{name}_COLUMNS", value)

    return shrink


@pytest.mark.parametrize("exact", [0, 128])
@pytest.mark.parametrize("formula", ["y ~ x + z + C(worker)", "y ~ z + x * C(t)"])
@pytest.mark.parametrize(
    "options", [{}, {"se": "hc1"}, {"se": "hc3"}, {"cluster": "firm"}, {"cluster": "t"}, {"cv": 4}]
)
def test_elimination_changes_no_figure(small_limits, block_size, formula, options, exact):
    frame = panel()
    whole = linfit.fit(frame, formula=formula, weights="w", **options)
    small_limits(exact=exact), block_size(6000)
    model = linfit.fit(frame, formula=formula, weights="w", **options)
    assert "eliminated" in model.method_reason
    assert_allclose(model.table[["theta", "std_err"]], whole.table[["theta", "std_err"]], 1e-7)
    assert (model.cv is not None) == ("cv" in options)
    assert model.cv is None or vars(model.cv) == pytest.approx(vars(whole.cv))


@pytest.mark.parametrize("steps", [1, 12])  # the banded factor, and conjugate gradients
@pytest.mark.parametrize("islands", [1, 3])
@pytest.mark.parametrize("options", [{}, {"se": "hc1"}, {"cluster": "t"}])
def test_two_large_categories(small_limits, monkeypatch, islands, options, steps):
    frame, formula = panel(1, islands=islands), "y ~ x + z + C(worker) + C(firm)"
    whole = linfit.fit(frame, formula=formula, weights="w", **options)
    small_limits(normal=50), monkeypatch.setattr(schur, "_TRIAL_STEPS", steps)
    model = linfit.fit(frame, formula=formula, weights="w", **options)
    assert (model.rank, model.redundant) == (whole.rank, whole.redundant)
    assert_allclose(model.theta, whole.theta, atol=1e-7)
    assert_allclose(model.std_err[:3], whole.std_err[:3], 1e-8)
    crossed = frame.assign(firm=np.roll(frame["firm"], 1))
    assert model.predict(crossed, notes=True)["notes"].equals(
        whole.predict(crossed, notes=True)["notes"]
    )
    with pytest.raises(linfit.UsageError, match="leverage"):
        linfit.fit(frame, formula=formula, se="hc3")


@pytest.mark.parametrize("normal", [50, 3000])
@pytest.mark.parametrize("se", ["classic", "hc1"])
def test_absorbed_levels_are_dummies_that_are_not_listed(small_limits, tmp_path, normal, se):
    small_limits(normal)
    frame = panel(2, rows=1500)
    model = linfit.fit(frame, features="x,z", absorb=["worker", "firm"], weights="w", se=se)
    peer, bare = (
        smf.wls(f"y ~ {terms} C(worker) + C(firm)", frame, weights=frame["w"])
        for terms in ("x + z +", "")
    )
    peer = peer.fit(cov_type="HC1" if se == "hc1" else "nonrobust")
    assert_allclose(model.table[["theta", "std_err"]].T, [peer.params[-2:], peer.bse[-2:]], 1e-8)
    assert model.within_r2 == pytest.approx(1 - peer.ssr / bare.fit().ssr)
    assert model.absorbed == {"worker": frame["worker"].nunique(), "firm": 110}
    model.save(tmp_path / "m.json")
    assert_allclose(linfit.load(tmp_path / "m.json").predict(frame), peer.fittedvalues, atol=1e-7)


# Generated. It has rows that are alone in a level, and others that become so.
LONELY = """
a,b,c,x,w,y,k 25,7,1,1.5,3,6.16,8 4,2,6,0.26,2,-0.1,1 7,6,6,-1.23,1,1.97,2 1,6,4,0,2,-0.13,0
2,6,9,1.51,1,0.3,0 23,1,5,-0.48,1,4.32,7 11,3,1,0.8,3,3.26,3 14,3,3,-0.97,2,0.84,4
18,6,6,0.69,3,1.4,6 19,4,3,-0.96,3,2.2,6 1,6,7,-1.23,3,-0.46,0 21,3,3,-0.96,2,3.18,7
21,1,3,-0.87,2,3.23,7 10,4,1,-0.91,1,1.65,3 22,5,9,0.74,3,3.95,7 14,1,2,0.07,3,3.97,4
10,1,8,-0.32,1,1.67,3 7,6,6,-1.09,2,1.02,2 9,4,1,-1.02,1,1.81,3 15,5,2,-0.77,3,2.45,5
21,5,7,-1.12,3,2.2,7 5,4,7,-0.45,1,1.71,1 9,6,4,0.47,1,0.27,3 25,5,9,-1.18,2,3.28,8
14,4,8,1.47,1,4.01,4 5,4,3,-1.31,1,-0.48,1 5,1,5,-0.1,3,1.92,1 2,5,3,2.37,2,2.91,0
10,5,4,0.89,3,3.3,3 25,6,2,-0.25,1,4.68,8 12,1,1,-0.87,3,1.28,4 15,1,7,0.58,1,4.28,5
1,3,9,-0.01,3,1.34,0 20,6,2,-0.37,3,1.23,6 3,2,2,0.32,2,1.49,1 6,2,3,-0.49,1,1.08,2
10,3,1,2.66,2,4.23,3 10,6,2,1.68,1,4.63,3 6,2,3,0.78,1,1.59,2 15,4,3,0.71,3,3.43,5
20,3,3,-0.54,2,4.32,6 20,5,8,0.89,2,6.61,6 12,2,9,-0.35,3,2.32,4 25,2,2,-1.01,1,3.57,8
23,1,8,1.88,1,5.29,7 6,3,4,-0.93,3,-0.06,2 25,3,5,-0.29,2,3.77,8 8,2,9,-0.61,1,0.73,2
12,2,5,-0.95,3,1.84,4 25,5,7,0.6,3,4.75,8 23,2,5,-1.52,1,5.73,7 24,5,6,-0.21,3,4.75,8
6,4,4,-0.57,2,1.76,2 7,5,2,-1.39,1,-2.28,2 19,4,1,-0.07,2,4.47,6 10,6,3,-0.43,2,0.25,3
6,1,8,-0.59,2,1.53,2 24,3,9,0.98,1,6.18,8 14,2,6,0.53,2,2.92,4 2,3,1,-0.09,1,1.63,0
"""


@pytest.mark.parametrize(
    ("options", "error", "p"),
    [  # from fixest 0.14: feols(y ~ x | a + b, weights = ~w, vcov = ...)
        ({}, 0.199273398748, 9.27155963727e-05),
        ({"se": "hc1"}, 0.183368293477, 3.05561090802e-05),
        ({"cluster": "a"}, 0.182724993081, 0.000194583394268),
        ({"cluster": "c"}, 0.159922235636, 0.000515091522823),
        ({"cluster": "k"}, 0.184527349281, 0.00127790172328),
        ({"cluster": "a,c"}, 0.167660077343, 0.000699308270241),
        ({"cluster": ["a", "b"]}, 0.163472106328, 0.00277996441984),
    ],
)
def test_absorbed_errors_are_fixests(options, error, p):
    data = io.StringIO("\n".join(LONELY.split()))
    model = linfit.fit(data, target="y", features="x", absorb="a,b", weights="w", **options)
    assert_allclose(model.table.loc["x"].iloc[[0, 1, 3]], [0.894269000259, error, p], 1e-8)
    assert model.within_r2 == pytest.approx(0.393808917302)


@pytest.mark.parametrize("options", [{}, {"method": "gd"}, {"absorb": "worker"}])
@pytest.mark.parametrize("normal", [50, 3000])
def test_what_is_constant_within_levels_is_left_out(small_limits, options, normal):
    small_limits(normal)
    frame = panel().assign(
        born=lambda f: 1950 + np.sqrt(f["worker"]), team=lambda f: f["worker"] % 3
    )
    model = linfit.fit(frame, formula="y ~ born + C(team) + x + C(worker)", **options)
    assert model.redundant == ["born", "team=1", "team=2"]
    assert model.theta["x"] == pytest.approx(smf.ols("y ~ x + C(worker)", frame).fit().params["x"])
    assert "--drop born,team" in message(model, "redundant")


@pytest.mark.parametrize("lags", [0, 3, 40, None])
def test_newey_west_across_blocks(block_size, lags):
    frame = panel(rows=500)
    block_size(900)
    model = linfit.fit(frame, formula="y ~ x + z", se="hac", lags=lags)
    settings = {"maxlags": 5 if lags is None else lags, "use_correction": True}
    assert_allclose(
        model.std_err, smf.ols("y ~ x + z", frame).fit(cov_type="HAC", cov_kwds=settings).bse
    )
    assert model.lags == settings["maxlags"]


def test_ridge_beside_eliminated_levels(small_limits):
    whole = linfit.fit(panel(), formula="y ~ x + C(worker)", ridge="auto")
    small_limits()
    model = linfit.fit(panel(), formula="y ~ x + C(worker)", ridge="auto")
    assert model.ridge == whole.ridge
    assert_allclose(model.theta, whole.theta, 1e-9)


def test_every_way_of_writing_no_cluster_is_one_cluster():
    frame = panel().assign(t=lambda f: f["t"].astype(str).replace({"0": "", "1": "NA", "2": "?"}))
    model = linfit.fit(frame, features="x", cluster="t", na="?")
    assert model.clusters == {"t": 28}
    assert "missing-level" in codes(model)


def test_nested_absorbed_effects_beside_a_test_or_a_penalty():
    nested, plain = ({"formula": f"y ~ x | {effects}"} for effects in ("g + g:h", "g:h"))
    assert linfit.fit(survey(), **nested).test("x").f == pytest.approx(
        linfit.fit(survey(), **plain).test("x").f
    )
    assert_allclose(*(linfit.fit(survey(), ridge=5, **own).theta for own in (nested, plain)))
