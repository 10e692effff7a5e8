"""The whole input decides how it is read, whatever the order of its rows."""

import io
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linfit
from linfit.accumulate.passes import Threads
from linfit.data import columnar, dataset, evidence
from linfit.data.csv import file
from tests.oracles import codes, message

# Columns whose first rows, in this order, mislead.
TRAPS = {
    "thousands": [*map(str, range(900, 930)), *(f"1.{n:03}" for n in range(10))],
    "late decimals": [*map(str, range(35)), *(f"{n},5" for n in range(5))],
    "month first": [f"{m:02}/01/2020" for m in range(1, 13)] * 3 + ["01/13/2020"] * 4,
    "never settled": ["01/01/2020"] * 30 + ["02/01/2020"] * 10,
    "panel": [f"F{n}" for n in range(20)] * 2,
    "late identifier": ["a"] * 15 + [f"n{n}" for n in range(25)],
    "opens empty": [""] * 25 + [str(n * n) for n in range(15)],
    "opens with words": ["low"] * 20 + [str(n) for n in range(20)],
    "ends with words": ["1", "2"] * 10 + ["a", "b", "c", "d"] * 5,
    "not dates after all": [f"202401{d:02}" for d in range(1, 31)] + ["20240199"] * 10,
    "century": [f"15/03/{y}" for y in range(89, 49, -1)],
    "brand": ["Aral", "Shell"] * 12 + ["Total"] * 16,
}


@pytest.fixture(autouse=True)
def short_opening(monkeypatch):
    for module in file, columnar, dataset:
        monkeypatch.setattr(module, "OPENING_ROWS", 5)


def outcome(rows):
    try:
        model = linfit.fit(io.StringIO("v;x;y\n" + "".join(rows)))
    except linfit.DataError as error:
        return [flag for flag in ("--decimal", "--date-format", "--na") if flag in str(error)]
    return model.theta.to_dict() | {"rows": model.rows_used}


def rows_of(trap):
    return [f"{v};{i * i % 7};{i * 5 % 11}\n" for i, v in enumerate(TRAPS[trap])]


@given(st.sampled_from(list(TRAPS)), st.integers(0, 999), st.integers(20, 900))
def test_order_and_blocks_never_change_the_model(block_size, trap, seed, size):
    rows = rows_of(trap)
    block_size(1 << 20)
    expected = outcome(rows)
    block_size(size)
    for order in sorted(rows), rows[::-1], random.Random(seed).sample(rows, len(rows)):
        is_fit = isinstance(expected, dict)
        assert outcome(order) == (pytest.approx(expected, rel=1e-9) if is_fit else expected)


@pytest.mark.parametrize(
    ("trap", "expected"),
    [
        ("thousands", ["--decimal"]),
        ("never settled", ["--date-format"]),
        ("opens with words", ["--na"]),
        ("late identifier", ["intercept", "x", "rows"]),
        ("ends with words", ["intercept", "v=2", "v=a", "v=b", "v=c", "v=d", "x", "rows"]),
        ("brand", ["intercept", "v=Shell", "v=Total", "x", "rows"]),
    ],
)
def test_verdicts(trap, expected):
    assert list(outcome(rows_of(trap))) == expected


@pytest.mark.parametrize(
    ("trap", "read"),
    [
        ("late decimals", lambda v: float(v.replace(",", "."))),
        ("month first", lambda v: pd.Timestamp(v).timestamp() / 86_400),
        ("not dates after all", float),
        ("century", lambda v: pd.Timestamp(f"19{v[-2:]}-03-15").timestamp() / 86_400),
    ],
)
def test_values(trap, read):
    i, v = np.arange(40), np.array([read(cell) for cell in TRAPS[trap]])
    x = np.column_stack([np.ones(40), v - v.mean(), i * i % 7])
    assert outcome(rows_of(trap))["v"] == pytest.approx(np.linalg.lstsq(x, i * 5 % 11)[0][1])


def test_a_guess_that_holds_is_read_once(write, monkeypatch):
    passes, run = [], Threads.run
    monkeypatch.setattr(Threads, "run", lambda *given: passes.append(1) or run(*given))
    text = "".join(f"n{i},{'ab'[i % 2]},{i * i % 7},{i % 5}\n" for i in range(99))
    assert linfit.fit(write(f"name,g,x,y\n{text}Total,,999,999\n"), ridge=1).rows_used == 99
    assert len(passes) == 1


