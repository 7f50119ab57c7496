"""What a file declares is used: each format against its definition."""

import bz2
import gzip
import struct
import tracemalloc
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image, ImageOps

import segscore
from tests.helpers import AFFINE, SPACING, blobs, flat, pair, save
from tests.test_formats import write_png

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair()
PICTURE = blobs(0, (20, 27), 3)
RAW = PREDICTION.tobytes("F")


def clean(reference=REFERENCE, prediction=PREDICTION, spacing=SPACING):
    return pytest.approx(flat(segscore.score(reference, prediction, spacing=spacing)), rel=1e-5)


def nrrd_file(fields, data=RAW, name="a.nrrd"):
    header = {"type": "uchar", "dimension": 3, "sizes": "18 15 11", "encoding": "raw"} | fields
    Path(name).write_bytes(
        ("NRRD0005\n" + "".join(f"{key}: {value}\n" for key, value in header.items()) + "\n").encode() + data
    )
    return name


@pytest.mark.parametrize(
    ("fields", "data"),
    [
        ({"type": "SHORT", "Endian": "BIG", "encoding": "RAW"}, PREDICTION.astype(">i2").tobytes("F")),
        ({"Byte Skip": 3, "lineskip": 1}, b"a line\nabc" + RAW),
        ({"byte skip": -1}, b"anything" + RAW),
        ({"byte skip": 2, "encoding": "gz"}, gzip.compress(b"ab" + RAW)),
        ({"encoding": "bz2"}, bz2.compress(RAW)),
        ({"encoding": "hex"}, RAW.hex("\n", 30).encode()),
        ({"dimension": 4, "sizes": "18 15 11 1"}, RAW + b"\n"),
        ({"data file": "é.raw"}, b""),
        ({"data file": "part%02d.raw 1 11 1"}, b""),
    ],
    ids=range(9),
)
def test_nrrd_storage(fields, data):
    Path("é.raw").write_bytes(RAW)
    for part in range(11):
        Path(f"part{part + 1:02}.raw").write_bytes(PREDICTION[..., part].tobytes("F"))
    assert np.array_equal(segscore.load(nrrd_file(fields, data)), PREDICTION)


def test_nrrd_units_and_surplus():
    for fields in (
        {"spacings": "750 0.125 2.5", "units": '"µm" "cm" "mm"'},
        {"space directions": "(750,0,0) (0,1250,0) (0,0,2.5)", "space units": '"um" "microns" "mm"'},
        {"axis mins": "0 0 0", "axis maxs": "13.5 18.75 25", "centers": "cell cell node"},
    ):
        assert segscore.load(nrrd_file(fields)).spacing == pytest.approx(SPACING)
    unknown = nrrd_file({"spacings": "1 1 1", "units": '"ly" "ly" "ly"'})
    assert segscore.dice(unknown, PREDICTION) == 1
    with pytest.raises(segscore.InputError, match=r"no known unit.*spacing"):
        segscore.score(unknown, PREDICTION)
    with pytest.raises(segscore.InputError, match="more bytes"):
        segscore.load(nrrd_file({"sizes": "17 15 11"}))


def slicer(path, voxels, corner=(0, 0, 0), names=("a", "b"), layer_axis=None, scan=None):
    directions = list(AFFINE[:3, :3].T)
    header = {"space": "RAS", "space origin": (AFFINE @ [*corner, 1])[:3]}
    if scan:
        numbers = [*AFFINE.ravel(), *(index for length in scan for index in (0, length - 1))]
        geometry = "".join(f"{number:g};" for number in numbers)
        header["Segmentation_ConversionParameters"] = f"Smoothing|0.5|.&Reference image geometry|{geometry}|Text&"
    if layer_axis is not None:
        directions.insert(layer_axis, np.full(3, np.nan))
    for number, name in enumerate(names):
        layer, value = (0, number + 1) if layer_axis is None else (number, 1)
        header |= {
            f"Segment{number}_ID": f"S{number}",
            f"Segment{number}_Layer": layer,
            f"Segment{number}_LabelValue": value,
        }
        header |= {f"Segment{number}_Name": name} if name else {}
    nrrd.write(path, voxels, header | {"space directions": np.array(directions)})
    return path


