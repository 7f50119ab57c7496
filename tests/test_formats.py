"""Each format gives the voxels that were written, and damage is refused."""

import gzip
import struct
import sys
import tracemalloc
import zlib
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

import segscore
from segscore.loaders import png, streams
from tests.helpers import AFFINE, SPACING, blobs, flat, pair, save

pytestmark = pytest.mark.usefixtures("folder")
REFERENCE, PREDICTION = pair()


def same_as_clean(prediction):
    wanted = flat(segscore.score(REFERENCE, PREDICTION, spacing=SPACING))
    assert flat(segscore.score(save("ref.nii.gz", REFERENCE), prediction)) == pytest.approx(wanted)


@pytest.mark.parametrize("dtype", ["u1", "i1", "<i2", ">i2", "u2", ">i4", "u4", "i8", "u8", ">f4", "f8"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_types(dtype, kind, monkeypatch):
    monkeypatch.setattr(streams, "BUFFER_BYTES", 512)
    header = kind.header_class(endianness=">" if ">" in dtype else "<")
    kind(PREDICTION.astype(dtype), AFFINE, header, dtype=dtype).to_filename("pred.nii.gz")
    same_as_clean("pred.nii.gz")


def test_nifti_as_tools_write_it():
    plain = Path(save("plain.nii", PREDICTION)).read_bytes()
    Path("UPPER.NII.GZ").write_bytes(gzip.compress(plain))
    Path("not_zipped.nii.gz").write_bytes(plain)
    Path("zipped.nii").write_bytes(gzip.compress(plain))
    Path("members.nii.gz").write_bytes(gzip.compress(plain[:999]) + gzip.compress(plain[999:]))
    extended = nibabel.Nifti1Image(PREDICTION[..., None, None], AFFINE)
    extended.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 99))
    extended.to_filename("extended.nii.gz")
    nibabel.Nifti1Image(PREDICTION + 0.0, AFFINE, dtype="u1").to_filename("scaled.nii.gz")
    save("negative_zero.nii.gz", np.where(PREDICTION, PREDICTION + 0.01, -0.0))
    only_qform = nibabel.Nifti1Image(PREDICTION, None)
    only_qform.set_qform(AFFINE, 1)
    only_qform.to_filename("qform.nii")
    for unit, scale in (("meter", 1e-3), ("micron", 1e3)):
        image = nibabel.Nifti1Image(PREDICTION, np.diag([scale, scale, scale, 1]) @ AFFINE)
        image.header.set_xyzt_units(unit)
        image.to_filename(f"{unit}.nii")
    for path in sorted(Path().iterdir()):
        same_as_clean(path)
        assert segscore.load(path).spacing == pytest.approx(SPACING)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd", "a.hdr"])
@pytest.mark.parametrize("compressed", [False, True])
def test_itk_formats_pair_with_nifti(name, compressed):
    image = sitk.ReadImage(save("pred.nii.gz", PREDICTION.astype(np.int16)))
    sitk.WriteImage(sitk.DICOMOrient(image, "SLA"), name, compressed)
    same_as_clean(name)


def test_other_volume_formats():
    nibabel.MGHImage(PREDICTION.astype(np.int32), AFFINE).to_filename("a.mgz")
    for encoding in ("raw", "gzip", "bzip2", "ascii"):
        header = {"space": "right-anterior-superior", "space directions": AFFINE[:3, :3], "space origin": AFFINE[:3, 3]}
        nrrd.write(f"{encoding}.nrrd", PREDICTION.astype(">u4"), header | {"encoding": encoding})
    np.save("c.npy", PREDICTION), np.save("f.npy", np.asfortranarray(PREDICTION, ">f8"))
    np.savez_compressed("a.npz", mask=PREDICTION)
    for path in sorted(Path().iterdir()):
        same_as_clean(path)


def test_other_libraries_images():
    path = save("pred.nii.gz", PREDICTION)
    for image in (nibabel.load(path), nibabel.Nifti1Image(PREDICTION, AFFINE), sitk.ReadImage(path)):
        same_as_clean(image)
    picture = PREDICTION[:, :, 0]
    for image in (
        Image.fromarray(picture),
        Image.open(save("a.png", picture)),
        Image.fromarray(picture).convert("RGB"),
    ):
        assert np.array_equal(segscore.load(image), picture)
    assert segscore.dice(picture > 0, np.asarray(Image.fromarray(picture > 0))) == 1


