"""Count a batch of pairs, pass their values by the guards, and settle their labels."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from segscore.arrays import Ints, distinct, offsets_of
from segscore.kernels.counts import Overlaps, count_masks, count_voxels
from segscore.options.stages import Reading
from segscore.pairing.alike import AlikePairs
from segscore.pairing.guards import can_be_seen_as_one, check_pair
from segscore.pairing.label_set import LabelSet, Meaning, make_label_set, reads_255_as_1
from segscore.pairing.pair import Pair
from segscore.pairing.traits import Seen, Traits, traits_of
from segscore.parallel import Workers
from segscore.scoring.plan import Plan
from segscore.table.parts import PerCase


class Counted(NamedTuple):
    """Pairs with one LabelSet. Pair `n` has the overlaps from `offsets[n]` up to `offsets[n + 1]`."""

    pairs: Sequence[Pair]
    label_set: LabelSet
    overlaps: Overlaps
    offsets: Ints
    traits: Sequence[Traits]

    def overlaps_of(self, place: int) -> Overlaps:
        return self.overlaps.where(slice(self.offsets[place], self.offsets[place + 1]))


def unlike_pairs(pairs: Sequence[Pair]) -> Sequence[Pair]:
    """All pairs, or the one that stands for all in everything but names and voxels."""
    return [pairs.first] if isinstance(pairs, AlikePairs) else pairs


def count_pairs(pairs: Sequence[Pair], plan: Plan, workers: Workers) -> list[Counted]:
    """A group for each meaning of the values. Usually that is one."""
    reading = plan.reading
    overlaps, offsets = _count(pairs, workers)
    if reading.ignored or any(pair.reference.origin.has_no_data for pair in unlike_pairs(pairs)):
        is_kept = plan.ignored(overlaps.reference) == 0
        overlaps, offsets = overlaps.where(is_kept), offsets_of(is_kept)[offsets]

    traits: list[Traits] = []
    places: dict[Meaning, list[int]] = {}
    values: dict[Meaning, set[int]] = {}
    for seen, cases in _all_seen(pairs, overlaps, offsets, reading):
        check_pair(seen, reading)
        meaning = seen.pair.meaning._replace(white_is_one=True) if seen.white_is_one else seen.pair.meaning
        places.setdefault(meaning, []).extend(range(len(traits), len(traits) + cases))
        values.setdefault(meaning, set()).update(seen.reference, seen.prediction)
        traits += [traits_of(seen, reading)] * cases

    groups = []
    for meaning, own in places.items():
        as_one = reading.instances == "ids"
        label_set = make_label_set(values[meaning], meaning, reading.labels, reading.ignored, as_one=as_one)
        if len(own) == len(pairs):
            return [Counted(pairs, label_set, overlaps, offsets, traits)]
        own_offsets, rows = PerCase(offsets, np.arange(offsets[-1])).of_cases(np.array(own))
        own_pairs, own_traits = [pairs[place] for place in own], [traits[place] for place in own]
        groups.append(Counted(own_pairs, label_set, overlaps.where(rows), own_offsets, own_traits))
    return groups


def _count(pairs: Sequence[Pair], workers: Workers) -> tuple[Overlaps, Ints]:
    if isinstance(pairs, AlikePairs):  # their voxels already lie end to end
        ends = np.arange(1, len(pairs) + 1) * pairs.references.shape[1]
        counted = count_voxels(pairs.references.reshape(-1), pairs.predictions.reshape(-1), ends, workers)
        if counted is not None:
            return counted
        pairs = list(pairs)
    return count_masks([pair.reference for pair in pairs], [pair.prediction for pair in pairs], workers)


def _all_seen(pairs: Sequence[Pair], overlaps: Overlaps, offsets: Ints, reading: Reading) -> list[tuple[Seen, int]]:
    """What the guards get to see, and of how many pairs in a row."""
    if isinstance(pairs, AlikePairs):
        together = _seen(pairs.first, overlaps.reference, overlaps.prediction, reading)
        if can_be_seen_as_one(pairs, together, reading):
            return [(together, len(pairs))]
    found = []
    for pair, (start, stop) in zip(pairs, itertools.pairwise(offsets.tolist()), strict=True):
        found.append((_seen(pair, overlaps.reference[start:stop], overlaps.prediction[start:stop], reading), 1))
    return found


def _seen(pair: Pair, reference_values: Ints, predicted_values: Ints, reading: Reading) -> Seen:
    reference, prediction = distinct(reference_values), distinct(predicted_values)
    return Seen(pair, reference, prediction, reads_255_as_1(reference, prediction, reading.labels, reading.ignored))
