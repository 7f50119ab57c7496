"""The peers, each used as well as it can be. The tests use the same adapters.

An adapter maps (reference, prediction, spacing, labels) to a value per label. It is told which
labels are present, which segscore has to find out for itself.
"""

import functools
import importlib
import warnings
from pathlib import Path

import numpy as np

_CHUNK = 2**17  # voxels


def read(path):
    """A mask's voxels, in the order that its fastest reader gives them, and their spacing in that order."""
    ending = Path(path).suffix
    if ending == ".npy":
        return (voxels := np.load(path)), (1.0,) * voxels.ndim
    if ending == ".tif":
        import tifffile

        return (voxels := tifffile.imread(path)), (1.0,) * voxels.ndim
    if ending in (".png", ".bmp", ".gif"):
        from PIL import Image

        return np.asarray(Image.open(path)), (1.0, 1.0)
    if ending == ".mgz":
        import nibabel

        image = nibabel.load(path)
        return np.asanyarray(image.dataobj).T, tuple(map(float, image.header.get_zooms()[::-1]))
    import SimpleITK as sitk

    image = sitk.ReadImage(str(path))
    voxels = sitk.GetArrayViewFromImage(image).view(_View)
    voxels.image = image
    steps = [step for step, length in zip(image.GetSpacing()[::-1], voxels.shape, strict=True) if length > 1]
    return voxels.squeeze(), tuple(steps)


class _View(np.ndarray):
    """Keeps a SimpleITK image alive, so that its voxels need no copy."""


def from_files(adapter, reference, prediction, labels):
    (first, spacing), (second, _) = read(reference), read(prediction)
    return adapter(np.asarray(first), np.asarray(second), spacing, labels)


def _dice(first, second):
    return 2 * np.count_nonzero(first & second) / (np.count_nonzero(first) + np.count_nonzero(second))


def numpy_dice(reference, prediction, _, labels):
    def inside(mask, label):
        values = label if isinstance(label, tuple) else [label]
        return functools.reduce(np.logical_or, (mask == value for value in values))

    return {label: _dice(inside(reference, label), inside(prediction, label)) for label in labels}


def bincount_dice(reference, prediction, _, labels, ignore=None):
    """In chunks that stay in the cache, and only where either mask has a label."""
    side = max(max(label) if isinstance(label, tuple) else label for label in [*labels, ignore or 0]) + 1
    narrow = np.min_scalar_type(side * side)
    reference, prediction = reference.ravel(order="K"), prediction.ravel(order="K")
    matrix = np.zeros(side * side, np.int64)
    for start in range(0, reference.size, _CHUNK):
        first, second = reference[start : start + _CHUNK], prediction[start : start + _CHUNK]
        is_held = np.logical_or(first, second) if first.dtype.kind == "f" else (first | second) != 0
        held = np.count_nonzero(is_held)
        if not held:
            continue
        pairs = first.astype(narrow) * narrow.type(side) + second.astype(narrow, copy=False)
        matrix += np.bincount(pairs[is_held] if 2 * held < pairs.size else pairs, minlength=side * side)
    matrix = matrix.reshape(side, side)
    if ignore is not None:
        matrix[ignore] = 0
    rows, columns = matrix.sum(axis=1), matrix.sum(axis=0)

    def of_region(values):
        return 2 * matrix[np.ix_(values, values)].sum() / (rows[values].sum() + columns[values].sum())

    single = 2 * matrix.diagonal() / np.maximum(rows + columns, 1)
    return {label: of_region(list(label)) if isinstance(label, tuple) else single[label] for label in labels}


def simpleitk_dice(reference, prediction, _, labels):
    import SimpleITK as sitk

    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(*(sitk.GetImageFromArray(mask.astype(np.uint8, copy=False)) for mask in (reference, prediction)))
    return {label: overlap.GetDiceCoefficient(label) for label in labels}


def monai_dice(reference, prediction, _, labels):
    import torch
    from monai.metrics import compute_dice

    first, second = (torch.as_tensor(mask)[None, None] for mask in (reference, prediction))
    values = compute_dice(second, first, include_background=False, ignore_empty=False, num_classes=max(labels) + 1)
    return {label: values[0, label - 1].item() for label in labels}