def test_analyze_has_no_orientation():
    nibabel.AnalyzeImage(REFERENCE, AFFINE).to_filename("ref.hdr")
    assert segscore.load("ref.img").spacing == SPACING
    assert segscore.dice("ref.hdr", save("derived.nii", REFERENCE, nibabel.load("ref.hdr").affine)) == 1
    with pytest.raises(segscore.InputError, match="geometry"):
        segscore.dice("ref.hdr", save("placed.nii", REFERENCE))


@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "packbits"])
def test_tiff(compression):
    tifffile.imwrite("stack.tif", PREDICTION.astype("u2"), compression=compression)
    for page in PREDICTION:
        tifffile.imwrite("appended.tif", page, compression=compression, append=True)
    tifffile.imwrite("imagej.tif", PREDICTION, imagej=True, metadata={"axes": "ZYX"})
    first, *others = map(Image.fromarray, PREDICTION)
    first.save("pillow.tiff", save_all=True, append_images=others)
    for path in Path().iterdir():
        assert np.array_equal(segscore.load(path), PREDICTION), path
    tifffile.imwrite("three.tif", PREDICTION[:3], photometric="rgb", planarconfig="separate")  # tifffile's old default
    assert np.array_equal(segscore.load("three.tif"), PREDICTION[:3])
    tifffile.imwrite("rgb.tif", np.stack([PREDICTION[0]] * 3, axis=-1), photometric="rgb")
    assert np.array_equal(segscore.load("rgb.tif"), PREDICTION[0])


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def write_png(path, rows, width, depth, height=None):
    stream = zlib.compress(rows.tobytes())
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height or len(rows), depth, 0, 0, 0, 0))
    pieces = (png_chunk(b"IDAT", stream[start : start + 50]) for start in range(0, len(stream), 50))
    Path(path).write_bytes(png.SIGNATURE + header + b"".join(pieces) + png_chunk(b"IEND", b""))


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("width", [1, 13, 64])
def test_every_png_filter_and_depth_equals_pillow(depth, width, monkeypatch):
    monkeypatch.setattr(png, "_BLOCK_BYTES", 100)
    generator = np.random.default_rng(depth)
    rows = generator.choice(np.array([0, 0, 0, 1, 77, 255], np.uint8), (60, 1 + -(-width * depth // 8)))
    rows[:, 0] = generator.integers(0, 5, len(rows))
    write_png("a.png", rows, width, depth)
    stretch = {2: 85, 4: 17}.get(depth, 1)
    assert np.array_equal(segscore.load("a.png"), np.asarray(Image.open("a.png")) // stretch)


def slicer_file(path, layers, segments):
    header = {"space": "left-posterior-superior", "space origin": [0, 0, 0], "kinds": ["list"] + ["domain"] * 3}
    header["space directions"] = np.vstack([[np.nan] * 3, np.eye(3)])
    for number, (name, layer, value) in enumerate(segments):
        header |= {f"Segment{number}_Name": name, f"Segment{number}_Layer": layer, f"Segment{number}_LabelValue": value}
    nrrd.write(path, np.array(layers, np.uint8), header)
    Path(path).write_bytes(Path(path).read_bytes().replace(b"lesion", "lésion".encode()))
    return path


def test_slicer_segments_pair_by_name_and_may_overlap():
    lesions = [blobs(seed, labels=1) for seed in (7, 8)]
    reference = slicer_file(
        "ref.seg.nrrd", [REFERENCE, lesions[0]], [("liver", 0, 1), ("spleen", 0, 2), ("lesion", 1, 1)]
    )
    prediction = slicer_file(
        "pred.seg.nrrd", [lesions[1], 3 * PREDICTION], [("lesion", 0, 1), ("spleen", 1, 6), ("liver", 1, 3)]
    )
    scores = segscore.score(reference, prediction)
    wanted = {
        "liver": (REFERENCE == 1, PREDICTION == 1),
        "spleen": (REFERENCE == 2, PREDICTION == 2),
        "lésion": lesions,
    }
    assert dict(scores) == {name: pytest.approx(segscore.score(*masks)[1]) for name, masks in wanted.items()}
    assert np.array_equal(segscore.load(reference).binary("lésion"), lesions[0])
    with pytest.raises(segscore.InputError, match="only names"):
        segscore.score(reference, PREDICTION)


@pytest.mark.parametrize("ending", [".nii.gz", ".png"])
def test_cuts_and_flipped_bits_give_the_intact_mask_or_a_refusal(ending):
    image = blobs(0, (40, 50), 3)
    intact = Path(save(f"intact{ending}", image)).read_bytes()
    wanted, generator, refused = segscore.load(f"intact{ending}"), np.random.default_rng(0), 0
    for trial in range(400):
        place, damaged = generator.integers(len(intact)), bytearray(intact)
        damaged[place] ^= 1 << generator.integers(8)
        Path(f"damaged{ending}").write_bytes(damaged if trial % 2 else intact[:place])
        try:
            mask = segscore.load(f"damaged{ending}")
        except segscore.InputError as error:
            refused += "damaged" in str(error)
        else:
            assert np.array_equal(mask, image) and str(mask.grid) == str(wanted.grid)
    assert refused > 380


@pytest.mark.parametrize(
    "name", ["a.nii", "a.mgz", "a.nrrd", "a.mha", "a.npy", "a.npz", "a.tif", "pages.tif", "a.bmp", "a.gif"]
)
def test_a_file_cut_short_is_never_misread(name):
    image = PREDICTION[0] if name.endswith(("bmp", "gif")) else PREDICTION
    if name.endswith(("nrrd", "mha")):
        sitk.WriteImage(sitk.GetImageFromArray(image.T), name, True)
    elif name == "pages.tif":
        Image.fromarray(image[0]).save(name, save_all=True, append_images=list(map(Image.fromarray, image[1:])))
    else:
        writers = {"a.mgz": lambda path, array: nibabel.MGHImage(array, AFFINE).to_filename(path)}
        (writers | {"a.npz": np.savez, "a.tif": tifffile.imwrite}).get(name, save)(name, image)
    intact, refused = Path(name).read_bytes(), 0
    for length in np.linspace(0, len(intact) - 1, 60).astype(int):
        Path(name).write_bytes(intact[:length])
        try:
            assert np.array_equal(segscore.load(name), image)
        except segscore.InputError:
            refused += 1
    assert refused > 50


def test_a_header_that_claims_too_much_is_refused_without_allocating():
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    Path("a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    write_png("a.png", np.zeros((1, 9), np.uint8), 60_000, 8, height=60_000)
    with Path("a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (2000,) * 3})
    Path("a.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2000 2000 2000\nencoding: raw\n\nabc")
    tracemalloc.start()
    for path in Path().iterdir():
        with pytest.raises(segscore.InputError, match="promises"):
            segscore.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    with pytest.raises(segscore.InputError, match="limit"):
        segscore.load(np.broadcast_to(0, (2**13,) * 3))


def test_pillows_pixel_limit_neither_applies_nor_changes(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    for name in ("a.png", "a.bmp", "a.gif"):
        assert segscore.load(save(name, np.eye(50, dtype=np.uint8))).shape == (50, 50)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_what_is_not_a_mask_is_refused_with_its_cause(monkeypatch):
    np.save("pickle.npy", np.array([[{}]]), allow_pickle=True)
    np.savez("two.npz", image=PREDICTION, mask=PREDICTION)
    Path("empty.png").touch(), Path("text.nii.gz").write_text("version https://git-lfs"), Path("a.txt").write_text("1")
    sitk.WriteImage(sitk.Image([2, 2], sitk.sitkUInt8), "a.mha")
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    causes = {
        "pickle.npy": "pickled",
        "two.npz": "2 arrays",
        "empty.png": "0 bytes",
        "text.nii.gz": "not a NIfTI",
        "a.txt": "ending",
        "gone.nii": "No such file",
        "a.mha": "pip install SimpleITK",
        save("series.nii", np.zeros((3, 3, 3, 2), "u1")): "2 or 3 axes",
        save("complex.nii", np.zeros((3, 3), "c8")): "complex",
    }
    for name, cause in causes.items():
        with pytest.raises(segscore.InputError, match=f"{name}: .*{cause}"):
            segscore.load(name)
    for source in (None, 3, {}, [], [[1], [1, 2]], [["a"]], np.zeros((0, 3))):
        with pytest.raises(segscore.InputError):
            segscore.load(source)
    with pytest.raises(segscore.InputError, match="Accumulator"):
        segscore.load(np.zeros((1, 3, 8, 8)))


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("predictor", [False, True])
def test_deflated_tiff_strips(folder, byteorder, predictor):
    stack = np.random.default_rng(0).integers(0, 900, (5, 11, 7), np.uint16)
    tifffile.imwrite("a.tif", stack, compression="zlib", byteorder=byteorder, predictor=predictor, rowsperstrip=4)
    assert np.array_equal(segscore.load("a.tif"), stack)
    with tifffile.TiffFile("a.tif") as file:
        last = file.pages[2].dataoffsets[1] + file.pages[2].databytecounts[1] - 1
    content = bytearray((folder / "a.tif").read_bytes())
    content[last] ^= 1  # in the strip's checksum
    (folder / "a.tif").write_bytes(content)
    with pytest.raises(segscore.InputError, match="damaged"):
        segscore.load("a.tif")


def gzip_member(content, flags=0, fields=b""):
    deflater = zlib.compressobj(wbits=-15)
    body = deflater.compress(content) + deflater.flush() + struct.pack("<II", zlib.crc32(content), len(content))
    header = bytes([31, 139, 8, flags, 0, 0, 0, 0, 0, 3]) + fields
    return header + (struct.pack("<H", zlib.crc32(header) % 2**16) if flags & 2 else b"") + body


@pytest.mark.parametrize("seed", range(6))
def test_zeros_that_the_checksum_skips_are_still_verified(seed):
    generator = np.random.default_rng(seed)
    volume = np.zeros((256, 256, 100), ["u1", "i2", "f4"][seed % 3], order="F")
    places = generator.integers(0, volume.size, 3).tolist() + [0, 2**21 - 1, 2**21, volume.size - 1][seed % 4 :: 4]
    volume.T.flat[places] = 3
    plain = Path(save("a.nii", volume)).read_bytes()
    cut = generator.integers(len(plain))
    members = gzip_member(plain[:cut], 2 + 4 + 8 + 16, b"\x03\x00a\x00bname\x00comment\x00") + gzip_member(plain[cut:])
    for content in (gzip_member(plain), members):
        assert gzip.decompress(content) == plain
        Path("a.nii.gz").write_bytes(content)
        assert np.array_equal(segscore.load("a.nii.gz"), volume)
    for place in places:  # a voxel is lost, which may leave a whole buffer of zeros
        damaged = volume.copy(order="F")
        damaged.T.flat[place] = 0
        content = gzip_member(plain[:352] + damaged.tobytes("F"))[:-8] + gzip_member(plain)[-8:]
        Path("a.nii.gz").write_bytes(content)
        with pytest.raises(segscore.InputError, match="fails its checksum"):
            segscore.load("a.nii.gz")


@pytest.mark.parametrize("seed", range(24))
def test_a_gif_is_decoded_as_pillow_does_or_refused_if_cut(seed):
    generator = np.random.default_rng(seed)
    shape, colours = generator.integers(1, 300, 2), generator.choice([2, 5, 256])
    pixels = generator.integers(0, colours, shape, "u1") if seed % 2 else blobs(seed, tuple(shape), 4, 9)
    palette = {"palette": generator.integers(0, 256, 768).tolist()} if seed % 3 else {}
    content = Path(save("a.gif", pixels, interlace=seed % 4 < 2, optimize=seed % 5 == 0, **palette)).read_bytes()
    with Image.open("a.gif") as picture:
        ours, pillows = segscore.load("a.gif"), segscore.load(picture)
    assert np.array_equal(ours, pillows) and ours.origin == pillows.origin
    Path("a.gif").write_bytes(content[: -generator.integers(6, 12)])
    with pytest.raises(segscore.InputError, match="damaged"):
        segscore.load("a.gif")


def test_a_gzip_header_that_fails_its_own_checksum_is_refused():
    content = gzip_member(Path(save("a.nii", REFERENCE)).read_bytes(), 2 + 8, b"name\x00")
    Path("a.nii.gz").write_bytes(content.replace(b"name", b"nome", 1))
    with pytest.raises(segscore.InputError, match="damaged"):
        segscore.load("a.nii.gz")
