"""Real masks with known answers. These skip without SEGSCORE_CORPUS."""

import json
import math

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy import stats

import segscore
from tests.helpers import cell_value, csv_rows, run

SETS = "brats-models davis-multi evalseg-ct hntsmrg meshmetrics spine synthseg totalseg-59labels totalseg-ct"
COLUMNS = {
    "deepmind": "tp,fp,fn,tn,dice,iou,hd,hd95,assd,masd,nsd",
    "monai": "hd95,assd,nsd",
    "medpy": "hd95,assd",
}


def folders(corpus, name, model="pred"):
    return corpus / "real" / name / "ref", corpus / "real" / name / model


def expected(corpus, name):
    return csv_rows((corpus / "expected" / name).read_text())


@pytest.mark.parametrize("convention", COLUMNS)
@pytest.mark.parametrize("name", SETS.split())
def test_real_sets(corpus, name, convention):
    metrics = COLUMNS[convention]
    report = segscore.score_dataset(*folders(corpus, name), metrics=metrics, convention=convention, tolerance=2.05)
    rows = expected(corpus, f"{name}.csv")
    assert len(rows) == len(report.columns()["case"])
    for row in rows:
        for metric, value in report.cases[row["case"]][row["label"]].items():
            if metric in row:
                assert value == float(row[metric])
            elif cell := row[f"{convention}_{metric}"]:
                assert value == pytest.approx(float(cell), rel=1e-5)


def test_published_numbers_of_hntsmrg(corpus):
    report = segscore.score_dataset(*folders(corpus, "hntsmrg"), metrics="dice", absent="worst")
    found = [average("dice", label) for average in (report.pooled, report.mean) for label in (1, 2)]
    assert found == pytest.approx([0.2251672584, 0.7249491947, 0.2247082341, 0.5701023544], abs=1e-10)


def test_awkward_files(corpus, monkeypatch):
    monkeypatch.chdir(corpus / "awkward")
    wrong = []
    for case in json.loads((corpus / "awkward" / "cases.json").read_text()):
        result = run("score", case["ref"], case["pred"], "--metrics", "dice,hd95", "--format", "csv", *case["args"])
        if "refuse" in case:
            is_right = result.exit_code == 1 and any(word in result.stderr.lower() for word in case["refuse"])
        else:
            rows = csv_rows(result.stdout)
            is_right = result.exit_code == 0 and {row["label"] for row in rows} == set(case["expect"])
            is_right = is_right and all(
                cell_value(row[metric]) == pytest.approx(math.nan if value is None else value, rel=1e-4, nan_ok=True)
                for row in rows
                for metric, value in case["expect"][row["label"]].items()
            )
        if not is_right:
            wrong.append((case["name"], result.output))
    assert wrong == []


def by_own_library(path):
    if path.suffix in (".mha", ".mhd"):
        return sitk.GetArrayFromImage(sitk.ReadImage(path)).T
    if path.suffix == ".nrrd":
        return nrrd.read(str(path))[0]
    if path.suffix == ".tif":
        return tifffile.imread(path)
    if path.suffix != ".png":
        return np.asanyarray(nibabel.load(path).dataobj)
    depth, colour_type = path.read_bytes()[24:26]
    stretch = {2: 85, 4: 17}.get(depth, 1) if colour_type == 0 else 1  # Pillow spreads such greys over a byte
    with Image.open(path) as picture:
        if len(picture.getbands()) == 1:
            return np.asarray(picture) // stretch
        red, green, blue = np.moveaxis(np.asarray(picture.convert("RGB"), np.int64), -1, 0)
    return red if (red == green).all() and (red == blue).all() else red << 16 | green << 8 | blue


