"""What clDice needs: how much of each mask's skeleton lies inside the other mask (Shit et al., 2021)."""

import itertools

import numpy as np

from segscore.arrays import Bools, Ints, expand
from segscore.catalogue.intermediates import Skeletons
from segscore.masks.padding import Padded
from segscore.parallel import Workers

_NO_OVERLAP = 1e-300  # keeps the harmonic mean of two zeros at 0


def skeleton_shares(
    reference: Padded, prediction: Padded, in_both: Bools, axes: tuple[int, ...], workers: Workers
) -> Skeletons:
    """`axes` gives the reference's axis behind each stored one: thinning depends on their order."""
    from skimage.morphology import skeletonize  # slow to import

    sides, strips = (prediction, reference), (prediction.strips(), reference.strips())
    order = np.argsort(axes)

    def share_inside(task: tuple[int, int]) -> float:
        code, side = task
        own, other, (starts, lengths, codes) = sides[side], sides[1 - side], strips[side]
        crop, corner = _crop(own.indices(starts[codes == code]), lengths[codes == code])
        skeleton = skeletonize(np.ascontiguousarray(crop.transpose(order))).transpose(np.argsort(order))
        # Thinning can erase a small, even block altogether. It is then its own skeleton.
        indices = np.array(np.nonzero(skeleton if skeleton.any() else crop)) + corner[:, None] + own.margin
        inside = other.runs.at(np.asarray(np.ravel_multi_index(tuple(indices), own.shape))) == code
        return max(float(inside.mean()), _NO_OVERLAP)

    tasks = list(itertools.product((np.flatnonzero(in_both) + 1).tolist(), (0, 1)))
    shares = np.full((in_both.size, 2), np.nan)
    shares[in_both] = np.reshape(workers.map(share_inside, tasks), (-1, 2))
    return Skeletons(*shares.T)


def _crop(indices: Ints, lengths: Ints) -> tuple[Bools, Ints]:
    """The bounding box of the strips that begin at `indices`, and the indices of its corner."""
    corner = indices.min(axis=1)
    indices -= corner[:, None]
    crop = np.zeros([*(indices[:-1].max(axis=1) + 1), (indices[-1] + lengths).max()], bool)
    crop.reshape(-1)[expand(np.asarray(np.ravel_multi_index(tuple(indices), crop.shape)), lengths)] = True
    return crop, corner
