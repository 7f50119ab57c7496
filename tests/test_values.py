"""Soft masks, 255, colours and instance ids: one reading, or a refusal that names the remedy."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import segscore
from tests.helpers import blobs, flat, pair, save

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair(0, (48, 64))
FIRST, SECOND = (REFERENCE > 0).astype(np.uint8), (PREDICTION > 0).astype(np.uint8)
SOFT = ndimage.gaussian_filter(SECOND.astype(np.float32), 1)
COLOURS = np.array([[0, 0, 0], [128, 0, 0], [128, 128, 128]], np.uint8)


def refused(remedy, *masks, **options):
    score = segscore.score_dataset if isinstance(masks[0], list) else segscore.score
    with pytest.raises(segscore.InputError, match=remedy):
        score(*masks, **options)


def same(found, *masks):
    assert list(found.values()) == list(segscore.score(*masks).values())
    return list(found)


def test_floats():
    same(
        segscore.score(REFERENCE, PREDICTION + np.random.default_rng(0).uniform(-0.04, 0.04, (48, 64))),
        REFERENCE,
        PREDICTION,
    )
    refused("threshold", FIRST, SOFT)
    refused("too large", FIRST, SECOND + np.inf)
    for threshold in (None, 0.5):
        refused("NaN", FIRST, np.where(SECOND, np.nan, 0), threshold=threshold)


@pytest.mark.parametrize("labels", [FIRST, REFERENCE, REFERENCE * 9, np.where(REFERENCE == 2, 255, FIRST)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_labels_that_were_divided_by_255_are_not_rounded_away(labels, dtype):
    divided = labels.astype(dtype) / 255
    refused("reference.*multiply them by 255", divided, labels)
    refused("prediction.*multiply them by 255", labels, divided)
    assert segscore.dice(divided * 255, labels) == 1


def test_a_threshold_does_not_erase_a_reference_that_was_divided_by_255():
    refused("reference.*multiply them by 255", FIRST.astype("f4") / 255, SOFT, threshold=0.5)
    assert segscore.dice(FIRST, SECOND.astype("f4") / 255, threshold=0.5) == 0  # a faint map is a miss
    assert segscore.dice(FIRST * 0.3, SOFT, threshold=0.5) == 0
    assert segscore.dice(FIRST * (254 / 255), FIRST) == segscore.dice(FIRST + 1e-7, FIRST) == 1
    refused("not whole numbers", FIRST, np.rint(SOFT * 255) / 255)


@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_threshold(threshold):
    grey = np.rint(SOFT * 255).astype(np.uint8)
    for soft, hard in (
        (SOFT, threshold < SOFT),
        (save("soft.png", grey), grey > 255 * threshold),
        (save("soft.npy", grey), grey > 255 * threshold),
    ):
        for reference in (FIRST, FIRST * 1.0, save("ref.png", FIRST * 255)):
            same(segscore.score(reference, soft, threshold=threshold), FIRST, hard)


def test_threshold_on_logits_and_confident_probabilities():
    same(segscore.score(FIRST * 1.0, SOFT * 8 - 4, threshold=-1), FIRST, SOFT * 8 - 4 > -1)
    same(segscore.score(FIRST, SECOND * 20.0 - 10, threshold=0), FIRST, SECOND)
    same(segscore.score(FIRST, SECOND * 0.02, threshold=0.01), FIRST, SECOND)
    void = np.where(blobs(3, (48, 64), 1), 255, FIRST).astype(np.uint8)
    assert segscore.dice(void, SOFT, threshold=0.5, ignore=255) == segscore.dice(void, SOFT > 0.5, ignore=255)


def test_threshold_refuses_a_reference_of_classes():
    for labels in (
        REFERENCE,
        REFERENCE * 1.0,
        REFERENCE * 1e6,
        REFERENCE.astype(int),
        np.array([0, 128, 255], "u1")[REFERENCE],
    ):
        refused("holds classes", labels, SOFT, threshold=0.5)
    same(segscore.score((SOFT * 255).astype("u1"), FIRST, threshold=0.5), (SOFT * 255).astype("u1") > 127, FIRST)
    void = np.where(blobs(3, (48, 64), 1), 255, FIRST * 0.9)
    assert segscore.dice(void, SOFT, threshold=0.5, ignore=255) == segscore.dice(void.round(), SOFT > 0.5, ignore=255)


def test_a_faint_map_is_a_miss_and_a_side_of_0_and_1_is_left_alone():
    maps = [(SOFT * top).astype("u1") for top in (255, 20)] + [SECOND]
    for order in ([0, 1, 2], [2, 1, 0]):
        accumulator = segscore.Accumulator(threshold=0.5, metrics="dice")
        for case in order:
            accumulator.add(FIRST, maps[case], name=str(case))
        for report in (accumulator.report(), segscore.score_dataset([FIRST] * 3, maps, threshold=0.5)):
            assert [report.cases[case].mean("dice") > 0 for case in range(3)] == [True, False, False]
    assert segscore.score_dataset([FIRST] * 2, [SECOND] * 2, threshold=0.5).mean("dice") == segscore.dice(FIRST, SECOND)


def test_soft_pictures():
    reference = save("ref.png", FIRST * 255)
    refused("threshold", reference, save("soft.png", (SOFT * 255).astype("u1")))
    refused("threshold", FIRST * 255, (SOFT * 255).astype("u1"))
    refused("threshold", reference, save("lossy.jpg", SECOND * 255, quality=95), labels="foreground")
    same(segscore.score(reference, "lossy.jpg", threshold=0.5), FIRST, SECOND)


def test_binary_pictures_of_any_kind_have_label_1():
    white = SECOND * 255
    opaque = np.dstack([white] * 3 + [np.full_like(white, 255)])
    predictions = [save(name, white) for name in ("a.png", "a.gif", "a.bmp")]
    predictions += [
        save("bit.png", SECOND > 0),
        save("rgba.png", opaque),
        save("clear.png", np.dstack([white] * 4)),
        SECOND,
    ]
    for reference in (save("ones.png", FIRST), save("white.png", FIRST * 255)):
        for prediction in predictions:
            assert same(segscore.score(reference, prediction), FIRST, SECOND) == [1]
    for labels in ("vessel=255", "vessel=1"):
        scores = segscore.score("ones.png", "a.png", labels=labels)
        assert same(scores, FIRST, SECOND) == ["vessel"]
        assert scores[1] == scores[255] == scores["vessel"]
    assert same(segscore.score(FIRST, SECOND, labels="vessel=255"), FIRST, SECOND) == ["vessel"]
    assert segscore.confusion_matrix("ones.png", "a.png").labels == [0, 1]
    refused("alpha", "ones.png", save("in_alpha.png", np.dstack([0 * white] * 3 + [white])))


def test_255_has_one_reading_in_a_run():
    classes = [
        save(f"{name}.png", np.array([0, 128, 255], "u1")[mask]) for name, mask in (("r", REFERENCE), ("p", PREDICTION))
    ]
    assert same(segscore.score(*classes), REFERENCE, PREDICTION) == [128, 255]
    run = [classes[0], FIRST * 255], [classes[1], SECOND * 255]
    refused("two readings", *run)
    assert segscore.score_dataset(*run, labels="128,255").cases[1][255] == segscore.score(FIRST, SECOND)[1]


def test_255_beside_other_labels_is_probably_void():
    void = np.where(blobs(3, (48, 64), 1), 255, REFERENCE).astype(np.uint8)
    files = save("void.png", void), save("pred.png", PREDICTION)
    refused("ignore", *files)
    refused("ignore", *files, labels="1,2")
    assert list(segscore.score(*files, ignore=255)) == [1, 2]
    assert list(segscore.score(*files, ignore="none")) == list(segscore.score(*files, labels="1,2,255")) == [1, 2, 255]


def test_colours():
    palette = [*COLOURS.ravel(), *[9] * 30]
    indexed, coloured = save("indexed.png", REFERENCE, palette=palette), save("rgb.png", COLOURS[PREDICTION])
    for prediction in (coloured, save("grey.png", PREDICTION), save("grey_rgb.png", np.dstack([PREDICTION] * 3))):
        assert same(segscore.score(indexed, prediction), REFERENCE, PREDICTION) == [1, 2]
    only_grey = 2 * SECOND  # as when a VOC picture holds nothing but a car
    same(segscore.score(indexed, save("car.png", COLOURS[only_grey])), REFERENCE, only_grey)
    assert same(segscore.score(save("rgb_ref.png", COLOURS[REFERENCE]), coloured), REFERENCE, PREDICTION) == [
        "#800000",
        "#808080",
    ]
    assert same(segscore.score("rgb_ref.png", "car.png"), REFERENCE, only_grey) == ["#800000", "#808080"]
    refused("#800000", "grey.png", coloured)
    Path("colours.csv").write_text("value,name,colour\n1,plane,#800000\n2,car,128 128 128\n")
    assert same(segscore.score(REFERENCE, coloured, labels="colours.csv"), REFERENCE, PREDICTION) == ["plane", "car"]


def test_grey_levels_that_a_gif_turned_into_a_palette():
    levels = np.array([0, 90, 200], "u1")
    scores = segscore.score(save("ref.png", levels[REFERENCE]), save("pred.gif", levels[PREDICTION]))
    assert same(scores, REFERENCE, PREDICTION) == [90, 200]
    scores = segscore.score(save("ref.gif", levels[REFERENCE]), save("one.gif", levels[2 * SECOND]))
    assert same(scores, REFERENCE, 2 * SECOND) == [90, 200]


def test_a_palette_that_a_gif_shortened():
    palette, labels = np.random.default_rng(0).integers(0, 256, 768).tolist(), np.array([0, 3, 7], "u1")
    reference = save("ref.png", labels[REFERENCE], palette=palette)
    shortened = save("pred.gif", labels[PREDICTION], palette=palette)
    assert segscore.load(shortened).labels == (1, 2)
    assert same(segscore.score(reference, shortened), REFERENCE, PREDICTION) == [3, 7]
    gifs = shortened, save("one.gif", labels[2 * SECOND], palette=palette)
    refused("renumbered", *gifs)
    rows = [f"{value},class {value},#{bytes(palette[3 * value : 3 * value + 3]).hex()}" for value in labels]
    Path("colours.csv").write_text("\n".join(rows).replace("class 0", "background"))
    assert same(segscore.score(*gifs, labels="colours.csv"), PREDICTION, 2 * SECOND) == ["class 3", "class 7"]
    stray = labels[PREDICTION]
    stray[0, :3] = 9
    for masks in itertools.permutations([shortened, save("stray.gif", stray, palette=palette)]):
        refused(f"stray.gif.*#{bytes(palette[27:30]).hex()}", *masks, labels="colours.csv")
    swapped_colours = save("swapped.png", PREDICTION, palette=[*palette[:3], *palette[6:9], *palette[3:6]])
    same(segscore.score(save("plain.png", REFERENCE, palette=palette), swapped_colours), REFERENCE, PREDICTION)


def test_values_cannot_be_asked_of_colours_without_a_table():
    files = save("ref.png", COLOURS[REFERENCE]), save("pred.png", COLOURS[PREDICTION])
    for options in ({"ignore": 255}, {"labels": "1,2"}, {"labels": "plane=1"}):
        refused("table of value, name and colour", *files, **options)
    with pytest.raises(segscore.UsageError, match="plane"):
        segscore.score(*files, labels="plane")
    assert segscore.dice(*files, labels="#800000,#123456") == segscore.dice(REFERENCE, PREDICTION, labels=1)


def test_sides_that_share_no_colour_are_refused():
    files = save("red.png", COLOURS[FIRST]), save("white.png", np.dstack([SECOND * 255] * 3))
    refused("only #800000 and the predictions only #ffffff.*foreground", *files)
    assert segscore.dice(*files, labels="foreground") == segscore.dice(FIRST, SECOND)


def test_a_renumbered_gif_against_plain_values():
    palette, labels = [0, 0, 0, *[9] * 6, 128, 0, 0, *[9] * 753, 224, 224, 192], np.array([0, 3, 255], "u1")
    gif, prediction = save("ref.gif", labels[REFERENCE], palette=palette), labels[PREDICTION]
    refused("renumbered", gif, prediction)
    refused("renumbered", gif, SECOND * 3, ignore=255)
    Path("colours.csv").write_text("value,name,colour\n3,plane,#800000\n255,void,#e0e0c0\n")
    wanted = segscore.dice(labels[REFERENCE], prediction, ignore=255)
    assert segscore.dice(gif, prediction, labels="colours.csv") == wanted
    binary = save("binary.gif", FIRST, palette=COLOURS.tobytes())
    assert segscore.dice(binary, SECOND * 255) == segscore.dice(FIRST, SECOND)


def test_instance_ids_are_not_classes():
    ids = blobs(0, (48, 64), 14).astype(int)
    other_ids = np.where(ids, ids % 14 + 1, 0)
    refused("instances", ids, other_ids)
    assert (
        segscore.score(ids, other_ids, instances="ids").mean("pq")
        == segscore.dice(ids, other_ids, labels="foreground")
        == 1
    )


def test_notes_on_swapped_and_unknown_labels():
    swapped = np.array([0, 2, 1])[REFERENCE]
    notes = " ".join(segscore.score(REFERENCE, swapped, labels="left=1,right=2,tail=9").notes)
    assert all(part in notes for part in ("left as right (100%, ", "right as left", "in no mask: tail"))
    assert segscore.score(REFERENCE, PREDICTION).notes == []


@pytest.mark.parametrize(
    "text",
    [
        "value,name\n1,liver\n2,lésion\n",
        "\ufeffValue;Name\r\n0;Background\r\n1;liver\r\n\r\n2;lésion\r\n;\r\n",
        "Our labels, version 2\n\nname\tlabel\tnotes\n liver \t1.0\tbig, red\nlésion\t2\t\n",
        'sep=;\n"id";"label";"R";"G";"B"\n"1";"liver";1;2;3\n"2";"lésion";4;5;6',
        "1,liver,#ff0000\n2,lésion,#00ff00\n",
        "liver, 1\nlésion, 2\n",
    ],
)
def test_label_tables_as_spreadsheets_save_them(text):
    Path("labels.csv").write_bytes(text.encode())
    assert same(segscore.score(REFERENCE, PREDICTION, labels="labels.csv"), REFERENCE, PREDICTION) == [
        "liver",
        "lésion",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"value,name\n1,a\n1,b\n", "line 3"),
        (b"value,name\n1,a\n2,a\n", "a is listed 2 times"),
        (b"value,name\n1.5,a\n", "line 2"),
        (b"value;name\n1.000;a\n", "line 2"),
        (b"value,name,colour\n1,a,reddish\n", "not a colour"),
        (b"value,name\n1,l\xe9sion\n", "UTF-8"),
        (b"", "value and name"),
    ],
)
def test_unclear_label_tables_are_refused(content, cause):
    Path("labels.csv").write_bytes(content)
    refused(f"labels.csv: .*{cause}", REFERENCE, PREDICTION, labels=Path("labels.csv"))


def test_nnunets_dataset_json():
    Path("dataset.json").write_text('{"labels": {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}}')
    reference = np.where(blobs(3, (48, 64), 1), 3, REFERENCE)
    wanted = segscore.score(reference, PREDICTION, labels={"whole": [1, 2], "core": 2}, ignore=3)
    assert flat(segscore.score(reference, PREDICTION, labels="dataset.json")) == flat(wanted)


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ("1,2,5-7", [1, 2, 5, 6, 7]),
        ("-2--1, 4", [-2, -1, 4]),
        ("1+2", ["1+2"]),
        (range(3), [0, 1, 2]),
        (np.int8(2), [2]),
        ({2: "b"}, ["b"]),
    ],
)
def test_ways_to_state_labels(labels, keys):
    assert list(segscore.score(REFERENCE, PREDICTION, labels=labels, metrics="dice")) == keys
