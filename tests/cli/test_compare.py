import json


def test_json_has_a_row_for_each_method_and_divergence_is_no_failure(shell):
    output = shell("cat sample_data/houses.csv | linfit compare --alpha 5 --format json").stdout
    normal, tuned, diverged = json.loads(output)["methods"]
    assert normal["theta"].keys() == tuned["theta"].keys()
    assert tuned["digits"] >= 8
    assert (diverged["alpha"], diverged["status"], diverged["theta"]) == (5, "diverged", None)


def test_alone_it_sweeps_generated_data(shell):
    output = shell("linfit compare --plot").stdout
    assert "generated data" in output
    assert "of this machine" in output


def test_an_empty_pipe_points_to_the_sweep(shell):
    assert "--sweep" in shell("true | linfit compare", status=1).stderr
