"""Scores gathered batch by batch, as in a validation loop."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from segscore.api.report import Report
from segscore.cases.case import Case
from segscore.errors import InputError, UsageError
from segscore.loaders.channels import argmax, from_channels
from segscore.loaders.sources import package_of
from segscore.loaders.values import ROUNDING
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


class Accumulator:
    """Stores counts and per-case values, never masks. It pickles, and merges with others.

    Parameters
    ----------
    channels
        What axis 1 of a batch holds. With "argmax", class scores; the references may be labels or
        one-hot. With "labels", masks that may overlap: channel `n` is label `n`, and 0 is scored too.
    **options
        As for `score_dataset`, except that `workers` is 1 by default.

    Examples
    --------
    >>> accumulator = Accumulator(metrics=["dice"])
    >>> accumulator.update(np.ones((2, 4, 4), int), np.ones((2, 4, 4), int))
    >>> len(accumulator), accumulator.report().mean("dice")
    (2, 1.0)
    """

    @takes_options(OF_ACCUMULATING)
    def __init__(self, *, channels: str | None = None, **options: Any) -> None:
        if channels not in (None, "argmax", "labels"):
            raise UsageError(f'channels is "argmax" or "labels", not {channels!r}')
        if channels == "labels" and options.get("labels") is None and options.get("preset") is None:
            options["labels"] = "all"
        self._plan = Plan(make_settings(parse_options(options, OF_ACCUMULATING, "an Accumulator")))
        self._channels = channels
        self._cases: dict[
            str | int, tuple[Piece, int]
        ] = {}  # a piece and a row in it; a case without a name has a number

    def __len__(self) -> int:
        return len(self._cases)

    def add(self, reference: Any, prediction: Any, *, spacing: Any = None, name: str | None = None) -> None:
        """Add one case. Its channels, if any, are on axis 0."""
        self.update([reference], [prediction], spacing=spacing, names=None if name is None else [name])

    def update(
        self, references: Any, predictions: Any, *, spacing: Any = None, names: Sequence[str] | None = None
    ) -> None:
        """Add a batch: arrays or tensors with the cases on axis 0, or lists. If one is refused, none is added.

        `spacing` is one for all cases, or one per case.
        """
        references, predictions = _cases_of(references, "references"), _cases_of(predictions, "predictions")
        spacings = _spacings(spacing, len(references))
        keys: list[str | int] = list(range(len(references))) if names is None else [str(name) for name in names]
        for what, count in (("predictions", len(predictions)), ("spacings", len(spacings)), ("names", len(keys))):
            if count != len(references):
                raise InputError(f"the batch has {len(references)} references but {count} {what}")

        def read(place: int) -> Pair:
            reference, prediction = references[place], predictions[place]
            changes: dict[str, Any] = {"spacing": spacings[place]} if spacings[place] else {}
            if self._has_channels(prediction):
                reference, prediction = self._read_channels(reference, prediction)
                changes["threshold"] = None  # the channels have used it up
            else:
                reference, prediction = _without_lone_channel(reference), _without_lone_channel(prediction)
            reading = replace(self._plan.reading, **changes) if changes else self._plan.reading
            pairs = read_case(Case(str(place), reference, (prediction,)), reading, workers)[0]
            if isinstance(pairs, Exception):
                raise pairs
            return pairs[0]

        with Workers(self._plan.settings.running.workers or 1) as workers:
            pairs = workers.map(read, range(len(references)))
            pieces = score_pairs(pairs, self._plan, workers) if pairs else []
        rows = {int(case): (piece, row) for piece in pieces for row, case in enumerate(piece.table.cases)}
        self._store([(key, rows[place]) for place, key in enumerate(keys)])

    def merge(self, other: "Accumulator") -> Self:
        """Add another accumulator's cases. A named case that both hold, with equal counts, is kept once."""
        if (self._channels, self._plan.recorded) != (other._channels, other._plan.recorded):
            raise UsageError("accumulators with different options cannot be merged")
        self._store(list(other._cases.items()))
        return self

    def reset(self) -> None:
        self._cases = {}

    def report(self) -> Report:
        """The same report as `score_dataset` gives. Cases without names are numbered from 0."""
        cases = self._cases.copy()
        places = {str(key): place for place, key in enumerate(cases)}
        if len(places) < len(cases):
            raise InputError("a case's name is also the number of a case without one; name all cases or none")
        kept: dict[int, tuple[Piece, list[int], list[str]]] = {}
        for key, (piece, row) in cases.items():
            _, rows, names = kept.setdefault(id(piece), (piece, [], []))
            rows.append(row)
            names.append(str(key))
        pieces = []
        for piece, rows, names in kept.values():
            table = replace(piece.table.with_cases(rows), cases=tuple(names))
            pieces.append(Piece(table, [piece.traits[row] for row in rows]))
        return Report(Summary(gather(pieces, places, self._plan), self._plan.settings.summarising))

    def _store(self, entries: list[tuple[str | int, tuple[Piece, int]]]) -> None:
        with _LOCK:
            added: dict[str | int, tuple[Piece, int]] = {}
            for key, case in entries:
                if not isinstance(key, str):
                    key = len(self._cases) + len(added)
                known = added.get(key) or self._cases.get(key)
                if known is None:
                    added[key] = case
                elif _counts_of(*known) != _counts_of(*case):
                    raise InputError(f"two different cases are named {key}")  # a sampler's padding repeats equal ones
            self._cases.update(added)

    def _has_channels(self, prediction: Any) -> bool:
        if self._channels is not None and _axes(prediction) < 3:
            raise InputError(f'with channels="{self._channels}", each prediction is an array or tensor of channels')
        return self._channels is not None and len(prediction) > 1

    def _read_channels(self, reference: Any, prediction: Any) -> tuple[Any, Any]:
        def read(channels: Any, role: str) -> Any:
            if self._channels == "labels":
                return from_channels(channels, self._plan.reading.threshold, role)
            return argmax(channels)

        if _axes(reference) != _axes(prediction) or len(reference) == 1:
            return _without_lone_channel(reference), read(prediction, "the prediction")
        if len(reference) != len(prediction):
            raise InputError(f"the reference has {len(reference)} channels, but the prediction {len(prediction)}")
        if self._channels == "argmax" and float(reference.sum(0).max()) > 1 + ROUNDING:
            raise InputError('the reference is not one-hot; if its channels overlap, give channels="labels"')
        return read(reference, "the reference"), read(prediction, "the prediction")


