"""From a case's sources to a Pair for each model. `read_pair` is the one sequence that every pair goes through."""

from dataclasses import replace
from typing import Any

from segscore.cases.case import SKIPPED, Case, Structures
from segscore.errors import DamagedError
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.request import PLAIN, Request
from segscore.loaders.sources import load_source
from segscore.masks.mask import NO_DATA, Mask, Origin
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.axes import read_axes, refuse_channels
from segscore.pairing.colours import as_region, resolve_colours
from segscore.pairing.geometry import on_its_scan, on_one_grid
from segscore.pairing.mapping import apply_map, with_void_hidden
from segscore.pairing.names import match_names
from segscore.pairing.pair import Pair, Shade, checksums_of, make_pair
from segscore.pairing.placing import place, place_pair
from segscore.pairing.soft import cut_prediction, cut_reference
from segscore.pairing.structures import load_structures
from segscore.parallel import THREADED_BYTES, Workers, attempt


def read_case(case: Case, reading: Reading, workers: Workers) -> list[list[Pair] | Exception]:
    """For each model, its pairs or why it has none. The reference is loaded once for all."""
    sources = [case.reference, *case.predictions]

    def load(place: int) -> Any:
        if place == len(sources):
            return attempt(load_source, case.valid, PLAIN, "the valid region")
        return attempt(_load, sources[place], place == 0, reading, workers)

    loaders = workers.for_work(_bytes_to_load(case.reference), THREADED_BYTES)
    loaded = loaders.map(load, range(len(sources) + (case.valid is not None)))
    reference, valid = loaded[0], None if case.valid is None else loaded[-1]
    outcomes: list[list[Pair] | Exception] = []
    for prediction in loaded[1 : len(sources)]:
        notes: tuple[str, ...] = ()
        if isinstance(prediction, DamagedError) and reading.missing == "miss":
            notes, prediction = (f"Scored as empty: {prediction.message}.",), None
        errors = [one for one in (reference, valid, prediction) if isinstance(one, Exception)]
        if prediction is SKIPPED:
            outcomes.append([])
        elif errors:
            outcomes.append(errors[0])
        else:
            outcomes.append(attempt(_read_frames, case, reference, prediction, valid, reading, notes))
    return outcomes


def _bytes_to_load(source: Any) -> int:
    if isinstance(source, Mask):
        return 0
    if hasattr(source, "numel"):  # a tensor, which has no nbytes if it is sparse
        return int(source.numel() * source.element_size())
    return int(getattr(source, "nbytes", THREADED_BYTES))  # a file may be large


def _load(source: Any, is_reference: bool, reading: Reading, workers: Workers) -> Any:
    if source is None or source is SKIPPED:
        return source
    request = Request(reading.threshold, is_reference, reading.channels, reading.channel_axis)
    if isinstance(source, Structures):
        return load_structures(source, request, reading, workers)
    return load_source(source, request, "the reference" if is_reference else "the prediction")


def _read_frames(
    case: Case, reference: Any, prediction: Any, valid: Any, reading: Reading, notes: tuple[str, ...]
) -> list[Pair]:
    """DICOM masks get their grid first. The next step, axes, can turn a case into several."""
    name = case.name
    if isinstance(reference, Drawing) or isinstance(prediction, Drawing):
        reference, prediction = place_pair(reference, prediction, case.scan, reading)
    if isinstance(valid, Drawing):
        valid = place(valid, reference.grid)
    for mask in (reference, prediction):
        if mask is not None and mask.origin.note:
            notes += (f"{mask.source}: {mask.origin.note}.",)
    if reading.channels is None:
        return read_pair(name, reference, prediction, valid, reading, notes)
    pairs = []
    for frame, masks in enumerate(read_axes(reference, prediction, reading)):
        pairs += read_pair(f"{name}#{frame}" if reading.channels == "frames" else name, *masks, valid, reading, notes)
    return pairs


