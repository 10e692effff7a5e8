from fractions import Fraction

import numpy as np
import pytest

from linfit.linalg.double_double import Addends, DoubleDouble, SplitMatrix, add_parts, products


def exactly(parts):
    return sum(np.vectorize(Fraction, otypes=[object])(part) for part in parts)


@pytest.fixture
def columns():
    return np.random.default_rng(0).normal(3, 1, (3, 400)) * [[1e-9], [1], [1e15]]


def test_products_have_73_bits_however_the_rows_are_split(columns):
    truth = exactly([columns]) @ exactly([columns]).T
    found = add_parts([products(part, exact=True) for part in np.split(columns, [1, 150], axis=1)])
    assert np.abs(exactly(found) / truth - 1).max() < 2.0**-73


@pytest.mark.parametrize("repeats", [1, 150])  # enough for the sparse product to take over
def test_sums_by_group_have_80_bits(columns, repeats):
    groups = np.arange(400) % 2
    truth = np.array([exactly([columns[:, group::2]]).sum(axis=1) for group in (0, 1)]).T
    addends = Addends(np.tile(columns, repeats)[None], exact=True)
    found = addends.sum_by(np.tile(groups, repeats), 2)
    assert np.abs(exactly(found) / (repeats * truth) - 1).max() < 2.0**-80


def test_a_split_matrix_multiplies_to_90_bits(columns):
    gram, vector = products(columns, exact=True), np.array([1e9 / 3, 0.7, 1e-15 / 7])
    found = SplitMatrix(DoubleDouble(*gram)) @ DoubleDouble.of(vector)
    assert np.abs(exactly(found.parts) / (exactly(gram) @ exactly([vector])) - 1).max() < 2.0**-90
