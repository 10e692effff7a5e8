import gzip
import json
import signal
import socket
import subprocess
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit
from linfit.accumulate import dask as cluster
from tests.dask_cluster import running_cluster
from tests.oracles import survey


@pytest.fixture(scope="module")
def running():
    with running_cluster(workers=2) as running:
        yield running


@pytest.fixture(autouse=True)
def small_stretches(running):
    set_on_workers(running, "linfit.data.csv.spans", "STRETCH_BYTES", 9000)


def set_on_workers(running, module, name, value):
    running.client.run(lambda: setattr(__import__("importlib").import_module(module), name, value))


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A file whose quoted cells look like rows, a compressed one, and one in another dialect."""
    folder, frame = tmp_path_factory.mktemp("parts"), survey(rows=1500)
    frame["memo"] = np.where(frame.index % 3, 'a 5" pipe', "1,2,a,no,1,1,1,x\n" * 9)
    frame.loc[::40, "z"] = np.nan
    frame[:1000].to_csv(folder / "a.csv", index=False)
    (folder / "b.csv").write_bytes(gzip.compress(frame[1000:1300].to_csv(index=False).encode()))
    frame[1300:].iloc[:, ::-1].to_csv(folder / "c.csv", index=False, sep=";", decimal=",")
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "log(y) ~ x * g + I(z^2)", "weights": "w", "se": "hc3"},
        {"target": "y", "drop": "memo", "method": "gd", "cluster": "firm", "missing": "mean"},
        {"formula": "y ~ x + z + C(firm)", "ridge": "auto", "cv": 4},
    ],
)
def test_the_answer_is_the_local_one(running, parts, options):
    local = linfit.fit(sorted(parts.iterdir()), **options)
    remote = linfit.fit(f"file://{parts}/*.csv", scheduler=running.client, **options)
    assert (remote.rows_used, remote.rows_dropped) == (local.rows_used, local.rows_dropped)
    assert_allclose(remote.table[["theta", "std_err"]], local.table[["theta", "std_err"]], 1e-11)
    if "cv" in options:
        assert (remote.ridge, remote.cv.rmse) == pytest.approx((local.ridge, local.cv.rmse), 1e-11)


@pytest.mark.parametrize(
    "options",
    [
        {"features": "x", "by": "firm", "where": "z > 45"},
        {"features": "x,z,g", "lasso": "auto"},
        {"features": "x,z,g", "outliers": 3, "anova": True},
        {"features": "x,h", "by": "g", "se": "hc1"},
        {"features": "x", "absorb": "firm,g", "cluster": "firm,h", "weights": "w"},
        {"features": "x", "se": "hac"},
    ],
)
def test_groups_and_panels_in_each_format(running, tmp_path, options):
    frame = survey(rows=1500)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "parts", partition_cols=["h"])
    for path in tmp_path / "a.csv", tmp_path / "parts":
        local, remote = (
            linfit.fit(path, target="y", scheduler=s, **options) for s in (None, running.client)
        )
        assert_allclose(remote.table.iloc[:, :2], local.table.iloc[:, :2], 1e-10)


def test_the_whole_file_decides_on_workers_too(running, write):
    rows = (f"F{i % 11_000};{i % 7}{',5' * (i > 20_000)};{i % 5}\n" for i in range(22_000))
    path = write("firm;x;y\n" + "".join(rows))
    remote = linfit.fit(path, scheduler=running.client)
    assert remote.rank == 11_001
    assert remote.theta["x"] == pytest.approx(linfit.fit(path).theta["x"])


def test_rows_are_numbered_across_parts(running, write):
    path = write("y\n" + "".join(f"{3 * row + 1}\n" for row in range(1, 9000)))
    assert_allclose(linfit.fit(path, scheduler=running.client).theta, [1, 3])


def test_the_first_bad_cell_has_the_local_message(running, shell, write):
    good = '1,2,"two\nlines"\n3,5,b\n' * 6000
    write(f"x,y,memo\n{good}oops,1,a\n{good}worse,1,a\n")
    local = shell("linfit fit in.csv -y y -x x", status=1).stderr
    assert "line 18,002" in local
    assert shell(f"linfit fit in.csv -y y -x x --scheduler {running.address}", 1).stderr == local


def test_compare_and_a_local_cluster(shell):
    output = shell("linfit compare sample_data/houses.csv --scheduler local --format json").stdout
    assert [run["status"] for run in json.loads(output)["methods"]] == ["solved", "converged"]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("-", "standard input"),
        ("absent-*.csv", "workers cannot see"),
        (pd.DataFrame(), "data frame"),
    ],
)
def test_input_that_workers_cannot_read(running, data, complaint):
    with pytest.raises(linfit.LinfitError, match=complaint):
        linfit.fit(data, scheduler=running.client)


def test_another_version_on_the_workers(running, parts):
    set_on_workers(running, "linfit", "__version__", "0.0.1")
    try:
        with pytest.raises(linfit.LinfitError, match=r"has linfit 0\.0\.1"):
            linfit.fit(parts / "a.csv", scheduler=running.client)
    finally:
        set_on_workers(running, "linfit", "__version__", linfit.__version__)


def test_no_scheduler_and_no_workers(parts, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(linfit.LinfitError, match="Cannot reach"):
            linfit.fit(parts / "a.csv", scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with running_cluster(workers=0) as empty, pytest.raises(linfit.LinfitError, match="no workers"):
        linfit.fit(parts / "a.csv", scheduler=empty.client)


def summaries_in_hand(running):
    """How many tasks that read rows are finished, and how many are known at all."""

    def states(dask_scheduler):
        return [task.state for key, task in dask_scheduler.tasks.items() if "reduce" in key]

    found = running.client.run_on_scheduler(states)
    return found.count("memory"), len(found)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("the cluster never reached the expected state")


@pytest.fixture
def long_file(write):
    return write(survey(rows=5000).to_csv(index=False))


@pytest.fixture
def gate(running, tmp_path):
    """No summaries merge until this file exists, so a run cannot finish before it is disturbed."""
    path = tmp_path / "open"

    def install():
        merge = cluster._merge

        def gated(*arguments):
            while not path.exists():
                time.sleep(0.01)
            cluster._merge = merge
            return merge(*arguments)

        cluster._merge = gated

    running.client.run(install)
    wait_until(lambda: summaries_in_hand(running)[1] == 0)
    yield path
    path.touch()


def test_ctrl_c_cancels_the_work(running, long_file, gate, environment):
    command = ["linfit", "fit", long_file, "--scheduler", running.address]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
        wait_until(lambda: summaries_in_hand(running)[0])
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
    wait_until(lambda: summaries_in_hand(running)[1] == 0)


SIGNAL_THE_GROUP_IN_MID_RUN = """
import os, signal, time
from linfit.__main__ import main
from linfit.accumulate.dask import DaskRunner

if __name__ == "__main__":
    os.setpgid(0, 0)
    DaskRunner.run = lambda *_: (os.killpg(0, signal.SIGINT), time.sleep(60))
    main()
"""


def test_ctrl_c_from_a_terminal_stops_a_local_cluster(shell, write, long_file, tmp_path):
    write(SIGNAL_THE_GROUP_IN_MID_RUN, "stop.py")
    command = f"TMPDIR=scratch python stop.py fit {long_file} --scheduler local"
    assert not shell(f"mkdir scratch; {command}", status=130).stderr
    assert not list((tmp_path / "scratch").iterdir())


def test_a_killed_worker_loses_no_row(running, long_file, gate):
    def kill_in_mid_run():
        try:
            wait_until(lambda: summaries_in_hand(running)[0] > 3)
            running.workers[0].kill()
            running.workers[0].wait()
        finally:
            gate.touch()

    threading.Thread(target=kill_in_mid_run).start()
    remote = linfit.fit(long_file, scheduler=running.client)
    assert running.workers[0].poll() == -signal.SIGKILL
    assert remote.rows_used == 5000
    assert_allclose(remote.theta, linfit.fit(long_file).theta, 1e-11)
