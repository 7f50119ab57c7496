"""Run a dataset's cases on an executor or a Dask cluster."""

import contextlib
import itertools
import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from segscore.errors import InputError, UsageError, import_extra
from segscore.parallel import available_cores
from segscore.scoring.outcome import Outcome, score_elsewhere
from segscore.scoring.run import WAKE_SECONDS, Run

_IN_FLIGHT_PER_CORE = 4
_QUIET_SECONDS = 3  # with no result for this long, the cluster is asked how it is


class ClusterLostError(InputError):
    """The scheduler is gone, so no further case will finish."""


def run_remotely(run: Run, executor: Any) -> None:
    """`executor` is one, a Dask client, or None for the scheduler that the settings name."""
    running = run.plan.settings.running
    with _connected(executor, running.scheduler) as connected:
        if hasattr(connected, "get_executor"):
            cores = running.workers or max(sum(connected.nthreads().values()), available_cores())
            _submit_all(run, connected.get_executor(pure=False), cores, connected)
        elif hasattr(connected, "submit"):
            _submit_all(run, connected, running.workers or available_cores(), None)
        else:
            raise UsageError("executor must be a Dask client or a concurrent.futures executor")


def _submit_all(run: Run, executor: Executor, cores: int, client: Any) -> None:
    waiting = iter(run.cases)
    in_flight: dict[Future[list[Outcome]], str] = {}
    last_news, has_warned = time.monotonic(), False
    try:
        while len(run.finished) < len(run.cases):
            for case in itertools.islice(waiting, cores * _IN_FLIGHT_PER_CORE - len(in_flight)):
                try:  # workers have working folders of their own
                    in_flight[executor.submit(score_elsewhere, case.with_paths(os.path.abspath), run.plan)] = case.name
                except Exception as error:  # each executor has its own errors
                    _check_alive(client)
                    _fail(run, case.name, f"the executor did not take the case: {error!r}")
            for future in wait(in_flight, WAKE_SECONDS, FIRST_COMPLETED).done:
                _collect(run, in_flight.pop(future), future, client)
                last_news = time.monotonic()
            _check_alive(client)
            if client and not has_warned and time.monotonic() - last_news > _QUIET_SECONDS:
                last_news, has_warned = time.monotonic(), _warn_if_empty(client)
    finally:
        for future in in_flight:
            future.cancel()


def _collect(run: Run, name: str, future: Future[list[Outcome]], client: Any) -> None:
    try:
        outcomes = future.result()
    except UsageError:
        raise
    except Exception as error:  # whatever killed the worker
        _check_alive(client)
        _fail(run, name, f"its worker failed: {error!r}")
    else:
        run.record([name], outcomes)


def _fail(run: Run, name: str, cause: str) -> None:
    run.record([name], [Outcome([], {name: cause}) for _ in run.outcomes])


def _check_alive(client: Any) -> None:
    if client and client.status != "running":
        raise ClusterLostError("the connection to the Dask scheduler was lost")


def _warn_if_empty(client: Any) -> bool:
    """Workers may still be in a queue, so this is no reason to give up."""
    try:
        has_workers = bool(client.nthreads())
    except OSError:
        raise ClusterLostError("the Dask scheduler no longer answers") from None
    if not has_workers:
        warnings.warn("the Dask scheduler has no workers; waiting for one to join", stacklevel=1)
    return not has_workers


@contextlib.contextmanager
def _connected(executor: Any, address: str | None) -> Iterator[Any]:
    if executor is not None:
        yield executor
        return
    distributed = import_extra("distributed", "`--scheduler`")
    try:
        distributed.comm.resolve_address(address)  # a Client with a bad one hangs on exit
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"`--scheduler`: no Dask scheduler answers at {address} ({error})") from None
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):  # a dead scheduler takes no farewell
            client.close(timeout=2)
