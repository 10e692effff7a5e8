"""Any mix of sums and rows is one table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linfit
from tests.dask_cluster import running_cluster
from tests.oracles import exact_theta, powers, survey

OPTIONS = {"formula": "y ~ x * g + z", "weights": "w", "where": "z > 44"}


def test_new_rows_are_read_by_the_stored_options():
    table = survey().sort_values("g")  # so that each part brings new levels
    parts = table[:2], table[2:40], table[40:]  # too few rows to fit; one level; the rest
    sums = [linfit.summarise(part, **OPTIONS) for part in parts]
    expected = linfit.fit(table, **OPTIONS)
    for data in sums, sums[::-1], [sums[0], parts[2], sums[1]], sums[1] + sums[0] + sums[2]:
        model = linfit.fit(data)
        assert model.rows_used == expected.rows_used
        assert_allclose(model.table, expected.table, 1e-9)


def test_the_folds_do_not_depend_on_the_order_of_parts_rows_or_columns():
    table = survey()[["x", "z", "y"]]
    ours = linfit.summarise(table[:99]) + linfit.summarise(table[99:])
    theirs = linfit.summarise(table[:98:-1][["z", "x", "y"]]) + linfit.summarise(table[:99])
    assert linfit.fit(ours, cv=5).cv.rmse == pytest.approx(linfit.fit(theirs, cv=5).cv.rmse)


def test_parts_with_distant_centres_merge_without_loss():
    years = np.arange(1900.0, 2020)
    table = survey(rows=120).assign(x=years)
    parts = [linfit.summarise(part, features="x", degree=3) for part in (table[:30], table[30:])]
    assert_allclose(linfit.fit(parts).theta, exact_theta(powers(years, 3), table.y), 1e-11)


def test_groups_are_kept_and_new_ones_appear():
    table = survey().sort_values("g")
    sums = linfit.summarise(table[:100], features="x,h", by="g")
    merged, expected = linfit.fit([sums, table[100:]]), linfit.fit(table, features="x,h", by="g")
    pd.testing.assert_frame_equal(merged.theta, expected.theta, rtol=1e-9)


def test_the_history_settles_how_dates_are_written(write):
    history = write("day,y\n28/01/2024,1\n15/02/2024,3\n20/02/2024,2\n", "history.csv")
    today = write("day,y\n03/04/2024,7\n", "today.csv")
    updated = linfit.fit([linfit.summarise(history), today])
    assert_allclose(updated.theta, linfit.fit([history, today], date_format="%d/%m/%Y").theta)


@pytest.mark.parametrize(
    ("other", "named"),
    [
        ({"features": "x"}, "terms: .* z"),
        ({"features": "x,z", "where": "x > 2"}, "--where: .*x>2"),
        ({"features": "x,z", "weights": "w"}, "--weights"),
        ({"features": "x,z", "by": "g"}, "--by"),
    ],
)
def test_unlike_parts_are_refused_with_the_difference(other, named):
    with pytest.raises(linfit.DataError, match=named):
        linfit.summarise(survey(), features="x,z") + linfit.summarise(survey(1), **other)


def test_the_same_rows_are_refused_under_any_name(write, tmp_path):
    table = survey().round(4)
    sums = linfit.summarise(write(table.to_csv(index=False)))
    table.to_parquet(tmp_path / "copy.parquet")
    shuffled = write(table[::-1].to_csv(index=False, sep=";"), "copy.csv")
    for again in sums, shuffled, tmp_path / "copy.parquet":
        with pytest.raises(linfit.DataError, match="already hold"):
            linfit.fit([sums, again])
    with pytest.raises(linfit.DataError, match="already hold"):
        linfit.fit([linfit.summarise([table[:90], table[90:]]), shuffled])


def test_of_two_updates_at_once_the_second_is_refused(tmp_path):
    linfit.summarise(survey()).save(path := tmp_path / "all.sums")
    first, second = (linfit.summarise([path, survey(seed)]) for seed in (1, 2))
    first.save(path)
    with pytest.raises(linfit.LinfitError, match="Another run changed"):
        second.save(path)
    assert linfit.load(path).rows == 600


def test_a_failed_update_leaves_the_file_whole(shell, tmp_path, write):
    shell("linfit fit sample_data/houses.csv -o h.sums")
    before = (tmp_path / "h.sums").read_bytes()
    write("size,bedrooms,age,district,price\n1500,3,old,Harbour,200000\n")
    shell("linfit fit h.sums in.csv -o h.sums", 1)
    assert (tmp_path / "h.sums").read_bytes() == before
    shell("sed s/old/20/ in.csv | linfit fit h.sums - -o h.sums")
    assert linfit.load(tmp_path / "h.sums").rows == 241


def test_an_update_on_a_cluster(write, tmp_path):
    files = [write(survey(seed).to_csv(index=False), f"{seed}.csv") for seed in (0, 1)]
    with running_cluster(1) as cluster:
        where = {"scheduler": cluster.address}
        linfit.summarise(files[0], **OPTIONS, **where).save(path := tmp_path / "a.sums")
        model = linfit.fit([path, files[1]], **where)
    assert_allclose(model.table, linfit.fit(files, **OPTIONS).table, 1e-9)
