"""The laws that let blocks be summed on any thread or machine."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from linfit.accumulate.assembly import Assembly
from linfit.accumulate.stats import Accumulation, SufficientStats
from linfit.data.columns import Column, Schema
from linfit.data.rows import Rows
from linfit.design.contrasts import lay_out
from linfit.design.encoding import EncodedBlock
from linfit.design.matrix import Encoder
from linfit.design.screening import Gaps
from linfit.design.spec import specify
from linfit.design.terms import Design, Variable
from linfit.options import FitOptions
from tests.oracles import survey

G, H = (Variable(name, categorical=True) for name in "gh")
DESIGN = Design(Variable("y"), ((), (Variable("x", centre=4.0),), (G,), (H,)))
FRAME = survey(rows=40)
SPEC = specify(Schema("", [Column("x", "number"), Column("y", "number")], False, 1), FitOptions())


def stats_of(positions, design=DESIGN, exact=True):
    part = FRAME.iloc[positions]
    labels = {name: pa.array(part[name].tolist(), pa.string()) for name in "gh"}
    rows = Rows({"x": 0, "y": 1}, part[["x", "y"]].to_numpy().T, labels)
    matrix = Encoder(design, ["x", "y"], with_target=True).encode(rows)
    block = EncodedBlock(rows, positions, matrix, Gaps(0, np.zeros(2, int)))
    return SufficientStats.of(block, replace(SPEC, design=design), Accumulation(exact))


@given(st.permutations(range(40)), st.integers(0, 40), st.integers(0, 40), st.booleans())
def test_any_split_and_grouping_gives_the_gram_matrix_of_the_dummies(order, cut, other, exact):
    pieces = np.split(np.array(order), sorted([cut, other]))
    a, b, c = (stats_of(piece, exact=exact) for piece in pieces)
    dummies = [FRAME["g"] == level for level in "bcd"] + [FRAME["h"] == "yes"]
    columns = np.array([np.ones(40), FRAME["x"] - 4, *dummies, FRAME["y"]], float)
    merge = SufficientStats.merge
    for stats in merge([merge([a, b]), c]), merge([a, merge([b, c])]), merge([c, b, a]):
        layout, _ = lay_out(DESIGN, [levels.labels for levels in stats.total.levels], False)
        assembly = Assembly.of(stats.total, layout)
        for gram in assembly.full(), assembly.pieces():
            assert_allclose(gram.times(np.eye(7)), columns @ columns.T, atol=1e-10)
        assert (stats.columns.used, *stats.columns.low) == (40, FRAME["x"].min(), FRAME["y"].min())


def test_other_centres_do_not_merge():
    moved = replace(DESIGN, target=Variable("y", centre=30.0))
    with pytest.raises(ValueError, match="centres"):
        SufficientStats.merge([stats_of(np.arange(9)), stats_of(np.arange(9), moved)])


@pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ x * g + z", "y ~ 0 + x + log(z)"])
@pytest.mark.parametrize("first_gap", [0, 5500])
def test_means_from_the_sums_are_those_of_a_filled_table(block_size, formula, first_gap):
    frame = survey(rows=6000).sort_values("z", ignore_index=True)
    frame.loc[3::11, "z"] = frame.loc[first_gap::7, "x"] = np.nan
    block_size(9000)
    options = {"formula": formula, "weights": "w", "cv": 3}
    model = linfit.fit(frame, missing="mean", **options)
    expected = linfit.fit(frame.fillna(frame[["x", "z"]].mean()), **options)
    np.testing.assert_allclose(model.table, expected.table, 1e-9)
    assert model.cv.rmse == pytest.approx(expected.cv.rmse)
