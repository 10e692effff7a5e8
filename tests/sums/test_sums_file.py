"""The sums file stays readable, small, and safe to open."""

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linfit
from tests.conftest import ROOT
from tests.oracles import survey

FIXTURE = Path(__file__).with_name("version_1.sums")  # never regenerated
CONTENT = FIXTURE.read_bytes()


def rewritten(change, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(FIXTURE) as old, zipfile.ZipFile(stream, "w", compression) as new:
        index = json.loads(old.read("linfit-sums.json"))
        change(index)
        new.writestr("linfit-sums.json", json.dumps(index))
        new.writestr("numbers.bin", old.read("numbers.bin"))
    return io.BytesIO(stream.getvalue())


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 3)):
            yield from places(value[key], (*path, key))


PLACES = list(places(json.loads(zipfile.ZipFile(FIXTURE).read("linfit-sums.json"))))[1:]


def test_version_1_opens_and_takes_new_rows():
    houses = ROOT / "sample_data/houses.csv"
    options = {"formula": "price ~ size * district + C(bedrooms) + age", "where": "age < 70"}
    assert_allclose(linfit.fit(FIXTURE).table, linfit.fit(houses, **options).table, 1e-9)
    with pytest.raises(linfit.DataError, match="already hold"):
        linfit.fit([FIXTURE, houses])


def test_size_does_not_depend_on_the_rows(tmp_path):
    sizes = []
    for rows in 500, 50_000:
        linfit.summarise(survey(rows=rows)).save(tmp_path / "a.sums")
        sizes.append((tmp_path / "a.sums").stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], 0.02)


def test_a_newer_file_says_so():
    with pytest.raises(linfit.ModelError, match="newer linfit"):
        linfit.load(rewritten(lambda index: index.update(version=2)))


def test_a_compressed_member_is_never_unpacked():
    with pytest.raises(linfit.ModelError, match="damaged"):
        linfit.load(rewritten(lambda _: None, zipfile.ZIP_DEFLATED))


@given(st.integers(50, len(CONTENT) - 1))
def test_a_cut_file_is_called_damaged(size):
    with pytest.raises(linfit.ModelError, match="damaged"):
        linfit.fit(io.BytesIO(CONTENT[:size]))


@given(st.integers(0, len(CONTENT) - 1))
def test_a_changed_byte_never_changes_the_answer(at):
    changed = CONTENT[:at] + bytes([CONTENT[at] ^ 16]) + CONTENT[at + 1 :]
    with suppress(linfit.LinfitError):
        assert linfit.fit(io.BytesIO(changed)).theta.equals(linfit.fit(FIXTURE).theta)


@given(st.sampled_from(PLACES), st.sampled_from([None, -1, 0, 10**12, 0.5, "x", [], {}, [[1]]]))
def test_a_changed_index_raises_only_linfits_errors(path, value):
    def change(index):
        for key in path[:-1]:
            index = index[key]
        index[path[-1]] = value

    with suppress(linfit.LinfitError):
        assert linfit.fit(rewritten(change)).rows_used > 0
