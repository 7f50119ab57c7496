"""Write the synthetic sample as two DICOM exports: python -m data.make_dicom FOLDER."""

import sys
from pathlib import Path

import nibabel
import numpy as np
from pydicom import Dataset, uid
from skimage.measure import find_contours

SAMPLE = Path(__file__).parent / "sample"
TO_LPS = np.diag([-1.0, -1, 1, 1])


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def write(path, sop_class, patient, syntax=uid.ExplicitVRLittleEndian, **elements):
    dataset = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(entropy_srcs=[str(path)]),
        SpecificCharacterSet="ISO_IR 192",
        PatientName=f"Synthetic^{patient}",
        PatientID=f"ID-{patient}",
        StudyDate="19991231",
        StudyInstanceUID=uid.generate_uid(entropy_srcs=[patient, "study"]),
        FrameOfReferenceUID=uid.generate_uid(entropy_srcs=[patient, "frame"]),
    )
    dataset.update(elements)
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = syntax
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def plane(affine):
    """The orientation and the pixel spacing of slices along the last axis."""
    steps = (TO_LPS @ affine)[:3, :2].T
    lengths = np.linalg.norm(steps, axis=1)
    return {"ImageOrientationPatient": decimals(steps / lengths[:, None])}, {"PixelSpacing": decimals(lengths[::-1])}


def position(affine, place):
    return {"ImagePositionPatient": decimals((TO_LPS @ affine @ [0, 0, place, 1])[:3])}


def pixels(shape, bits, data):
    layout = {"Columns": shape[0], "Rows": shape[1], "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2"}
    depth = {"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": int(bits == 16)}
    return layout | depth | {"PixelData": data}


def write_series(folder, voxels, affine, patient):
    orientation, spacing = plane(affine)
    series = uid.generate_uid(entropy_srcs=[patient, str(folder)])
    for place in range(voxels.shape[2]):
        image = pixels(voxels.shape, 16, voxels[:, :, place].T.astype("<i2").tobytes())
        elements = image | orientation | spacing | position(affine, place)
        write(Path(folder, f"CT.{place}.dcm"), uid.CTImageStorage, patient, SeriesInstanceUID=series, **elements)


def write_rtstruct(path, structures, affine, patient, **details):
    """`structures` holds pairs of a name and a binary volume."""
    names, outlines = [], []
    for number, (name, mask) in enumerate(structures, 1):
        contours = []
        for place in np.flatnonzero(mask.any(axis=(0, 1))):
            for outline in find_contours(np.pad(mask[:, :, place], 1).astype(float), 0.5):
                indices = np.column_stack((outline[:-1] - 1, np.full(len(outline) - 1, place)))
                points = decimals(nibabel.affines.apply_affine(TO_LPS @ affine, indices))
                contours.append(item(ContourGeometricType="CLOSED_PLANAR", ContourData=points))
        names.append(item(ROINumber=number, ROIName=name))
        outlines.append(item(ReferencedROINumber=number, ContourSequence=contours))
    elements = {"StructureSetROISequence": names, "ROIContourSequence": outlines} | details
    return write(path, uid.RTStructureSetStorage, patient, uid.ImplicitVRLittleEndian, **elements)


def write_seg(path, structures, affine, patient, **details):
    """A binary segmentation that leaves out its empty frames."""
    segments, groups, frames = [], [], []
    for number, (name, mask) in enumerate(structures, 1):
        segments.append(item(SegmentNumber=number, SegmentLabel=name))
        for place in np.flatnonzero(mask.any(axis=(0, 1))):
            frames.append(mask[:, :, place].T.copy())
            where, which = item(**position(affine, place)), item(ReferencedSegmentNumber=number)
            groups.append(item(PlanePositionSequence=[where], SegmentIdentificationSequence=[which]))
    orientation, spacing = plane(affine)
    measures = item(**spacing, SliceThickness=decimals(np.linalg.norm(affine[:3, 2])))
    elements = pixels(mask.shape, 1, np.packbits(frames, axis=None, bitorder="little").tobytes()) | {
        "SegmentationType": "BINARY",
        "NumberOfFrames": len(frames),
        "SegmentSequence": segments,
        "PerFrameFunctionalGroupsSequence": groups,
        "SharedFunctionalGroupsSequence": [
            item(PlaneOrientationSequence=[item(**orientation)], PixelMeasuresSequence=[measures])
        ],
    }
    return write(path, uid.SegmentationStorage, patient, **elements | details)


def write_exports(folder, cases=6):
    """The plans also hold a couch, and spell two names in their own way."""
    drawn = {"Liver": 1, "Spleen": 2, "Kidney_R": 3, "Kidney_L": 4}
    predicted = {"liver": 1, "spleen": 2, "kidney_right": 3, "kidney_left": 4}
    for path in sorted((SAMPLE / "labels").iterdir())[:cases]:
        case, image = path.name.partition(".")[0], nibabel.load(path)
        manual, auto = np.asanyarray(image.dataobj), np.asanyarray(nibabel.load(SAMPLE / "careful" / path.name).dataobj)
        scan = nibabel.load(next((SAMPLE / "scans").glob(f"{case}*"))).get_fdata()
        couch = np.zeros(manual.shape, bool)
        couch[:, :2] = True
        plan = [(name, manual == value) for name, value in drawn.items()] + [("Couch", couch)]
        write_series(Path(folder, "manual", case), scan, image.affine, case)
        write_rtstruct(Path(folder, "manual", case, "RS.dcm"), plan, image.affine, case)
        structures = [(name, auto == value) for name, value in predicted.items()]
        write_rtstruct(Path(folder, "auto", case, "RS.dcm"), structures, image.affine, case)


if __name__ == "__main__":
    write_exports(sys.argv[1])
