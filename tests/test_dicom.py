"""Synthetic structure sets and segmentations."""

import re
import shlex
from pathlib import Path

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

import segscore
from data.make_dicom import write_exports, write_rtstruct, write_seg, write_series
from segscore.masks.contours import fill_contours
from tests.helpers import AFFINE, ROOT, SAMPLE, blobs, csv_rows, flat, pair, run, save

pytestmark = pytest.mark.usefixtures("folder")
WRITERS = [write_rtstruct, write_seg]
REFERENCE, PREDICTION = pair()


def named(mask, names=("Liver", "Tumour")):
    return [(name, mask == value) for value, name in enumerate(names, 1)]


def export(write=write_rtstruct, patient="Quill", drawn=None, predicted=None):
    write_series(f"manual/{len(patient)}", REFERENCE, AFFINE, patient)
    reference = write(f"manual/{len(patient)}/RS.1.2.{ord(patient[0])}", drawn or named(REFERENCE), AFFINE, patient)
    return reference, write(f"auto/{len(patient)}/out.dcm", predicted or named(PREDICTION), AFFINE, patient)


def expected(**options):
    files = save("r.nii", REFERENCE), save("p.nii", PREDICTION)
    return pytest.approx(flat(segscore.score(*files, **{"labels": "Liver=1,Tumour=2"} | options)))


def naive_inside(contours, row, column):
    """Count the edges that a ray to the right crosses."""
    edges = [edge for points in contours for edge in zip(points, np.roll(points, 1, 0), strict=True)]
    crossed = [(a, b) for a, b in edges if (a[0] > row) != (b[0] > row)]
    return sum(column < a[1] + (row - a[0]) * (b[1] - a[1]) / (b[0] - a[0]) for a, b in crossed) % 2


@pytest.mark.parametrize("seed", range(20))
def test_the_contour_kernel_equals_its_naive_twin(seed):
    random = np.random.default_rng(seed)
    contours = [random.uniform(-3, 12, (random.integers(3, 9), 2)) for _ in range(6)]
    slices, offsets = random.integers(-1, 4, 6), np.cumsum([0, *map(len, contours)])
    found = fill_contours(np.concatenate(contours), offsets, slices, (3, 8, 9)).decoded().reshape(3, 8, 9)
    for plane, row, column in np.ndindex(found.shape):
        own = [points for points, place in zip(contours, slices, strict=True) if place == plane]
        assert found[plane, row, column] == naive_inside(own, row, column)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("seed", range(8))
def test_a_round_trip_under_any_orientation(write, seed):
    affine = AFFINE.copy()
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() @ AFFINE[:3, :3] * [1, 1, (-1) ** seed]
    volume = blobs(seed, (13, 9, 7))
    volume[:, :, [0, 3]] = 0
    structures = [*named(volume), ("Both", volume > 0)]
    mask = segscore.load(write("a.dcm", structures, affine, "A"), like=save("like.nii", volume * 0.3, affine))
    assert all(np.array_equal(mask.binary(name), inside) for name, inside in structures)


@pytest.mark.parametrize("second", [*WRITERS, None])
@pytest.mark.parametrize("first", [*WRITERS, None])
def test_any_pairing_gives_the_numbers_of_nifti(first, second):
    write_series("manual", REFERENCE, AFFINE, "A")
    flipped = AFFINE @ [[0, 0, 1, 0], [0, -1, 0, 14], [1, 0, 0, 0], [0, 0, 0, 1]]
    reference = first("manual/a.dcm", named(REFERENCE), AFFINE, "A") if first else save("manual/a.nii", REFERENCE)
    prediction = save("b.nii", PREDICTION[:, ::-1].T, flipped)
    if second:
        prediction = second("b.dcm", named(PREDICTION, ["liver", "tumour"])[::-1], AFFINE, "A")
    assert flat(segscore.score(reference, prediction, labels="Liver=1,Tumour=2")) == expected()


