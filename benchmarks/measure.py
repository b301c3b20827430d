"""What the benchmarks share: clocks, the memory of a tree of processes, and tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import psutil

CALLWRIGHT = (sys.executable, "-m", "callwright")
SAMPLE_SECONDS = 0.05
_SAMPLES_PER_CENSUS = 5  # listing a process's children reads the whole process table


class Cost(NamedTuple):
    wall: float
    cpu: float
    """User and system seconds, over all the processes."""
    peak: int = 0
    """The most bytes resident at once, summed over the processes."""


class FailedError(Exception):
    """A command did not finish its job."""


def timed(work):
    """What a function returns, and the time that it took in this process."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def run(command, *, environment=None, stdout=subprocess.DEVNULL, statuses=(0,), watch=True):
    """The cost of a whole command. Watching its memory takes a little of the machine."""
    with tempfile.TemporaryFile() as log:
        before, start = os.times(), time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=stdout, stderr=log) as process:
            watcher = _Watcher(process.pid)
            if watch:
                watcher.start()
            process.wait()
        wall, after = time.perf_counter() - start, os.times()
        watcher.done.set()
        log.seek(0)
        said = log.read().decode(errors="replace").strip()
    if watch:
        watcher.join()
    # Python exits 1 on an uncaught exception, as a verb does when it finds errors.
    if process.returncode not in statuses or "Traceback (most recent call last)" in said:
        raise FailedError(said.rpartition("\n")[2] or f"exit status {process.returncode}")
    # The system's count is exact, but leaves out any worker that its parent did not wait for.
    cpu = max(sum(after[2:4]) - sum(before[2:4]), sum(watcher.cpu.values()))
    return Cost(wall, cpu, watcher.peak)


class _Watcher(threading.Thread):
    def __init__(self, pid):
        super().__init__(daemon=True)
        self.pid, self.peak, self.cpu, self.done = pid, 0, {}, threading.Event()

    def run(self):
        family = []
        for sample in count():
            if sample % _SAMPLES_PER_CENSUS == 0:
                with suppress(psutil.Error):
                    root = psutil.Process(self.pid)
                    family = [root, *root.children(recursive=True)]
            resident = 0
            for process in family:
                with suppress(psutil.Error):
                    resident += process.memory_info().rss
                    self.cpu[process.pid] = sum(process.cpu_times()[:2])
            self.peak = max(self.peak, resident)
            if self.done.wait(SAMPLE_SECONDS):
                return


def options(doc):
    """A parser whose help is the script's docstring."""
    return argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def table_row(*cells):
    return f"| {' | '.join(str(cell).replace('|', '/') for cell in cells)} |"


def table_head(*names, numbers=()):
    """The first two lines of a Markdown table. The columns at ``numbers`` are set to the right."""
    rules = ("--:" if place in numbers else "---" for place in range(len(names)))
    return f"{table_row(*names)}\n|{'|'.join(rules)}|"