def test_every_file_loads_as_its_library_reads_it_or_is_refused(corpus):
    refused = []
    for path in sorted((corpus / "real").rglob("*.*")):
        if path.suffix in (".tsv", ".raw") or not path.is_file():
            continue
        try:
            mask = segscore.load(path)
        except segscore.InputError as error:
            assert path.name in str(error)
            refused.append(path)
            continue
        stored = by_own_library(path)
        if mask.overlaps:
            layers = {(layer == value).tobytes() for layer in stored for value in np.unique(layer)}
            assert all(mask.binary(label).tobytes() in layers for label in mask.labels)
        else:
            assert np.array_equal(np.asarray(mask), stored.reshape(mask.shape)), path
    assert {path.parent.name for path in refused} == {"not-masks", "pngsuite"}


def test_one_file_per_structure_points_out_the_ribs(corpus):
    sides = folders(corpus, "totalseg-per-structure")
    with pytest.raises(segscore.InputError, match="layout"):
        segscore.score_dataset(*sides)
    report = segscore.score_dataset(*sides, layout="structures")
    assert list(report.cases) == ["example_ct_sm"]
    assert "rib_left" in " ".join(report.notes)


def test_saliency_maps_need_a_threshold(corpus):
    assert "--threshold" in run("score", *folders(corpus, "sod-soft")).stderr
    report = segscore.score_dataset(*folders(corpus, "sod-soft"), threshold=0.5, metrics="tp")
    for name, scores in report.cases.items():
        reference, prediction = (
            np.asarray(Image.open(side / f"{name}.png").convert("L")) > 127.5 for side in folders(corpus, "sod-soft")
        )
        assert scores[1]["tp"] == (reference & prediction).sum()
    assert len(report.cases) == 3


def test_brats_lesions(corpus):
    rows = expected(corpus, "lesions-brats2023.csv")
    sides = corpus / "lesions" / "ref", corpus / "lesions" / "pred"
    reports = {
        name: segscore.score_dataset(*sides, preset=f"brats2023-{name}") for name in {row["challenge"] for row in rows}
    }
    for row in rows:
        scores = reports[row["challenge"]].cases[row["case"]][row["region"]]
        assert scores == pytest.approx({metric: float(row[metric]) for metric in scores}, rel=1e-5), row


def test_nuclei_instances(corpus):
    rows = expected(corpus, "nuclei-instances.csv")
    runs = {(row["set"], row["model"]) for row in rows}
    reports = {key: segscore.score_dataset(*folders(corpus, *key), instances="ids") for key in runs}
    for row in rows:
        scores = reports[row["set"], row["model"]].cases[row["case"]]["foreground"]
        for metric in list(row)[3:]:
            assert scores[metric] == pytest.approx(float(row[metric]), abs=1e-6), row


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf: found for key, item in items for leaf, found in leaves(item, (*path, key)).items()}


@pytest.mark.parametrize(("name", "summary"), [("hntsmrg", "hntsmrg"), ("brats-models", "brats")])
def test_nnunet_summaries(corpus, monkeypatch, name, summary):
    monkeypatch.chdir(corpus / "real" / name)
    labels = ["--labels", corpus / "expected" / "nnunet-dataset-brats.json"] if summary == "brats" else []
    found = json.loads(run("score", "ref", "pred", "--format", "nnunet", *labels).stdout)
    wanted = json.loads((corpus / "expected" / f"nnunet-summary-{summary}.json").read_text())
    assert leaves(found) == {
        key: value if isinstance(value, str) else pytest.approx(value, rel=1e-12, nan_ok=True)
        for key, value in leaves(wanted).items()
    }


def test_statistics_on_nuclei_equal_scipys(corpus):
    root = corpus / "real" / "nuclei-2d"
    comparison = segscore.compare(
        root / "ref", [root / name for name in ("pred", "pred2", "pred3")], labels="foreground"
    )
    for pair in comparison.pairs:
        a, b = (np.array(comparison[pair[side]].columns()[pair["metric"]]) for side in "ab")
        assert pair["p"] == pytest.approx(stats.wilcoxon(a, b).pvalue, rel=1e-12)
        assert pair["difference"] == pytest.approx((a - b).mean())


