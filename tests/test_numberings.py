"""However two sides number or name their labels, and whatever is left out, the counts are those of the plain masks."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import segscore
from tests.helpers import blobs, pair, save

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair(3, labels=3)
HOLE = blobs(9, labels=1) > 0
NAMES = {"liver": 1, "spleen": 2, "tumour": 3}
OWN_VALUES = np.array([0, 2, 3, 1, *range(4, 256)], np.uint8)


def forms(mask):
    """The same labels in other forms, each with the map that undoes it."""
    Path("own.csv").write_text("value,name\n1,Tumour\n2,Liver\n3,Spleen\n")
    yield mask, None
    for label_map in ("2=1,3=2,1=3", "own.csv", "1=tumour,2=liver,3=spleen"):
        yield OWN_VALUES[mask], label_map


def counts(label, kept=True):
    actual, predicted = (label == REFERENCE) & kept, (label == PREDICTION) & kept
    return {"tp": (actual & predicted).sum(), "fp": (predicted & ~actual).sum(), "fn": (actual & ~predicted).sum()}


@pytest.mark.parametrize(
    ("reference", "options", "kept"),
    [
        (REFERENCE, {"valid": ~HOLE}, ~HOLE),
        (np.where(HOLE, 255, REFERENCE), {"ignore": 255}, ~HOLE),
        (REFERENCE, {"ignore": 3}, REFERENCE != 3),
    ],
)
def test_what_is_left_out_stays_out_under_any_map(reference, options, kept):
    for (first, reference_map), (second, prediction_map) in itertools.product(forms(reference), forms(PREDICTION)):
        maps = {"reference_map": reference_map, "prediction_map": prediction_map}
        scores = segscore.score(first, second, metrics="tp,fp,fn", labels=NAMES, **maps, **options)
        assert [scores["liver"], scores["spleen"]] == [counts(1, kept), counts(2, kept)], maps


def test_with_only_names_the_stored_value_is_ignored():
    names, masks = "5=liver,10=spleen,15=tumour", (REFERENCE * 5, PREDICTION * 5)
    scores = segscore.score(*masks, metrics="tp,fp,fn", reference_map=names, prediction_map=names, ignore=15)
    assert [scores["liver"], scores["spleen"]] == [counts(1, REFERENCE != 3), counts(2, REFERENCE != 3)]


def test_a_void_value_in_structure_files_costs_no_structure():
    for name, label in NAMES.items():
        save(f"ref/{name}.nii", np.where(HOLE, 2, label == REFERENCE).astype("u1"))
        save(f"pred/{name}.nii", (label == PREDICTION).astype("u1"))
    scores = segscore.score("ref", "pred", layout="structures", metrics="tp,fp,fn", ignore=2)
    assert dict(scores) == {name: counts(label, ~HOLE) for name, label in NAMES.items()}


def test_a_region_of_values_needs_their_names_where_a_side_has_only_names():
    options = {"metrics": "tp", "prediction_map": "1=liver,2=spleen,3=tumour"}
    with pytest.raises(segscore.InputError, match="has none for 2"):
        segscore.score(REFERENCE, PREDICTION, labels="liver=1,both=1+2", **options)
    scores = segscore.score(REFERENCE, PREDICTION, labels="liver=1,spleen=2,both=1+2", **options)
    assert scores["both"]["tp"] == (np.isin(REFERENCE, (1, 2)) & np.isin(PREDICTION, (1, 2))).sum()


def test_grey_saved_as_rgb_pairs_by_name_like_any_grey():
    reference, prediction = (mask[..., 5] for mask in (REFERENCE, PREDICTION))
    options = {"labels": NAMES, "prediction_map": "1=tumour,2=liver,3=spleen"}
    found = segscore.dice(save("rgb.png", np.dstack([reference] * 3)), OWN_VALUES[prediction], **options)
    assert found == segscore.dice(reference, prediction)


def test_pure_blue_is_not_the_value_255():
    blue = np.array([[0, 0, 0], [0, 0, 255]], "u1")
    masks = [(mask[..., 5] > 0).astype("u1") for mask in (REFERENCE, PREDICTION)]
    maps = {"reference_map": "#0000ff=liver", "prediction_map": "#0000ff=liver"}
    found = segscore.dice(save("a.png", blue[masks[0]]), save("b.png", blue[masks[1]]), ignore=255, **maps)
    assert found == segscore.dice(*masks)


def test_a_label_file_that_shares_no_name_does_not_erase_the_reference():
    Path("own.csv").write_text("value,name\n1,a\n2,b\n3,c\n")
    maps = {"reference_map": "own.csv", "prediction_map": "1=x,2=y,3=z"}
    with pytest.raises(segscore.InputError, match="only names"):
        segscore.dice(REFERENCE, PREDICTION, **maps)
    assert segscore.dice(REFERENCE, PREDICTION, labels="foreground", **maps) == segscore.dice(
        REFERENCE > 0, PREDICTION > 0
    )


def test_structure_files_that_are_mapped_to_values_pair_with_their_names():
    for name, label in NAMES.items():
        save(f"ref/x{label}.nii", (label == REFERENCE).astype("u1"))
        save(f"pred/{name}.nii", (label == PREDICTION).astype("u1"))
    options = {"layout": "structures", "reference_map": "x1=1,x2=2,x3=3", "labels": NAMES, "metrics": "tp,fp,fn"}
    assert dict(segscore.score("ref", "pred", **options)) == {name: counts(label) for name, label in NAMES.items()}


def test_a_label_file_names_channels_that_overlap():
    Path("own.csv").write_text("value,name\n1,liver\n2,spleen\n3,tumour\n")
    channels = np.stack([PREDICTION == 0, PREDICTION == 1, PREDICTION == 2, PREDICTION > 1])
    options = {"channels": "labels", "prediction_map": "own.csv", "labels": NAMES, "metrics": "tp,fp,fn"}
    assert segscore.score(REFERENCE, channels, **options)["spleen"] == counts(2)