def read_pair(
    name: str, reference: Mask, prediction: Mask | None, valid: Mask | None, reading: Reading, notes: tuple[str, ...]
) -> list[Pair]:
    """One pair, and a second reading of it where only the whole run can tell which is right. None predicts nothing."""
    checksums = checksums_of(reference, str(reading.reference_map.text) if reading.reference_map else "")
    is_predicted = prediction is not None
    if prediction is None:
        prediction = _nothing_like(reference)

    # Axes
    if not (reading.spacing or reading.channels or reference.grid.spacing or prediction.grid.spacing):
        for mask in (reference, prediction):
            if mask.origin.may_be_channels:
                refuse_channels(mask)

    # No data, which the next steps pass by
    if reference.origin.nodata is not None and reading.ignore != ():
        reference = _with_no_data(reference, NO_DATA)
    if prediction.origin.nodata is not None or prediction.origin.has_no_data:
        prediction = _with_no_data(prediction, 0)

    # Colours
    if reference.origin.kind == "picture" or prediction.origin.kind == "picture":
        stored_reference = reference
        reference = resolve_colours(reference, prediction, reading, is_reference=True)
        prediction = resolve_colours(prediction, stored_reference, reading, is_reference=False)

    # Threshold
    shade = Shade.PLAIN
    if reading.threshold is not None:
        shade, uncut = _shade_of(prediction), prediction
        if not prediction.origin.is_cut:
            prediction = cut_prediction(prediction, reading.threshold)
        if not reference.origin.is_cut:
            reference = cut_reference(reference, reading.threshold, reading.ignored, uncut.values())

    # Maps, and then names
    if reading.reference_map:
        reference = with_void_hidden(reference, reading.reference_map, reading)
        reference = apply_map(reference, reading.reference_map, "reference_map")
    if reading.prediction_map and is_predicted:
        prediction = apply_map(prediction, reading.prediction_map, "prediction_map")
    reference, prediction, skipped = match_names(reference, prediction, reading)

    # Grid
    if prediction.grid.affine is not None and reading.geometry != "reference":
        reference = on_its_scan(reference)
    if valid is not None:
        reference, valid = on_one_grid(reference, as_region(valid), reading.geometry)
    reference, prediction = on_one_grid(reference, prediction, reading.geometry)

    # What is ignored. The values of `--ignore` are left out in counting, and the LabelSet follows from the rest.
    if valid is not None:
        reference = _within(reference, valid)
    pair = make_pair(name, reference, prediction, reading.spacing, checksums, notes, shade)
    if skipped:
        pair = pair._replace(skipped=tuple(skipped))
    if shade is Shade.ZERO_AND_ONE:
        return [pair, pair._replace(prediction=prediction.relabelled({}), shade=Shade.IF_FAINT)]
    return [pair]


def _nothing_like(reference: Mask) -> Mask:
    origin = Origin(reference.origin.kind, rgb=reference.origin.rgb and "grey")
    return Mask(reference.grid, reference.order, Runs.filled(reference.grid.size), origin, "no prediction")


def _with_no_data(mask: Mask, value: int) -> Mask:
    """Give a value to the voxels that have no data. In a prediction that is 0: declining to predict must not help."""
    mapping = {own: own for own in mask.values()} | {NO_DATA: value}
    if mask.origin.nodata is not None:
        mapping[mask.origin.nodata] = value
    return replace(mask.relabelled(mapping), origin=mask.origin._replace(nodata=None, has_no_data=value == NO_DATA))


def _within(reference: Mask, valid: Mask) -> Mask:
    if valid.shape != reference.shape:  # the prediction has extended the grid
        valid = on_one_grid(reference, replace(valid, origin=valid.origin._replace(is_box=True)), "check")[1]
    is_invalid = (valid.runs.values == 0) | (valid.runs.values == NO_DATA)
    return reference.without(valid.runs.with_values(is_invalid))


def _shade_of(prediction: Mask) -> Shade:
    highest = max(prediction.values()) if prediction.origin.full_scale else 0
    if highest > 1:
        return Shade.SOFT
    return Shade.ZERO_AND_ONE if highest else Shade.PLAIN
