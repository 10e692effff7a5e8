"""Times whole processes, in turns, so that a slow spell on the machine falls on all alike."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", "2"))
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
# A child's peak memory starts from its parent's, so a small fresh process does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(["bash", "-o", "pipefail", "-c", sys.argv[1]], check=True)
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), file=sys.stderr)
"""


@dataclass(frozen=True, order=True)
class Result:
    seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(command):
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, command], env=ENVIRONMENT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Result(*map(float, done.stderr.splitlines()[-1].split()), done.stdout)


def best_of(commands):
    """Each runs twice in a row, since a run that follows a smaller one pays for cold pages."""
    results = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            results[name] += [run(command), run(command)]
    return {name: min(runs) for name, runs in results.items()}


def best_call(function):
    seconds = []
    for _ in range(2 * ROUNDS):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