def _counts_of(piece: Piece, row: int) -> dict[Any, list[int]]:
    assert piece.table.counts is not None
    by_label = zip(piece.table.keys, piece.table.counts[:, row].T.tolist(), strict=False)
    return {key: counts for key, counts in by_label if any(counts)}


def _spacings(spacing: Any, cases: int) -> list[tuple[float, ...] | None]:
    spacing = spacing.tolist() if hasattr(spacing, "tolist") else spacing
    is_per_case = isinstance(spacing, list | tuple) and any(np.ndim(one) for one in spacing)
    return [
        None if one is None else parse_option("spacing", one) for one in (spacing if is_per_case else [spacing] * cases)
    ]


def _axes(mask: Any) -> int:
    return int(mask.ndim) if isinstance(mask, np.ndarray) or package_of(mask) == "torch" else 0


def _without_lone_channel(mask: Any) -> Any:
    if _axes(mask) > 3 and len(mask) > 1:
        raise InputError(
            f'a case has the shape {tuple(mask.shape)}; give channels="argmax" or "labels" to read its channels'
        )
    return mask[0] if _axes(mask) > 2 and len(mask) == 1 else mask


def _cases_of(batch: Any, what: str) -> list[Any]:
    if isinstance(batch, list | tuple) or _axes(batch) > 2:
        return list(batch)
    raise InputError(
        f"the {what} are not a batch: give a list, or an array with the cases on axis 0; add() takes one case"
    )