def test_a_pipe_too_long_to_keep_is_refused(monkeypatch, block_size):
    block_size(9000)
    monkeypatch.setattr(dataset, "OPTIONAL_SPOOL_BYTES", 0)
    text = "g,x,y\n" + "".join(f"F{i % 30_000},{i % 7},{i % 5}\n" for i in range(60_000))
    with pytest.raises(linfit.DataError, match=r"too long to keep.*--categorical g"):
        linfit.fit(io.StringIO(text))


def test_an_ill_conditioned_pipe_too_long_to_keep_has_no_answer(monkeypatch, block_size):
    block_size(9000)
    monkeypatch.setattr(dataset, "OPTIONAL_SPOOL_BYTES", 0)
    x = np.random.default_rng(0).integers(-999, 999, (2000, 150))
    x[:, -2] = x[:, 0] * 2**16 + x[:, 1] % 2
    with pytest.raises(linfit.NoAnswer, match="pipe that was too long"):
        linfit.fit(io.StringIO(pd.DataFrame(x).add_prefix("x").to_csv(index=False)))


@pytest.mark.parametrize(("single", "is_identifier"), [(0.4, False), (0.6, True)])
def test_identifiers_are_counted_from_a_bounded_sample(single, is_identifier):
    ones = int(100_000 * single)
    values = [f"v{i}" for i in range(ones)] + [f"w{i // 2}" for i in range(100_000 - ones)]
    parts = [evidence.Evidence.of(evidence.pa.array(values[k::3]), (), False) for k in range(3)]
    merged = evidence.Evidence.merge(parts)
    assert (len(merged.sample), merged.is_mostly_unique) == (evidence.SAMPLE_VALUES, is_identifier)


def test_subtotals_are_found_by_their_sums_across_blocks(write, block_size):
    block_size(40)
    groups = [[(k + i, k * i + 1) for i in range(6)] for k in range(1, 5)]
    text = "".join(
        "".join(f"s,{x},{y}\n" for x, y in rows) + "Total,{},{}\n".format(*np.sum(rows, axis=0))
        for rows in groups
    )
    model = linfit.fit(write(f"g,x,y\n{text}s,1,1\n"), features="x")
    assert model.rows_used == 25
    assert message(model, "total-row").startswith("Left out 4 rows of subtotals")


@pytest.mark.parametrize("second", ["\nYearly\nx,z,y\n", "\na,b,c\n", "Yearly,,\nx,z,y\n"])
@pytest.mark.parametrize("size", [30, 1 << 20])
def test_the_advice_for_a_second_table_works(write, block_size, second, size):
    block_size(size)
    first = "".join(f"{i},{i * i % 5},{i % 3}\n" + "\n" * (i == 2) for i in range(8))
    path = write(f"x,z,y\n{first}{second}" + "20,1,-4\n12,7,-1\n" * 20)
    with pytest.raises(linfit.DataError, match=r"second table.*--rows 8\b"):
        linfit.fit(path)
    assert linfit.fit(path, rows=8).theta.equals(linfit.fit(write(f"x,z,y\n{first}", "b")).theta)


@pytest.mark.parametrize(
    ("name", "cells", "terms"),
    [
        ("Serial No.", range(1, 9), ["x"]),
        ("row", [1, 2] * 4, ["row", "x"]),
        ("PassengerId", range(8), ["x"]),
        ("zip_code", [7, 9] * 4, ["zip_code=9", "x"]),
        ("grid", [7, 9] * 4, ["grid", "x"]),
        ("g", ["", "b", "a", "a"] * 2, ["g=b", "g=(blank)", "x"]),
    ],
)
def test_default_features_of_files_and_frames(write, name, cells, terms):
    text = f"{name},x,y,memo\n" + "".join(
        f"{c},{i**3 % 7},{i % 5},m{i}\n" for i, c in enumerate(cells)
    )
    for data in write(text), pd.read_csv(io.StringIO(text)):
        assert list(linfit.fit(data).theta.index) == ["intercept", *terms]


def test_named_labels(write):
    path = write("store_id,memo,y\n1,a,2\n1,b,3\n2,c,5\n2,d,7\n")
    assert "labels-guessed" in codes(linfit.fit(path))
    assert list(linfit.fit(path, formula="y ~ store_id").theta.index) == ["intercept", "store_id"]
    with pytest.raises(linfit.DataError, match="--categorical memo"):
        linfit.fit(path, formula="y ~ memo")