@pytest.mark.parametrize("write", WRITERS)
def test_numbers_pair_with_values_unless_the_voxels_contradict_them(write):
    prediction = save("b.nii", PREDICTION)
    assert flat(segscore.score(write("a.dcm", named(REFERENCE), AFFINE, "A"), prediction)) == expected()
    other_order = write("a.dcm", named(REFERENCE)[::-1], AFFINE, "A")
    for masks in ((other_order, prediction), (prediction, other_order)):
        with pytest.raises(segscore.InputError, match=r"2 of the 2 structures.*NAME=1"):
            segscore.score(*masks)
    assert flat(segscore.score(other_order, prediction, labels="Liver=1,Tumour=2")) == expected()
    assert segscore.dice(other_order, prediction, labels="1,2") < 0.2


def test_contours_against_structure_files_one_binary_mask_and_a_segmentation_with_no_series():
    reference = write_rtstruct("manual/a/rs.dcm", named(REFERENCE), AFFINE, "A")
    for name, mask in named(PREDICTION):
        save(f"auto/a/{name}.nii", mask.astype(np.uint8))
    report = segscore.score_dataset("manual", "auto", layout="structures")
    assert flat(report.cases["a/rs"]) == expected()
    assert flat(segscore.score(reference, "auto/a/Tumour.nii", labels="Tumour")) == expected(labels="Tumour=2")
    assert flat(segscore.score(reference, write_seg("b.dcm", named(PREDICTION), AFFINE, "A"))) == expected()


@pytest.mark.parametrize("write", WRITERS)
def test_exports_pair_by_subfolder_or_frame_and_names_join_across_cases(write):
    export(write), export(write, "Ash", drawn=named(REFERENCE, ["LIVER", "Tumour"]))
    for _ in range(2):
        rows = csv_rows(run("score", "manual", "auto", "--format", "csv").stdout)
        assert [row["label"] for row in rows] == ["LIVER", "Tumour"] * 2
        assert float(rows[0]["dice"]) == segscore.dice(REFERENCE == 1, PREDICTION == 1)
        for number, path in enumerate(sorted(Path("auto").glob("*/*.dcm"), reverse=True)):
            path.rename(f"auto/{number}")
    assert "2 cases of 2 pair" in run("inspect", "manual", "auto").stdout


@pytest.mark.parametrize("write", WRITERS)
def test_names_that_differ_are_refused_until_labels_choose(write):
    couch = [("Couch", REFERENCE > 0)] * 2
    files = export(write, drawn=named(REFERENCE) + couch[:1], predicted=named(PREDICTION, ["liver", "GTV"]))
    message = run("score", *files).stderr
    assert all(part in message for part in ("Tumour, Couch", "GTV", "--labels Liver")), message
    assert list(segscore.score(*files, labels="Liver")) == ["Liver"]
    assert flat(segscore.score(*files, labels="Liver,Tumour", prediction_map="GTV=Tumour")) == expected()
    with pytest.raises(segscore.InputError, match="has no Tumour"):
        segscore.score(*files, labels="Liver,Tumour")
    assert segscore.score(*files, labels="Liver,Tumour", missing="miss")["Tumour"]["dice"] == 0

    files = export(write, drawn=named(REFERENCE) + couch)
    assert flat(segscore.score(*files, labels="Liver,Tumour")) == expected()
    with pytest.raises(segscore.InputError, match="several structures named Couch"):
        segscore.score(*files, labels="Couch")


def test_bad_geometry_is_refused():
    reference, prediction = export()

    def refusal(*options, files=(reference, prediction)):
        result = run("score", *files, *options)
        assert result.exit_code == 1
        return " ".join(result.stderr.split())

    write_series("other", REFERENCE, AFFINE, "Other")
    assert "another patient" in refusal("--images", "other")
    stranger = write_rtstruct("stranger.dcm", named(PREDICTION), AFFINE, "Other")
    assert "another patient" in refusal(files=(reference, stranger))
    assert "no grid" in refusal(files=(prediction, prediction))
    tilted = AFFINE.copy()
    tilted[2, 0] = 0.3
    for affine in (tilted, AFFINE + np.outer([0, 0, 1.25, 0], [0, 0, 0, 1]), AFFINE @ np.diag([1, 1, 1 / 3, 1])):
        assert "planes" in refusal(files=(reference, write_rtstruct("off.dcm", named(PREDICTION), affine, "Quill")))
    finer = save("finer.nii", PREDICTION.repeat(2, 2), AFFINE @ np.diag([1, 1, 0.5, 1]))
    assert "skip some" in refusal("--labels", "Liver=1", files=(prediction, finer))
    Path("manual/5/CT.4.dcm").unlink()
    assert "1 of its 11 slices are missing" in refusal()


