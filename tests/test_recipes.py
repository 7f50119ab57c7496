"""Each command of docs/recipes.md, on folders laid out as its dataset is, gives the scores of the clean masks."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import segscore
from segscore.options.maps import _CITYSCAPES_IDS
from tests.helpers import ROOT, blobs, csv_rows, pair, run, save

pytestmark = pytest.mark.usefixtures("folder")
PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
VOLUMES = [pair(case, labels=3) for case in range(3)]
PICTURES = [pair(case, (30, 40), 3) for case in range(3)]
SCAN = np.random.default_rng(0).random(VOLUMES[0][0].shape, np.float32)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def lay_out(reference, prediction, masks=VOLUMES, others=()):
    for number, (actual, predicted) in enumerate(masks, 1):
        save(reference.format(number), actual), save(prediction.format(number), predicted)
        for other in others:
            save(other.format(number), SCAN if other.endswith(".gz") else actual * 0)


def nnunet_folds():
    write("nnUNet_raw/dataset.json", json.dumps({"labels": {"background": 0, "a": 1, "b": 2, "c": 3}}))
    lay_out(
        "nnUNet_raw/labelsTr/la_00{}.nii.gz",
        "nnUNet_results/fold_{0}/validation/la_00{0}.nii.gz",
        others=["nnUNet_results/fold_0/test/la_00{}.nii.gz"],
    )
    return VOLUMES, {}


def monais_output():
    lay_out("labelsTs/scan_{}.nii.gz", "monai_output/scan_{0}/scan_{0}_seg.nii.gz")
    return VOLUMES, {}


def brats():
    case = "BraTS2023/BraTS-GLI-0000{0}-000/BraTS-GLI-0000{0}-000"
    lay_out(f"{case}-seg.nii.gz", "brats_predictions/BraTS-GLI-0000{}-000.nii.gz", others=[f"{case}-t1c.nii.gz"])
    return VOLUMES, {"labels": "WT=1+2+3,TC=1+3,ET=3"}


def acdc():
    case = "ACDC/training/patient00{0}/patient00{0}_frame01"
    lay_out(f"{case}_gt.nii.gz", "acdc_predictions/patient00{}_frame01.nii.gz", others=[f"{case}.nii.gz"])
    return VOLUMES, {}


def kits():
    others = [
        "kits23/dataset/case_0000{}/imaging.nii.gz",
        "kits23/dataset/case_0000{}/instances/tumor_instance-1_annotation-1.nii.gz",
    ]
    lay_out("kits23/dataset/case_0000{}/segmentation.nii.gz", "kits_predictions/case_0000{}.nii.gz", others=others)
    return VOLUMES, {"labels": "a=1+2+3,b=2+3,c=2"}


def totalsegmentator_against_another_numbering():
    write(
        "amos/dataset.json",
        json.dumps({"labels": {"0": "background", "1": "spleen", "2": "right kidney", "3": "liver"}}),
    )
    write("totalseg.csv", "value,name\n1,Spleen\n3,kidney_right\n5,liver\n2,rib\n")
    renumbered = [(actual, np.array([2, 1, 3, 5], "u1")[predicted]) for actual, predicted in VOLUMES]
    lay_out("amos/labelsVa/amos_{}.nii.gz", "totalseg/amos_{}.nii.gz", renumbered)
    for number, (_, predicted) in enumerate(VOLUMES, 1):
        for value, name in enumerate(["rib", "Spleen", "kidney_right", "liver"]):
            save(f"totalseg_files/amos_{number}/{name}.nii.gz", (predicted == value).astype("u1"))
    return VOLUMES, {}


def cityscapes():
    case = "gtFine/val/city{0}/city{0}_000000_000019_gtFine"
    ids = np.array([4, *_CITYSCAPES_IDS[1:3], 26], "u1")
    masks = [(ids[actual], np.array([255, 1, 2, 13], "u1")[predicted]) for actual, predicted in PICTURES]
    lay_out(
        f"{case}_labelIds.png",
        "cityscapes_predictions/city{}_000000_000019_leftImg8bit.png",
        masks,
        [f"{case}_color.png"],
    )
    return PICTURES, {"ignore": 0}


def pascal_voc():
    lay_out("VOC2012/SegmentationClass/2007_00003{}.png", "voc_predictions/2007_00003{}.png", PICTURES)
    Path("voc_predictions/2007_000032.png").unlink()
    write("VOC2012/ImageSets/Segmentation/val.txt", "2007_000031\n2007_000033\n")
    return PICTURES[::2], {"labels": "all"}


def ade20k():
    masks = [(actual + 1, predicted) for actual, predicted in PICTURES]
    lay_out(
        "ADEChallengeData2016/annotations/validation/ADE_val_0000000{}.png",
        "ade_predictions/ADE_val_0000000{}.png",
        masks,
    )
    return PICTURES, {"labels": "all"}


def drive():
    inside = blobs(7, (30, 40), 1) > 0
    masks = [((actual > 0) * np.uint8(255), (predicted * 60).astype("u1")) for actual, predicted in PICTURES]
    lay_out("DRIVE/test/1st_manual/0{}_manual1.gif", "drive_predictions/0{}_test.png", masks)
    for number in (1, 2, 3):
        save(f"DRIVE/test/mask/0{number}_test_mask.gif", inside * np.uint8(255))
    return [((actual > 0) & inside, (predicted > 2) & inside) for actual, predicted in PICTURES], {}


def any_other_layout():
    write("cases.csv", re.search(r"```text\n(.*?)```", PAGE, re.DOTALL)[1])
    for (actual, predicted), row in zip(VOLUMES, csv_rows(Path("cases.csv").read_text()), strict=False):
        save(f"truth/{row['reference']}", actual), save(f"outputs/{row['prediction']}", predicted)
    return VOLUMES[:2], {}


RECIPES = [
    (re.sub(r"\W", "", section.partition("\n")[0].lower().replace(" ", "_")), command)
    for section in PAGE.split("\n## ")[1:]
    for command in re.findall(r"^segscore (.*)", section, re.MULTILINE)
]


def dice_column(*arguments):
    result = run(*arguments, "--metrics", "dice", "--format", "csv")
    assert result.exit_code == 0, result.stderr
    return [float(row["dice"]) for row in csv_rows(result.stdout) if row["dice"]]


@pytest.mark.parametrize(("name", "command"), RECIPES)
def test_recipe(name, command):
    masks, options = globals()[name]()
    wanted = segscore.score_dataset(*zip(*masks, strict=True), metrics="dice", **options)
    assert dice_column(*shlex.split(command)) == wanted.columns()["dice"]


@pytest.mark.parametrize("name", ["brats", "acdc", "cityscapes", "ade20k"])
def test_following_the_messages_leads_to_the_recipe(name):
    globals()[name]()
    recipe = shlex.split(dict(RECIPES)[name])
    command = recipe[:5] if recipe[3] == "--preset" else recipe[:3]
    while (result := run(*command)).exit_code:
        advice = re.search(r"[Gg]ive ((?:--[a-z-]+ [^\s,]+ ?)+)", result.stderr)[1]
        assert "--missing" not in advice and advice.split()[0] not in command
        command += shlex.split(advice)
    assert dice_column(*command) == dice_column(*recipe)
