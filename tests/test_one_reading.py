"""The same voxels give the same outcome in any form, and the first remedy of a refusal gives the right number."""

import re
import shlex
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage

import segscore
from segscore.cli import main
from segscore.parallel import cpu_quota
from tests.helpers import AFFINE, blobs, csv_rows, flat, pair, run, save

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair(0, (48, 64))
FIRST, SECOND = ((mask > 0).astype("u1") for mask in (REFERENCE, PREDICTION))
SOFT = ndimage.gaussian_filter(SECOND.astype("f4"), 1)
HOLE = blobs(3, (48, 64), 1) > 0
IDS = blobs(0, (48, 64), 14)
VOLUMES = pair()


def kinds_of_pair(generator):
    reference, prediction = pair(generator.integers(99), (40, 50), 3)
    soft = ndimage.gaussian_filter((prediction > 0) * 255.0, 1).astype("u1")
    white = (reference > 0) * np.uint8(255)
    yield reference, prediction, {}
    yield white, prediction > 0, {}
    yield np.where(prediction == 2, 255, reference).astype("u1"), prediction, {}
    yield np.where(prediction == 2, 255, reference).astype("u1"), prediction, {"ignore": 255}
    yield white, soft, {}
    yield white, soft, {"threshold": 0.5}
    yield white, soft // 20, {"threshold": 0.5}
    yield white, soft.astype("u2") * 257, {"labels": "255"}
    yield reference, soft, {"threshold": 0.5}
    yield 255 - np.pad(white, 1), 255 - np.pad(white, 1), {}
    yield IDS, (IDS * 2) % 15, {}


@pytest.mark.parametrize("seed", range(2))
def test_files_arrays_tensors_and_images_have_one_outcome(seed):
    torch = pytest.importorskip("torch")
    forms = [
        lambda mask, _: mask,
        lambda mask, _: np.asfortranarray(mask),
        lambda mask, _: torch.from_numpy(mask),
        lambda mask, _: Image.fromarray(mask),
        lambda mask, _: segscore.load(mask),
        lambda mask, _: nibabel.Nifti1Image(mask.astype("u1") if mask.dtype == bool else mask, np.eye(4)),
        lambda mask, _: sitk.GetImageFromArray(mask.T.astype("u1") if mask.dtype == bool else mask.T),
        *(lambda mask, name, ending=ending: save(name + ending, mask) for ending in (".png", ".tif", ".npy")),
    ]
    refusals = 0
    for reference, prediction, options in kinds_of_pair(np.random.default_rng(seed)):
        outcomes = []
        for form in forms:
            try:
                outcomes.append(flat(segscore.score(form(reference, "a"), form(prediction, "b"), **options)))
            except segscore.InputError as error:
                outcomes.append(str(error).split(": ", 1)[-1])
        refusals += isinstance(outcomes[0], str)
        assert outcomes == [pytest.approx(outcomes[0])] * len(forms)
    assert refusals == 6


def one_hot(mask, axis):
    return np.moveaxis(np.eye(3, dtype="u1")[mask], -1, axis)


def shifted(voxels):
    return AFFINE @ nibabel.affines.from_matvec(np.eye(3), voxels)


