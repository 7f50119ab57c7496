"""The guards that need a whole run: what one case may hold by chance, all of them together do not."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from segscore.arrays import Array, Bools
from segscore.errors import InputError
from segscore.options.presets import other_numbering
from segscore.options.stages import Reading
from segscore.pairing.guards import takes_values_as_they_are
from segscore.pairing.label_set import WHITE
from segscore.pairing.pair import Frame
from segscore.pairing.soft import MOST_LEVELS
from segscore.pairing.traits import Traits
from segscore.table.parts import PerCase, merged_confusion
from segscore.table.scores import MISSED, SPARE, SPURIOUS, ScoreTable
from segscore.wording import comma_list, listing, option

_MANY_LABELS = 10
_OTHER_FOREGROUNDS = {*range(MOST_LEVELS + 1, WHITE), 2**16 - 1}


def _two_foregrounds(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    """The sides share no label, and differ in their colours, or by a grey level in place of the usual 1 or 255."""
    keys = table.keys
    has_colours = reading.labels.mode == "present" and any(isinstance(key, str) and key[:1] == "#" for key in keys)
    are_greys = len(keys) == 2 and not {1, WHITE}.isdisjoint(keys) and not _OTHER_FOREGROUNDS.isdisjoint(keys)
    if not has_colours and not (are_greys and takes_values_as_they_are(reading)):
        return
    sides = _sides_holding(table)
    if set(sides.tolist()) == {MISSED, SPURIOUS}:
        actual, predicted = (listing(itertools.compress(keys, sides == side)) for side in (MISSED, SPURIOUS))
        raise InputError(
            f"the references hold only {actual} and the predictions only {predicted}, so nothing could match. Give "
            "`--labels foreground` if both are binary, a map for each side, or `--labels all` to score them as they are"
        )


def _sides_holding(table: ScoreTable) -> Array:
    """Each label's presence in all cases together."""
    return np.asarray(np.bitwise_or.reduce(table.presence[:, :SPARE]))


