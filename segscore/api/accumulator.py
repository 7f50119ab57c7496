"""Scores gathered batch by batch, as in a validation loop."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np

from segscore.api.report import Report
from segscore.cases.case import Case
from segscore.errors import InputError, UsageError
from segscore.loaders.arrays import as_array
from segscore.loaders.sources import package_of
from segscore.loaders.tensors import plain, shares_numpy_memory, wait_for_devices
from segscore.options import parsers
from segscore.options.keywords import AccumulatingOptions
from segscore.options.settings import OF_ACCUMULATING, make_settings, parse_option, parse_options
from segscore.options.signatures import takes_options
from segscore.pairing.pair import Pair
from segscore.pairing.reading import read_case
from segscore.parallel import Workers
from segscore.results.summary import Summary
from segscore.scoring.batch import Piece, score_pairs
from segscore.scoring.datasets import gather
from segscore.scoring.plan import Plan

_LOCK = threading.Lock()  # not on the instance, which must pickle
Spacing = tuple[float, ...] | None


class _Batch(NamedTuple):
    """What one update added. The pieces name each case by its place in the batch."""

    pieces: list[Piece]
    size: int

    def counts(self, place: int) -> list[dict[Any, list[int]]]:
        found = []
        for table, _ in self.pieces:
            assert table.counts is not None
            for row, case in enumerate(table.cases):
                if case.partition("#")[0] == str(place):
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
        self._cases: dict[str | int, tuple[_Batch, int]] = {}  # a case without a name has a number

    def __len__(self) -> int:
        return len(self._cases)

    def add(
        self, reference: Any, prediction: Any, *, valid: Any = None, spacing: Any = None, name: str | None = None
    ) -> None:
        """Add one case. Its channels, if any, are on axis 0."""
        regions, names = None if valid is None else [valid], None if name is None else [name]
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
        spacings = _spacings(spacing, len(references))
        keys: list[str | int] = list(range(len(references))) if names is None else _texts(names)
        regions = [self._plan.settings.finding.valid] * len(references)
        if valid is not None:
            regions = [self._without_lone_channel(one, always=True) for one in self._cases_of(valid, "valid regions")]
        for what, items in {
            "predictions": predictions,
            "spacings": spacings,
            "names": keys,
            "valid regions": regions,
        }.items():
            if len(items) != len(references):
                raise InputError(f"the batch has {len(references)} references but {len(items)} {what}")
        readings = {
            one: replace(self._plan.reading, spacing=one) if one else self._plan.reading for one in set(spacings)
        }

        def read(place: int) -> list[Pair]:
            case = Case(str(place), references[place], (predictions[place],), regions[place])
            pairs = read_case(case, readings[spacings[place]], workers)[0]
            if isinstance(pairs, Exception):
                raise pairs
            return pairs

        with Workers(self._plan.settings.running.workers or 1) as workers:
            if workers.cores > 1:
                wait_for_devices([*references, *predictions, *regions])
            pairs = [pair for own in workers.map(read, range(len(references))) for pair in own]
            batch = _Batch(score_pairs(pairs, self._plan, workers) if pairs else [], len(keys))
        self._store([(key, (batch, place)) for place, key in enumerate(keys)])

    def merge(self, other: "Accumulator") -> Self:
        """Add another accumulator's cases. A named case that both hold, with equal counts, is kept once."""
        if self._plan.recorded != other._plan.recorded:
            raise UsageError("accumulators with different options cannot be merged")
        self._store(list(other._cases.items()))
        return self

    def reset(self) -> None:
        """Forget all cases."""
        self._cases = {}

    def report(self) -> Report:
        """The same report as `score_dataset` gives. Cases without names are numbered from 0."""
        cases = self._cases.copy()
        places = {str(key): place for place, key in enumerate(cases)}
        if len(places) < len(cases):
            raise InputError("a case's name is also the number of a case without one; name all cases or none")
        batches: dict[int, tuple[_Batch, dict[str, str]]] = {}
        for key, (batch, place) in cases.items():
            batches.setdefault(id(batch), (batch, {}))[1][str(place)] = str(key)
        pieces = [_renamed(piece, names) for batch, names in batches.values() for piece in batch.pieces]
        return Report(Summary(gather(pieces, places, self._plan), self._plan.settings.summarising))

    def compute(self) -> dict[str, float]:
        """The averages for a logger: each metric's overall value as ``dice``, and each label's as ``dice/liver``."""
        summary, found = self.report()._summary, {}
        for metric in summary.table.metrics:
            found[metric.name] = summary.overall(metric)
            for key, value in zip(summary.table.keys, summary.per_label(metric).tolist(), strict=True):
                found[f"{metric.name}/{key}"] = value
        return found

    def _store(self, entries: list[tuple[str | int, tuple[_Batch, int]]]) -> None:
        with _LOCK:
            added: dict[str | int, tuple[_Batch, int]] = {}
            for key, (batch, place) in entries:
                if not isinstance(key, str):
                    key = len(self._cases) + len(added)
                known = added.get(key) or self._cases.get(key)
                if known is None:
                    added[key] = batch, place
                elif known[0].counts(known[1]) != batch.counts(place):
                    raise InputError(f"two different cases are named {key}")  # a sampler's padding repeats equal ones
            self._cases.update(added)

    def _cases_of(self, batch: Any, what: str) -> list[Any]:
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
        cases = [batch[place] for place in range(len(batch))]  # a MetaTensor gives each its own affine
        return cases if batch.ndim == 3 else list(map(self._without_lone_channel, cases))

    def _without_lone_channel(self, case: Any, *, always: bool = False) -> Any:
        is_array = isinstance(case, np.ndarray) or package_of(case) == "torch"
        if (self._plan.reading.channels and not always) or not is_array or case.ndim < 3:
            return case
        if len(case) == 1:
            return case[0]
        return case[..., 0] if case.ndim > 3 and case.shape[-1] == 1 else case


