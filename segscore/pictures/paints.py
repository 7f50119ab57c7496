"""What each voxel of one label is, as runs: right, missed or false, or part of a matched, missed or false object."""

from typing import NamedTuple

import numpy as np

from segscore.arrays import Ints
from segscore.masks.padding import Padded, pad
from segscore.masks.runs import Lookup, Runs, overlay
from segscore.metrics.evidence import Evidence, visible_runs
from segscore.metrics.objects import Objects
from segscore.options.labels import Key
from segscore.pairing.label_set import Sheet
from segscore.pairing.pair import Pair
from segscore.parallel import SERIAL
from segscore.scoring.counting import count_pairs
from segscore.scoring.plan import Plan
from segscore.table.scores import IN_BOTH

OTHER, RIGHT, MISSED, FALSE = range(1, 5)
COLOURS = {OTHER: "#4a525c", RIGHT: "#56b4e9", MISSED: "#f0e442", FALSE: "#d55e00"}
VOXEL_KEY = {"True positive": RIGHT, "Missed": MISSED, "False positive": FALSE, "Other labels": OTHER}
OBJECT_KEY = {"Matched object": RIGHT, "Missed object": MISSED, "False object": FALSE}


class Layer(NamedTuple):
    padded: Padded  # its values index `kinds`, and 0 is nothing
    kinds: Ints
    is_filled: bool = True
    has_outlines: bool = False


def layers_of(pair: Pair, key: Key, plan: Plan) -> list[Layer]:
    """Later layers are painted over earlier ones."""
    counted = count_pairs([pair], plan, SERIAL)[0]
    label_set, own = counted.label_set, Lookup.of({})
    for sheet in label_set.sheets:
        for code, column in enumerate(sheet.columns[:-1].tolist(), 1):
            if str(label_set.labels[column].key).casefold() == str(key).casefold():
                keys = sheet.codes.keys[sheet.codes.codes == code]
                own = Lookup(keys, np.ones(keys.size, np.int64))
    runs = visible_runs(pair, plan.ignored, SERIAL)
    if plan.scoring.instances:
        sheet, presence = Sheet(np.array([0, -1]), own, np.empty(0, np.int64)), np.array([IN_BOTH, 0])
        evidence = Evidence(pair, runs, counted.overlaps, label_set.labels, sheet, presence, plan.scoring, SERIAL, None)
        return _object_layers(evidence.get(Objects))
    reference, prediction = overlay(runs[0], runs[1])
    is_actual, is_predicted = own(reference.values) > 0, own(prediction.values) > 0
    kinds = np.select(
        [is_actual & is_predicted, is_actual, is_predicted, reference.values > 0], [RIGHT, MISSED, FALSE, OTHER]
    )
    return [Layer(pad(Runs(reference.ends, kinds), pair.frame.shape), np.arange(FALSE + 1))]


def _object_layers(objects: Objects) -> list[Layer]:
    """The reference's objects are filled, and the predicted ones are outlines on top."""
    layers = []
    for rows, numbered, unmatched in zip(objects.sides, objects.numbered, (MISSED, FALSE), strict=True):
        kinds = np.zeros(numbered.ids.size + 1, np.int64)
        kinds[1 + np.searchsorted(numbered.ids, rows.ids)] = np.where(rows.matched, RIGHT, unmatched)
        layers.append(Layer(numbered.padded, kinds, is_filled=unmatched == MISSED, has_outlines=True))
    return layers