def _void_values(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    if reading.ignore == ():
        return
    held = {value for one in traits for value in one.odd_in_reference}
    held -= {value for one in traits for value in one.odd_in_prediction} | reading.labels.values
    if any(one.white_follows_254 for one in traits):
        held.discard(WHITE)
    if held:
        first = next(row for row, one in enumerate(traits) if held.intersection(one.odd_in_reference))
        if len(held) > MOST_LEVELS:
            raise InputError(
                f"{table.cases[first]}: the reference holds {len(held):,} negative values, as a scan does. "
                "Give its mask instead, or `--ignore none` if they are labels"
            )
        remedy = option("ignore", ",".join(map(str, sorted(held | reading.ignored, reverse=True))))
        advice = f"so that is probably void. Give {remedy} to leave it out"
        if list(itertools.compress(table.keys, _sides_holding(table) & MISSED)) == [WHITE]:
            advice = f"beside no other label. Give `--labels foreground` if it is binary, {remedy} if that is void"
        raise InputError(
            f"{table.cases[first]}: the reference holds {listing(sorted(held))} and no prediction does, {advice}, "
            "or `--ignore none` to score it as a label"
        )


def _two_readings_of_255(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    binary = [case for case, one in zip(table.cases, traits, strict=True) if one.white_is_one]
    if not binary or reading.has_one_label:
        return
    for case, one in zip(table.cases, traits, strict=True):
        if WHITE in one.odd_in_reference + one.odd_in_prediction:
            raise InputError(
                f"255 has two readings: the foreground of a binary mask in {binary[0]}, and one of several values "
                f"in {case}. Give `--threshold 0.5` if the masks are binary with soft edges, `--ignore 255` if it is "
                "void, or `--labels` with all values if it is a class"
            )


def _unnamed_background(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    backdrops = [one.backdrop for one in traits if one.backdrop]
    if 2 * len(backdrops) <= len(traits):
        return
    background, cases = Counter(backdrop[0] for backdrop in backdrops).most_common(1)[0]
    if 2 * cases > len(traits):
        others = dict.fromkeys(value for backdrop in backdrops for value in backdrop if value != background)
        others |= dict.fromkeys(label.key for label in table.labels if background not in (label.key, *label.values))
        raise InputError(
            f"the references' background looks to be {background}, not 0 or black, and would be scored as a label. "
            f"Give {option('labels', comma_list(others))} to score the rest, or `--labels all` if it is a label"
        )


def _counted_from_zero(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    """Models for a preset whose classes begin at 1 often begin at 0."""
    shift = other_numbering(reading.preset or "").shift if reading.labels.exhaustive else ""
    if not shift or reading.prediction_map or not table.confusion:
        return
    records, values = table.confusion.records, np.array([one.value or 0 for one in table.classes])
    steps = values[records["reference"]] - values[records["prediction"]]
    voxels = records["voxels"]
    shifted, right = voxels[steps == int(shift)].sum(), voxels[steps == 0].sum()
    if shifted > max(2 * right, voxels.sum() / 5):
        raise InputError(
            f"the predictions mostly hold the class before the reference's, so they seem to count from 0. "
            f"Give {option('prediction_map', shift)}"
        )


def _renumbered_labels(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    """Many labels that each match a predicted value well, but not their own."""
    if len(table.labels) < _MANY_LABELS or not takes_values_as_they_are(reading) or reading.instances:
        return
    if not table.confusion or table.counts is None:
        return
    # A label that matches another value has at least as many FN as TP. One with an IoU of 0.5 matches its own.
    tp, fp, fn = table.counts
    at_most, own = np.count_nonzero(fn >= np.maximum(tp, 1)), np.count_nonzero(tp >= np.maximum(fp + fn, 1))
    if at_most < _MANY_LABELS or 3 * at_most < own:
        return
    if np.count_nonzero(_sides_holding(table) & MISSED) < _MANY_LABELS:  # in the references
        return
    is_numbered = np.array([bool(one.labels) and one.value is not None for one in table.classes])
    matched, renumbered = _count_matches(table.confusion, is_numbered)
    if renumbered >= _MANY_LABELS and 4 * renumbered >= matched:
        raise InputError(
            f"{renumbered:,} of the {matched:,} labels that the predictions match well have another "
            "value there. Give `--instances ids` if the values number objects, `--prediction-map` if the model has its "
            "own numbering, or `--labels` to score them as they are"
        )


def _other_order_of_structures(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    """A DICOM mask's numbers were taken for the other mask's values, but may only be the order of drawing."""
    if not table.confusion or not any(one.has_borrowed_names for one in traits):
        return
    is_structure = np.array([bool(one.labels) and not one.is_overlap for one in table.classes])
    matched, crossed = _count_matches(table.confusion, is_structure)
    if crossed and 4 * crossed >= matched:
        raise InputError(
            f"{crossed:,} of the {matched:,} structures that match well have another number in DICOM than their value "
            f"in the other mask. Give each one's value in `--labels`, as in NAME=1, for {listing(table.keys)}"
        )


def _count_matches(confusion: PerCase, is_counted: Bools) -> tuple[int, int]:
    """How many classes match well, and how many of those match another class."""
    matched = crossed = 0
    for part in confusion.in_parts():
        matches = _good_matches(part, is_counted)
        matched += matches.size
        crossed += int(np.count_nonzero(matches["reference"] != matches["prediction"]))
    return matched, crossed


def _good_matches(confusion: PerCase, is_counted: Bools) -> Array:
    """The records of two counted classes that overlap with an IoU of at least 0.5 in their case."""
    confusion = merged_confusion(confusion)
    records, first_class = confusion.records, confusion.cases * is_counted.size
    union = -records["voxels"].astype(np.float64)
    for side in ("reference", "prediction"):
        which = np.unique(first_class + records[side], return_inverse=True)[1]
        union += np.bincount(which, records["voxels"])[which]
    is_good = (2 * records["voxels"] >= union) & is_counted[records["reference"]] & is_counted[records["prediction"]]
    return np.asarray(records[is_good])


_OF_A_RUN = (
    _two_foregrounds,
    _void_values,
    _two_readings_of_255,
    _unnamed_background,
    _counted_from_zero,
    _other_order_of_structures,
    _renumbered_labels,
)


def check_run(table: ScoreTable, traits: Sequence[Traits], reading: Reading) -> None:
    for guard in _OF_A_RUN:
        guard(table, traits, reading)


class StructureWatch:
    """Refuses the first finished subfolder whose cases look like the structures of one scan."""

    def __init__(self, names: Iterable[str]) -> None:
        self._expected = Counter(name.rpartition("/")[0] for name in names if "/" in name)
        self._frames: dict[str, dict[str, Frame]] = defaultdict(dict)

    def see(self, names: Sequence[str], traits: Sequence[Traits]) -> None:
        if not self._expected:
            return
        for name, one in zip(names, traits, strict=True):
            subfolder = name.rpartition("/")[0]
            if self._expected[subfolder] < 2 or one.binary_frame is None:
                continue
            frames = self._frames[subfolder]
            frames[name] = one.binary_frame
            if len(frames) == self._expected[subfolder] and len(set(frames.values())) == 1:
                raise InputError(
                    f"the subfolder {subfolder} holds {len(frames)} binary volumes on one grid. Give "
                    "`--layout structures` if they are the structures of one case, "
                    "or `--layout cases` if each is a case"
                )