COLOURS = np.array([[68, 1, 84], [253, 231, 36], [9, 99, 9]], "u1")
INSIDE = [np.pad(mask, 1) for mask in (REFERENCE, PREDICTION)]
# Each has its files, and the clean arguments that give the right number.
REMEDIES = {
    "floats": (lambda: (save("a.npy", FIRST), save("b.npy", SOFT)), (FIRST, SOFT > 0.5)),
    "16 bits": (lambda: (save("a.png", FIRST), save("b.png", (SOFT * 65535).astype("u2"))), (FIRST, SOFT > 0.5)),
    "JPEG": (lambda: (save("a.png", FIRST), save("b.jpg", SECOND * 255, quality=95)), (FIRST, SECOND)),
    "void": (
        lambda: (save("a.npy", np.where(HOLE, -100, REFERENCE.astype(int))), save("b.npy", PREDICTION)),
        (REFERENCE * ~HOLE, PREDICTION * ~HOLE),
    ),
    "white background": (
        lambda: [
            save(name, np.array([255, 0, 128], "u1")[mask])
            for name, mask in zip(("a.png", "b.png"), INSIDE, strict=True)
        ],
        INSIDE,
    ),
    "no black": (
        lambda: [save(name, COLOURS[mask]) for name, mask in zip(("a.png", "b.png"), INSIDE, strict=True)],
        INSIDE,
    ),
    "ids": (lambda: (save("a.png", IDS), save("b.png", IDS * 2 % 15)), (IDS, IDS)),
    "channels first": (
        lambda: (save("a.npy", one_hot(REFERENCE, 0)), save("b.npy", one_hot(PREDICTION, 0))),
        (REFERENCE, PREDICTION),
    ),
    "channels last": (
        lambda: (save("a.npy", one_hot(REFERENCE, 2)), save("b.npy", one_hot(PREDICTION, 2))),
        (REFERENCE, PREDICTION),
    ),
    "0 and 65,535": (lambda: (save("a.png", FIRST * np.uint16(65535)), save("b.png", SECOND)), (FIRST, SECOND)),
    "0 and a grey": (lambda: (save("a.png", FIRST * 255), save("b.png", SECOND * 38)), (FIRST, SECOND)),
    "binary against classes": (lambda: (save("a.png", FIRST * 255), save("b.png", PREDICTION)), (FIRST, SECOND)),
    "a fourth axis": (lambda: (save("a.nii", VOLUMES[0]), save("b.nii", one_hot(VOLUMES[1], 3))), VOLUMES),
    "a lost header": (lambda: (save("a.nii", VOLUMES[0]), save("b.nii", VOLUMES[1], np.eye(4))), VOLUMES),
    "a moved grid": (
        lambda: (
            save("a.nii", np.pad(VOLUMES[0], ((2, 0), (0, 0), (0, 0)))),
            save("b.nii", np.pad(VOLUMES[1], ((0, 2), (0, 0), (0, 0))), shifted([2, 0, 0])),
        ),
        VOLUMES,
    ),
    "structures": (
        lambda: [
            [save(f"{side}/s/{label}.nii", (mask == label).astype("u1")) for label in (1, 2)] and side
            for side, mask in zip("ab", VOLUMES, strict=True)
        ],
        VOLUMES,
    ),
}


@pytest.mark.parametrize("name", REMEDIES)
def test_the_first_remedy_gives_the_right_number(name):
    make_files, right = REMEDIES[name]
    command = ["score", *make_files(), "--metrics", "dice", "--format", "csv"]
    refusal = run(*command)
    assert refusal.exit_code == 1
    remedy = re.search(r"[Gg]ive (--\S+ \S+)(?: with (--\S+ \S+))?", refusal.stderr)
    rows = csv_rows(run(*command, *shlex.split(" ".join(filter(None, remedy.groups())).rstrip(";,"))).stdout)
    assert np.mean([float(row["dice"]) for row in rows]) == pytest.approx(segscore.dice(*right))


@pytest.mark.parametrize(
    ("reference", "prediction", "channels", "remedy"),
    [
        (REFERENCE, one_hot(PREDICTION, 2), "argmax", {"channel_axis": -1}),
        (one_hot(REFERENCE, 2)[..., 1:], one_hot(PREDICTION, 2)[..., 1:], "labels", {"channel_axis": -1}),
        (np.eye(19)[REFERENCE], np.eye(19)[PREDICTION], "argmax", {"channel_axis": -1}),
        (REFERENCE, one_hot(PREDICTION, 0)[1:], "labels", {"prediction_map": "+1"}),
        (one_hot(REFERENCE, 0)[1:], one_hot(PREDICTION, 0)[1:], "argmax", {"channels": "labels"}),
    ],
)
def test_channels_that_lie_last_or_lack_the_background_are_refused(reference, prediction, channels, remedy):
    ((name, value),) = remedy.items()
    with pytest.raises(segscore.InputError, match=f'Give {name}="?{re.escape(str(value))}'):
        segscore.dice(reference, prediction, channels=channels)
    found = segscore.dice(reference, prediction, **{"channels": channels} | remedy)
    assert found == pytest.approx(segscore.dice(REFERENCE, PREDICTION))


