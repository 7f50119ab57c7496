"""Read a case: from its sources to a Pair for each model."""

from typing import Any

from segscore.cases.case import SKIPPED, Case, Structures
from segscore.errors import DamagedError
from segscore.loaders.sources import load_mask
from segscore.masks.mask import Mask, Origin
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.colours import resolve_colours
from segscore.pairing.geometry import align
from segscore.pairing.label_set import Meaning
from segscore.pairing.names import load_structures, match_labels
from segscore.pairing.pair import Pair, checksums_of, frame_of
from segscore.pairing.soft import binarise
from segscore.parallel import THREADED_BYTES, Workers, attempt


def read_case(case: Case, reading: Reading, workers: Workers) -> list[list[Pair] | Exception]:
    """For each model, its pairs or why it has none. The reference is loaded once for all."""

    def load(place: int) -> Any:
        if place == 0:
            return attempt(_load, case.reference, "the reference", reading, workers)
        return attempt(_load, case.predictions[place - 1], "the prediction", reading, workers)

    size = 0 if isinstance(case.reference, Mask) else getattr(case.reference, "nbytes", THREADED_BYTES)
    reference, *predictions = workers.for_work(size, THREADED_BYTES).map(load, range(len(case.predictions) + 1))
    outcomes: list[list[Pair] | Exception] = []
    for prediction in predictions:
        notes: tuple[str, ...] = ()
        if isinstance(prediction, DamagedError) and reading.missing == "miss":
            notes, prediction = (f"Scored as empty: {prediction.message}.",), None
        if prediction is SKIPPED:
            outcomes.append([])
        elif isinstance(reference, Exception) or isinstance(prediction, Exception):
            outcomes.append(reference if isinstance(reference, Exception) else prediction)
        else:
            outcomes.append(attempt(read_pair, case.name, reference, prediction, reading, notes))
    return outcomes


def _load(source: Any, role: str, reading: Reading, workers: Workers) -> Any:
    if source is None or source is SKIPPED:
        return source
    if isinstance(source, Structures):
        return load_structures(source, reading, workers)
    return load_mask(source, reading.threshold, role)


def read_pair(
    name: str, reference: Mask, prediction: Mask | None, reading: Reading, notes: tuple[str, ...]
) -> list[Pair]:
    checksums = checksums_of(reference, "")
    if prediction is None:
        origin = Origin(reference.origin.kind, rgb=reference.origin.rgb and "grey")
        prediction = Mask(reference.grid, reference.order, Runs.filled(reference.grid.size), origin, "no prediction")
    if "picture" in (reference.origin.kind, prediction.origin.kind):
        colours = reading.labels.colours
        reference, prediction = (
            resolve_colours(reference, prediction, colours),
            resolve_colours(prediction, reference, colours),
        )
    if reading.threshold is not None and not reference.origin.renumbered:
        reference = binarise(reference, reading.threshold, keep=reading.ignored)
        prediction = binarise(prediction, reading.threshold)
    prediction = align(reference, match_labels(reference, prediction, reading), reading.geometry)
    meaning = Meaning(
        tuple({**prediction.names, **reference.names}.items()),
        tuple({**reference.overlaps, **prediction.overlaps}.items()),
        reference.origin.renumbered,
        bool(reference.origin.rgb),
    )
    frame = frame_of(reference, reading.spacing or prediction.spacing)
    return [Pair(name, reference, prediction, frame, meaning, checksums, notes)]
