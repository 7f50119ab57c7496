"""Masks that name their labels: Slicer's segments, and one file per structure."""

from dataclasses import replace

from segscore.cases.case import Structures
from segscore.errors import InputError
from segscore.loaders.sources import load_mask
from segscore.masks.layers import fold_layers
from segscore.masks.mask import Mask, Origin
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.geometry import align
from segscore.pairing.soft import binarise
from segscore.parallel import Workers
from segscore.wording import listing


def load_structures(files: Structures, reading: Reading, workers: Workers) -> Mask:
    """One mask, on the first file's grid, with a named label for each file."""
    masks = workers.map(lambda path: load_mask(path, reading.threshold), list(files.values()))
    layers: list[tuple[Runs, dict[int, int]]] = []
    for label, mask in enumerate(masks, 1):
        if reading.threshold is not None:
            mask = binarise(mask, reading.threshold)
        values = set(mask.runs.values.tolist()) - {0}
        if len(values) > 1:
            raise InputError(
                f"{mask.source}: a structure's file holds one label, but this holds {listing(sorted(values))}; "
                "leave it out with `--reference-glob` and `--prediction-glob`, or give `--threshold` if it is soft"
            )
        runs = align(masks[0], mask, reading.geometry).runs
        if values or not layers:
            layers.append((runs, dict.fromkeys(values, label)))
    runs, overlaps = fold_layers(layers)
    origin = Origin(masks[0].origin.kind, renumbered=True)
    return replace(masks[0], content=runs, origin=origin, names=dict(enumerate(files, 1)), overlaps=overlaps)


def match_labels(reference: Mask, prediction: Mask, reading: Reading) -> Mask:
    """Renumber the prediction so that equal names have equal values, and its overlaps values of their own."""
    if not (reference.names or prediction.names or prediction.overlaps) or reference.origin.rgb:
        return prediction
    by_name = {name: value for value, name in reference.names.items()}
    labels = {label: label for label in prediction.sizes()}
    names = dict(prediction.names)
    if not by_name.keys().isdisjoint(prediction.names.values()):
        spare = max((*reference.names, *reference.sizes(), *labels)) + 1
        for label, name in prediction.names.items():
            labels[label] = by_name.get(name, spare + label)
        names = {labels[label]: name for label, name in prediction.names.items()}
    elif prediction.labels and reading.labels.mode != "foreground":
        _check_values_correspond(reference, prediction, reading)
    shift = len(reference.overlaps)
    overlaps = {value + shift: tuple(map(labels.__getitem__, inside)) for value, inside in prediction.overlaps.items()}
    mapping = labels | {value: value + shift for value in prediction.overlaps}
    return prediction.relabelled(mapping, names=names, overlaps=overlaps)


def _check_values_correspond(reference: Mask, prediction: Mask, reading: Reading) -> None:
    for mask in (reference, prediction):
        if mask.origin.renumbered:
            raise InputError(
                f"{mask.source}: only names identify its labels ({listing(mask.names.values())}), and the other "
                "mask has none of them; name the segments alike, or give `--labels foreground`"
            )
    if reference.names and prediction.names and reading.labels.mode == "present":
        raise InputError(
            f"{prediction.source}: none of its names ({listing(prediction.names.values())}) is one of the "
            f"reference's ({listing(reference.names.values())}); give `--labels` with values to pair them by value"
        )
