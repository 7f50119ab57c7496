"""Put a prediction on its reference's grid."""

import itertools
import math
from dataclasses import replace

import numpy as np

from segscore.arrays import Floats
from segscore.errors import InputError
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask
from segscore.masks.turning import turn
from segscore.pairing.resampling import resample

TOLERANCE = 0.1  # voxels
AxisMap = dict[int, tuple[int, bool]]  # a reference's axis: the prediction's axis, and whether it is flipped


def align(reference: Mask, prediction: Mask, geometry: str) -> Mask:
    """The prediction with the reference's shape and memory order, and the grid that the two share."""
    kinds = {reference.origin.kind, prediction.origin.kind}
    picture_against_volume = kinds == {"picture", "volume"}
    grid = reference.grid
    if grid is prediction.grid and reference.order == prediction.order:
        return prediction
    axes = None if picture_against_volume else agreeing_axes(grid, prediction.grid)
    if axes is None and geometry == "reference":
        axes = _in_voxel_order(grid, prediction.grid)
    if axes is None:
        can_resample = not picture_against_volume and _can_resample(grid, prediction.grid)
        if geometry == "resample" and can_resample:
            return resample(prediction, reference, _index_map(grid, prediction.grid))
        raise InputError(_disagreement(reference, prediction, can_resample, picture_against_volume))
    if reference.origin.kind != "picture" and prediction.spacing and not grid.spacing:
        spacing = [prediction.spacing[axes[axis][0]] if axis in axes else 1.0 for axis in range(len(grid.shape))]
        grid = Grid(grid.shape, tuple(spacing))
    return _turned(prediction, grid, reference.order, axes)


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
            offset -= extents[their] * flipped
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
        if prediction.grid.shape == grid.shape and prediction.order == order and prediction.spacing == grid.spacing:
            return prediction
        return replace(prediction, grid=grid, order=order)
    spare = [-1] * (2 - len(stored))  # a single row is turned as a 2D image
    stored, wanted = spare + stored, spare + wanted
    shape = tuple(prediction.shape[axis] if axis >= 0 else 1 for axis in stored)
    runs = turn(prediction.runs, shape, [stored.index(axis) for axis in wanted], [axis in flipped for axis in stored])
    return replace(prediction, grid=grid, order=order, content=runs)


def _can_resample(reference: Grid, prediction: Grid) -> bool:
    if reference.affine is not None and prediction.affine is not None:
        return bool(np.linalg.det(_invertible(prediction)))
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
    if same_shape:
        remedies.append("`--geometry reference` if the voxels correspond as they are stored")
    if can_resample:
        remedies.append("`--geometry resample` to map the prediction onto the reference's grid")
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
