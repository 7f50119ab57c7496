"""Real DICOM files, where the corpus is at hand."""

import json

import nibabel
import numpy as np
import pytest

import segscore

pytestmark = pytest.mark.filterwarnings("ignore::segscore.IncompleteWarning")


def test_every_case_gives_its_voxels_or_is_refused(corpus):
    root, refused = corpus / "dicom", []
    for case in json.loads((root / "cases.json").read_text())["cases"]:
        like = None
        if case["kind"] == "RTSTRUCT":
            like = root / (case["series"] or case["structures"][0]["mask"])
        try:
            mask = segscore.load(
                root / case["dicom"], like=like, threshold=0.5 if case.get("type") == "FRACTIONAL" else None
            )
        except segscore.InputError as error:
            assert "patient space" in str(error) or "cannot decode" in str(error)
            refused.append(case["id"])
            continue
        assert list(mask.shape) == case["shape"], case["id"]
        assert mask.grid.affine[:3] == pytest.approx(np.array(case["affine_ras"])[:3], abs=1e-3)
        for structure in case["structures"]:
            expected = structure["mask"] and np.asanyarray(nibabel.load(root / structure["mask"]).dataobj) > 0
            wrong = np.count_nonzero(mask.binary(structure["name"]) != (False if expected is None else expected))
            assert wrong <= structure.get("tie_voxels", 0), (case["id"], structure["name"])
    assert refused == ["seg-liver-510-rle", "seg-liver-510-deflate", "seg-refuse-no-geometry", "seg-refuse-slide"]