def test_channels_that_are_declared_or_plain_are_scored():
    thin = [blobs(seed, (20, 18, 3)) for seed in (0, 1)]
    assert segscore.dice(thin[0], one_hot(thin[1], 0), channels="argmax") == segscore.dice(*thin, spacing=(1, 1, 1))
    frames = [np.stack([mask] * 16) for mask in thin]
    assert segscore.score_dataset(*([one] for one in frames), channels="frames", channel_axis=0).cases
    padded = np.pad(one_hot(REFERENCE, 0), ((0, 0), (1, 1), (1, 1)))
    assert segscore.dice(padded, INSIDE[1], channels="argmax") == segscore.dice(REFERENCE, PREDICTION)
    with pytest.raises(segscore.InputError, match=r"holds 2\. Give labels with"):
        segscore.dice(REFERENCE, one_hot(SECOND, 0)[:2], channels="argmax")
    fewer = segscore.dice(REFERENCE, one_hot(SECOND, 0)[:2], channels="argmax", labels=[1, 2])
    assert fewer == segscore.dice(REFERENCE, SECOND)


def test_one_class_taken_for_another_is_a_miss_and_a_scan_is_no_reference():
    assert segscore.dice(FIRST, FIRST * 2) == segscore.dice(FIRST * 50, FIRST * 60) == 0
    assert segscore.dice(FIRST, FIRST * 38, labels=[1, 38]) == 0
    assert segscore.score_dataset([FIRST, FIRST * 38], [FIRST * 38, FIRST * 38]).mean("dice", 38) == 0.5
    with pytest.raises(segscore.InputError, match="as a scan does"):
        segscore.dice(np.random.default_rng(0).integers(-1000, 1000, FIRST.shape), FIRST)


def test_a_tensor_that_holds_no_plain_voxels_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(segscore.InputError, match=r"reference.*plain tensors"):
        segscore.dice(torch.tensor(REFERENCE).to("meta"), PREDICTION)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_threshold_in_grey_levels_is_refused_with_its_share(dtype):
    grey = (SOFT * np.iinfo(dtype).max).astype(dtype)
    level = int(np.median(grey[(SOFT > 0.2) & (SOFT < 0.8)]))
    with pytest.raises(segscore.InputError, match="shares") as caught:
        segscore.dice(FIRST * 255, grey, threshold=level)
    share = float(str(caught.value).rpartition("threshold=")[2])
    assert segscore.dice(FIRST * 255, grey, threshold=share) == segscore.dice(FIRST, grey > level)


def test_a_list_option_that_is_given_twice_loses_nothing():
    files = save("a.png", REFERENCE), save("b.png", PREDICTION)
    twice = run("score", *files, "--metrics", "iou", "--metrics", "nsd,tp", "--tolerance", "1=3", "--tolerance", "0.5")
    once = run("score", *files, "--metrics", "iou,nsd,tp", "--tolerance", "1=3,0.5")
    assert (twice.exit_code, twice.stdout) == (0, once.stdout)


def test_a_sparse_tensor_is_scored_like_a_dense_one():
    torch = pytest.importorskip("torch")
    assert segscore.dice(torch.tensor(REFERENCE).to_sparse(), PREDICTION) == segscore.dice(REFERENCE, PREDICTION)


def test_python_names_keywords():
    with pytest.raises(segscore.InputError, match=r"give threshold=0\.5;") as caught:
        segscore.dice(FIRST, SOFT)
    assert "--" not in str(caught.value) and "`" not in str(caught.value)


def test_colour_arrays_and_transposed_cubes_are_refused():
    with pytest.raises(segscore.InputError, match="in colour"):
        segscore.dice(COLOURS[REFERENCE], COLOURS[PREDICTION])
    cube = blobs(0, (14, 14, 14))
    with pytest.raises(segscore.InputError, match="transposed"):
        segscore.dice(save("a.nii", cube), cube.T)
    with pytest.raises(segscore.InputError, match="transposing"):
        segscore.dice(save("a.nii", VOLUMES[0]), VOLUMES[1].T, geometry="resample")


def test_a_guard_is_off_only_for_what_was_declared():
    void = np.where(HOLE, 255, REFERENCE)
    with pytest.raises(segscore.InputError, match='ignore="255,1"'):
        segscore.dice(void, PREDICTION, ignore=1)
    for ignore in ("1,250-255", [1, 255], ("1", "255")):
        assert dict(segscore.score(void, PREDICTION, ignore=ignore, metrics="tp")) == {
            2: {"tp": np.sum((void == 2) & (PREDICTION == 2))}
        }
    assert segscore.dice(FIRST, np.where(FIRST, 1, 255), ignore=255, labels="foreground") == 1
    with pytest.raises(segscore.InputError, match="threshold"):
        segscore.dice(FIRST * 255, (SOFT * 255).astype("u1"), labels="vessel=255")
    with pytest.raises(segscore.SegscoreError, match="folders"):
        segscore.score(FIRST, (SOFT * 255).astype("u1"), layout="structures", threshold=0.5)


