"""A batch of arrays whose cases are read alike, so that the first one's reading serves them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.arrays import Array
from segscore.masks.runs import Runs
from segscore.options.stages import Reading
from segscore.pairing.pair import Pair


class AlikePairs(Sequence[Pair]):
    """Pairs that differ from the first only in their names and voxels. The arrays have a row of voxels per case."""

    def __init__(self, first: Pair, names: Sequence[str], references: Array, predictions: Array) -> None:
        self.first, self.names = first, names
        self.references, self.predictions = references.reshape(len(names), -1), predictions.reshape(len(names), -1)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, place: Any) -> Any:
        return self.first._replace(
            name=self.names[place],
            reference=replace(self.first.reference, content=self.references[place]),
            prediction=replace(self.first.prediction, content=self.predictions[place]),
        )


def are_read_alike(first: Pair, references: Any, predictions: Any, reading: Reading) -> bool:
    """Whether reading the first case of two batches looked at no voxel, and so holds for the other cases too.

    Nearly every step that looks at voxels leaves runs. Those for channels, declared or suspected, do not.
    """
    if reading.channels or (first.reference.origin.may_be_channels and not reading.spacing):
        return False
    for mask, batch in ((first.reference, references), (first.prediction, predictions)):
        if isinstance(mask.content, Runs) or type(batch) is not np.ndarray or not batch.flags.c_contiguous:
            return False
    return True