def test_stored_results_open_with_all_their_values(corpus):
    paths = sorted((corpus / "stored" / "format-1").glob("*.json"))
    for path in paths:
        stored, result = json.loads(path.read_text()), segscore.load_results(path, missing="skip")
        again = result.to_dict()
        assert all(result.render(format) for format in ("table", "csv", "latex", "html"))
        for name, model in stored.get("models", {"": stored}).items():
            found = again["models"][name] if name else again
            assert leaves(found["cases"]) == pytest.approx(leaves(model["cases"]))
            wanted = {key: value for key, value in leaves(model["summary"]).items() if not key[-1].startswith("ci_")}
            assert {key: leaves(found["summary"])[key] for key in wanted} == pytest.approx(wanted)
    assert len(paths) > 5


def springs(trap):
    """What is wrong with a trap's outcome, or nothing."""
    result = run("score", *trap["args"], "--format", "csv")
    if result.exit_code == 1 and any(word in result.stderr.lower() for word in trap.get("refuse", ())):
        return ""
    metrics = next(iter(trap.get("expect", {"": {}}).values()))
    rows = [row for row in csv_rows(result.stdout) if any(row[metric] for metric in metrics)]
    cases = {row["case"] for row in rows}
    if result.exit_code or len(cases) != trap.get("cases"):
        return result.output
    wanted = {
        (case, key.rpartition(":")[2], metric): value
        for key, values in trap["expect"].items()
        for case in ([key.rpartition(":")[0]] if ":" in key else cases)
        for metric, value in values.items()
    }
    found = {(row["case"], row["label"], metric): cell_value(row[metric]) for row in rows for metric in metrics}
    return "" if found == pytest.approx(wanted, abs=1e-4) else result.output


@pytest.mark.parametrize("group", ["reading", "datasets"])
def test_traps(corpus, monkeypatch, group):
    wrong = {}
    for trap in json.loads((corpus / "traps" / "cases.json").read_text()):
        if trap["group"] == group:
            monkeypatch.chdir(corpus / "traps" / trap["name"])
            wrong[trap["name"]] = springs(trap)
    assert len(wrong) > 20
    assert {name: output for name, output in wrong.items() if output} == {}


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("FreeSurferColorLUT.txt", 2035, "ctx-rh-insula"),
        ("FastSurfer_ColorLUT.tsv", 41, "Right-Cerebral-White-Matter"),
        ("MRIcrop-seg.label", 8, "corpus-callosum"),
        ("labelmap.txt", 15, "person"),
    ],
)
def test_real_label_tables(corpus, name, value, label):
    mask = np.array([[0, value]])
    scores = segscore.score(mask, mask, labels=corpus / "tables" / name, metrics="tp")
    assert [key for key in scores if scores[key]["tp"]] == [label]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("path-length.csv", {}),
        ("shapes.csv", {}),
        ("cells.csv", {"instances": "ids"}),
        *((f"preset-{name}.csv", {"preset": name}) for name in ("kits23", "isles22", "autopet")),
    ],
)
def test_further_metrics(corpus, table, options):
    rows = expected(corpus, table)
    names = {column: column.replace("_at_", "") for column in list(rows[0])[4:]}
    for folder in sorted({row["folder"] for row in rows}):
        own = [row for row in rows if row["folder"] == folder]
        columns = [column for column in names if any(row[column] for row in own)]
        metrics = {} if "preset" in options else {"metrics": [names[column] for column in columns]}
        report = segscore.score_dataset(corpus / folder / "ref", corpus / folder / "pred", **options | metrics)
        for row in own:
            found = report.cases[row["case"]][row["label"]]
            for column in filter(row.get, columns):
                assert found[names[column]] == pytest.approx(float(row[column]), rel=1e-6, abs=1e-9), (row, column)
