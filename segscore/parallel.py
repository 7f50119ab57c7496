"""The threads of one call."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADED_BYTES = 2**22  # below this, starting a thread costs more than it saves


def attempt(work: Callable[..., Result], *arguments: Any) -> Result | Exception:
    """The work's result or its error, so that whatever stops one case does not cost the others."""
    try:
        return work(*arguments)
    except Exception as error:
        return error


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _own_quota() or cores)


@functools.cache
def _own_quota() -> int | None:
    return cpu_quota(Path("/sys/fs/cgroup"), _text_of(Path("/proc/self/cgroup")))


def cpu_quota(root: Path, memberships: str) -> int | None:
    """The cores that a container may keep busy: the least quota of its cgroup and of those above it."""
    quotas = []
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            if not controllers:  # cgroup v2
                words = _text_of(root / folder / "cpu.max").split()
            elif "cpu" in controllers.split(","):
                words = [_text_of(root / "cpu" / folder / f"cpu.cfs_{name}_us").strip() for name in ("quota", "period")]
            else:
                continue
            if len(words) == 2 and all(map(str.isdigit, words)):
                quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def _text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


class Workers:
    """A pool that starts when first needed and ends with its call: a lasting one hangs after a fork."""

    def __init__(self, cores: int | None, *, caller_waits: bool = False) -> None:
        self._cores, self._caller_waits = cores, caller_waits
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)

    @property
    def cores(self) -> int:
        self._cores = self._cores or available_cores()  # a system call, which a tiny case is spared
        return self._cores

    @property
    def pool(self) -> ThreadPoolExecutor:
        threads = self.cores if self._caller_waits else self.cores - 1
        self._pool = self._pool or ThreadPoolExecutor(threads, "segscore")
        return self._pool

    def for_work(self, amount: int, worthwhile: int) -> "Workers":
        """These workers, or none where the work is too small to pay for a hand-over."""
        return self if amount >= worthwhile else SERIAL

    def split(self, length: int) -> list[slice]:
        parts = self.cores
        return [slice(length * part // parts, length * (part + 1) // parts) for part in range(parts)]

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply a function to each item, in order.

        The caller does whatever no thread has begun, so a task on the pool may call this too.
        """
        if self.cores == 1 or len(items) < 2:
            return [function(item) for item in items]
        futures = [self.pool.submit(function, item) for item in items[1:]]
        first = function(items[0])
        for index, item in enumerate(items[1:]):
            if futures[index].cancel():
                futures[index] = _done_here(function, item)
        return [first, *(future.result() for future in futures)]


def _done_here(function: Callable[[Item], Result], item: Item) -> Future[Result]:
    # An error waits for its turn, so that the one raised does not depend on timing.
    future: Future[Result] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future


SERIAL = Workers(1)