def _texts(names: Any) -> list[str | int]:
    return [str(name) for name in (names.tolist() if hasattr(names, "tolist") else names)]


def _renamed(piece: Piece, names: dict[str, str]) -> Piece:
    """The rows of the places that `names` has, under those names."""
    rows, cases = [], []
    for row, case in enumerate(piece.table.cases):
        place, mark, frame = case.partition("#")
        if place in names:
            rows.append(row)
            cases.append(names[place] + mark + frame)
    return Piece(replace(piece.table.with_cases(rows), cases=tuple(cases)), [piece.traits[row] for row in rows])


def _spacings(spacing: Any, cases: int) -> list[Spacing]:
    """One for each case. A DataLoader collates tuples into a tensor per axis, and arrays into a row per case."""
    if spacing is None:
        return [None] * cases
    is_listed = isinstance(spacing, list | tuple)
    may_be_per_axis = is_listed and all(package_of(one) == "torch" and one.shape == (cases,) for one in spacing)
    if is_listed:
        spacing = [one.tolist() if hasattr(one, "tolist") else one for one in spacing]
    elif hasattr(spacing, "tolist"):
        spacing = spacing.tolist()
    if may_be_per_axis:
        per_case = [list(one) for one in zip(*spacing, strict=True)]
        if len(spacing) == cases and per_case != spacing:
            raise InputError(
                f"{cases} tensors of {cases} spacings could be one per axis, as a DataLoader collates tuples, or one "
                "per case. Give one tensor with a row per case: torch.stack(spacing, dim=1) for the first, "
                "and torch.stack(spacing) for the second"
            )
        spacing = per_case
    if isinstance(spacing, str) or not any(map(np.ndim, parsers.items(spacing))):
        return [parse_option("spacing", spacing)] * cases
    return [None if one is None else parse_option("spacing", one) for one in spacing]
