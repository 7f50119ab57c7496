"""The metrics of cell, vessel and lesion papers."""

import math

import numpy as np
from scipy import ndimage
from skimage import measure, metrics

import segscore
from benchmarks import inputs
from benchmarks.timing import Budget, Race, best_time, check_agreement
from data import phantoms

OF_CELLS = "map,aji,seg,vi_split,vi_merge,rand_error"


def cells_and_shapes(_):
    """Synthetic arrays in memory."""
    for side in (5, 20):
        cells = [
            np.kron(mask, np.ones((side // 5,) * 3, np.int32)) for mask in inputs.cells(2000 if side == 5 else 500)
        ]
        yield from _of_cells(f"{cells[0].max():,} cells, {side} voxels wide", cells)

    pictures = [phantoms.street(0, (1024, 2048), error, things=40, classes=19) for error in (0, 0.15)]
    yield _per_label("Boundary IoU, 2048×1024", pictures, "boundary_iou", "OpenCV", _boundary_iou, 2)
    volumes = [mask.T for mask in inputs.abdomen(inputs.CT)]
    yield _per_label("Betti errors, CT", volumes, "betti0_error,betti1_error", "scikit-image", _betti_errors, 5)

    lesions, blanket = np.zeros((2, 12, 420, 420), np.uint8)
    lesions[4:8] = np.pad(np.tile(np.pad(np.ones((4, 4), np.uint8), 3), (40, 40)), 10)
    blanket[2:10, 5:-5, 5:-5] = 1
    seconds = best_time(
        lambda: segscore.score(lesions, blanket, metrics="lesion_hd95", lesion_dilation=1), compiles=True
    )[1]
    yield Budget("lesion HD95 of 1,600 lesions in one predicted part", seconds, "s", 10)


def _of_cells(name, cells):
    def score(names):
        return best_time(lambda: segscore.score(*cells, instances="ids", metrics=names)["foreground"], compiles=True)

    (ours, seconds), (theirs, peer_seconds) = score(OF_CELLS), best_time(lambda: _with_scikit_image(*cells))
    check_agreement(name, ours, theirs)
    yield Race(f"{name}: six metrics, against VI and Rand error", seconds, {"scikit-image": peer_seconds}, 10)
    yield Budget(f"{name}: those six over the default object metrics", seconds / score(None)[1], "×", 1.5)
    theirs, peer_seconds = best_time(lambda: _with_stardist(*cells), compiles=True)
    check_agreement(name, ours, theirs)
    yield Race(f"{name}: mAP", score("map")[1], {"StarDist": peer_seconds}, 10)


def _per_label(name, masks, names, peer, measure_label, target):
    """The peer gets each label's bounding box."""

    def run_peer():
        found = {}
        for label, boxes in enumerate(zip(*map(ndimage.find_objects, masks), strict=False), 1):
            if all(boxes):
                box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(*boxes, strict=True))
                found[label] = measure_label(masks[0][box] == label, masks[1][box] == label, masks[0].shape)
        return found

    scores, seconds = best_time(lambda: segscore.score(*masks, metrics=names), compiles=True)
    theirs, peer_seconds = best_time(run_peer)
    for label, values in theirs.items():
        check_agreement(name, scores[label], dict(zip(names.split(","), values, strict=True)))
    return Race(name, seconds, {peer: peer_seconds}, target)


def _with_scikit_image(reference, prediction):
    split, merge = metrics.variation_of_information(reference, prediction, ignore_labels=[0])
    return {"vi_split": split, "vi_merge": merge, "rand_error": metrics.adapted_rand_error(reference, prediction)[0]}


def _with_stardist(reference, prediction):
    from stardist.matching import matching

    return {
        "map": np.mean([one.accuracy for one in matching(reference, prediction, [n / 100 for n in range(50, 100, 5)])])
    }


def _boundary_iou(first, second, shape):
    import cv2

    steps, square = max(1, round(0.02 * math.hypot(*shape))), np.ones((3, 3), np.uint8)
    a, b = (mask > cv2.erode(mask.view(np.uint8), square, iterations=steps, borderValue=0) for mask in (first, second))
    return [np.count_nonzero(a & b) / np.count_nonzero(a | b)]


def _betti_errors(first, second, _):
    numbers = []
    for mask in (first, second):
        parts = measure.label(mask, return_num=True)[1]
        cavities = measure.label(~np.pad(mask, 1), return_num=True, connectivity=1)[1] - 1
        numbers.append([parts, parts + cavities - measure.euler_number(mask, 3)])
    return np.abs(np.subtract(*numbers))
