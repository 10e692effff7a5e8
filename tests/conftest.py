import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from linfit.data import columnar as frame_table
from linfit.data.csv import file as csv_file

# HYPOTHESIS_PROFILE=fuzz turns every property test into a long search with fresh seeds.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_common)
settings.register_profile("fuzz", max_examples=int(os.environ.get("EXAMPLES", 5000)), **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# Under nohup or `&` the commands would inherit ignored signals. A handler is not inherited.
for _number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)

ROOT = Path(__file__).parent.parent


@pytest.fixture(params=["normal", "gd"])
def method(request):
    return request.param


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in the test's folder, and gives its path."""

    def write(content, name="in.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def block_size(monkeypatch):
    """Sets the size of blocks in bytes. A frame's blocks become a few rows."""

    def set_size(size):
        monkeypatch.setattr(csv_file, "BLOCK_BYTES", size)
        monkeypatch.setattr(frame_table, "BLOCK_CELLS", 1)
        monkeypatch.setattr(frame_table, "LEAST_BLOCK_ROWS", max(size // 30, 1))

    return set_size


@pytest.fixture
def environment():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONUNBUFFERED", "COLUMNS")}
    return inherited | {"PATH": path, "PYTHONUTF8": "1"}


@pytest.fixture
def shell(tmp_path, environment):
    """Runs the installed command through bash, in a folder that has sample_data/."""
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")

    def run(command, status=0):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()  # line ends as sent
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
