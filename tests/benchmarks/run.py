"""Prints the tables of docs/benchmarks.md: python -m tests.benchmarks.run [NAME...]

A name is a workload, or one of the sections that `main` lists.
"""

import functools
import io
import json
import math
import operator
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

import linfit
from tests.benchmarks import data
from tests.benchmarks.timing import best_call, best_of, run

PEERS = f"python {Path(__file__).with_name('peers.py')}"
MODEL, OURS, THEIRS = (data.FOLDER / name for name in ("model.json", "ours.out", "theirs.out"))
R_PEERS = f"Rscript {Path(__file__).with_name('peers.R')}"
OLDER_PYTHON = data.FOLDER / "peers/bin/python"  # `make bench` sets it up, on Python 3.14
OLDER_PEERS = "glum", "pyfixest"
HAS_R = shutil.which("Rscript") is not None
FIXEST = "fixest" if HAS_R else "pyfixest"
INSTRUMENTED = f"y ~ {'+'.join(f'x{j}' for j in range(2, 20))} | x1 ~ x0"
WORKLOADS = {  # linfit's options, and the peers with any arguments
    "tiny": ("", ["sklearn"]),
    "tall": ("", ["streaming", "polars", "sklearn"]),
    "digits": ("", ["streaming", "polars"]),
    "parquet": ("", ["streaming", "polars"]),
    "wide": ("", ["polars", "sklearn"]),
    "categories": ("", ["fixest" if HAS_R else "glum"]),
    "million": ("--categorical g0,g1 --ridge 1", ["pyfixest"]),
    "absorb": ("--absorb g0,g1 --cluster g0", [f"{FIXEST} g0"]),
    "movers": ("--absorb g0,g1", [FIXEST]),
    "instruments": (f"--formula '{INSTRUMENTED}'", ["ivreg"] if HAS_R else []),
    "groups": ("--by g0 --format csv", ["polars_ds", *["data.table"] * HAS_R]),
    "lasso": ("--lasso auto", ["lasso_cv", *["glmnet"] * HAS_R]),
}


def peer_command(peer, path):
    name, *arguments = peer.split()
    script = R_PEERS if name in ("fixest", "ivreg", "data.table", "glmnet") else PEERS
    if name in OLDER_PEERS:
        script = script.replace("python", str(OLDER_PYTHON), 1)
    return " ".join([script, name, str(path), *arguments])


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def report(name, results):
    ours = results.pop("linfit")
    for peer, theirs in results.items():
        row(name, ours, peer, theirs, f"{theirs.seconds / ours.seconds:.2f}×")


def workload(name):
    options, peers = WORKLOADS[name]
    if not OLDER_PYTHON.exists():
        for peer in (peer for peer in peers if peer.startswith(OLDER_PEERS)):
            row(name, "", peer, "not timed: it needs Python 3.14", "")
        peers = [peer for peer in peers if not peer.startswith(OLDER_PEERS)]
    path = data.file({"absorb": "million", "instruments": "tall"}.get(name, name))
    fit = f"linfit fit {path} {options}"
    results = best_of({"linfit": fit} | {peer: peer_command(peer, path) for peer in peers})
    model = json.loads(run(f"{fit.removesuffix(' --format csv')} --format json").output)
    model = model["groups"][0] if name == "groups" else model
    if name == "million":
        check_is_ridge_minimum(path, model)
        model = json.loads(run(f"linfit fit {path} --categorical g0,g1 --format json").output)
    tolerance = 0.05 if name == "lasso" else 1e-5  # each picks its own λ
    for peer in peers:
        theirs = float(results[peer].output)
        assert math.isclose(model["theta"]["x1"], theirs, rel_tol=tolerance), (name, peer, theirs)
    if name in ("absorb", "movers"):
        check_is_minimum(path, model)
    report(name, results)


