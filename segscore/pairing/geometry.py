"""Put a prediction on its reference's grid."""

import itertools
import math
from dataclasses import replace
from typing import cast

import numpy as np

from segscore.arrays import Floats
from segscore.errors import InputError
from segscore.masks.grid import Grid, Ground
from segscore.masks.mask import Mask, Origin, fortran_order
from segscore.masks.runs import Runs
from segscore.masks.turning import turn
from segscore.pairing.boxes import box_of_labels, extended, mapped, whole_box, with_box
from segscore.pairing.resampling import resample

TOLERANCE = 0.1  # voxels
AxisMap = dict[int, tuple[int, bool]]  # a reference's axis: the prediction's axis, and whether it is flipped


def on_one_grid(reference: Mask, prediction: Mask, geometry: str) -> tuple[Mask, Mask]:
    """Both masks in the reference's axes and memory order. The prediction gets the grid that the two share."""
    if reference.grid is prediction.grid and reference.order == prediction.order:
        return reference, prediction
    if reference.grid.ground and prediction.grid.ground and geometry != "reference":
        return _on_the_ground(reference, prediction, geometry)
    kinds = {reference.origin.kind, prediction.origin.kind}
    picture_against_volume = kinds == {"picture", "volume"}
    axes = None if picture_against_volume else agreeing_axes(reference.grid, prediction.grid)
    if axes is None and (reference.origin.is_box or prediction.origin.is_box):
        reference, prediction, axes = _padded(reference, prediction)
    if axes is None and geometry == "reference":
        axes = _in_voxel_order(reference.grid, prediction.grid)
    if axes is None:
        can_resample = not picture_against_volume and _can_resample(reference.grid, prediction.grid)
        if geometry == "resample" and can_resample:
            return _resampled(reference, prediction)
        raise InputError(_disagreement(reference, prediction, can_resample, picture_against_volume))
    grid = reference.grid
    if prediction.spacing and not grid.spacing and not picture_against_volume:
        spacing = [prediction.spacing[axes[axis][0]] if axis in axes else 1.0 for axis in range(len(grid.shape))]
        grid = grid._replace(spacing=tuple(spacing))
    if prediction.grid.doubt and (geometry != "reference" or not reference.spacing):
        grid = grid._replace(doubt=prediction.grid.doubt)
    return reference, _turned(prediction, grid, reference.order, axes)


def blank_like(grid: Grid) -> Mask:
    return Mask(grid, fortran_order(len(grid.shape)), Runs.filled(grid.size), Origin("volume"))


def on_its_scan(reference: Mask) -> Mask:
    """A box padded to the scan that it was cut from. In the box alone, a miss would cost less than a bad guess."""
    if reference.origin.scan is None:
        return reference
    return _padded(reference, blank_like(reference.origin.scan))[0]


def _padded(reference: Mask, prediction: Mask) -> tuple[Mask, Mask, AxisMap | None]:
    """Pad masks whose voxels lie on one lattice to a common grid. Any others stay as they are."""
    for box, other in ((prediction, reference), (reference, prediction)):
        if box.origin.is_box and box.grid.size == 1 and not box.labels:  # an empty segmentation lies nowhere
            empty = replace(box, grid=other.grid, order=other.order, content=Runs.filled(other.grid.size))
            reference, prediction = (other, empty) if box is prediction else (empty, other)
            return reference, prediction, _in_voxel_order(other.grid, other.grid)
    if (
        reference.grid.affine is None
        or prediction.grid.affine is None
        or not _can_resample(reference.grid, prediction.grid)
    ):
        return reference, prediction, None
    to_reference = _index_map(prediction.grid, reference.grid)
    if np.abs(to_reference - np.rint(to_reference)).max() > TOLERANCE:
        return reference, prediction, None
    needed = whole_box(prediction) if reference.origin.is_box else box_of_labels(prediction)
    padded = extended(reference, needed and mapped(needed, to_reference))
    fitted = with_box(prediction, mapped(whole_box(padded), _index_map(padded.grid, prediction.grid)))
    axes = agreeing_axes(padded.grid, fitted.grid)
    return (reference, prediction, None) if axes is None else (padded, fitted, axes)


