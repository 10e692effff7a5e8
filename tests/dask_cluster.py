"""A real Dask scheduler and workers on loopback, as separate processes."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from distributed import Client


class Running:
    def __init__(self, stack):
        self._stack, self.workers = stack, []
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        card = self._folder / "scheduler.json"
        self._start("scheduler", "--port=0", f"--scheduler-file={card}")
        for _ in range(600):
            if card.exists() and card.read_text().rstrip().endswith("}"):
                break
            time.sleep(0.1)
        self.address = json.loads(card.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def _start(self, *arguments):
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *local]
        process = self._stack.enter_context(
            subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        )
        self._stack.callback(process.kill)
        return process

    def add_workers(self, count):
        wanted = len(self.client.nthreads()) + count
        for _ in range(count):
            scratch = f"--local-directory={self._folder}"
            self.workers.append(
                self._start("worker", self.address, "--nthreads=1", "--no-nanny", scratch)
            )
        if wanted:
            self.client.wait_for_workers(wanted, timeout=60)


@contextmanager
def running_cluster(workers):
    with ExitStack() as stack:
        running = Running(stack)
        running.add_workers(workers)
        yield running
