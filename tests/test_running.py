"""Threads, forks, executors, clusters, Ctrl-C and numba's cache."""

import gc
import json
import os
import re
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numba
import pytest

import segscore
from segscore.parallel import Workers
from tests.helpers import ROOT, SAMPLE, flat, pair, run, save_cases

SIDES = SAMPLE / "labels", SAMPLE / "rough"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs forks and signals")


def local():
    return segscore.score_dataset(*SIDES, workers=1).render("json")


def test_workers_never_change_a_result():
    assert {segscore.score_dataset(*SIDES, workers=workers).render("json") for workers in (2, 5, 40)} == {local()}


def test_nested_maps_keep_order_and_raise_the_first_error():
    def divide(number):
        return sum(workers.map(lambda part: part / number, range(4))) if number != 7 else {}[number]

    with Workers(3) as workers:
        assert workers.map(divide, [1, 2, 3, 6]) == pytest.approx([6, 3, 2, 1])
        with pytest.raises(ZeroDivisionError):
            workers.map(divide, [1, 0, 7, 7, 7])


def test_calls_from_several_threads_at_once():
    wanted = local()
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(lambda _: segscore.score_dataset(*SIDES).render("json"), range(6))) == {wanted}


def score_one(case):
    return flat(segscore.score(*(side / f"case_{case:02}.nii.gz" for side in SIDES), workers=2))


@posix_only
def test_a_forked_dataloader_worker_after_the_parent():
    torch = pytest.importorskip("torch")
    wanted = [score_one(case) for case in (1, 2, 3)]
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    assert list(torch.utils.data.DataLoader([1, 2, 3], batch_size=None, collate_fn=score_one, **options)) == wanted


def test_a_process_pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        assert segscore.score_dataset(*SIDES, executor=executor).render("json") == local()


def test_work_in_flight_is_bounded():
    waiting = []

    class Watched(ThreadPoolExecutor):
        def submit(self, *task):
            waiting.append(self._work_queue.qsize())
            return super().submit(*task)

    masks = [[mask] * 200 for mask in pair()]
    with Watched(1) as executor:
        assert len(segscore.score_dataset(*masks, executor=executor, workers=2).cases) == 200
    assert max(waiting) <= 8


@posix_only
def test_a_dask_cluster_survives_the_death_of_a_worker(folder):
    distributed = pytest.importorskip("distributed")
    sides = save_cases(".", 60)
    wanted = segscore.score_dataset(*sides).render("json")
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
        report = segscore.score_dataset(
            *sides, executor=client, progress=lambda done, _: done == 10 and os.kill(victim, signal.SIGKILL)
        )
        assert report.render("json") == wanted
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()
        assert run("score", *sides, "--scheduler", cluster.scheduler_address, "--format", "json").stdout == wanted


BLOCKING = """
import segscore.cli, segscore.scoring.run as run
read_case = run.read_case
run.read_case = lambda case, *more: open("pipe").read() if case.name == BLOCKED else read_case(case, *more)
segscore.cli.main()
"""


def signalled(number, blocked_case):
    """One case blocks on a pipe, which also tells this test that the run has got that far."""
    os.mkfifo("pipe")
    script = f"BLOCKED = {blocked_case!r}{BLOCKING}"
    command = [sys.executable, "-c", script, "score", *save_cases(".", 3), "--workers", "1", "-o", "out.json"]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process,
        Path("pipe").open("w"),
    ):
        process.send_signal(number)
        assert (process.wait(60), "Traceback" in process.stderr.read()) == (130, False)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_writes_the_finished_cases(folder, number):
    signalled(number, "case_2")
    record = json.loads(Path("out.json").read_text())
    assert (record["complete"], list(record["cases"]), record["unfinished"]) == (
        False,
        ["case_0", "case_1"],
        ["case_2"],
    )
    assert record["summary"]["overall"]["dice"]["mean"] is None


@posix_only
def test_a_run_with_no_finished_case_leaves_earlier_outputs_alone(folder):
    Path("out.json").write_text("earlier")
    signalled(signal.SIGTERM, "case_0")
    for path in Path("pred").iterdir():
        path.write_bytes(b"")
    assert run("score", "ref", "pred", "-o", "out.json").exit_code == 1
    assert Path("out.json").read_text() == "earlier"