def test_contours_beyond_the_series_get_a_note():
    files = export()
    Path("manual/5/CT.10.dcm").unlink()
    assert "reach beyond the grid" in " ".join(run("score", *files).stderr.split())


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
@pytest.mark.parametrize("is_length_undefined", [False, True])
@pytest.mark.parametrize("write", WRITERS)
def test_a_file_cut_anywhere_is_refused(write, is_length_undefined):
    dataset = pydicom.dcmread(write("a.dcm", named(REFERENCE[:6, :6, :3]), AFFINE, "A"))
    for element in dataset.iterall():
        element.is_undefined_length = is_length_undefined and element.VR == "SQ"
    dataset.save_as("a.dcm")
    whole, like = Path("a.dcm").read_bytes(), save("like.nii", REFERENCE)
    assert segscore.load("a.dcm", like=like).labels
    for length in range(0, len(whole) - 1, 6):
        Path("a.dcm").write_bytes(whole[:length])
        with pytest.raises(segscore.InputError):
            segscore.load("a.dcm", like=like)


def test_fractions_need_a_threshold_and_positions_outweigh_the_thickness():
    dataset = pydicom.dcmread(write_seg("a.dcm", [("A", np.ones((2, 1, 3), bool))], AFFINE, "A"))
    dataset.update({"SegmentationType": "FRACTIONAL", "MaximumFractionalValue": 100, "BitsAllocated": 8})
    dataset.PixelData = bytes([0, 40, 60, 100, 50, 51])
    dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness = 1.25
    dataset.save_as("a.dcm")
    with pytest.raises(segscore.InputError, match="threshold"):
        segscore.load("a.dcm")
    mask = segscore.load("a.dcm", threshold=0.5)
    assert mask.binary("A").T.ravel().tolist() == [0, 0, 1, 1, 0, 1] and mask.spacing[2] == 2.5


@pytest.mark.parametrize("write", WRITERS)
def test_no_output_holds_a_patients_details(write):
    files = export(write)
    endings = ["csv", "json", "md", "tex", "html"]
    outputs = [word for ending in endings for word in ("-o", f"out.{ending}")]
    texts = [run("score", "manual", "auto", "--images", "manual", *outputs).output]
    texts += [Path(f"out.{ending}").read_text("utf-8") for ending in endings]
    assert "image/jpeg" in texts[-1]
    texts += [run("score", *files, "--format", "nnunet").output, run("inspect", *files, "--images", "manual").output]
    assert "Tumour" in texts[-1]
    texts.append(run("score", files[0], write("b.dcm", named(PREDICTION), AFFINE, "Quiller")).output)
    assert not re.search("Quill|Synthetic|19991231", "".join(texts))


def test_the_docs_example_gives_the_samples_numbers():
    write_exports("exports")
    commands = re.findall(
        r"^segscore ((?:score|inspect) .*)", (ROOT / "docs/dicom.md").read_text("utf-8"), re.MULTILINE
    )
    assert [run(*shlex.split(command)).exit_code for command in commands] == [0, 1, 0]
    first = sorted((SAMPLE / "labels").iterdir())[0]
    scores = segscore.score(first, SAMPLE / "careful" / first.name, metrics="dice,apl1")
    row = next(row for row in csv_rows(Path("contours.csv").read_text()) if row["label"] == "Kidney_R")
    assert [float(row["dice"]), float(row["apl1"])] == pytest.approx(list(scores[3].values()))