def _resampled(reference: Mask, prediction: Mask) -> tuple[Mask, Mask]:
    if reference.grid.affine is not None and prediction.grid.affine is not None:
        to_reference = _index_map(prediction.grid, reference.grid)
        (low, high), (own_low, own_high) = mapped(whole_box(prediction), to_reference, 0.5), whole_box(reference)
        if ((high < own_low) | (low > own_high)).any() and not (reference.origin.is_box or prediction.origin.is_box):
            raise InputError(
                f"{prediction.source} lies wholly outside {reference.source}, so it cannot be resampled; "
                "give `--geometry reference` if only its header is wrong"
            )
        box = box_of_labels(prediction)
        reference = extended(reference, box and mapped(box, to_reference, 0.5))
    return reference, resample(prediction, reference, _index_map(reference.grid, prediction.grid))


def _on_the_ground(reference: Mask, prediction: Mask, geometry: str) -> tuple[Mask, Mask]:
    """Two GeoTIFFs are aligned by their maps' coordinates, and then stay in pixels."""
    grounds = cast(Ground, reference.grid.ground), cast(Ground, prediction.grid.ground)
    systems = {ground.system for ground in grounds} - {None}
    placed = [
        replace(mask, grid=Grid(mask.shape, (1.0,) * len(mask.shape), ground.affine))
        for mask, ground in zip((reference, prediction), grounds, strict=True)
    ]
    if len(systems) > 1 or (geometry == "check" and agreeing_axes(placed[0].grid, placed[1].grid) is None):
        raise InputError(_disagreement(reference, prediction, len(systems) < 2, False))
    reference, prediction = on_one_grid(placed[0], placed[1], geometry)
    grid = Grid(reference.shape)
    return replace(reference, grid=grid), replace(prediction, grid=grid)


def _long_axes(shape: tuple[int, ...]) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length > 1]


def _in_voxel_order(reference: Grid, prediction: Grid) -> AxisMap | None:
    ours, theirs = _long_axes(reference.shape), _long_axes(prediction.shape)
    if [reference.shape[axis] for axis in ours] != [prediction.shape[axis] for axis in theirs]:
        return None
    return {our: (their, False) for our, their in zip(ours, theirs, strict=True)}


def agreeing_axes(reference: Grid, prediction: Grid) -> AxisMap | None:
    """How the axes correspond, if the grids have the same voxel centres."""
    if reference.spacing is None or prediction.spacing is None:
        return _in_voxel_order(reference, prediction)
    if reference.affine is not None and prediction.affine is not None:
        if reference.shape == prediction.shape and reference.affine.tobytes() == prediction.affine.tobytes():
            return _in_voxel_order(reference, prediction)
        return _by_affines(reference, prediction)
    # A header with a spacing but no orientation agrees with what tools make up in its place.
    for ours, theirs in itertools.product(_placements(reference), _placements(prediction)):
        axes = _by_affines(ours, theirs)
        if axes is not None and axes == _in_voxel_order(reference, prediction):
            return axes
    return None


def _placements(grid: Grid) -> list[Grid]:
    if grid.affine is not None:
        return [grid]
    steps, lengths = np.array([*(grid.spacing or ()), 1.0][:3]), np.array([*grid.shape, 1][:3])
    standard, itk, nibabel = (np.diag([*(steps * signs), 1]) for signs in ([1, 1, 1], [-1, -1, 1], [-1, 1, 1]))
    nibabel[:3, 3] = -nibabel[:3, :3] @ (lengths - 1) / 2
    return [grid._replace(affine=affine) for affine in (standard, itk, nibabel)]


def _invertible(grid: Grid) -> Floats:
    """The affine, with a unit normal for a lone slice that states no thickness."""
    affine = np.array(grid.affine)
    for axis in range(3):
        if not affine[:3, axis].any():
            normal = np.cross(affine[:3, (axis + 1) % 3], affine[:3, (axis + 2) % 3])
            affine[:3, axis] = normal / (np.linalg.norm(normal) or 1)
    return affine