def check_is_ridge_minimum(path, model):
    """pyfixest has no ridge, so check from the rows that Xᵀe = λθ for every term."""
    frame, theta = pl.read_csv(path), model["theta"]
    table = pl.DataFrame({"term": list(theta), "theta": list(theta.values())})
    errors = frame["y"] - theta["intercept"] - sum(frame[x] * theta[x] for x in ("x0", "x1"))
    terms = [f"{group}=" + frame[group] for group in ("g0", "g1")]
    for names in terms:
        errors -= names.replace_strict(table["term"], table["theta"])
    for names in terms:
        sums = pl.DataFrame({"term": names, "e": errors}).group_by("term").sum().join(table, "term")
        assert (sums["e"] - sums["theta"]).abs().max() < 1e-6
    assert abs(errors.dot(frame["x1"]) - theta["x1"]) < 1e-8 * frame["x1"].dot(frame["x1"])
    assert model["converged"]


def check_is_minimum(path, model):
    """The peers stop at 6 digits, so check from the rows that Xᵀe = 0 to 9."""
    frame = pl.read_csv(path)
    fitted = linfit.load(io.BytesIO(json.dumps(model).encode())).predict(path).to_numpy()
    frame = frame.with_columns(e=frame["y"] - fitted)
    for group in "g0", "g1":
        assert frame.group_by(group).agg(pl.col("e").mean())["e"].abs().max() < 1e-8
    for x in frame["x0"], frame["x1"]:
        assert abs(frame["e"].dot(x) / x.dot(x) / model["theta"][x.name]) < 1e-9


def levels():
    options = "", "--se hc1", "--cluster g0", "--cv 5", "--ridge auto"
    heading("Levels", "default", *(f"`{option}`" for option in options[1:]))
    for size in data.LEVELS:
        fit = f"linfit fit {data.file(f'levels-{size}')} --categorical g0"
        row(f"{size:,}", *(f"{run(f'{fit} {option}').seconds:.2f} s" for option in options))


def predict():
    path = data.file("tall")
    run(f"linfit fit {path} -o {MODEL}")
    results = best_of(
        {
            "linfit": f"linfit predict {MODEL} {path} > {OURS}",
            "polars": f"{PEERS} polars_predict {path} {MODEL} {THEIRS}",
        }
    )
    ours, theirs = (pl.read_csv(out, columns="predicted_y").to_numpy() for out in (OURS, THEIRS))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)
    OURS.unlink(), THEIRS.unlink()
    report("predict", results)


def sums():
    """The peer has to read all of tall for each question. `long` is a history ten times as long."""
    tall, tenth = data.file("tall"), data.file("tenth")
    short, long, new = (data.FOLDER / f"{name}.sums" for name in ("tall", "long", "new"))
    if not long.exists():
        parts = (pl.read_csv(tall).with_columns(y=pl.col("y") + shift) for shift in range(10))
        functools.reduce(operator.add, map(linfit.summarise, parts)).save(long)
    results = best_of(
        {
            "tall, saving sums": f"linfit fit {tall} -o {short}",
            "tall": f"linfit fit {tall}",
            "refit": f"linfit fit {short} --drop x3 --ridge auto",
            "refit, long": f"linfit fit {long} --drop x3 --ridge auto",
            "update": f"linfit fit {short} {tenth} -o {new}",
            "update, long": f"linfit fit {long} {tenth} -o {new}",
            "streaming": peer_command("streaming", tall),
        }
    )
    peer = results.pop("streaming")
    theta = json.loads(run(f"linfit fit {short} --format json").output)["theta"]
    assert math.isclose(theta["x1"], float(peer.output), rel_tol=1e-9)
    for name, result in results.items():
        report(name, {"linfit": result, "streaming": peer})


def untidy():
    names = [
        "clean",
        "crlf",
        "quoted",
        "gaps",
        "semicolons",
        "iso-times",
        "day-first-times",
        "money",
    ]
    results = best_of({name: f"linfit fit {data.file(name)}" for name in names})
    cost = {name: results[name].seconds / data.file(name).stat().st_size for name in names}
    heading("File", "linfit", "Time per byte, against clean")
    for name in names:
        row(name, results[name], f"{cost[name] / cost['clean']:.2f}×")


