import numpy as np
import pyarrow as pa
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
