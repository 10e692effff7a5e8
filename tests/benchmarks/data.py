"""The benchmarks' generated files. They are written once, to .bench/."""

import gzip
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parents[2] / ".bench"


LEVELS = 10, 100, 490, 510, 2900, 3100, 30_000, 1_000_000  # on either side of each threshold


def numeric(rows, features, levels=()):
    """Normal features in varied units, text columns with so many levels, and a noisy target."""
    random = np.random.default_rng([rows, features])
    units = random.uniform(1, 60, features)
    x = random.normal(size=(rows, features))
    y = x @ random.normal(size=features) + random.normal(size=rows)
    frame = pl.DataFrame(x * units, schema=[f"x{j}" for j in range(features)], orient="row")
    for index, count in enumerate(levels):
        codes = random.integers(0, count, rows)
        y += random.normal(size=count)[codes]
        frame = frame.with_columns(("L" + pl.Series(codes).cast(str)).alias(f"g{index}"))
    return frame.with_columns(y=y)


def plain(path, rows, features, levels=(), **dialect):
    numeric(rows, features, levels).write_csv(path, float_precision=4, **dialect)


untidy = partial(plain, rows=2_000_000, features=20)


def with_gaps(path):
    frame, random = numeric(2_000_000, 20), np.random.default_rng(0)
    gaps = (pl.when(pl.Series(random.random(len(frame)) > 0.05)).then(column) for column in frame)
    frame.select(gaps).write_csv(path, float_precision=4)


def with_dates(path, form):
    frame = numeric(2_000_000, 20)
    seconds = np.random.default_rng(0).integers(10**9, 17 * 10**8, len(frame))
    stamps = pl.from_epoch(pl.Series(seconds)).dt.strftime(form)
    frame.with_columns(x0=stamps).write_csv(path, float_precision=4)


def with_money(path):
    frame = numeric(2_000_000, 20)
    cents = np.random.default_rng(0).integers(100, 10**8, len(frame))
    money = pl.Series([f"${amount / 100:,.2f}" for amount in cents.tolist()])
    columns = {f"x{j}": money.shuffle(seed=j) for j in range(5)}
    frame.with_columns(**columns).write_csv(path, float_precision=4)


def with_memo(path):
    frame = numeric(1_000_000, 5)
    memo = "A remark, of some length, that no model needs. " * 8 + frame["y"].cast(str)
    frame.insert_column(0, memo.alias("memo")).write_csv(path, float_precision=4)


def gzipped(path):
    with file("clean").open("rb") as source, gzip.open(path, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)


def small_files(path):
    path.mkdir()
    for index, part in enumerate(numeric(1_000_000, 20).iter_slices(1000)):
        part.write_csv(path / f"{index:04}.csv", float_precision=4)


def movers(path):
    """Workers over ten years, in firms on a ring. A tenth move each year, to a near firm."""
    workers, firms, random = 200_000, 20_000, np.random.default_rng(0)
    steps = random.integers(1, 51, (10, workers)) * random.choice([-1, 1], (10, workers))
    steps = steps * (random.random((10, workers)) < 0.1)
    firm = ((random.integers(0, firms, workers) + steps.cumsum(axis=0)) % firms).T.ravel()
    worker = np.repeat(np.arange(workers), 10)
    effects = random.normal(size=workers)[worker] + random.normal(size=firms)[firm]
    numeric(len(firm), 2).with_columns(
        x1=pl.col("x1") + 5 * effects,
        y=pl.col("y") + effects,
        g0="W" + pl.Series(worker).cast(str),
        g1="F" + pl.Series(firm).cast(str),
    ).select("x0", "x1", "g0", "g1", "y").write_csv(path, float_precision=4)


def panel(path, is_shuffled=False):
    """A thousand series of 5,000 days."""
    row = pl.int_range(pl.len())
    day = pl.date(2000, 1, 1) + pl.duration(days=row % 5000)
    frame = numeric(5_000_000, 5).with_columns(t=day, g0="L" + (row // 5000).cast(str))
    frame = frame.select("t", "g0", pl.exclude("t", "g0"))
    frame = frame.sample(fraction=1, shuffle=True, seed=0) if is_shuffled else frame
    frame.write_csv(path, float_precision=4)


def correlated(path):
    """Neighbouring features are correlated 0.6, and a fifth of them matter."""
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 200_000))
    for j in range(1, 100):
        x[j] = 0.6 * x[j - 1] + 0.8 * x[j]
    y = random.normal(size=20) @ x[::5] + 5 * random.normal(size=200_000)
    frame = pl.DataFrame({f"x{j}": column for j, column in enumerate(x)})
    frame.with_columns(y=y + x[1]).write_csv(path, float_precision=4)


WRITERS = {
    "digits": lambda path: numeric(2_500_000, 20).write_csv(path),
    "parquet": lambda path: pl.read_csv(file("tall")).write_parquet(path),
    "movers": movers,
    "panel": panel,
    "shuffled-panel": partial(panel, is_shuffled=True),
    "groups": partial(plain, rows=5_000_000, features=5, levels=(20_000,)),
    "lasso": correlated,
    **{
        f"levels-{n}": partial(plain, rows=3 * max(n, 100_000), features=2, levels=(n,))
        for n in LEVELS
    },
    "tiny": partial(plain, rows=47, features=2),
    "tall": partial(plain, rows=5_000_000, features=20),
    "tenth": partial(plain, rows=500_000, features=20),
    "wide": partial(plain, rows=20_000, features=2000),
    "categories": partial(plain, rows=2_000_000, features=10, levels=(10, 50, 1000)),
    "million": partial(plain, rows=5_000_000, features=2, levels=(850_000, 200_000)),
    "clean": untidy,
    "crlf": partial(untidy, line_terminator="\r\n"),
    "quoted": partial(untidy, quote_style="always"),
    "semicolons": partial(untidy, separator=";", decimal_comma=True),
    "gaps": with_gaps,
    "iso-times": partial(with_dates, form="%Y-%m-%d %H:%M:%S"),
    "day-first-times": partial(with_dates, form="%d/%m/%Y %H:%M"),
    "money": with_money,
    "narrow": partial(plain, rows=50_000_000, features=1),
    "200-columns": partial(plain, rows=250_000, features=200),
    "long-text": with_memo,
    "gzip": gzipped,
    "1000-files": small_files,
}


def file(name):
    path = FOLDER / f"{name}.{'parquet' if name == 'parquet' else 'csv'}"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        WRITERS[name](draft)
        draft.rename(path)
    return path