def test_a_cropped_reference_is_scored_on_its_scan_so_that_a_miss_does_not_beat_a_far_guess():
    lesion, whole = np.ones((2, 2, 2), "u1"), np.zeros((3, 40, 30, 20), "u1")
    whole[0, 3:5, 4:6, 5:7] = whole[1, 30:32, 20:22, 10:12] = 1
    reference = slicer("a.seg.nrrd", lesion, (3, 4, 5), ["a"], scan=(40, 30, 20))
    far, empty = slicer("far.seg.nrrd", lesion, (30, 20, 10), ["a"]), slicer("no.seg.nrrd", 0 * lesion[:1], names=["a"])
    scores = [segscore.score(reference, one, metrics="hd95,specificity")["a"] for one in (far, empty)]
    for found, prediction in zip(scores, whole[1:], strict=True):
        assert found == segscore.score(whole[0], prediction, spacing=SPACING, metrics="hd95,specificity")[1]
    assert scores[0]["hd95"] < scores[1]["hd95"] == pytest.approx(np.linalg.norm([30, 37.5, 50]))
    missing = segscore.score_dataset({"a": reference, "b": reference}, {"b": far}, metrics="hd95", missing="miss")
    assert missing.cases["a"]["a"]["hd95"] == scores[1]["hd95"]


def test_cropped_and_empty_slicer_files_lose_no_voxel():
    reference, prediction = np.pad(REFERENCE, ((4, 0), (0, 3), (0, 0))), np.pad(PREDICTION, ((0, 4), (3, 0), (0, 0)))
    boxes = slicer("ref.seg.nrrd", REFERENCE, (4, 0, 0)), slicer("pred.seg.nrrd", PREDICTION, (0, 3, 0))
    flipped = nibabel.Nifti1Image(prediction, AFFINE).as_reoriented(np.array([[2, -1], [0, 1], [1, -1]]))
    for sides in (boxes, (boxes[0], flipped), (save("ref.nii", reference), boxes[1])):
        assert flat(segscore.score(*sides, labels="x=1,y=2")) == pytest.approx(
            flat(segscore.score(reference, prediction, spacing=SPACING, labels="x=1,y=2"))
        )
    empty = slicer("empty.seg.nrrd", np.zeros((1, 1, 1), "u1"), (900, 0.5, 0))
    assert segscore.score(boxes[0], empty, metrics="fn")["b"]["fn"] == np.count_nonzero(REFERENCE == 2)
    cropped = save("cropped.nii", REFERENCE, AFFINE @ nibabel.affines.from_matvec(np.eye(3), [4, 0, 0]))
    assert segscore.dice(cropped, flipped, geometry="resample") == segscore.dice(reference, prediction)


@pytest.mark.parametrize("axis", range(4))
def test_slicer_layers_on_any_axis_and_a_segment_with_no_name(axis):
    layers = np.stack([REFERENCE > 0, PREDICTION == 1], axis).astype("u1")
    mask = segscore.load(slicer("a.seg.nrrd", layers, names=("a", ""), layer_axis=axis))
    assert np.array_equal(mask.binary("a"), REFERENCE > 0) and np.array_equal(mask.binary("S1"), PREDICTION == 1)


def test_slicer_segments_pair_with_a_label_file_by_name():
    drifted = slicer("a.seg.nrrd", np.array([0, 2, 1], "u1")[REFERENCE], names=("Right_Kidney", "liver"))
    scores = segscore.score(drifted, PREDICTION, labels="liver=1,right kidney=2")
    assert list(flat(scores).values()) == pytest.approx(list(clean().expected.values()))
    with pytest.raises(segscore.InputError, match="Right_Kidney has none of those names"):
        segscore.score(drifted, PREDICTION, labels="liver=2,kidney=1")


def patched(name, offset, format, *values, image=None):
    (image or nibabel.Nifti1Image(PREDICTION, AFFINE)).to_filename(name)
    content = bytearray(Path(name).read_bytes())
    struct.pack_into(format, content, offset, *values)
    Path(name).write_bytes(content)
    return name


