"""What happens when the world around the command goes wrong."""

import errno
import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from linfit.system.writing import is_closed_pipe, replacing

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and ulimit")
FIT = "linfit fit sample_data/houses.csv"
ROWS = b"1,2\n2,5\n3,5\n" * 100_000


@pytest.mark.parametrize("command", [FIT, f"{FIT} --format json", "linfit predict m.json big.csv"])
def test_a_closed_pipe_is_silent(shell, write, command):
    write(b"x,y\n" + ROWS, "big.csv")
    done = shell(f"linfit fit big.csv -o m.json > /dev/null; {command} | true")
    assert all(line.startswith("note") for line in done.stderr.splitlines())


@pytest.mark.parametrize("format", ["table", "json"])
def test_a_full_standard_output(shell, format):
    assert "No space left" in shell(f"{FIT} --format {format} > /dev/full", status=1).stderr


def test_a_full_disk_leaves_the_old_model_and_no_draft(shell, write, tmp_path):
    old = write("old", "m.json")
    assert "Cannot write m.json" in shell(f"ulimit -f 1; {FIT} -o m.json", status=1).stderr
    assert old.read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_a_pipe_needs_the_disk_only_if_it_is_read_twice(shell):
    producer = "(echo x,y; yes $'1,2\\n2,5\\n3,5' | head -6000000 || true)"
    assert "6,000,000 used" in shell(f"ulimit -f 1000; {producer} | linfit fit").stdout
    assert "TMPDIR" in shell(f"ulimit -f 1000; {producer} | linfit fit --se hc1", status=1).stderr