@posix_only
def test_a_scheduler_with_no_workers_says_so_and_a_dead_one_ends_the_run(folder):
    distributed = pytest.importorskip("distributed")
    sides = save_cases(".", 40)
    start = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", "0"]
    start += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    with subprocess.Popen(start, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with distributed.Client(scheduler_file="scheduler.json", timeout=60, set_as_default=False) as client:
                address, workers = client.scheduler.address, []

                def start_a_worker(message, *_):
                    if "no workers" in str(message):
                        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1"]
                        command += ["--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
                        workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))

                with warnings.catch_warnings(action="always"):
                    warnings.showwarning = start_a_worker
                    report = segscore.score_dataset(
                        *sides, executor=client, progress=lambda done, _: done == 5 and scheduler.kill()
                    )
        finally:
            for process in [scheduler, *workers]:
                process.kill()
    assert len(workers) == 1 and 5 <= len(report.cases) < 40
    assert (report.failures, report.complete) == ({}, False)


def first_calls(types, prelude="", **environment):
    script = f"""{prelude}
import sys, numpy, segscore
mask = numpy.eye(9, dtype=sys.argv[1])
print(segscore.dice(segscore.load(mask), mask[::-1]))
"""
    options = {"env": os.environ | environment, "stdout": subprocess.PIPE, "cwd": ROOT}
    processes = [subprocess.Popen([sys.executable, "-c", script, dtype], **options) for dtype in types]
    return [float(process.communicate()[0]) for process in processes]


def test_several_processes_make_their_first_call_at_once(tmp_path):
    for _ in ("compiling", "from the cache"):
        assert first_calls(["u1", "i4", "i8"], NUMBA_CACHE_DIR=str(tmp_path)) == [1 / 9] * 3


def test_a_damaged_cache_is_compiled_afresh(tmp_path):
    first_calls(["u1"], NUMBA_CACHE_DIR=str(tmp_path))
    for place, path in enumerate(sorted(tmp_path.rglob("*.nb?"))):
        if place % 3:
            path.write_bytes(b"")
    assert first_calls(["u1"], NUMBA_CACHE_DIR=str(tmp_path)) == [1 / 9]
    assert all(path.stat().st_size for path in tmp_path.rglob("*.nbi"))


def test_a_cache_that_fills_its_disk_costs_no_case(tmp_path):
    prelude = """
from numba.core.caching import IndexDataCacheFile
def refuse(*_): raise OSError(28, "No space left on device")
IndexDataCacheFile._open_for_write = refuse
"""
    assert first_calls(["u1"], prelude, NUMBA_CACHE_DIR=str(tmp_path)) == [1 / 9]


def test_no_folder_for_the_cache_is_writable():
    prelude = """
from numba.core.caching import _CacheLocator
def refuse(self): raise PermissionError
_CacheLocator.ensure_cache_path = refuse
"""
    assert first_calls(["u1"], prelude) == [1 / 9]


def test_no_kernel_has_two_signatures():
    """Processes could otherwise swap their cache files. This runs late, after most kernels were used."""
    local()
    kernels = [
        one
        for one in gc.get_objects()
        if type(one) is numba.core.registry.CPUDispatcher and "segscore" in one.__module__
    ]
    assert len(kernels) > 10
    assert [kernel for kernel in kernels if len(kernel.signatures) > 1] == []


@posix_only
def test_tiny_files_that_are_read_ahead_fail_and_score_as_on_their_own(folder):
    folders = save_cases(".", 40, ".png", (20, 24))
    Path("pred/case_20.png").write_bytes(Path("pred/case_20.png").read_bytes()[:-20])
    Path("pred/case_21.png").write_bytes(Path("pred/case_21.png").read_bytes().replace(b"IDATx", b"IDATy"))
    Path("pred/case_22.png").write_bytes(b"")
    Path("pred/case_23.png").unlink()
    os.mkfifo("pred/case_23.png")
    with pytest.warns(segscore.IncompleteWarning):
        report = segscore.score_dataset(*folders, metrics="dice")
    assert list(report.failures) == [f"case_{number}" for number in range(20, 24)]
    for case, cause in report.failures.items():
        with pytest.raises(segscore.InputError, match=re.escape(cause)):
            segscore.load(f"pred/{case}.png")
    for case, scores in report.cases.items():
        assert scores == segscore.score(f"ref/{case}.png", f"pred/{case}.png", metrics="dice")
