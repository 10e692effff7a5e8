"""What a container allows: the tightest limit in this process's control groups, of either version.

No light library reads both versions and the groups above one's own.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def cpu_limit() -> float:
    """The container's processor quota, in cores."""
    quotas = [*_values("", "cpu.max"), *_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min((quota / period for quota, period in quotas if quota > 0), default=math.inf)


@cache
def memory_limit() -> float:
    """The container's memory limit, in bytes."""
    caps = [*_values("", "memory.max"), *_values("memory", "memory.limit_in_bytes")]
    return min((cap for (cap,) in caps), default=math.inf)


def _values(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in some files, for each group that sets them. Version 2 names no controller."""
    lines = MEMBERSHIP.read_text(errors="replace").splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents) if controller in controllers.split(",") else ():
            with suppress(OSError, ValueError):  # no such file, or the word max
                texts = [(MOUNT / controller / group / file).read_text() for file in files]
                yield [int(word) for word in " ".join(texts).split()]
