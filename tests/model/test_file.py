import io
import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import linfit
from tests.oracles import survey

# Saved by the first release, and never to be regenerated: later releases must still open it.
VERSION_1 = Path(__file__).with_name("version_1.json")
NEW = pd.DataFrame({"size": [1650], "age": [12], "bedrooms": [None], "district": ["Harbour"]})


def loaded(document):
    return linfit.load(io.BytesIO(json.dumps(document).encode()))


@pytest.mark.parametrize(
    "options", [{"formula": "log(y) ~ x * g + I(x^2)", "cv": 3}, {"alpha": 0.3}, {"ridge": 2}]
)
def test_a_model_survives_saving_whole(tmp_path, options):
    model = linfit.fit(survey(), **options)
    model.save(tmp_path / "a.json")
    again = linfit.load(tmp_path / "a.json")
    again.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert again.table.equals(model.table)
    assert again.predict(survey(1)).equals(model.predict(survey(1)))


def test_equal_fits_give_equal_files(tmp_path, block_size):
    block_size(600)
    for name in "ab":
        linfit.fit(survey()).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_version_1_opens_and_predicts():
    document, model = json.loads(VERSION_1.read_text()), linfit.load(VERSION_1)
    theta, bedrooms = document["theta"], document["recipe"]["design"]["fills"]["bedrooms"]
    by_hand = (
        theta["intercept"]
        + (theta["size"] + theta["size:district=Harbour"]) * 1650
        + theta["size^2"] * 1650**2
        + theta["sqrt(age)"] * 12**0.5
        + theta["bedrooms"] * bedrooms
        + theta["district=Harbour"]
    )
    predicted, lower, upper = model.predict(NEW, interval="prediction").iloc[0]
    assert model.theta.to_dict() == theta
    assert model.std_err.to_dict() == document["std_err"]
    assert predicted == pytest.approx(2.718281828459045**by_hand)
    assert lower < predicted < upper
    assert lower * upper == pytest.approx(predicted**2)


def test_version_1_reads_cells_as_it_did(write):
    """Its levels 1 and 1.0 differ, its eight digits are a number, and its 62 is 2062."""
    model = linfit.load(VERSION_1.with_name("version_1_spellings.json"))
    theta, days = model.theta, (pd.Timestamp("2062-03-15") - pd.Timestamp("1970-01-01")).days
    base = theta["intercept"] + theta["n"] * 20240115 + theta["d"] * days
    new = write("k,n,d\n1,20240115,15/03/62\n1.0,20240115,15/03/62\n")
    assert model.predict(new).tolist() == pytest.approx([base, base + theta["k=1.0"]])


@pytest.mark.parametrize(
    ("name", "as_released"),
    [
        ("version_2", [3.7915877085623357, 0.11302708517490156, 4.365929901671127]),
        ("version_2_absorbed", [2.417219687877089, -0.07320109399916663, 4.7289739169895215]),
        ("version_2_groups", [4.002748604137494, 1.564527809687919, 4.555918323230417]),
    ],
)
def test_version_2_predicts_as_it_did(write, tmp_path, name, as_released):
    """Saved by 0.2.0 from generated rows; 1.5 and 1.50 are two levels. Never regenerate them."""
    new = write("dose,firm,x\n1.5,f0,1\n1.50,f5,-1\n3.0,f2,0.5\n")
    model = linfit.load(VERSION_1.with_name(f"{name}.json"))
    model.save(tmp_path / "again.json")
    for one in model, linfit.load(tmp_path / "again.json"):
        assert one.predict(new).tolist() == pytest.approx(as_released, rel=1e-14)


def test_the_order_of_keys_does_not_matter():
    shuffled = json.loads(json.dumps(json.loads(VERSION_1.read_text()), sort_keys=True))
    assert loaded(shuffled).table.equals(linfit.load(VERSION_1).table)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda text: text.replace('"version": 1', '"version": 9'), "newer linfit"),
        (lambda text: text.replace('"function":"sqrt"', '"function":"eval"'), "damaged"),
        (lambda text: text[:200], "cut short"),
        (lambda text: "size,price\n1,2\n", "not a linfit model"),
        (lambda text: "{}", "not a linfit model"),
        (lambda text: "", "empty"),
    ],
)
def test_what_is_not_a_good_model(write, change, complaint):
    with pytest.raises(linfit.ModelError, match=f"m.json.*{complaint}"):
        linfit.load(write(change(VERSION_1.read_text()), "m.json"))


JUNK = st.sampled_from([None, True, -1, 0, 10**6, 1e308, "", "size", "text", [], [[]], [0], {}])


@given(st.data())
def test_any_damage_gives_a_model_or_a_linfit_error(data):
    document = json.loads(VERSION_1.read_text())
    parent, key = document, data.draw(st.sampled_from(["recipe"] * 60 + list(document)))
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 6)):
        parent = parent[key]
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
    if data.draw(st.booleans()):
        parent[key] = data.draw(JUNK)
    else:
        del parent[key]
    try:
        model = loaded(document)
    except linfit.ModelError:
        assert document != json.loads(VERSION_1.read_text())
        return
    assert list(model.theta.index) == list(document["theta"])
    with suppress(linfit.DataError, linfit.UsageError):  # it may want other columns, or no limits
        assert len(model.predict(NEW, interval="prediction", notes=True)) == 1


@pytest.mark.parametrize("key", ["t_value", "p_value", "lower", "upper", "f_p_value"])
def test_damage_to_a_derived_field_is_harmless(key):
    document = json.loads(VERSION_1.read_text()) | {key: "junk"}
    assert loaded(document).table.equals(linfit.load(VERSION_1).table)