def test_nifti_that_itk_reads():
    Path("tail.nii.gz").write_bytes(Path(save("tail.nii.gz", PREDICTION)).read_bytes() + b"\n")
    for path in (
        "tail.nii.gz",
        patched("nan.nii", 112, "2f", 1, np.nan),
        patched("dim.nii", 40, "5h", 4, 18, 15, 11, 0),
    ):
        assert flat(segscore.score(save("ref.nii", REFERENCE), path)) == clean()
    turned = nibabel.Nifti1Image(PREDICTION, None)
    turned.set_qform(AFFINE, 1)
    path = patched("rounded.nii", 256, "3f", 0.70711, 0.70711, 0, image=turned)
    assert segscore.load(path).grid.affine[:3, :3] == pytest.approx(
        np.array([[0, 1.25, 0], [0.75, 0, 0], [0, 0, -2.5]]), abs=1e-5
    )
    for path in (patched("zero.nii", 84, "f", 0, image=turned), patched("stale.nii", 80, "f", 0.8)):
        assert segscore.dice(path, PREDICTION) == 1
        with pytest.raises(segscore.InputError, match="spacing"):
            segscore.score(path, PREDICTION)
        assert flat(segscore.score(REFERENCE, path, spacing=SPACING)) == clean()


@pytest.mark.parametrize("orders", [("True", "False"), ("False", "True")])
def test_metaimage_as_itk_reads_it(orders):
    header = "ObjectType = Image\nNDims = 3\nDimSize = 18 15 11\nBinaryData = True\nCompressedData = True\n"
    data = gzip.compress(PREDICTION.astype(">i2").tobytes("F"))
    header += (
        f"BinaryDataByteOrderMSB = {orders[0]}\nElementByteOrderMSB = {orders[1]}\nCompressedDataSize = {len(data)}\n"
    )
    Path("a.mha").write_bytes(f"{header}ElementType = MET_SHORT\nElementDataFile = LOCAL\n".encode() + data)
    assert np.array_equal(segscore.load("a.mha"), sitk.GetArrayFromImage(sitk.ReadImage("a.mha")).T)


def test_tiff_calibration():
    z, y, x = (1000 * step for step in SPACING)
    metadata = {"axes": "ZYX", "spacing": z, "unit": "micron"}
    tifffile.imwrite("imagej.tif", REFERENCE, imagej=True, resolution=(1 / x, 1 / y), metadata=metadata)
    sizes = {
        "axes": "ZYX",
        "PhysicalSizeZ": z,
        "PhysicalSizeY": y,
        "PhysicalSizeX": x / 1000,
        "PhysicalSizeXUnit": "mm",
    }
    tifffile.imwrite("a.ome.tif", REFERENCE, metadata=sizes)
    tifffile.imwrite("print.tif", PREDICTION, resolution=(300, 300), resolutionunit="inch")
    assert segscore.load("print.tif").spacing is None
    for path in ("imagej.tif", "a.ome.tif"):
        assert flat(segscore.score(path, "print.tif")) == clean()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(PICTURE).save("a.png", exif=exif)
    tifffile.imwrite("a.tif", PICTURE, extratags=[(274, "H", 1, orientation)])
    loaded = Image.open("a.png")
    shown = np.asarray(ImageOps.exif_transpose(loaded))
    for source in ("a.png", "a.tif", loaded, *[Image.open("a.tif")] * (orientation < 5)):
        assert np.array_equal(segscore.load(source), shown), source


def test_white_is_zero():
    inside = PICTURE > 0
    tifffile.imwrite("scan.tif", ~inside, photometric="miniswhite", metadata=None, software="scanner")
    tifffile.imwrite("booleans.tif", inside)
    tifffile.imwrite(
        "lut.tif", inside * np.uint8(255), photometric="miniswhite", description="ImageJ=1.54f", metadata=None
    )
    for path in ("scan.tif", "booleans.tif", "lut.tif"):
        assert segscore.dice(inside, path) == segscore.dice(inside, Image.open(path)) == 1