def _by_affines(reference: Grid, prediction: Grid) -> AxisMap | None:
    try:
        to_reference = np.linalg.solve(_invertible(reference), _invertible(prediction))[:3].tolist()
    except np.linalg.LinAlgError:
        return None
    axes: AxisMap = {}
    for their in _long_axes(prediction.shape):
        our = max(range(3), key=lambda axis: abs(to_reference[axis][their]))
        if our in axes or (*reference.shape, 1)[our] != prediction.shape[their]:
            return None
        axes[our] = their, to_reference[our][their] < 0
    if len(axes) != len(_long_axes(reference.shape)):
        return None
    # The error is linear in the indices, so it is largest at a corner.
    extents = [length - 1 for length in (*prediction.shape, 1)[:3]]
    for our, (*steps, offset) in enumerate(to_reference):
        if our in axes:
            their, flipped = axes[our]
            steps[their] -= -1 if flipped else 1
            if flipped:
                offset -= extents[their]
        drifts = [step * extent for step, extent in zip(steps, extents, strict=True)]
        farthest = abs(offset + sum(drifts) / 2) + sum(map(abs, drifts)) / 2
        if not farthest <= TOLERANCE:
            return None
    return axes


def _turned(prediction: Mask, grid: Grid, order: tuple[int, ...], axes: AxisMap) -> Mask:
    stored = [axis for axis in prediction.order if prediction.shape[axis] > 1]
    wanted = [axes[axis][0] for axis in order if axis in axes]
    flipped = {their for their, is_flipped in axes.values() if is_flipped}
    if wanted == stored and not flipped:
        own = prediction.grid
        if (own.shape, own.spacing, own.doubt, prediction.order) == (grid.shape, grid.spacing, grid.doubt, order):
            return prediction
        return replace(prediction, grid=grid, order=order)
    spare = [-1] * (2 - len(stored))  # a single row is turned as a 2D image
    stored, wanted = spare + stored, spare + wanted
    shape = tuple(prediction.shape[axis] if axis >= 0 else 1 for axis in stored)
    runs = turn(prediction.runs, shape, [stored.index(axis) for axis in wanted], [axis in flipped for axis in stored])
    return replace(prediction, grid=grid, order=order, content=runs)


def _can_resample(reference: Grid, prediction: Grid) -> bool:
    if reference.affine is not None and prediction.affine is not None:
        return bool(np.linalg.det(_invertible(prediction)) and np.linalg.det(_invertible(reference)))
    if len(reference.shape) == 3 and sorted(reference.shape) == sorted(prediction.shape):
        return False  # it is transposed, not stretched
    return not (reference.spacing and prediction.spacing) and len(reference.shape) == len(prediction.shape)


def _index_map(reference: Grid, prediction: Grid) -> Floats:
    """From the reference's indices to the prediction's. Without affines, both cover the same extent."""
    if reference.affine is not None and prediction.affine is not None:
        return np.asarray(np.linalg.solve(_invertible(prediction), _invertible(reference)), np.float64)
    scales = np.divide((*prediction.shape, 1)[:3], (*reference.shape, 1)[:3])
    stretch = np.diag([*scales, 1.0])
    stretch[:3, 3] = (scales - 1) / 2
    return stretch


def _disagreement(reference: Mask, prediction: Mask, can_resample: bool, picture_against_volume: bool) -> str:
    remedies = []
    same_shape = _in_voxel_order(reference.grid, prediction.grid) is not None
    if can_resample:
        remedies.append("`--geometry resample` to map the prediction onto the reference's grid")
    if same_shape:
        # A header that was left at its default says nothing of where the voxels lie.
        is_first = _is_default(reference.grid) or _is_default(prediction.grid)
        remedies.insert(0 if is_first else 1, "`--geometry reference` if the voxels correspond as they are stored")
    cause = "their grids differ" if same_shape else "their shapes differ"
    if picture_against_volume:
        cause = "a picture does not say how it lies in a volume (`--geometry reference` needs equal shapes)"
    advice = f"\nGive {', or '.join(remedies)}." if remedies else ""
    if not same_shape and math.prod(reference.shape) == math.prod(prediction.shape):
        advice += "\nVolumes are indexed i, j, k as in nibabel; SimpleITK's arrays need transposing."
    return (
        f"{prediction.source} does not fit {reference.source}: {cause}.\n"
        f"  reference:  {reference.grid}\n  prediction: {prediction.grid}{advice}"
    )


def _is_default(grid: Grid) -> bool:
    return grid.ground is None and (grid.affine is None or not grid.affine[:3, 3].any())