def test_flat_arrays_and_other_names_of_metrics():
    scores = segscore.score([0, 1, 1, 1], np.array([1, 1, 0, 0]), metrics="sensitivity,PPV,jaccard,dsc")
    assert scores[1] == {"recall": 1 / 3, "precision": 1 / 2, "iou": 1 / 4, "dice": 2 / 5}
    assert scores[1]["sensitivity"] == scores.mean("sensitivity") == 1 / 3
    assert segscore.confusion_matrix([0, 1, 1], [0, 0, 1]).counts.tolist() == [[1, 0], [1, 1]]
    with pytest.raises(segscore.InputError, match="one axis"):
        segscore.score([0, 1], [0, 1])


def test_a_tolerance_of_one_voxel_meets_a_header_in_single_precision():
    mask = np.pad(np.ones((3, 3, 3), "u1"), 2)
    files = (
        save(name, np.roll(mask, step, 0), np.diag([0.8, 0.8, 0.8, 1])) for name, step in (("a.nii", 0), ("b.nii", 1))
    )
    assert segscore.score(*files, metrics="nsd", tolerance=0.8)[1]["nsd"] == 1


def test_a_cgroups_quota_limits_the_cores(folder):
    for path, text in {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000", "cpu/cpu.cfs_quota_us": "-1"}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    assert (cpu_quota(folder, "0::/a/b"), cpu_quota(folder, "3:cpu,cpuacct:/\n0::/")) == (3, None)
    Path("cpu/cpu.cfs_quota_us").write_text("100000\n"), Path("cpu/cpu.cfs_period_us").write_text("100000\n")
    assert cpu_quota(folder, "3:cpu,cpuacct:/docker/x") == 1


def test_click_expands_no_glob_on_windows(monkeypatch):
    seen = {}
    monkeypatch.setattr("click.Group.main", lambda _, **options: seen.update(options))
    main()
    assert seen == {"windows_expand_args": False}


@pytest.mark.parametrize("dtype", ["i2", "i8", "f4"])
def test_a_soft_mask_is_refused_in_a_wider_type_too(dtype):
    reference = (pair(0, (60, 70))[0] > 0).astype("u1")
    soft = ndimage.gaussian_filter(np.roll(reference, 2, 0) * 255.0, 1.5).astype("u1")
    with pytest.raises(segscore.InputError, match=r"Divide it by 255 and give threshold=0\.5"):
        segscore.dice(reference, soft.astype(dtype))
    assert segscore.dice(reference, soft.astype(dtype) / 255, threshold=0.5) == segscore.dice(reference, soft > 127)
    untrained = np.random.default_rng(0).integers(0, 150, soft.shape).astype(dtype)
    assert segscore.dice(reference, untrained) < 0.01


def test_renumbering_is_refused_from_exactly_a_quarter_of_the_matches():
    def with_ten_moved(labels):
        reference = np.pad(np.arange(1, labels + 1).repeat(4).reshape(labels, 4), 1)
        return reference, np.where((reference > 0) & (reference <= 10), reference % 10 + 1, reference)

    with pytest.raises(segscore.InputError, match="10 of the 40 labels"):
        segscore.dice(*with_ten_moved(40))
    assert segscore.dice(*with_ten_moved(41)) == pytest.approx(31 / 41)


def test_values_that_are_known_to_be_classes_are_not_taken_for_a_soft_mask():
    scores = np.random.default_rng(0).random((200, *FIRST.shape), "f4")
    classes = scores.argmax(axis=0)
    wanted = segscore.dice(FIRST, classes, labels="1-199")
    assert segscore.dice(FIRST, scores, channels="argmax") == wanted
    assert segscore.dice(FIRST, classes + 1, prediction_map="-1") == wanted
    assert (
        segscore.dice(FIRST, save("a.png", classes.astype("u1"), palette=[*range(255), *range(255)] + [9] * 90))
        == wanted
    )


def test_a_map_of_the_reference_does_not_excuse_a_soft_prediction():
    soft = np.random.default_rng(0).integers(0, 256, FIRST.shape)
    with pytest.raises(segscore.InputError, match="as a soft mask does"):
        segscore.dice(FIRST * 2, soft, reference_map="2=1")
