"""How much memory this process may still take."""

lazy import psutil

from linfit.system.limits import memory_limit


def available() -> int:
    """Bytes free on the machine, or under a container's or `ulimit -v`'s cap if that is less."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, memory_limit() - used.rss]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    return max(int(min(room)), 0)


def describe(size: float) -> str:
    for unit, scale in ("TB", 1e12), ("GB", 1e9):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1e6:,.0f} MB"
