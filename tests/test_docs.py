"""The manual is run, so that it cannot drift from the product."""

import re

import pytest

from tests.conftest import ROOT
from tests.reference import reference


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md", "docs/methods.md"])
def test_commands_run_and_print_what_is_shown(shell, page):
    commands = re.findall(
        r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE
    )
    assert commands
    for command, shown in commands:
        done = shell(command)
        printed = re.sub(" +", " ", done.stdout + done.stderr)
        for line in shown.splitlines():
            if "│ time" not in line:  # a line may be cut short with ...
                assert re.sub(" +", " ", line).removesuffix("...") in printed, command


def test_the_python_examples_run(tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("docs/python.md", "python")), names)
    assert names["model"].rows_used == 240


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference()


def test_every_notice_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "linfit").rglob("*.py"))
    found = re.findall(
        r'(?:note|warning)\)?\(\s*"([a-z-]+)"|"([a-z-]+)": \(\s*(?:note|warning),', source
    )
    documented = re.findall(
        r"^\| `([a-z-]+)` \|", (ROOT / "docs/notices.md").read_text(), re.MULTILINE
    )
    assert set(documented) == {"".join(pair) for pair in found}
