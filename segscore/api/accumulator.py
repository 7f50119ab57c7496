"""Scores gathered batch by batch, as in a validation loop."""

import functools
import threading
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from segscore.api.collated import Spacing, as_list, spacing_of_each
from segscore.api.report import Report
from segscore.cases.case import Case
from segscore.errors import InputError, UsageError
from segscore.loaders.arrays import as_array
from segscore.loaders.sources import package_of
from segscore.loaders.tensors import plain, shares_numpy_memory, wait_for_devices
from segscore.options.keywords import AccumulatingOptions
from segscore.options.settings import OF_ACCUMULATING, make_settings, parse_options
from segscore.options.signatures import takes_options
from segscore.pairing.alike import AlikePairs, are_read_alike
from segscore.pairing.pair import Pair
from segscore.pairing.reading import read_case
from segscore.parallel import Workers
from segscore.results.summary import Summary
from segscore.scoring.batch import Piece, score_pairs
from segscore.scoring.datasets import gather
from segscore.scoring.plan import Plan

_LOCK = threading.Lock()  # not on the instance, which must pickle


class _Batch(NamedTuple):
    """What one update added. The pieces name each case by its place in the batch."""

    pieces: list[Piece]
    names: Mapping[str, str | None]  # by place, for the cases that count. None is numbered in the report

    def counts(self, place: str) -> list[dict[Any, list[int]]]:
        found = []
        for table, _ in self.pieces:
            assert table.counts is not None
            for row, case in enumerate(table.cases):
                if case.partition("#")[0] == place:
                    by_label = zip(table.keys, table.counts[:, row].T.tolist(), strict=False)
                    found.append({key: counts for key, counts in by_label if any(counts)})
        return found


