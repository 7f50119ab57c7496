"""What a benchmark measures, and how."""

import math
import os
import subprocess
import sys
import time
from typing import NamedTuple


class Race(NamedTuple):
    """segscore beside peers that gave the same values."""

    name: str
    seconds: float
    baselines: dict  # the fastest of these is the baseline
    target: float | None = None
    others: dict | None = None  # well-known peers, which are slower
    mean: float | None = None  # of other races' ratios, in a row with no times of its own

    @property
    def ratio(self):
        return self.mean or min(self.baselines.values()) / self.seconds

    @property
    def met(self):
        return self.target is None or self.ratio >= self.target


class Budget(NamedTuple):
    """A figure with no peer: a time, a size or a factor."""

    name: str
    value: float
    unit: str
    limit: float | None = None

    @property
    def met(self):
        return self.limit is None or self.value <= self.limit


def best_time(work, patience=0.6, compiles=False):
    """The result, and the best of as many runs as fit in `patience` seconds after a warm-up.

    Work of over three seconds is run once, unless it `compiles`: its warm-up would not show.
    """
    start = time.perf_counter()
    result = work()
    if (first := time.perf_counter() - start) > 3 and not compiles:
        return result, first
    times = []
    while sum(times) < patience or (len(times) < 3 and first < 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def best_times(*works, rounds=15):
    """The best time of each, taken in turns so that a machine whose speed drifts favours none."""
    times = [[] for _ in works]
    for _ in range(rounds):
        for own, work in zip(times, works, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return list(map(min, times))


def check_agreement(name, ours, theirs, tolerance=1e-5):
    """Each of the peer's values must be one of ours."""
    if not theirs:
        raise AssertionError(f"{name}: the peer gave no values")
    for key, value in theirs.items():
        if not math.isclose(ours[key], value, rel_tol=tolerance, abs_tol=1e-9):
            raise AssertionError(f"{name}: segscore gives {ours[key]} for {key}, the peer {value}")


# A child of this process would inherit its peak memory, so a small go-between starts it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments, runs=3, **environment):
    """The best wall time of a whole Python process, and its peak memory in MiB."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    outputs = [
        subprocess.run(command, capture_output=True, check=True, env=os.environ | environment) for _ in range(runs)
    ]
    seconds, memory = min(tuple(map(float, output.stdout.split())) for output in outputs)
    return seconds, memory / (2**20 if sys.platform == "darwin" else 2**10)