def test_replacing_keeps_links_and_permissions(write, tmp_path):
    old = write("old")
    old.chmod(0o600)
    (tmp_path / "link").symlink_to(old)
    with replacing(tmp_path / "link") as stream:
        stream.write(b"new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_the_producer_stalls(shell, write, tmp_path, environment, number):
    write(b"x,y\n" + ROWS)
    shell("linfit fit in.csv -o m.json")
    old = write("old", "out.csv")
    command = ["linfit", "predict", "m.json", "-o", "out.csv"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes) as process:
        process.stdin.write(b"x,y\n" + ROWS * 6)  # returns only once most of it has been read
        process.stdin.flush()
        assert list(tmp_path.glob(".*.tmp"))
        time.sleep(0.3)  # to let it run out of input
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (128 + number, b"")
    assert old.read_text() == "old"
    assert not list(tmp_path.glob(".*"))


def test_a_producer_that_dies_in_mid_row(shell):
    assert "line 4" in shell("printf 'x,y\\n1,2\\n2,5\\n3' | linfit fit", status=1).stderr


def test_a_terminal_on_standard_input_gets_advice(environment):
    main, terminal = pty.openpty()
    done = subprocess.run(
        ["linfit", "fit"], stdin=terminal, env=environment, capture_output=True, timeout=60
    )
    os.close(main), os.close(terminal)
    assert done.returncode == 2
    assert b"Give a CSV file" in done.stderr


# Sends a signal from inside os.fsync, so that it arrives while the model's draft is being written.
SIGNAL_WHILE_SAVING = """
import os, signal
from linfit.__main__ import main

class Finalised:
    def __del__(self):
        signal.raise_signal({number})

def in_a_finaliser(_):
    Finalised()

def swallowed(_):
    try:
        signal.raise_signal({number})
    except BaseException:
        pass

def replaced(_):
    try:
        signal.raise_signal({number})
    except BaseException:
        raise RuntimeError from None

os.fsync = {place}
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("place", ["in_a_finaliser", "swallowed", "replaced"])
def test_a_signal_is_never_lost(shell, write, tmp_path, place, number):
    write(SIGNAL_WHILE_SAVING.format(place=place, number=int(number)), "stop.py")
    old = write("old", "m.json")
    done = shell("python stop.py fit sample_data/houses.csv -o m.json", status=128 + number)
    assert (done.stdout, done.stderr, old.read_text()) == ("", "", "old")
    assert not list(tmp_path.glob(".*"))


def test_nohup_is_respected(shell, write):
    write(SIGNAL_WHILE_SAVING.format(place="swallowed", number=int(signal.SIGHUP)), "stop.py")
    shell("nohup python stop.py fit sample_data/houses.csv -o m.json && grep -q theta m.json")


def test_ctrl_c_while_the_libraries_load(shell, write):
    write("import signal; signal.raise_signal(signal.SIGINT)", "typer.py")
    assert not shell(f"PYTHONPATH=. {FIT}", status=130).stderr


def test_ctrl_c_under_a_progress_bar_leaves_the_cursor_showing(environment):
    main, terminal = pty.openpty()
    streams = {"stdin": subprocess.PIPE, "stderr": terminal}
    environment |= {"TERM": "xterm"}
    with subprocess.Popen(["linfit", "fit", "-y", "2"], env=environment, **streams) as process:
        os.close(terminal)
        drawn = b""
        while b"Reading" not in drawn:
            process.stdin.write(ROWS)
            drawn += os.read(main, 4096) if select.select([main], [], [], 0.05)[0] else b""
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # which is how a terminal ends
            while piece := os.read(main, 4096):
                drawn += piece
        assert process.wait(60) == 130
    os.close(main)
    assert b"\x1b[?25l" not in drawn


def test_names_and_options_that_are_not_utf8(shell):
    shell(r"printf '1,2\n2,3\n3,5\n' > $'caf\xe9.csv'")
    assert "no-header" in shell(r"linfit fit caf*.csv --outliers 1 --format json -o m.json").stdout
    for option in "--na", "--name", "--at":
        done = shell(rf"linfit predict m.json {option} $'c1=\xe9' < caf*.csv", status=2)
        assert f"{option} is not valid UTF-8" in done.stderr


def test_help_in_a_narrow_code_page(shell):
    assert shell("COLUMNS=40 PYTHONIOENCODING=cp437 linfit fit --help | wc -l").stdout != "0\n"


def test_an_error_in_a_typed_row_names_no_line(shell):
    shell("linfit fit sample_data/calibration.csv -o m.json")
    done = shell("linfit predict m.json --at concentration=high", status=1)
    assert "--at, column concentration" in done.stderr


def test_csv_on_a_terminal_has_no_escape_codes(write, environment):
    path, (ours, theirs) = write("x\x1b[2J,y\n1,2\n2,3\n3,5\n"), pty.openpty()
    command = ["linfit", "fit", path, "--format", "csv"]
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    assert rb"x\x1b[2J,1.5" in os.read(ours, 9999)


def test_windows_has_its_own_word_for_a_closed_pipe(monkeypatch):
    error = OSError(errno.EINVAL, "Invalid argument")
    assert not is_closed_pipe(error)
    monkeypatch.setattr(sys, "platform", "win32")
    assert is_closed_pipe(error)


CONSTANT = "x,k,y\n1,.1,3\n2,.1,5\n3,.1,8\n4,.1,9\n"
CLOSED = (  # runs a command with one descriptor as a pipe that nobody reads
    "python -c 'import os, sys; r, w = os.pipe(); os.close(r); os.dup2(w, {}); "
    "os.execvp(sys.argv[1], sys.argv[1:])'"
)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("fit in.csv --strict", 3),
        ("fit in.csv --strict --format json", 3),
        ("fit in.csv --alpha 9 --plot", 3),
        ("compare in.csv --strict", 3),
        ("predict m.json new.csv --strict", 3),
        ("fit in.csv", 0),
        ("--help", 0),
        ("fit --help", 0),
        ("--version", 0),
    ],
)
def test_a_closed_pipe_changes_no_status(shell, write, command, status):
    write(CONSTANT), write("x\n" + "1\n" * 2_000_000 + "-999\n", "new.csv")
    if "m.json" in command:
        shell("linfit fit in.csv -x x -o m.json")
    shell(f"{CLOSED.format(1)} linfit {command}", status)


@pytest.mark.parametrize("closing", [f"{CLOSED.format(2)} %s", "%s 2>&-", "%s 2> /dev/full"])
def test_a_closed_standard_error_costs_no_output(shell, write, tmp_path, closing):
    write(CONSTANT), write("x\n5\n", "new.csv")
    assert "theta" in shell(closing % "linfit fit in.csv -x x -o m.json --format csv").stdout
    shell(closing % "linfit predict m.json new.csv -o p.csv")
    assert (tmp_path / "p.csv").read_text() == "x,predicted_y\n5,11.5\n"


@pytest.mark.parametrize("command", ["--help", "fit --help", "--version"])
def test_help_into_a_full_disk(shell, command):
    assert "Cannot write the output" in shell(f"linfit {command} > /dev/full", 1).stderr
