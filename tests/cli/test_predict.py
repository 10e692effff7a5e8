import json

import pandas as pd
import pytest

import linfit


@pytest.fixture(autouse=True)
def model(tmp_path):
    frame = pd.DataFrame({"a": [0, 9, 0, 9], "b": [0, 0, 9, 9], "y": [1, 19, 91, 109]})
    linfit.fit(frame).save(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            'note,b,a\r\n007,5,2\r\n"=x,\ny",,1\r\n\r\n,,\r\n,0,0\r\n,,\r\n',
            "",
            'note,b,a,predicted_y\n007,5,2,55.0\n"=x,\ny",,1,\n,,,\n,0,0,1.0\n',
        ),
        ("a;b\n1,5;1\na;b\n0;0\nTotal;1\n", "", "a;b;predicted_y\n1,5;1;14,0\n0;0;1,0\n"),
        ('a,b\n"1,5",1\n', "", 'a,b,predicted_y\n"1,5",1,"14,0"\n'),
        ("a,b\n1,1,\n2,0,\n", "", "a,b,predicted_y\n1,1,13.0\n2,0,5.0\n"),
        ("a   b\n1   1\nNA  1\n", "", 'a   b predicted_y\n1   1 13.0\nNA  1 ""\n'),
        ("a,b\n", "", "a,b,predicted_y\n"),
        ("a,b,predicted_y\n1,1,0\n", "", "a,b,predicted_y,predicted_y (2)\n1,1,0,13.0\n"),
        ('id,a,b\n"x,7",1,1\n', "--keep id --name =y", 'id,\'=y\n"x,7",13.0\n'),
        ("a,b\n1,1\n", "--keep a,b --name b", "a,b,b (2)\n1,1,13.0\n"),
        ("a,b\n1,1\n,1\n", "--keep ''", 'predicted_y\n13.0\n""\n'),
        ("a,b\n,1\n", "--notes", "a,b,predicted_y,notes\n,1,,missing a\n"),
        ("a,b\n1,1\n", "<(printf 'b;a\\n2;0\\n')", "a,b,predicted_y\n1,1,13.0\n0,2,21.0\n"),
        (
            "a,b\n1,1\n",
            "--format markdown",
            "| a | b | predicted_y |\n| --- | --- | --: |\n| 1 | 1 | 13 |\n",
        ),
        (
            'a,b,m\n1,1,"\\""\n"\n',
            "--format json",
            '[\n{"a":"1","b":"1","m":"\\\\\\"\\n","predicted_y":13.0}\n]\n',
        ),
        ("a,b\n01,\n", "--format json", '[\n{"a":"01","b":"","predicted_y":null}\n]\n'),
    ],
)
def test_rows_come_back_as_they_came(shell, write, text, options, expected):
    write(text)
    assert shell(f"linfit predict m.json in.csv {options}").stdout == expected


def test_at_with_the_model_from_a_pipe(shell):
    assert "│ predicted_y │ 55 │" in shell("cat m.json | linfit predict - --at A=2 --at b=5").stdout


def test_score(shell, write):
    write("a,b,y\n0,0,4\n1,0,-1\n1,1,\n")
    score = json.loads(shell("linfit predict m.json in.csv --score --format json").stdout)
    assert (score["mae"], score["cost"], score["rows"]) == (3.5, 6.25, 2)


def test_output_replaces_a_file_only_when_complete(shell, write, tmp_path):
    old = write("old", "out.csv")
    write("a,b\n" + "1,1\n" * 900_000 + "oops,1\n")
    assert "line 900,002" in shell("linfit predict m.json in.csv -o out.csv", status=1).stderr
    shell("printf 'a,b\\n,1\\n' | linfit predict m.json --strict -o out.csv", status=3)
    assert old.read_text() == "old"
    shell("head -2 in.csv | linfit predict m.json -o out.csv")
    assert old.read_text() == "a,b,predicted_y\n1,1,13.0\n"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("m.json --at a=1", 1, "needed here: b"),
        ("m.json --at a=1 --at b=many", 1, "'many' is not a number"),
        ("m.json --at a", 2, "NAME=VALUE"),
        ("- < m.json", 2, "not both"),
        ("sample_data/houses.csv m.json", 1, "model comes first"),
    ],
)
def test_mistakes(shell, arguments, status, complaint):
    assert complaint in shell(f"linfit predict {arguments}", status).stderr
