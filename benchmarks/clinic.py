"""DICOM and contours."""

import contextlib
import io

import numpy as np
import pydicom
from scipy import ndimage

import segscore
from benchmarks import inputs
from benchmarks.timing import Budget, Race, best_time, check_agreement, process
from data.make_dicom import item, write_rtstruct, write_series

SHAPE = (512, 512, 177)
AFFINE = np.diag([-1.0, -1.0, 2.0, 1.0])


def dicom(scratch):
    """Synthetic files on a 512×512×177 series. segscore's voxels must equal those that were written. The converters of
    contours draw outlines in their own way, so theirs only have to reach a Dice of 0.9."""
    folder, volume = scratch.root / "dicom", inputs.abdomen(SHAPE)[0]
    structures = [(f"organ{value}", volume == value) for value in range(1, 7)]
    if not folder.exists():
        write_series(folder / "ct", volume, AFFINE, "A")
        _write_linked_rtstruct(folder, structures)
    mask, seconds = best_time(lambda: segscore.load(folder / "rs.dcm", like=folder / "ct"), compiles=True)
    assert all(np.array_equal(mask.binary(name), inside) for name, inside in structures)
    for name, convert, target in (("dcmrtstruct2nii", _with_dcmrtstruct2nii, 10), ("rt-utils", _with_rt_utils, 5)):
        masks, peer_seconds = best_time(lambda convert=convert: convert(folder))
        assert min(segscore.dice(inside, own > 0) for (_, inside), own in zip(structures, masks, strict=True)) > 0.9
        yield Race(f"RTSTRUCT of six organs, against {name}", seconds, {name: peer_seconds}, target)

    import highdicom

    regions = np.kron(inputs.many_labels((128, 128, 59), 100, 0)[0], np.ones((4, 4, 3), np.uint8))
    if not (folder / "seg.dcm").exists():
        _write_seg(folder, regions)
    mask, seconds = best_time(lambda: segscore.load(folder / "seg.dcm"), compiles=True)
    theirs, peer_seconds = best_time(
        lambda: highdicom.seg.segread(folder / "seg.dcm").get_volume(combine_segments=True)
    )
    assert np.array_equal(np.asarray(mask), regions) and np.array_equal(
        theirs.to_patient_orientation("HPL").array.T, regions
    )
    yield Race("SEG of 100 segments", seconds, {"highdicom": peer_seconds}, 5)
    script = "import segscore, sys; segscore.load(sys.argv[1])"
    yield Budget("memory: SEG of 100 segments", process("-c", script, folder / "seg.dcm", runs=1)[1], "MiB", 300)

    masks = [mask.T for mask in inputs.abdomen(SHAPE)]
    scores, seconds = best_time(lambda: segscore.score(*masks, metrics="apl1", spacing=(2, 1, 1)), compiles=True)
    theirs, peer_seconds = best_time(lambda: _path_lengths(*masks, tolerance=1))
    check_agreement("apl", {label: row["apl1"] for label, row in scores.items()}, theirs)
    yield Race("added path length at 1 mm", seconds, {"SciPy on each label's box": peer_seconds}, 20)

    # Above a tolerance of 0, platipy dilates by whole pixels, which gives other values.
    scores, seconds = best_time(lambda: segscore.score(*masks, metrics="apl", spacing=(2, 1, 1)), compiles=True)
    theirs, peer_seconds = best_time(lambda: _with_platipy(*masks))
    check_agreement("apl", {label: row["apl"] for label, row in scores.items()}, theirs)
    yield Race("added path length at 0 mm", seconds, {"platipy on each label's box": peer_seconds}, 20)


def _series(folder):
    return [pydicom.dcmread(folder / "ct" / f"CT.{place}.dcm") for place in range(SHAPE[2])]