def geotiff(path, image, east=500_000, system=32632, nodata=None):
    tags = [
        (33550, "d", 3, (0.5, 0.5, 0)),
        (33922, "d", 6, (0, 0, 0, east, 5e6, 0)),
        (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, system)),
    ]
    tifffile.imwrite(path, image, extratags=tags + [(42113, "s", 0, nodata)] * bool(nodata))
    return path


def test_geotiffs_cover_the_same_ground_and_ignore_nodata():
    reference, prediction = pair(0, (20, 30))
    files = geotiff("ref.tif", reference), geotiff("pred.tif", prediction)
    assert flat(segscore.score(*files)) == clean(reference, prediction, None)
    moved = geotiff("moved.tif", np.pad(prediction, ((0, 0), (4, 0))), east=499_998)
    for other in (geotiff("east.tif", prediction, east=500_001), geotiff("zone.tif", prediction, system=32633)):
        with pytest.raises(segscore.InputError, match="geometry"):
            segscore.score("ref.tif", other)
    assert flat(segscore.score("ref.tif", moved, geometry="resample")) == clean(reference, prediction, None)
    hole = blobs(3, (20, 30), 1) > 0
    wanted = flat(segscore.score(np.where(hole, 9, reference), prediction, ignore=9))
    for mark, dtype in ((-9999, "i2"), (np.nan, "f4"), (-3.4028235e38, "f4")):
        path = geotiff("hole.tif", np.where(hole, mark, reference.astype(dtype)).astype(dtype), nodata=str(mark))
        assert flat(segscore.score(path, "pred.tif")) == wanted
    assert flat(segscore.score(np.ma.array(reference, mask=hole), prediction)) == wanted
    assert segscore.dice(reference, np.ma.array(prediction, mask=hole)) == segscore.dice(reference, prediction * ~hole)


def test_tiff_pages_tiles_and_bands():
    with tifffile.TiffWriter("extras.tif") as writer:
        writer.write(PICTURE, metadata=None)
        writer.write(PICTURE[::2, ::2], subfiletype=1, metadata=None)
        writer.write(np.ones(PICTURE.shape, bool), subfiletype=4, photometric="mask", metadata=None)
    tiles = iter([PICTURE[:16, :16], None, np.pad(PICTURE[16:, :16], ((0, 12), (0, 0))), None])
    tifffile.imwrite("sparse.tif", tiles, shape=PICTURE.shape, dtype="u1", tile=(16, 16), compression="zlib")
    assert np.array_equal(segscore.load("extras.tif"), PICTURE)
    assert np.array_equal(segscore.load("sparse.tif"), PICTURE * (np.arange(27) < 16))
    bands = np.dstack([PICTURE == 1, PICTURE > 0]).astype("u1")
    tifffile.imwrite("bands.tif", bands, photometric="minisblack", extrasamples=["unspecified"], planarconfig="contig")
    with pytest.raises(segscore.InputError, match="2 bands"):
        segscore.load("bands.tif")
    assert segscore.score("bands.tif", "bands.tif", channels="labels", metrics="tp")[1]["tp"] == np.count_nonzero(
        PICTURE
    )


def test_a_tiled_tiff_is_never_held_whole():
    tile = np.zeros((512, 512), "u1")
    tifffile.imwrite(
        "a.tif", (tile for _ in range(256)), shape=(8192, 8192), dtype="u1", tile=(512, 512), compression="zlib"
    )
    segscore.load(PICTURE)
    tracemalloc.start()
    assert segscore.load("a.tif").shape == (8192, 8192)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8192**2 / 3


def test_a_pillow_image_is_the_frame_that_it_is_at():
    tifffile.imwrite("a.tif", PREDICTION)
    image = Image.open("a.tif")
    for frame in (0, 3):
        image.seek(frame)
        assert np.array_equal(segscore.load(image), PREDICTION[frame])
        assert np.array_equal(segscore.load(image), PREDICTION[frame])  # now that it is loaded


@pytest.mark.parametrize("palette", [[0, 0, 0, 255, 255, 255], [0, 0, 0, 200, 0, 0]])
def test_an_8_bit_bmp_of_two_colours(palette):
    inside = (PICTURE > 0).astype("u1")
    assert np.array_equal(segscore.load(save("a.bmp", inside, palette=palette)), inside)


