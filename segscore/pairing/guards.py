"""Refusals of masks that could be misread. A guard may refuse, but never chooses a reading.

Each is off once the user has declared what it guesses at, and the first remedy that it names is the likeliest.
These see one pair, and those in `run_guards` a whole run.
"""

from segscore.errors import InputError
from segscore.masks.mask import Mask
from segscore.masks.runs import Runs, overlay
from segscore.masks.turning import turn
from segscore.options.presets import other_numbering
from segscore.options.stages import Reading
from segscore.pairing.alike import AlikePairs
from segscore.pairing.label_set import WHITE
from segscore.pairing.soft import MOST_LEVELS, is_graded
from segscore.pairing.traits import Seen, any_has_even_border
from segscore.wording import listing, option

_SPANNING = 0.75  # of its scale, above which a soft mask's highest level lies


def _soft_mask(seen: Seen, reading: Reading) -> None:
    pair = seen.pair
    for mask, levels, others, label_map in (
        (pair.reference, seen.reference, seen.prediction, reading.reference_map),
        (pair.prediction, seen.prediction, seen.reference, reading.prediction_map),
    ):
        if mask.origin.lossy and len(levels) > 2:
            raise InputError(
                f"{mask.source}: JPEG compression has blurred it into {len(levels)} levels; "
                "give `--threshold 0.5` if it is a binary mask, or save the labels as PNG"
            )
        if len(levels) > MOST_LEVELS and not label_map and _looks_soft(mask, levels, others, reading):
            remedy = "Give" if mask.origin.full_scale else "Divide it by 255 and give"
            raise InputError(
                f"{mask.source}: it has {len(levels)} grey levels, as a soft mask does. {remedy} `--threshold 0.5` "
                "if it is one, `--instances ids` if it numbers objects, or `--labels all` if they are classes"
            )


def _looks_soft(mask: Mask, levels: set[int], others: set[int], reading: Reading) -> bool:
    if reading.instances == "ids":
        return False
    is_undeclared, others = reading.labels.mode == "present", others - {0}
    if not mask.origin.full_scale:  # such as a soft picture that was converted to int64 or to floats
        spans_a_byte = min(levels) >= 0 and _SPANNING * WHITE < max(levels) <= WHITE
        holds_classes = mask.names or mask.origin.palette or reading.channels == "argmax"
        return is_undeclared and not holds_classes and others in ({1}, {WHITE}) and spans_a_byte
    if len(others) > 1:
        has_many = len(levels - others) > MOST_LEVELS or len(levels) > 4 * MOST_LEVELS
        return is_undeclared and has_many and max(levels) > mask.origin.full_scale / 2 and is_graded(mask, levels)
    spans_scale = bool(others) and max(levels) > _SPANNING * mask.origin.full_scale
    return (is_undeclared and spans_scale) or is_graded(mask, levels)


def _foreign_values(seen: Seen, reading: Reading) -> None:
    """A preset would give wrong numbers for a reference that is numbered another way."""
    if not reading.labels.exhaustive:
        return
    known = reading.labels.values | reading.ignored | {0}
    other = other_numbering(reading.preset or "")
    in_reference, in_prediction = seen.reference - known, seen.prediction - known
    remedies = []
    if in_reference and in_reference <= other.values and not reading.reference_map:
        remedies.append(option("reference_map", other.map))
    is_predicted_so = in_prediction and in_prediction <= other.values
    if (is_predicted_so or (remedies and other.shift)) and not reading.prediction_map:
        remedies.append(option("prediction_map", other.shift or other.map))
    if in_reference or remedies:
        mask, foreign = (seen.pair.reference, in_reference) if in_reference else (seen.pair.prediction, in_prediction)
        remedy = "give `--reference-map` or `--labels`"
        if remedies:
            remedy = f"give {' '.join(remedies)} if it is {other.name}"
        raise InputError(
            f"{mask.source}: it holds {listing(sorted(foreign))}, "
            f"which {option('preset', reading.preset)} does not have; {remedy}"
        )


def _label_without_channel(seen: Seen, reading: Reading) -> None:
    """Channels count from 0, so a model with none for the background is one short."""
    prediction = seen.pair.prediction
    channels = prediction.origin.channels
    if channels and channels in seen.reference and takes_values_as_they_are(reading):
        remedy = "`--prediction-map +1` if it has no channel for the background, or `--labels` with those to score"
        if reading.channels == "argmax" and 0 in seen.reference:  # after a shift, it could predict no background
            remedy = "`--labels` with those to score"
        raise InputError(
            f"{prediction.source}: its channels are the labels 0 to {channels - 1}, but the reference holds "
            f"{channels}. Give {remedy}"
        )


def takes_values_as_they_are(reading: Reading) -> bool:
    return reading.labels.mode == "present" and not reading.prediction_map and reading.instances != "ids"


def _transposed_array(seen: Seen, reading: Reading) -> None:
    """SimpleITK's arrays run the other way round. In a cube, the shape does not show it."""
    reference, prediction = seen.pair.reference, seen.pair.prediction
    if reference.origin.kind == prediction.origin.kind or reading.geometry == "reference":
        return
    shape = seen.pair.frame.shape
    if {reference.origin.kind, prediction.origin.kind} != {"array", "volume"} or shape != shape[::-1]:
        return
    as_given = _share_found(reference.runs, prediction.runs)
    if as_given < 0.5:
        transposed = turn(prediction.runs, shape, range(len(shape))[::-1], [False] * len(shape))
        if _share_found(reference.runs, transposed) > max(0.5, 2 * as_given):
            raise InputError(
                f"{prediction.source} fits {reference.source} far better when transposed. Volumes are indexed i, j, k "
                "as in nibabel, so transpose SimpleITK's arrays; give `--geometry reference` if this one is right"
            )


def _share_found(reference: Runs, prediction: Runs) -> float:
    reference, prediction = overlay(reference, prediction)
    is_either = (reference.values != 0) | (prediction.values != 0)
    is_same = is_either & (reference.values == prediction.values)
    return float(reference.lengths[is_same].sum() / max(reference.lengths[is_either].sum(), 1))


_OF_A_PAIR = _soft_mask, _foreign_values, _label_without_channel, _transposed_array


def check_pair(seen: Seen, reading: Reading) -> None:
    for guard in _OF_A_PAIR:
        guard(seen, reading)


def can_be_seen_as_one(pairs: AlikePairs, seen: Seen, reading: Reading) -> bool:
    """Whether no guard could tell any of the pairs from one pair that holds all their values, which `seen` has."""
    for mask, values in ((seen.pair.reference, seen.reference), (seen.pair.prediction, seen.prediction)):
        if len(values) > MOST_LEVELS and (mask.origin.full_scale or max(values) > _SPANNING * WHITE):
            return False
        if min(values, default=0) < 0 or (not seen.white_is_one and WHITE in values | reading.labels.values):
            return False
    shape = seen.pair.frame.shape
    if reading.labels.mode != "present" or len(shape) != 2:
        return True
    return not any_has_even_border(pairs.references.reshape(-1, *shape))