def test_contours_are_not_cut_to_a_cropped_segmentation():
    inner = np.zeros_like(PREDICTION)
    inner[4:9, 3:8, 2:6] = PREDICTION[4:9, 3:8, 2:6]
    corner = AFFINE + np.outer(AFFINE @ [4, 3, 2, 0], [0, 0, 0, 1])
    files = (
        write_rtstruct("a.dcm", named(REFERENCE), AFFINE, "A"),
        write_seg("b.dcm", named(inner[4:9, 3:8, 2:6]), corner, "A"),
    )
    assert segscore.dice(*files) == segscore.dice(*files[::-1]) == segscore.dice(REFERENCE, inner)


def test_a_name_with_a_plus_is_no_union():
    names = ["Cord", "Cord+5mm"]
    files = export(drawn=named(REFERENCE, names), predicted=named(PREDICTION, names))
    assert segscore.dice(*files, labels="Cord+5mm") == segscore.dice(REFERENCE, PREDICTION, labels=[2])


def test_xor_contours_count_and_points_do_not():
    dataset = pydicom.dcmread(write_rtstruct("a.dcm", named(REFERENCE), AFFINE, "A"))
    for roi, kind in zip(dataset.ROIContourSequence, ("CLOSEDPLANAR_XOR", "OPEN_PLANAR"), strict=True):
        for contour in roi.ContourSequence:
            contour.ContourGeometricType = kind
    dataset.save_as("a.dcm")
    assert np.array_equal(segscore.load("a.dcm", like=save("like.nii", REFERENCE)), REFERENCE == 1)


def test_a_structure_on_either_side_alone_is_refused_even_with_missing_skip():
    for sides in ((named(REFERENCE), named(PREDICTION)[:1]), (named(REFERENCE)[:1], named(PREDICTION))):
        with pytest.raises(segscore.InputError, match="different structures"):
            segscore.score(*export(drawn=sides[0], predicted=sides[1]), missing="skip")


def test_inspect_names_the_structures_even_with_no_series():
    result = run("inspect", export()[1])
    assert result.exit_code == 0 and "no grid" in result.stdout and "Tumour" in result.stdout


def test_the_advice_for_a_name_with_a_comma_can_be_followed():
    names = ("Liver, whole", "Tumour")
    files = export(drawn=[*named(REFERENCE, names), ("Couch", REFERENCE == 1)], predicted=named(PREDICTION, names))
    advice = shlex.split(re.search(r"Give (--labels .*) to score", " ".join(run("score", *files).output.split()))[1])
    rows = csv_rows(run("score", *files, *advice, "--tolerance", '"Liver, whole=2",1', "--format", "csv").stdout)
    wanted = segscore.score(REFERENCE, PREDICTION, spacing=np.diag(AFFINE)[:3], tolerance="1=2,2=1")
    assert {row["label"]: float(row["nsd"]) for row in rows} == pytest.approx(
        {name: wanted[value]["nsd"] for value, name in enumerate(names, 1)}
    )


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_spoilt_elements_are_read_or_refused(write, request):
    small, generator = REFERENCE[:8, :6, :3], np.random.default_rng(0)
    intact, like = Path(write("a.dcm", named(small), AFFINE, "Quill")).read_bytes(), segscore.load(save("a.nii", small))
    refused = 0
    for _ in range(request.config.getoption("--rounds")):
        content = bytearray(intact)
        content[generator.integers(132, len(content))] = generator.choice([0, 1, 255, *b"0-9\\"])
        Path("a.dcm").write_bytes(content)
        try:
            assert segscore.load("a.dcm", like=like).shape == small.shape
        except segscore.InputError:
            refused += 1
    assert refused > 0


def test_a_fault_in_decoding_frames_is_not_blamed_on_the_file(monkeypatch):
    files = export(write_seg)
    monkeypatch.setattr("segscore.loaders.dicom.seg._strips", lambda *_: 1 / 0)
    assert "an internal error in segscore" in " ".join(run("score", *files).stderr.split())