def test_impossible_headers_are_refused():
    write_png("a.png", np.zeros((4, 17), "u1"), 4, 32)
    nrrd.write(
        "a.seg.nrrd", np.ones((2, 2, 4, 4, 4), "u1"), {"kinds": ["list"] * 2 + ["domain"] * 3, "Segment0_Name": "a"}
    )
    for path, cause in (("a.png", "no depth 32"), ("a.seg.nrrd", "axes")):
        with pytest.raises(segscore.InputError, match=cause):
            segscore.load(path)


def test_further_axes_are_never_depth():
    channels = [np.moveaxis(np.eye(3, dtype="f4")[mask], -1, 0) for mask in (REFERENCE, PREDICTION)]
    scores = save("scores.nii.gz", np.moveaxis(channels[1] * 0.7 + 0.1, 0, -1))
    sitk.WriteImage(sitk.Compose([sitk.ReadImage(save("c.nii", one)) for one in channels[1]]), "scores.mha")
    tifffile.imwrite("a.ome.tif", channels[0].swapaxes(0, 1), metadata={"axes": "ZCYX"}, photometric="minisblack")
    for path in (scores, "scores.mha", "a.ome.tif", save("a.npy", channels[1])):
        with pytest.raises(segscore.InputError, match="channels"):
            segscore.load(path)
    for path in (scores, "scores.mha", "a.npy"):
        assert flat(segscore.score(save("ref.nii", REFERENCE), path, channels="argmax")) == clean()
    assert flat(segscore.score("a.ome.tif", "a.npy", channels="argmax", spacing=SPACING)) == clean()
    assert segscore.dice("a.ome.tif", "a.npy", channels="labels") == segscore.dice(REFERENCE, PREDICTION, labels="all")

    for name, frames in (("ref", REFERENCE), ("pred", PREDICTION)):
        tifffile.imwrite(f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    report = segscore.score_dataset("ref.tif", "pred.tif", channels="frames")
    assert list(report.cases) == [f"ref#{frame}" for frame in range(18)]
    assert report.cases["ref#11"] == segscore.score(REFERENCE[11], PREDICTION[11])


def spoilt(content, generator):
    """Bytes of the header changed, to values that break sizes and numbers."""
    content = bytearray(content)
    for _ in range(generator.integers(1, 4)):
        place = generator.integers(min(len(content), 420))
        content[place] = generator.choice([0, 1, 255, 128, *b"0-9 \n(,", generator.integers(256)])
    return bytes(content)


def with_checksums(png):
    position = 8
    while position + 12 <= len(png) and (end := position + 8 + int.from_bytes(png[position : position + 4])) + 4 <= len(
        png
    ):
        png = png[:end] + struct.pack(">I", gzip.zlib.crc32(png[position + 4 : end])) + png[end + 4 :]
        position = end + 4
    return png


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nrrd", "a.seg.nrrd", "a.png", "a.bmp", "a.gif", "a.tif", "a.npy", "a.mgh", "a.nii.gz"]
)
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_spoilt_headers_are_scored_or_refused(name, request):
    small = PREDICTION[:6, :5, :4]
    if name == "a.seg.nrrd":
        slicer(name, np.stack([small > 0, small > 1]).astype("u1"), layer_axis=0)
    elif name == "a.nrrd":
        fields = {
            "sizes": "6 5 4",
            "space directions": "(1,0,0) (0,1,0) (0,0,2)",
            "space origin": "(1,2,3)",
            "byte skip": 0,
        }
        nrrd_file(fields, small.tobytes())
    elif name == "a.tif":
        geotiff(name, PICTURE, nodata="3")
    elif name == "a.mgh":
        nibabel.MGHImage(small, AFFINE).to_filename(name)
    else:
        save(name, small if name[2:] in ("nii", "npy") else PICTURE)
    intact, generator, refused = Path(name).read_bytes(), np.random.default_rng(0), 0
    for _ in range(request.config.getoption("--rounds")):
        content = spoilt(intact, generator)
        Path(name).write_bytes(with_checksums(content) if name == "a.png" else content)
        try:
            segscore.score(name, name, metrics="dice,hd")
        except segscore.InputError:
            refused += 1
    assert refused > 0
