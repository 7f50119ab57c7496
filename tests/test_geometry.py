import itertools

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import segscore
from tests.helpers import AFFINE, SPACING, flat, pair, run, save

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair()


def clean():
    return pytest.approx(flat(segscore.score(REFERENCE, PREDICTION, spacing=SPACING)))


def moved(voxels):
    return AFFINE @ nibabel.affines.from_matvec(np.eye(3), voxels)


@pytest.mark.parametrize("degrees", [0, 45])
def test_all_48_orientations_align(degrees):
    affine = nibabel.affines.from_matvec(Rotation.from_euler("xz", [degrees / 3, degrees], True).as_matrix()) @ AFFINE
    reference, wanted = save("ref.nii", REFERENCE, affine), clean()
    for axes, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        nibabel.Nifti1Image(PREDICTION, affine).as_reoriented(np.transpose([axes, signs])).to_filename("pred.nii")
        assert flat(segscore.score(reference, "pred.nii")) == wanted


def test_grids_agree_within_a_tenth_of_a_voxel():
    reference = save("ref.nii", REFERENCE)
    assert flat(segscore.score(reference, save("near.nii", PREDICTION, moved([0.09, 0, 0])))) == clean()
    drifting = AFFINE @ np.diag([1.007, 1, 1, 1])  # by 0.12 voxels at the far end
    for affine in (moved([0, 0, 0.11]), drifting, np.eye(4)):
        result = run("score", reference, save("far.nii", PREDICTION, affine))
        assert result.exit_code == 1
        assert all(word in result.stderr for word in ("--geometry", "ref.nii", "far.nii", "origin (-10, 20, 5)"))
        assert flat(segscore.score(reference, "far.nii", geometry="reference")) == clean()


def test_resampling():
    reference = save("ref.nii", REFERENCE)
    save("padded.nii", np.pad(PREDICTION, ((2, 1), (0, 0), (3, 3))), moved([-2, 0, -3]))
    with pytest.raises(segscore.InputError, match="shapes differ"):
        segscore.score(reference, "padded.nii", geometry="reference")
    assert flat(segscore.score(reference, "padded.nii", geometry="resample")) == clean()

    turn = nibabel.affines.from_matvec(Rotation.from_euler("xyz", [0.2, 0.1, 0.4]).as_matrix() * 0.71, [3.1, -2.2, 0.3])
    wanted = ndimage.affine_transform(PREDICTION, turn, order=0, mode="grid-constant")
    save("turned.nii", PREDICTION, AFFINE @ np.linalg.inv(turn))
    scores = segscore.score(save("wanted.nii", wanted), "turned.nii", geometry="resample", metrics="tp,fp,fn")[1]
    assert scores["fn"] == 0  # and what lies beyond the reference's grid is false
    assert scores["tp"] + scores["fp"] == pytest.approx(np.count_nonzero(PREDICTION == 1) / 0.71**3, rel=0.02)
    with pytest.raises(segscore.InputError, match="wholly outside"):
        segscore.score(reference, save("away.nii", PREDICTION, moved([99, 0, 0])), geometry="resample")
    small = REFERENCE[:, :, 0]
    assert (
        segscore.dice(save("a.png", np.kron(small, np.ones((2, 3), "u1"))), save("b.png", small), geometry="resample")
        == 1
    )


def test_an_array_takes_the_other_masks_grid():
    assert flat(segscore.score(save("ref.nii", REFERENCE), PREDICTION)) == clean()
    assert flat(segscore.score(REFERENCE, save("pred.nii", PREDICTION))) == clean()
    with pytest.raises(segscore.InputError, match="transposing"):
        segscore.score("ref.nii", PREDICTION.T)


def test_single_slices_and_pictures():
    reference, prediction = REFERENCE[:, :, 4], PREDICTION[:, :, 4]
    wanted = pytest.approx(flat(segscore.score(reference, prediction, spacing=SPACING[:2])))
    slab = save("slab.nii", reference[:, :, None])
    assert flat(segscore.score(slab, save("plane.nii", prediction[::-1], moved([17, 0, 0]) * [-1, 1, 1, 1]))) == wanted
    with pytest.raises(segscore.InputError, match='geometry="reference"'):
        segscore.score(slab, save("picture.png", prediction))
    assert flat(segscore.score(slab, "picture.png", geometry="reference")) == wanted


def test_spacing_overrides_the_header():
    files = save("ref.nii", REFERENCE, np.eye(4)), save("pred.nii", PREDICTION, np.eye(4))
    assert flat(segscore.score(*files, spacing="0.75,1.25,2.5")) == clean()
    with pytest.raises(segscore.InputError, match="spacing has 2 values"):
        segscore.score(*files, spacing=(1, 1))


def test_sheared_grids_give_no_distances():
    sheared = AFFINE.copy()
    sheared[1, 2] = 0.8
    files = save("ref.nii", REFERENCE, sheared), save("pred.nii", PREDICTION, sheared)
    with pytest.raises(segscore.InputError, match="right angles"):
        segscore.score(*files)
    assert segscore.dice(*files) == segscore.dice(REFERENCE, PREDICTION)
    assert flat(segscore.score(*files, spacing=SPACING)) == clean()


def test_inspect_shows_what_was_read():
    result = run(
        "inspect",
        save("a.nii", np.ones((2, 3, 4), "u1"), AFFINE * [-1, 1, 1, 1]),
        "gone.nii",
        save("b.png", REFERENCE[0]),
    )
    assert all(part in result.stdout for part in ("2×3×4", "0.75×1.25×2.5 mm", "LAS", "56.25", "b.png"))
    assert (result.exit_code, "gone.nii" in result.stderr) == (1, True)
