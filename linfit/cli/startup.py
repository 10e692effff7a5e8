"""Keeps the cost of starting low."""

import ctypes
import gc
import importlib.util
import math
import os
import sys
from contextlib import suppress

lazy import numpy

from linfit.system.limits import cpu_limit

_M_ARENA_MAX, _CORES_PER_HEAP = -8, 4

# scipy imports every part of numpy. These two take a tenth of a small fit, and are never used.
_UNUSED_PARTS = ("f2py", "testing")


def tune_process() -> None:
    """Settings that must be made before numpy and Arrow load."""
    # Idle BLAS threads spin for 2ⁿ cycles. The default takes a tenth of a second from real work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if cpu_limit() < (os.cpu_count() or 1):  # or BLAS and Arrow start a thread for every core
        os.environ.setdefault("OMP_NUM_THREADS", str(math.ceil(cpu_limit())))
    # With few heaps, what one thread or library frees serves the next: a quarter less memory.
    with suppress(AttributeError, OSError, TypeError):  # only glibc has the setting
        if ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1 + (os.cpu_count() or 1) // _CORES_PER_HEAP):
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.pop("MPLBACKEND", None)  # no window opens, and an absent one would fail the import
    gc.disable()  # until `load_libraries` ends


def load_libraries() -> None:
    """Import the rest of linfit. The garbage collector stays off, which saves a tenth of a small
    fit, and what the imports made is then exempt from later collections.
    """
    _defer_unused_parts()
    importlib.import_module("linfit.api")
    gc.freeze()
    gc.enable()


def _defer_unused_parts() -> None:
    for part in _UNUSED_PARTS:
        name = f"numpy.{part}"
        if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            module = sys.modules[name] = vars(numpy)[part] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