def _write_linked_rtstruct(folder, structures):
    """The peers place contours by the slices that they name."""
    dataset, series = pydicom.dcmread(write_rtstruct(folder / "rs.dcm", structures, AFFINE, "A")), _series(folder)
    for roi in dataset.ROIContourSequence:
        roi.ROIDisplayColor = [255, 0, 0]
        for contour in roi.ContourSequence:
            image = series[round(contour.ContourData[2] / AFFINE[2, 2])]
            contour.ContourImageSequence = [item(ReferencedSOPInstanceUID=image.SOPInstanceUID)]
    for roi in dataset.StructureSetROISequence:
        roi.ReferencedFrameOfReferenceUID = dataset.FrameOfReferenceUID
    dataset.RTROIObservationsSequence = []
    dataset.ReferencedFrameOfReferenceSequence = [item(FrameOfReferenceUID=dataset.FrameOfReferenceUID)]
    dataset.save_as(folder / "rs.dcm")


def _with_rt_utils(folder):
    from rt_utils import RTStructBuilder

    structures = RTStructBuilder.create_from(str(folder / "ct"), str(folder / "rs.dcm"))
    return [structures.get_roi_mask_by_name(name).transpose(1, 0, 2) for name in structures.get_roi_names()]


def _with_dcmrtstruct2nii(folder):
    """Its own steps, without writing NIfTI."""
    import SimpleITK as sitk
    from dcmrtstruct2nii.adapters.convert.rtstructcontour2mask import DcmPatientCoords2Mask
    from dcmrtstruct2nii.adapters.input.contours.rtstructinputadapter import RtStructInputAdapter
    from dcmrtstruct2nii.adapters.input.image.dcminputadapter import DcmInputAdapter

    pydicom.read_file = pydicom.dcmread  # its name before pydicom 3
    image = DcmInputAdapter().ingest(str(folder / "ct"))
    with contextlib.redirect_stdout(io.StringIO()):
        structures = RtStructInputAdapter().ingest(str(folder / "rs.dcm"))
    masks = [DcmPatientCoords2Mask().convert(structure["sequence"], image, 0, 1) for structure in structures]
    return [sitk.GetArrayFromImage(mask).T for mask in masks]


def _write_seg(folder, regions):
    import highdicom
    from pydicom.sr.codedict import codes

    series, tissue = _series(folder), codes.SCT.Tissue
    for image in series:
        image.update(dict.fromkeys(["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime"], ""))
        image.update({"Modality": "CT", "SliceThickness": 2})
    segments = [highdicom.seg.SegmentDescription(n, f"region{n}", tissue, tissue, "MANUAL") for n in range(1, 101)]
    identity = highdicom.UID(), 1, highdicom.UID(), 1, "synthetic", "synthetic", "1", "1"
    highdicom.seg.Segmentation(series, regions.T, "BINARY", segments, *identity).save_as(folder / "seg.dcm")


def _with_platipy(reference, prediction):
    import SimpleITK as sitk
    from platipy.imaging.label.comparison import compute_metric_total_apl

    lengths = {}
    for label, box in enumerate(ndimage.find_objects(reference), 1):
        box = (box[0], *(slice(max(part.start - 2, 0), part.stop + 2) for part in box[1:]))
        images = [sitk.GetImageFromArray((mask[box] == label).view(np.uint8)) for mask in (reference, prediction)]
        lengths[label] = compute_metric_total_apl(*images, distance_threshold_mm=0)
    return lengths


def _path_lengths(reference, prediction, tolerance):
    lengths = {}
    for label, box in enumerate(ndimage.find_objects(reference), 1):
        box = (box[0], *(slice(max(part.start - tolerance - 1, 0), part.stop + tolerance + 1) for part in box[1:]))
        lengths[label] = 0
        for slices in zip(reference[box] == label, prediction[box] == label, strict=True):
            own, other = (mask & ~ndimage.binary_erosion(mask) for mask in slices)
            lengths[label] += (
                (ndimage.distance_transform_edt(~other)[own] > tolerance).sum() if other.any() else own.sum()
            )
    return lengths
