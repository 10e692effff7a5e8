import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linfit.design import labels


@given(st.lists(st.text("abé", max_size=3), min_size=2))
def test_equal_labels_get_one_number_in_whichever_bucket(monkeypatch, texts):
    monkeypatch.setattr(labels, "_MANY", 1)
    monkeypatch.setattr(labels, "_RUN", 4)
    codes, distinct = labels.number_labels(pa.array(texts).slice(1))
    assert np.array(distinct.to_pylist())[codes].tolist() == texts[1:]
    assert len(distinct) == len(set(texts[1:]))


LABELS = st.text("ab\0é", max_size=4)


@given(st.lists(LABELS, unique=True), st.lists(LABELS))
def test_the_index_finds_what_a_list_would(known, sought):
    index = labels.LabelIndex(pa.array(["skipped", *known]).slice(1))
    found = index.find(pa.array(["skipped", *sought]).slice(1))
    assert found.tolist() == [known.index(text) if text in known else -1 for text in sought]


@pytest.mark.parametrize("known", [["a"], ["a", "b"]])
def test_the_index_checks_the_text_behind_a_fingerprint(monkeypatch, known):
    monkeypatch.setattr(labels, "hashed", lambda texts: np.zeros(len(texts), np.uint64))
    assert labels.LabelIndex(pa.array(known)).find(pa.array(["00", "a"])).tolist() == [-1, 0]
