"""Run a dataset's cases on this process's threads, and keep what has finished."""

import collections
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait

from segscore import limits
from segscore.cases.case import Case, Cases
from segscore.loaders.fetched import fetched
from segscore.options.labels import Key
from segscore.pairing.reading import read_case
from segscore.pairing.run_guards import StructureWatch
from segscore.parallel import SERIAL, Workers
from segscore.scoring.outcome import Outcome, ReadCase, score_cases
from segscore.scoring.plan import Plan

Progress = Callable[[int, int], None]

WAKE_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait
_BATCH_CASES = 128
_BATCH_VOXELS = 2**22
_TINY_VOXELS = 2**16


class Run:
    def __init__(self, cases: Cases, plan: Plan, progress: Progress | None = None) -> None:
        self.cases, self.plan = cases.cases, plan
        self.outcomes = [Outcome([], {}) for _ in cases.notes]  # one per model
        self.finished: set[str] = set()
        self._progress, self._lock, self._is_stopped = progress, threading.Lock(), False
        self._waiting, self._one_at_a_time = collections.deque(self.cases), threading.Lock()
        self._case_voxels = _BATCH_VOXELS  # of the last case, as a guess at the next
        self._labels: set[Key] = {entry.key for entry in plan.reading.labels.listed}
        limits.check_table(len(self.cases), len(self._labels))
        has_open_layout = cases.folders and plan.settings.finding.layout is None
        self._watch = StructureWatch(case.name for case in self.cases if has_open_layout)
        if progress:
            progress(0, len(self.cases))

    def stop(self) -> None:
        """From here on, the outcomes do not change."""
        with self._lock:
            self._is_stopped = True

    def record(self, names: Sequence[str], outcomes: Sequence[Outcome]) -> None:
        with self._lock:
            if self._is_stopped:
                return
            for kept, outcome in zip(self.outcomes, outcomes, strict=True):
                kept.pieces.extend(outcome.pieces)
                kept.failures.update(outcome.failures)
                for piece in outcome.pieces:
                    self._labels.update(label.key for label in piece.table.labels)
            done = len(self.finished)
            self.finished.update(names)
            limits.check_table(len(self.cases), len(self._labels))
            for piece in outcomes[0].pieces:
                self._watch.see(piece.table.cases, piece.traits)
            for count in range(done + 1, len(self.finished) + 1):
                if self._progress:
                    self._progress(count, len(self.cases))

    def on_threads(self) -> None:
        with Workers(self.plan.settings.running.workers, caller_waits=True) as workers:
            threads = {workers.pool.submit(self._work, workers) for _ in range(min(workers.cores, len(self.cases)))}
            while threads:
                ended, threads = wait(threads, WAKE_SECONDS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()

    def _work(self, workers: Workers) -> None:
        while taken := self._take(workers.cores):
            while taken and not self._is_stopped:
                if self._case_voxels > _TINY_VOXELS:
                    self._score_batch(taken, workers)
                    continue
                # Tiny cases are nearly all Python, so threads that worked at once would only pass the GIL around.
                with self._one_at_a_time:
                    taken = collections.deque(map(_fetched, taken))
                    self._score_batch(taken, workers)

    def _score_batch(self, cases: collections.deque[Case], workers: Workers) -> None:
        batch = self._read(cases, workers)
        if batch:
            self.record([case.name for case in batch], score_cases(batch, self.plan, self._helpers(workers)))

    def _helpers(self, workers: Workers) -> Workers:
        """Towards the end, threads that have run out of cases help within the last ones."""
        return workers if len(self._waiting) < workers.cores else SERIAL

    def _take(self, cores: int) -> collections.deque[Case]:
        """The next cases, in a row. There are fewer as they run out, so that all threads end together."""
        with self._lock:
            wanted = min(_BATCH_CASES, _BATCH_VOXELS // self._case_voxels, len(self._waiting) // (2 * cores))
            count = max(wanted, 1) if self._waiting and not self._is_stopped else 0
            return collections.deque(self._waiting.popleft() for _ in range(count))

    def _read(self, cases: collections.deque[Case], workers: Workers) -> list[ReadCase]:
        """As many as fit in a batch."""
        batch: list[ReadCase] = []
        voxels = 0
        while cases and voxels < _BATCH_VOXELS and not self._is_stopped:
            case = cases.popleft()
            batch.append(ReadCase(case.name, read_case(case, self.plan.reading, self._helpers(workers))))
            self._case_voxels = batch[-1].voxels or _BATCH_VOXELS
            voxels += self._case_voxels
        return batch


def _fetched(case: Case) -> Case:
    predictions = tuple(map(fetched, case.predictions))
    return case._replace(reference=fetched(case.reference), predictions=predictions, valid=fetched(case.valid))
