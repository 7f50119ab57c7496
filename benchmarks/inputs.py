"""The benchmarks' inputs: synthetic ones, made on first use, and the corpus where it is present."""

import functools
import itertools
import os
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy import ndimage

from data import phantoms

CT, SMALL, LARGE = (512, 512, 270), (128, 104, 40), (1024, 1024, 670)
SPACING = (0.75, 0.75, 1.5)
REAL_SETS = (
    "evalseg-ct hntsmrg brats-models spine synthseg totalseg-59labels totalseg-ct meshmetrics evalseg-small davis-multi"
)


def corpus(*parts):
    """A path in the corpus, or None without one."""
    root = os.environ.get("SEGSCORE_CORPUS")
    return Path(root, "real", *parts) if root else None


def real_sets():
    return {name: corpus(name) for name in REAL_SETS.split()} if corpus() else {}


@functools.lru_cache(4)
def abdomen(shape, case=20):
    """In the memory order that NIfTI readers give."""
    return tuple(np.asfortranarray(phantoms.abdomen(case, shape, error)) for error in (0, 0.1))


def noise(labels, shape=(128, 128, 128), dtype=np.uint8):
    return tuple(np.random.default_rng(labels).integers(0, labels, (2, *shape), dtype))


def ball(side, radius, centre):
    squares = sum((axis - middle) ** 2 for axis, middle in zip(np.ogrid[:side, :side, :side], centre, strict=True))
    return (squares <= radius**2).astype(np.uint8)


def distant_balls(gap):
    near = np.pad(ball(64, 30, (32, 32, 32)), ((0, 0), (0, gap), (0, gap)))
    return near, np.roll(near, (gap, gap), (1, 2))


def cells(count):
    """About `count` boxes with ids, and the same a little moved under other ids."""
    side = round(count ** (1 / 3))
    ids = np.arange(1, side**3 + 1, dtype=np.int32).reshape(side, side, side)
    box = np.pad(np.ones((5, 5, 5), np.int32), (0, 1))
    other_ids = np.random.default_rng(0).permutation(ids.ravel()).reshape(ids.shape)
    return np.kron(ids, box), np.roll(np.kron(other_ids, box), 1, 2)


def write(path, voxels, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([*SPACING, 1]) if affine is None else affine
    if path.name.endswith((".nii", ".nii.gz")):
        nibabel.Nifti1Image(voxels, affine, dtype=voxels.dtype).to_filename(path)
    elif path.suffix == ".mgz":
        nibabel.MGHImage(voxels, affine).to_filename(path)
    elif path.suffix in (".nrrd", ".mha"):
        sitk.WriteImage(sitk.GetImageFromArray(voxels.T), str(path), useCompression=True)
    elif path.suffix == ".npy":
        np.save(path, voxels)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, voxels.T, compression="zlib")
    else:
        Image.fromarray(voxels).save(path, optimize=False)  # or a GIF would be renumbered


class Scratch:
    """Folders of synthetic pairs, each with `ref` and `pred` inside."""

    def __init__(self, root):
        self.root = Path(root)

    def _folder(self, name, cases, ending, pair_of):
        folder = self.root / name
        for case in range(0 if folder.exists() else cases):
            for side, voxels in zip(("ref", "pred"), pair_of(case), strict=True):
                write(folder / side / f"{case}{ending}", voxels)
        return folder

    def volumes(self, shape, cases, ending=".nii.gz", dtype="uint8"):
        def pair_of(case):
            return (mask.astype(dtype, copy=False) for mask in abdomen(shape, 20 + case))

        return self._folder(f"{shape}-{cases}{ending}-{dtype}", cases, ending, pair_of)

    def streets(self, shape, cases, ending=".png", dtype="uint8"):
        def pair_of(case):
            masks = (phantoms.street(case, shape, error, things=40, classes=19) for error in (0, 0.15))
            return (mask.astype(dtype) for mask in masks)

        return self._folder(f"streets-{shape}-{cases}{ending}-{dtype}", cases, ending, pair_of)

    def slides(self):
        """One pair of 80×80 tiles, with a disc in each."""
        folder = self.root / "slides"
        for side, centre in () if folder.exists() else (("ref", 256), ("pred", 260)):
            (folder / side).mkdir(parents=True)
            rows, columns = np.ogrid[:512, :512]
            tile = (np.hypot(rows - centre, columns - centre) < 100).astype(np.uint8)
            layout = {"shape": (40_960, 40_960), "dtype": tile.dtype, "tile": tile.shape, "compression": "zlib"}
            tifffile.imwrite(folder / side / "0.tif", itertools.repeat(tile, 80 * 80), **layout)
        return folder

    def many_pictures(self, cases):
        """Links to a hundred small pairs."""
        source, folder = self.streets((64, 64), 100), self.root / f"many-{cases}"
        for side in () if folder.exists() else ("ref", "pred"):
            (folder / side).mkdir(parents=True)
            for case in range(cases):
                (folder / side / f"{case}.png").hardlink_to(source / side / f"{case % 100}.png")
        return folder


def many_labels(shape, labels, seed):
    """Touching regions around random points, and the same around slightly moved points."""
    generator = np.random.default_rng(seed)
    points = generator.uniform(0.1, 0.9, (labels, len(shape))) * shape

    def regions(centres):
        seeds = np.zeros(shape, np.uint8)
        seeds[tuple(np.clip(centres, 0, np.subtract(shape, 1)).astype(int).T)] = np.arange(1, labels + 1)
        return seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]

    return regions(points), regions(points + generator.normal(0, 0.8, points.shape))
