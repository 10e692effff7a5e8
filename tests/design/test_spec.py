import pytest

import linfit
from tests.oracles import codes, message

ROWS = "".join(
    f"{i},{i},{i * i % 11},n{i},,{'ab'[i % 2]},{i % 7},{i**3 % 13},\n" for i in range(12)
)
TABLE = ',ID,Size,name,void,kind,"rooms, all",price,notes\n' + ROWS


def terms(path, **options):
    return list(linfit.fit(path, **options).theta.index)[1:]


def test_defaults_leave_out_labels_identifiers_and_empty_columns(write):
    model = linfit.fit(write(TABLE))
    assert (model.target, *model.theta.index[1:]) == ("price", "Size", "kind=b", "rooms, all")
    skipped = " ".join(n.message for n in model.notices if n.code == "column-skipped")
    assert all(name in skipped for name in ("c1", "ID", "name", "void", "notes"))


def test_columns_by_name_case_and_position(write):
    path = write(TABLE)
    assert terms(path, features=["size,rooms, all", "2"], target="PRICE") == [
        "Size",
        "rooms, all",
        "ID",
    ]
    assert terms(path, drop="rooms, all,kind") == ["Size"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"target": "prise"}, "Did you mean price"),
        ({"weights": "33"}, "No column is named '33'"),
        ({"drop": "zzz"}, "The columns are c1, ID, Size"),
        ({"target": "kind"}, "numeric columns are c1, ID, Size"),
        ({"drop": ["Size", "kind", "rooms, all"]}, "no usable feature"),
        ({"features": "void"}, "No rows .* most often in void"),
    ],
)
def test_choices_that_cannot_work(write, options, complaint):
    with pytest.raises(linfit.DataError, match=complaint):
        linfit.fit(write(TABLE), **options)


def test_one_of_two_columns_of_one_name_is_dropped_by_its_position(write):
    path = write("a,a,y\n1,5,2\n2,3,5\n4,4,6\n")
    assert terms(path, drop="2") == ["a"]


def test_one_column_is_fitted_against_its_row_number(write, block_size):
    block_size(3)
    model = linfit.fit(write("sales\n3\n5\nNA\n9\n11\n"))
    assert model.theta.to_dict() == pytest.approx({"intercept": 1, "row": 2})


GAPS = "x,g,y\n1,a,3\n,a,8\n2,NA,5\n6,a,9\n3,NA,4\n5,a,\n4,a,7\n"


@pytest.mark.parametrize(("missing", "used"), [("auto", 5), ("drop", 3), ("mean", 6)])
def test_missing_policies(write, missing, used):
    model = linfit.fit(write(GAPS), missing=missing)
    assert (model.rows_used, model.rows_dropped) == (used, 7 - used)
    assert ("missing-level" in codes(model)) == (missing != "drop")


def test_the_mean_is_of_the_rows_used(write):
    filled = linfit.fit(write(GAPS.replace("\n,a", "\n3.2,a"), "filled.csv"))
    assert linfit.fit(write(GAPS), missing="mean").theta.to_dict() == pytest.approx(
        filled.theta.to_dict()
    )


def test_missing_error_names_the_cell(write):
    with pytest.raises(linfit.DataError, match="line 3, column x"):
        linfit.fit(write(GAPS), missing="error")


@pytest.mark.parametrize(("gaps", "level"), [(1, "note"), (9, "warning")])
def test_dropped_rows_warn_above_five_percent(write, gaps, level):
    model = linfit.fit(write("x,y\n" + "1,2\n2,5\n3,5\n" * 20 + "?,1\n" * gaps), target="y")
    assert [(n.code, n.level) for n in model.notices] == [("rows-dropped", level)]


def test_rows_of_weight_zero_are_absent(write):
    model = linfit.fit(
        write("x,w,y\n1,1,1\n2,1,3\n,0,2\n4,1,4\n-5,0,99\n"), weights="w", formula="y ~ log(x)"
    )
    assert (model.rows_used, model.rows_dropped) == (3, 0)


def test_a_missing_code_is_pointed_out(write, block_size):
    block_size(30)
    path = write("x,y\n" + "".join(f"{-200.0 if i % 9 == 8 else i},{i % 5}\n" for i in range(30)))
    assert "--na=-200" in message(linfit.fit(path), "possible-missing-code")
    assert linfit.fit(path, na="-200").rows_dropped == 3
    model = linfit.fit(write("x,y\n-100,1\n-100,2\n0,2\n100,5\n"))
    assert codes(model) == {"target-guessed", "influential-rows"}


def test_levels_are_trimmed_and_normalised_but_keep_their_case(write):
    model = linfit.fit(
        write("g,y\ncaf\u00e9,1\n cafe\u0301 ,2\nTea,3\nTea,4\ntea,5\ntea,7\n"), categorical="g"
    )
    assert list(model.theta.index) == ["intercept", "g=caf\u00e9", "g=tea"]
    assert "'Tea', 'tea'" in message(model, "similar-levels")
