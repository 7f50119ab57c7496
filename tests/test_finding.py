"""Folders that differ in depth and naming, lists of cases, maps, valid regions and label tables."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import segscore
from segscore.cases.matching import match_names
from tests import naive
from tests.helpers import SPACING, blobs, flat, pair, run, save, save_cases

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair(labels=3)


def test_shuffled_names_pair_rightly_or_not_at_all():
    generator, paired = np.random.default_rng(0), 0
    styles = ["{}", "{:03}", "case_{}", "p{}_s1", "sub-{:02}_ses-1", "x{}"]
    affixes = ["{}", "{}_seg", "{}.mask", "pred_{}", "{}_0000", "gt-{}", "m{}", "run-2_{}", "{}_v2"]
    folders = ["{name}", "{case}/{name}", "fold_{fold}/val/{name}", "a/b/{name}", "{case}/labels"]
    for _ in range(4000):
        style, numbers, sides = (
            generator.choice(styles),
            generator.choice(23, generator.integers(1, 7), replace=False),
            [],
        )
        for _ in range(2):
            affix, layout = generator.choice(affixes), generator.choice(folders)
            kept = [number for number in generator.permutation(numbers) if generator.random() < 0.8]
            cases = {number: style.format(number) for number in kept}
            sides.append(
                {
                    layout.format(name=affix.format(case), case=case, fold=number % 3): number
                    for number, case in cases.items()
                }
            )
        partners = match_names(*sides, chosen=generator.random() < 0.5)
        assert all(sides[0][name] == sides[1][partner] for name, partner in partners.items()), sides
        paired += bool(partners)
    assert paired > 1200


def test_what_must_not_pair_is_refused_whatever_missing_says():
    for references, predictions, cause in (
        (["a"], ["fold_0/a", "fold_1/a"], "fold_1/a have one file name"),
        (["task-1-piece-0", "task-1-piece-1"], ["task-1"], "task-1-piece-0"),
        (["p1/seg"], ["p2/seg"], "nothing in"),
    ):
        for side, names in ((f"ref{len(cause)}", references), (f"pred{len(cause)}", predictions)):
            for name in names:
                save(f"{side}/{name}.npy", REFERENCE)
        with pytest.raises(segscore.InputError, match=cause):
            segscore.score_dataset(f"ref{len(cause)}", f"pred{len(cause)}", missing="miss")


def test_metadata_reach_the_json_and_pandas_and_patients_are_units():
    for case in range(6):
        save(f"ref/p{case // 3}/c{case}.nii", REFERENCE), save(f"pred/fold_{case % 2}/C{case}.nii.gz", PREDICTION)
    Path("cases.csv").write_text("My study\n\nSite;Case\n" + "".join(f"s{case};c{case}.nii\n" for case in range(1, 6)))
    options = {"reference_glob": "{patient}/{case}.*", "prediction_glob": "fold_{fold}/{case}", "cases": "cases.csv"}
    report = segscore.score_dataset("ref", "pred", **options)
    assert report.to_dict()["cases"]["c3"]["metadata"] == {"fold": "1", "patient": "p1", "Site": "s3"}
    assert report.to_pandas().query("fold == '0'")["Site"].unique().tolist() == ["s2", "s4"]
    assert np.isnan(report.interval("dice")).all() and report.notes == []  # five cases, but two patients
    report.save("a.json")
    chosen = segscore.load_results("a.json", cases={"c2": {"arm": "x"}, "c5": {"arm": "y"}})
    assert chosen.to_pandas().groupby("case")[["Site", "arm"]].first().values.tolist() == [["s2", "x"], ["s5", "y"]]
    shown = run("inspect", "ref", "pred", "--prediction-glob", "fold_0/{case}").stdout
    assert all(part in shown for part in ("3 cases of 6 pair", "fold_0/C2.nii.gz", "No prediction for p0/c1"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case_0\ncase_7\n", "lists case_7"),
        ("name,site\ncase_0,a\n", "none is headed case"),
        ("case,site\ncase_0,a\ncase_0,b\n", "twice"),
        ('case,site\ncase_0,"a\ncase_1,b\n', "quote"),
        ("case,prediction\ncase_0,../ref/case_0.nii.gz\n", "does not lie inside"),
        ("case,prediction\ncase_0,case_0.nii.gz\ncase_1,gone.nii\n", "no prediction for case_1"),
    ],
)
def test_unclear_lists_of_cases_are_refused(text, cause):
    Path("cases.csv").write_text(text)
    with pytest.raises(segscore.InputError, match=cause):
        segscore.score_dataset(*save_cases("."), cases="cases.csv")


@pytest.mark.parametrize(
    ("values", "label_map"),
    [
        ([0, 5, 1, 3], "5=1,1=2"),
        ([7, 5, 1, 3], ["5=1,1=2,3=3", "*=0"]),
        ([-1, 0, 1, 2], "+1"),
        ([0, 11, 12, 13], "-10,0=0"),
        ([0, 2, 1, 3], {1: 2, 2: 1}),
    ],
)
def test_maps_by_value(values, label_map):
    wanted = flat(segscore.score(REFERENCE, PREDICTION))
    assert flat(segscore.score(REFERENCE, np.array(values)[PREDICTION], prediction_map=label_map)) == wanted
    assert flat(segscore.score(np.array(values)[REFERENCE], PREDICTION, reference_map=label_map)) == wanted


def test_a_map_never_merges_or_omits_by_accident():
    with pytest.raises(segscore.InputError, match="holds 2, which prediction_map does not list"):
        segscore.dice(REFERENCE, PREDICTION, prediction_map="3=2")
    assert segscore.dice(REFERENCE.clip(0, 2), PREDICTION, prediction_map="2-3=2") == segscore.dice(
        REFERENCE.clip(0, 2), PREDICTION.clip(0, 2)
    )
    Path("own.csv").write_text("1,liver\n2,kidney_r\n3,spleen\n")
    options = {"labels": "liver=1,right kidney=2", "prediction_map": "own.csv"}
    with pytest.raises(segscore.InputError, match="has no right kidney"):
        segscore.score(REFERENCE, PREDICTION, **options)
    assert segscore.score(REFERENCE, PREDICTION, **options, missing="miss")["right kidney"]["dice"] == 0
    with pytest.raises(segscore.InputError, match="only names"):
        segscore.score(REFERENCE, PREDICTION, prediction_map="own.csv")


def test_structure_files_and_label_maps_in_any_mix():
    names = {"ref": ["Liver", "Kidney_R", "spleen"], "pred": ["liver", "kidney right", "Spleen"]}
    for (side, own), mask in zip(names.items(), (REFERENCE, PREDICTION), strict=True):
        save(f"{side}_map/s1.nii", mask * 2)
        Path(f"{side}.csv").write_text("".join(f"{2 * value},{name}\n" for value, name in enumerate(own, 1)))
        for value, name in enumerate(own, 1):
            save(f"{side}_files/s1/{name}.nii", (mask == value).astype("u1"))
    wanted = flat(segscore.score(REFERENCE, PREDICTION, spacing=SPACING, labels="Liver=1,Kidney_R=2,spleen=3"))
    for reference, prediction in itertools.product(("map", "files"), repeat=2):
        options = {
            "layout": "structures" if "files" in (reference, prediction) else None,
            "reference_map": "ref.csv" if reference == "map" else None,
            "prediction_map": ["pred.csv"] * (prediction == "map") + ["kidney_right=kidney-r"],
        }
        report = segscore.score_dataset(f"ref_{reference}", f"pred_{prediction}", **options)
        assert flat(report.cases["s1"]) == pytest.approx(wanted)
    Path("pred_files/s1/liver.nii").unlink()
    report = segscore.score_dataset("ref_files", "pred_files", **options, missing="skip", absent="best")
    assert (report.labels, report.to_dict()["skipped"]) == (["Kidney_R", "spleen"], ["s1/Liver"])


def test_models_with_different_maps_are_compared_from_their_files():
    save_cases(".")
    for case in range(3):
        save(f"own/out{case}.nii", pair(case)[1] * 5)
    run(
        "score",
        "ref",
        "own",
        "--prediction-map",
        "5=1,10=2",
        "--prediction-glob",
        "out{case}",
        "--reference-glob",
        "case_{case}",
        "-o",
        "b.json",
    )
    run("score", "ref", "pred", "--reference-glob", "case_{case}", "--prediction-glob", "case_{case}", "-o", "a.json")
    assert [entry["rank"] for entry in segscore.load_results(["a.json", "b.json"]).ranking["dice"]] == [1, 1]


def test_only_the_valid_region_counts():
    inside = blobs(9, labels=1) > 0
    wanted = segscore.score(
        np.where(inside, REFERENCE, 9), PREDICTION, ignore=9, metrics="tn,hd95,accuracy", spacing=SPACING
    )
    assert wanted[1]["tn"] == naive.counts(REFERENCE[inside] == 1, PREDICTION[inside] == 1)["tn"]
    options = {"metrics": "tn,hd95,accuracy", "spacing": SPACING}
    accumulator = segscore.Accumulator(**options)
    accumulator.update(REFERENCE[None], PREDICTION[None], valid=inside[None, None])
    save("ref/a.nii", REFERENCE), save("pred/a.nii", PREDICTION), save("fov/a_mask.nii", inside * np.uint8(7))
    for valid in ("fov", "fov/a_mask.nii", inside, {"a": inside}):
        assert flat(segscore.score_dataset("ref", "pred", valid=valid, **options).cases["a"]) == pytest.approx(
            flat(wanted)
        )
    assert segscore.score(REFERENCE, PREDICTION, valid=inside, **options) == accumulator.report().cases[0] == wanted
    save("ref/b.nii", REFERENCE), save("pred/b.nii", PREDICTION)
    with pytest.raises(segscore.InputError, match="no mask for b"):
        segscore.score_dataset("ref", "pred", valid="fov", missing="skip")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lut.txt", "#No. Name R G B A\n\n0   Unknown 0 0 0 0\n1\tliver 9 9 9 0\n2 spleen 9 9 9 0\n7 rare 1 2 3 0\n"),
        ("a.ctbl", "# Color table file\n0 Background 0 0 0 0\n1 liver 1 2 3 255\n2 spleen 4 5 6 255\n"),
        (
            "a.label",
            '# ITK-SnAP\n  0 0 0 0 0 0 0 "Clear Label"\n  1 255 0 0 1 1 1 "liver"\n  2 0 9 0 0.5 1 1 "spleen"\n',
        ),
        ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nliver:1,2,3::\nspleen:4,5,6::\n"),
        ("labels.txt", "__ignore__\n_background_\nliver\nspleen\n"),
        ("colors.txt", "0 0 0\tbackground\n64 128 64\tliver\n192 0 128\t\tspleen\n"),
        ("class_dict.csv", "name,r,g,b,class_11\nliver,1,2,3,1\nspleen,4,5,6,1\n"),
        ("dseg.tsv", "index\tname\tabbreviation\tcolor\n1\tliver\tL\t#ff0000\n2\tspleen\tS\t#ff0000\n"),
        ("dataset.json", '{"labels": {"air": 0, "liver": 1, "spleen": "2"}}'),
    ],
)
def test_label_tables_as_tools_write_them(name, text):
    Path(name).write_text(text)
    scores = segscore.score(REFERENCE, PREDICTION, labels=name)
    assert [scores["liver"], scores["spleen"]] == list(segscore.score(REFERENCE, PREDICTION, labels="1,2").values())
    assert "rare" not in scores.render()
    for picked in (f"{name}:Spleen", f"{name},2", [name, "spleen"]):
        assert dict(segscore.score(REFERENCE, PREDICTION, labels=picked)) == {"spleen": scores["spleen"]}


def test_label_tables_that_could_be_read_two_ways():
    for text, cause in {
        "index,label,name\n0,1,liver\n1,2,spleen\n": "columns index and label",
        "liver\nspleen\n": "from 0 or from 1",
        'value,name\n1,"liver\n2,spleen\n': "line 2: a quote",
    }.items():
        Path("a.csv").write_text(text)
        with pytest.raises(segscore.InputError, match=cause):
            segscore.score(REFERENCE, PREDICTION, labels="a.csv")
    Path("a.csv").write_text("1,a,#ff0000\n2,b,#ff0000\n")
    with pytest.raises(segscore.InputError, match="several labels"):
        segscore.score(
            np.eye(3, dtype=int),
            save("a.png", np.eye(3, dtype="u1")[..., None] * np.uint8([255, 0, 0])),
            labels="a.csv",
        )
    Path("dataset.json").write_text('{"labels": {"background": 0, "void": 1, "ignore": 3}}')
    assert segscore.score(REFERENCE, PREDICTION, labels="dataset.json").labels == ["void"]
