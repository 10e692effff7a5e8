import pytest

from linfit.system import limits

VERSION_2 = {
    "a/cpu.max": "150000 100000",
    "a/b/cpu.max": "max 100000",
    "a/memory.max": "max",
    "a/b/memory.max": "5000",
    "memory.max": "9000",
}
VERSION_1 = {
    "cpu/cpu.cfs_quota_us": "75000",
    "cpu/cpu.cfs_period_us": "50000",
    "cpu/a/cpu.cfs_quota_us": "-1",
    "cpu/a/cpu.cfs_period_us": "100000",
    "memory/a/memory.limit_in_bytes": "5000",
}


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/a/b\n", VERSION_2), ("4:cpu,cpuacct:/a/unseen\n3:memory:/a/b\n", VERSION_1)],
)
def test_the_tightest_limit_of_any_enclosing_group(tmp_path, monkeypatch, membership, files):
    for name, text in {**files, "own": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(limits, "MOUNT", tmp_path)
    assert (limits.cpu_limit.__wrapped__(), limits.memory_limit.__wrapped__()) == (1.5, 5000)
