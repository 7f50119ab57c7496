"""Refusals of masks that could be misread. A guard may refuse, but never chooses a reading.

Each is off once the user has declared what it guesses at. The first remedy that it names gives the right number
in the likeliest case.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from segscore.errors import InputError
from segscore.options.stages import Reading
from segscore.pairing.label_set import WHITE
from segscore.pairing.pair import Frame, Pair
from segscore.pairing.soft import refuse_soft
from segscore.table.parts import merged_confusion
from segscore.table.scores import MISSED, ScoreTable
from segscore.wording import listing

_MANY_LABELS = 10


class Seen(NamedTuple):
    """A pair, and the values that it holds outside what is ignored."""

    pair: Pair
    reference: set[int]
    prediction: set[int]
    white_is_one: bool


class Traits(NamedTuple):
    """What the guards of a whole run need to know about a case."""

    white_is_one: bool = False
    white_is_label: bool = False
    white_may_be_void: bool = False
    white_is_predicted: bool = False
    binary_frame: Frame | None = None  # of a reference that is a binary volume


def check_pair(seen: Seen, reading: Reading) -> Traits:
    pair = seen.pair
    refuse_soft(pair.reference, sorted(seen.reference), sorted(seen.prediction), reading)
    refuse_soft(pair.prediction, sorted(seen.prediction), sorted(seen.reference), reading)
    if reading.labels.exhaustive:
        known = {0, *(member for entry in reading.labels.listed for member in entry.members)}
        if foreign := sorted(seen.reference - known):
            raise InputError(
                f"{pair.reference.source}: it holds {listing(foreign)}, which `--preset {reading.preset}` does not "
                "have; renumber it, or give `--labels`"
            )
    has_white = not seen.white_is_one and WHITE not in reading.ignored and WHITE in seen.reference | seen.prediction
    origin = pair.reference.origin
    may_be_void = origin.kind == "picture" and origin.rgb != "colour" and WHITE - 1 not in seen.reference
    is_binary_volume = len(pair.frame.shape) == 3 and seen.reference in ({0}, {0, 1}, {0, WHITE})
    return Traits(
        seen.white_is_one,
        has_white,
        has_white and may_be_void and WHITE in seen.reference,
        has_white and WHITE in seen.prediction,
        pair.frame if is_binary_volume else None,
    )


def check_run(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    _check_255(table, traits, reading)
    if reading.labels.mode == "present" and not reading.instances:
        _renumbered_labels(table)


def _check_255(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    as_label = [case for case, one in zip(table.cases, traits, strict=True) if one.white_is_label]
    if not as_label:
        return
    is_settled = reading.ignore is not None or bool(reading.ignored)
    is_named = any(WHITE in entry.members for entry in reading.labels.listed)
    void = [case for case, one in zip(table.cases, traits, strict=True) if one.white_may_be_void]
    if void and not (is_settled or is_named or any(one.white_is_predicted for one in traits)):
        raise InputError(
            f"{void[0]}: the reference holds 255 beside other labels and no prediction does, so it is "
            "probably void. Give `--ignore 255` to leave it out, or `--ignore none` to score it as a label"
        )
    binary = [case for case, one in zip(table.cases, traits, strict=True) if one.white_is_one]
    if binary and reading.labels.mode != "foreground" and reading.instances != "ids":
        raise InputError(
            f"255 has two readings: the foreground of a binary mask in {binary[0]}, and one of several values "
            f"in {as_label[0]}. Give `--ignore 255` if it is void, `--labels` with all values if it is a class, "
            "or `--threshold 0.5` if the masks are binary with soft edges"
        )


def _renumbered_labels(table: ScoreTable) -> None:
    """Many labels that each match a predicted value well, but not their own."""
    if len(table.labels) < _MANY_LABELS or table.confusion is None:
        return
    if np.count_nonzero((table.presence & MISSED).any(axis=0)) < _MANY_LABELS:  # in the references
        return
    confusion = merged_confusion(table.confusion)
    records, first_class = confusion.records, confusion.cases * len(table.classes)
    union = -records["voxels"].astype(np.float64)
    for side in ("reference", "prediction"):
        which = np.unique(first_class + records[side], return_inverse=True)[1]
        union += np.bincount(which, records["voxels"])[which]
    is_numbered = np.array([bool(one.labels) and isinstance(one.key, int) for one in table.classes])
    matches = (2 * records["voxels"] >= union) & is_numbered[records["reference"]] & is_numbered[records["prediction"]]
    renumbered = np.count_nonzero(matches & (records["reference"] != records["prediction"]))
    if renumbered >= _MANY_LABELS and 4 * renumbered >= np.count_nonzero(matches):
        raise InputError(
            f"{renumbered:,} of the {np.count_nonzero(matches):,} labels that the prediction matches well have another "
            "value there. Give `--instances ids` if the values number objects, or `--labels` to score them as they are"
        )


class StructureWatch:
    """Refuses the first finished subfolder whose cases look like the structures of one scan."""

    def __init__(self, names: Iterable[str]) -> None:
        self._expected = Counter(name.rpartition("/")[0] for name in names if "/" in name)
        self._frames: dict[str, list[Frame]] = defaultdict(list)

    def see(self, names: Sequence[str], traits: Sequence[Traits]) -> None:
        if not self._expected:
            return
        for name, one in zip(names, traits, strict=True):
            subfolder = name.rpartition("/")[0]
            if self._expected[subfolder] < 2 or one.binary_frame is None:
                continue
            frames = self._frames[subfolder]
            frames.append(one.binary_frame)
            if len(frames) == self._expected[subfolder] and len(set(frames)) == 1:
                raise InputError(
                    f"the subfolder {subfolder} holds {len(frames)} binary volumes on one grid. Give "
                    "`--layout structures` if they are the structures of one case, "
                    "or `--layout cases` if each is a case"
                )
