import csv
import io
import json
import re

import pytest

LINE = "x,y\n1,3\n2,5.5\n3,6.5\n4,9\n"


@pytest.mark.parametrize(
    "command",
    [
        "linfit fit in.csv",
        "linfit fit < in.csv",
        "cat in.csv | linfit fit -",
        "gzip < in.csv | linfit fit",
        "linfit fit <(cat in.csv)",
        "(head -c 7 in.csv; sleep 1; tail -c +8 in.csv) | linfit fit",
    ],
)
def test_every_way_in(shell, write, command):
    write(LINE)
    assert json.loads(shell(f"{command} --format json").stdout)["theta"] == {
        "intercept": 1.25,
        "x": 1.9,
    }


def test_a_pipe_is_read_twice_when_an_option_needs_it(shell):
    options, houses = "--se hc3 --missing mean --cv 3 -o", "sample_data/houses.csv"
    shell(f"linfit fit {houses} {options} a; cat {houses} | linfit fit {options} b")
    assert shell("cmp a b && cat a").stdout.count('"se": "hc3"') == 1


def test_the_saved_model_is_the_printed_one_without_its_timing(shell):
    printed = json.loads(shell("linfit fit sample_data/houses.csv --format json -o m.json").stdout)
    assert printed.pop("seconds").keys() == {"read", "solve"}
    assert json.loads(shell("cat m.json").stdout) == printed


def test_csv_has_exact_numbers_and_notices_go_to_standard_error(shell):
    theta = json.loads(shell("linfit fit sample_data/houses.csv --format json").stdout)["theta"]
    done = shell("linfit fit sample_data/houses.csv --format csv")
    assert {
        row["term"]: float(row["theta"]) for row in csv.DictReader(io.StringIO(done.stdout))
    } == theta
    assert done.stderr.startswith("note [target-guessed]: ")


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("absent.csv", 1, "absent.csv: No such file"),
        ("sample_data", 1, "fitted together"),
        ("in.csv -o in.csv", 1, "also an input"),
        ("-o in.csv < in.csv", 1, "also an input"),
        ("in.csv -o absent/m.json", 1, "does not exist"),
        ("in.csv --format csv >&-", 1, "closed"),
        ("in.csv --cv 100000", 1, "smaller --cv"),
        ("in.csv --alpha nan", 2, "--alpha"),
        ("in.csv --ridge lots", 2, "--ridge"),
        ("in.csv --method normal --alpha 0.1", 2, "cannot apply"),
        ("in.csv --ridge 1 --se hc1", 2, "no standard errors"),
        ("in.csv --save-plot a.bmp", 2, ".png"),
        ("in.csv --alpha 3 -o m.json", 3, "must stay below 2"),
        ("in.csv --alpha 1e-9 -o m.json", 3, "No model was saved"),
        ("sample_data/two_units.csv --strict -o m.json", 3, "near-redundant"),
    ],
)
def test_a_failure_is_one_message_and_harms_no_file(shell, write, arguments, status, complaint):
    data, model = write(LINE), write("old", "m.json")
    (line,) = shell(f"linfit fit {arguments}", status).stderr.splitlines()
    assert complaint in line
    assert (data.read_text(), model.read_text()) == (LINE, "old")


def test_the_users_own_limit_is_not_a_failure(shell):
    done = shell(
        "linfit fit sample_data/houses.csv --alpha 0.01 --iterations 5 -o m.json && cat m.json"
    )
    assert '"converged": false' in done.stdout


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", "numpy pandas"),
        ("--version", "numpy pandas"),
        ("fit --help", "numpy pandas"),
        (
            "fit sample_data/houses.csv",
            "dask distributed formulaic matplotlib uniplot scipy.stats scipy.sparse",
        ),
    ],
)
def test_only_what_is_used_is_imported(shell, arguments, absent):
    lines = shell(f"PYTHONPROFILEIMPORTTIME=1 linfit {arguments}").stderr.splitlines()
    imported = {line.split("|")[-1].strip() for line in lines}
    assert "typer" in imported
    assert not imported & set(absent.split())


def test_completion(shell):
    command = "_LINFIT_COMPLETE=complete_bash COMP_WORDS='linfit fit --method ' COMP_CWORD=3 linfit"
    assert shell(command).stdout.split() == ["auto", "normal", "gd"]


@pytest.mark.parametrize("command", ["", "fit", "predict", "compare"])
def test_help_names_no_python_type(shell, command):
    assert not re.search(
        r"<(bool|list|str|int|float|path)|[{}]", shell(f"linfit {command} -h").stdout
    )


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--cv x", "--cv takes a whole number of folds from 2, or a file that exists."),
        ("--cv 2.5", "--cv takes a whole number of folds from 2, or a file that exists."),
        ("--level high", "--level takes a number between 0 and 1, such as 0.95."),
        ("--method foo", "--method takes auto, normal or gd."),
        ("--format xml", "--format takes table, json, csv, markdown, html or latex."),
        ("--init a,b", "--init takes one number for each term, as in --init=-1,2"),
        ("--date-format %d/%m", "--date-format %d/%m has no year"),
        ("--date-format %Q", "--date-format has no field %Q."),
        ("--date-format %Y%Y", "--date-format has %Y twice."),
        ("--ridge 1 --ridge 100", "--ridge takes one value, and was given 1 and 100."),
        ("--save-plot a.png --save-plot b.png", "--save-plot takes one value"),
    ],
)
def test_a_bad_value_is_refused_in_our_own_words(shell, option, complaint):
    done = shell(f"linfit fit sample_data/houses.csv {option}", status=2)
    assert done.stderr.startswith(f"error: {complaint}")