def doors():
    tall = data.file("tall")
    run(f"linfit fit {tall} -o {MODEL}")
    commands = {"tall": f"linfit fit {tall}", "tall, from a pipe": f"cat {tall} | linfit fit"}
    one_pass = "--method gd", "--cv 5", "--ridge auto", "--lasso auto", "--anova", "--where 'x0>0'"
    for option in *one_pass, "--degree auto", "--se hc3", "--se hac", "--outliers 10", "--plot":
        commands[f"tall, `{option}`"] = f"linfit fit {tall} {option}"
    for option in (
        "--holdout 0.2",
        "--learning-curve",
        "--test x1=x2",
        "--alpha 0.01 --batch-size 8",
    ):
        commands[f"tall, `{option}`"] = f"linfit fit {tall} {option}"
    commands["tall, `-o report.html`"] = f"linfit fit {tall} -o {data.FOLDER / 'report.html'}"
    parquet = data.FOLDER / "out.parquet"
    commands["tall, `predict -o p.parquet`"] = f"linfit predict {MODEL} {tall} -o {parquet}"
    for name in "panel", "shuffled-panel":
        timed = f"linfit fit {data.file(name)} --time t --panel g0"
        commands[f"{name}, two lags"] = f"{timed} --formula 'y ~ lag(y) + lag(x0, 7) + x1'"
        commands[f"{name}, `--se hac`"] = f"{timed} -x x0,x1 --se hac"
    commands["groups, `--se hc3`"] = f"linfit fit {data.file('groups')} --by g0 --se hc3"
    commands["tall, `compare`"] = f"linfit compare {tall} --alpha 0.1"
    for option in "--score", "--interval prediction", "--residuals", "--keep x0", "--format json":
        commands[f"tall, `predict {option}`"] = (
            f"linfit predict {MODEL} {tall} {option} > /dev/null"
        )
    for name in "tenth", "narrow", "200-columns", "long-text", "clean", "gzip":
        commands[name] = f"linfit fit {data.file(name)}"
    commands["gaps, `--missing mean`"] = f"linfit fit {data.file('gaps')} --missing mean"
    commands["parquet, from a pipe"] = f"cat {data.file('parquet')} | linfit fit"
    commands["groups, from a pipe"] = f"cat {data.file('groups')} | linfit fit --by g0"
    commands["1000-files"] = f"linfit fit {data.file('1000-files')}/*.csv"
    heading("Job", "linfit")
    for name, command in commands.items():
        row(name, best_of({name: command})[name])


def frames():
    import statsmodels.api as sm
    from sklearn.linear_model import LinearRegression

    heading("Frame in memory", "linfit", "scikit-learn", "statsmodels")
    for rows, features in (1000, 5), (2_000_000, 20), (100_000, 200):
        frame = data.numeric(rows, features).to_pandas()
        x, y = frame.drop(columns="y"), frame["y"]
        calls = (
            lambda frame=frame: linfit.fit(frame),
            lambda x=x, y=y: LinearRegression().fit(x, y),
            lambda x=x, y=y: sm.OLS(y, sm.add_constant(x)).fit().bse,
        )
        row(f"{rows:,} × {features}", *(f"{1e3 * best_call(call):,.1f} ms" for call in calls))


def cluster():
    from tests.dask_cluster import running_cluster

    fit = f"linfit fit {data.file('tall')}"
    heading("tall", "Time, and the client's memory")
    row("local threads", best_of({"": fit})[""])
    for workers in 1, 2:
        with running_cluster(workers) as running:
            result = best_of({"": f"{fit} --scheduler {running.address}"})[""]
        row(f"Dask, {workers} × 1 thread", result)


def main(names):
    sections = {
        "predict": predict,
        "sums": sums,
        "levels": levels,
        "untidy": untidy,
        "doors": doors,
        "frames": frames,
        "cluster": cluster,
    }
    heading("Workload", "linfit", "Peer", "Its time and memory", "linfit's speed")
    for name in names or [*WORKLOADS, "predict", "sums", "levels", "untidy"]:
        workload(name) if name in WORKLOADS else sections[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