def torchmetrics_dice(reference, prediction, _, labels):
    import torch
    from torchmetrics.functional.classification import multiclass_f1_score

    # The classification F1 is Dice, and far faster than the segmentation one, which goes through one-hot.
    first, second = (torch.as_tensor(mask)[None] for mask in (reference, prediction))
    values = multiclass_f1_score(second, first, max(labels) + 1, average="none", validate_args=False)
    return {label: values[label].item() for label in labels}


def _on_boxes(measure):
    """Run a peer on each label's bounding box, for the labels that are in both masks."""

    def adapter(reference, prediction, spacing, labels, metric="hd95"):
        from scipy import ndimage

        masks = [mask.astype(np.uint8) if mask.dtype.kind in "fb" else mask for mask in (reference, prediction)]
        boxes = [ndimage.find_objects(mask, max(labels)) for mask in masks]
        found = {}
        for label in labels:
            if all(both := [side[label - 1] for side in boxes]):
                box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(*both, strict=True))
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # the peers call deprecated functions
                    found[label] = float(measure(masks[0][box] == label, masks[1][box] == label, spacing, metric))
        return found

    return adapter


def surface_distance(reference, prediction, spacing, labels, metric="hd95"):
    import surface_distance as peer

    def measure(first, second, spacing, metric):
        distances = peer.compute_surface_distances(first, second, spacing)
        if metric == "masd":
            return np.mean(peer.compute_average_surface_distance(distances))
        return peer.compute_robust_hausdorff(distances, float(metric[2:] or 100))

    return _on_boxes(measure)(reference, prediction, spacing, labels, metric)


def mikan(reference, prediction, spacing, labels, metric="hd95"):
    import mikan as peer

    def measure(first, second, spacing, metric):
        # Volumes only. It sees no surface at the edge of an array, hence the border.
        evaluator = peer.ArrayEvaluator(
            *(np.pad(np.ascontiguousarray(mask), 1).view(np.uint8) for mask in (first, second)), spacing[::-1]
        )
        return evaluator.labels(1).metrics(metric)

    return _on_boxes(measure)(reference, prediction, spacing, labels, metric)


def monai(reference, prediction, spacing, labels, metric="hd95"):
    import torch
    from monai import metrics as peer

    def measure(first, second, spacing, metric):
        first, second = (torch.from_numpy(mask)[None, None] for mask in (first, second))
        if metric == "assd":
            return peer.compute_average_surface_distance(second, first, True, symmetric=True, spacing=list(spacing))
        return peer.compute_hausdorff_distance(second, first, True, percentile=float(metric[2:]), spacing=list(spacing))

    return _on_boxes(measure)(reference, prediction, spacing, labels, metric)


def medpy(reference, prediction, spacing, labels, metric="hd95"):
    from medpy.metric import binary as peer

    def measure(first, second, spacing, metric):
        return getattr(peer, metric)(second, first, spacing)

    return _on_boxes(measure)(reference, prediction, spacing, labels, metric)


def warm_up(every_peer=False):
    """Import and run each peer once, so that even work which is timed only once pays for neither."""
    for module in ("SimpleITK", "PIL.Image", "tifffile", "nibabel"):
        importlib.import_module(module)
    cube = np.pad(np.ones((3, 3, 3), np.uint8), 2)
    slower = (monai, medpy, monai_dice, simpleitk_dice, torchmetrics_dice) if every_peer else ()
    for adapter in (surface_distance, mikan, *slower):
        adapter(cube, cube, (1.0, 1.0, 1.0), [1])
    if every_peer:
        panoptica_matches(cube, cube, "ids")


def panoptica_matches(reference, prediction, instances):
    """Matches, false objects and missed objects at an IoU of 0.5."""
    import panoptica
    from panoptica.metrics import Metric
    from panoptica.utils.citation_reminder import disable_citation_reminder

    disable_citation_reminder()
    evaluator = panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.UNMATCHED_INSTANCE if instances == "ids" else panoptica.InputType.SEMANTIC,
        instance_approximator=panoptica.ConnectedComponentsInstanceApproximator(),
        instance_matcher=panoptica.NaiveThresholdMatching(),
        instance_metrics=[Metric.IOU],
        global_metrics=[],
    )
    result = evaluator.evaluate(prediction, reference, result_all=False, verbose=False)["ungrouped"]
    return {"instance_tp": result.tp, "instance_fp": result.fp, "instance_fn": result.fn}