class Accumulator:
    """Stores counts and per-case values, never masks. It pickles, and merges with others.

    Parameters
    ----------
    **options
        As for `score_dataset`, except that `workers` is 1 by default. `channels` says what axis 1 of a batch holds,
        or the axis `channel_axis` of it.

    Examples
    --------
    >>> accumulator = Accumulator(metrics=["dice"])
    >>> accumulator.update(np.ones((2, 4, 4), int), np.ones((2, 4, 4), int))
    >>> len(accumulator), accumulator.report().mean("dice")
    (2, 1.0)
    """

    @takes_options(OF_ACCUMULATING)
    def __init__(self, **options: Unpack[AccumulatingOptions]) -> None:
        given = parse_options(options, OF_ACCUMULATING, "an Accumulator")
        if given.get("channel_axis", 0) > 0:
            given["channel_axis"] -= 1  # in a case
        self._plan = Plan(make_settings(given))
        self.reset()

    def __len__(self) -> int:
        return sum(len(batch.names) for batch in self._batches)

    def add(
        self, reference: Any, prediction: Any, *, valid: Any = None, spacing: Any = None, name: str | None = None
    ) -> None:
        """Add one case. Its channels, if any, are on axis 0."""
        regions = None if valid is None else [valid]
        names = None if name is None else [name]
        self.update([reference], [prediction], valid=regions, spacing=spacing, names=names)

    def update(
        self,
        references: Any,
        predictions: Any,
        *,
        valid: Any = None,
        spacing: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        """Add a batch: arrays or tensors with the cases on axis 0, or lists. If one is refused, none is added.

        `spacing` is one for all cases, or one per case. `valid` is a batch of masks, whose zeros do not count.
        """
        references, predictions = self._cases_of(references, "references"), self._cases_of(predictions, "predictions")
        count = len(references)
        spacings = spacing_of_each(spacing, count)
        texts = [None] * count if names is None else _texts(names)
        regions = [self._plan.settings.finding.valid] * count
        if valid is not None:
            regions = [self._without_lone_channel(one, always=True) for one in self._cases_of(valid, "valid regions")]
        per_case = {"predictions": predictions, "spacings": spacings, "names": texts, "valid regions": regions}
        for what, items in per_case.items():
            if len(items) != count:
                raise InputError(f"the batch has {count} references but {len(items)} {what}")
        if count:
            with Workers(self._plan.settings.running.workers or 1) as workers:
                pairs = self._read(references, predictions, regions, spacings, workers)
                pieces = score_pairs(pairs, self._plan, workers)
            self._store([_Batch(pieces, dict(zip(_places(count), texts, strict=True)))])

    def merge(self, other: "Accumulator") -> Self:
        """Add another accumulator's cases. A named case that both hold, with equal counts, is kept once."""
        if self._plan.recorded != other._plan.recorded:
            raise UsageError("accumulators with different options cannot be merged")
        self._store(other._batches.copy())
        return self

    def reset(self) -> None:
        """Forget all cases."""
        self._batches: list[_Batch] = []
        self._named: dict[str, tuple[_Batch, str]] = {}  # each one's batch and place

    def report(self) -> Report:
        """The same report as `score_dataset` gives. Cases without names are numbered from 0."""
        pieces: list[Piece] = []
        all_names: list[str] = []
        for batch in self._batches.copy():
            numbered = enumerate(batch.names.values(), len(all_names))
            names = [str(number) if name is None else name for number, name in numbered]
            all_names += names
            pieces += [_renamed(piece, dict(zip(batch.names, names, strict=True))) for piece in batch.pieces]
        places = {name: place for place, name in enumerate(all_names)}
        if len(places) < len(all_names):
            raise InputError("a case's name is also the number of a case without one; name all cases or none")
        return Report(Summary(gather(pieces, places, self._plan), self._plan.settings.summarising))

    def compute(self) -> dict[str, float]:
        """The averages for a logger: each metric's overall value as ``dice``, and each label's as ``dice/liver``."""
        summary, found = self.report()._summary, {}
        for metric in summary.table.metrics:
            found[metric.name] = summary.overall(metric)
            for key, value in zip(summary.table.keys, summary.per_label(metric).tolist(), strict=True):
                found[f"{metric.name}/{key}"] = value
        return found

    def _read(
        self, references: Any, predictions: Any, regions: list[Any], spacings: list[Spacing], workers: Workers
    ) -> Sequence[Pair]:
        readings = {}
        for spacing in set(spacings):
            readings[spacing] = replace(self._plan.reading, spacing=spacing) if spacing else self._plan.reading

        def read(place: int) -> list[Pair]:
            case = Case(str(place), references[place], (predictions[place],), regions[place])
            pairs = read_case(case, readings[spacings[place]], workers)[0]
            if isinstance(pairs, Exception):
                raise pairs
            return pairs

        if workers.cores > 1:
            wait_for_devices([*references, *predictions, *regions])
        pairs, done = [], 0
        if isinstance(references, np.ndarray) and len(readings) == 1 and not self._plan.needs_runs:
            pairs, done = read(0), 1
            has_regions = any(region is not None for region in regions)
            if not has_regions and are_read_alike(pairs[0], references, predictions, readings[spacings[0]]):
                return AlikePairs(pairs[0], _places(len(references)), references, predictions)
        for own in workers.map(read, range(done, len(references))):
            pairs += own
        return pairs

    def _store(self, batches: list[_Batch]) -> None:
        """A named case is kept once: a sampler pads its last batch with repeats."""
        with _LOCK:
            named = ChainMap({}, self._named)  # which is left as it was if a case is refused
            kept = []
            for batch in batches:
                names = dict(batch.names)
                for place, name in batch.names.items():
                    if name is None:
                        continue
                    if name not in named:
                        named[name] = batch, place
                        continue
                    first_batch, first_place = named[name]
                    if first_batch.counts(first_place) != batch.counts(place):
                        raise InputError(f"two different cases are named {name}")
                    del names[place]
                kept.append(batch._replace(names=names))
            self._named.update(named.maps[0])
            self._batches += kept

    def _cases_of(self, batch: Any, what: str) -> Any:
        """An array with the cases on axis 0, or else a list."""
        if isinstance(batch, list | tuple):
            return [self._without_lone_channel(case) for case in batch]
        if package_of(batch) != "torch":
            batch = as_array(batch)
        elif not hasattr(batch, "affine") and shares_numpy_memory(batch):
            batch = plain(batch).numpy()  # once for all cases
        if batch.ndim < 3:
            raise InputError(
                f"the {what} are not a batch: give a list, or an array with the cases on axis 0; add() takes one case"
            )
        if isinstance(batch, np.ndarray):
            return self._without_lone_channel(batch, axis=1)
        return [self._without_lone_channel(batch[place]) for place in range(len(batch))]  # each has its own affine

    def _without_lone_channel(self, voxels: Any, *, axis: int = 0, always: bool = False) -> Any:
        """`axis` is the first of a case's own."""
        is_array = isinstance(voxels, np.ndarray) or package_of(voxels) == "torch"
        if (self._plan.reading.channels and not always) or not is_array or voxels.ndim < axis + 3:
            return voxels
        if voxels.shape[axis] == 1:
            return voxels[:, 0] if axis else voxels[0]
        return voxels[..., 0] if voxels.ndim > axis + 3 and voxels.shape[-1] == 1 else voxels


@functools.lru_cache(4)
def _places(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _texts(names: Any) -> list[str | None]:
    return list(map(str, as_list(names)))


def _renamed(piece: Piece, names: dict[str, str]) -> Piece:
    """The rows of the places that `names` has, under those names."""
    if piece.table.cases == tuple(names):
        return Piece(replace(piece.table, cases=tuple(names.values())), piece.traits)
    rows, cases = [], []
    for row, case in enumerate(piece.table.cases):
        place, mark, frame = case.partition("#")
        if place in names:
            rows.append(row)
            cases.append(names[place] + mark + frame)
    return Piece(replace(piece.table.with_cases(rows), cases=tuple(cases)), [piece.traits[row] for row in rows])
