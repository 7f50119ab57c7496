"""The benchmarks and their targets. Each suite's docstring introduces its table."""

import functools
import json
import statistics
import tempfile
import time

import nibabel
import numpy as np

import segscore
from benchmarks import inputs, peers, races
from benchmarks.clinic import dicom
from benchmarks.inputs import CT, LARGE, SMALL, SPACING
from benchmarks.papers import OF_CELLS, cells_and_shapes
from benchmarks.timing import Budget, Race, best_time, best_times, check_agreement, process
from data import phantoms
from segscore.cases.matching import match_names
from segscore.parallel import available_cores


def folders_to_dice(scratch):
    """`score_dataset` on two folders, reading included."""
    for name, folder in inputs.real_sets().items():
        is_large = name in ("evalseg-ct", "hntsmrg")
        yield (race := races.folders(name, folder, target=10 if is_large else 3))
        if is_large or not race.met:
            yield Budget(f"{name}: time over only inflating", race.seconds / races.only_decoding(folder), "×", 1.25)
    yield races.folders("4 synthetic CT", scratch.volumes(CT, 4), target=10)
    yield Budget(
        "4 synthetic CT: share of one thread's run that holds the GIL",
        races.share_holding_gil(scratch.volumes(CT, 4)),
        "%",
        5,
    )
    yield races.folders("40 small synthetic volumes", scratch.volumes(SMALL, 40), target=3)
    yield races.folders("a synthetic pair of 700 M voxels", scratch.volumes(LARGE, 1), target=10)


def folders_to_hd95(scratch):
    """The same with HD95 as the only metric."""
    ratios = []
    for name, folder in inputs.real_sets().items():
        yield (race := races.folders(name, folder, "hd95", target=5))
        ratios.append(race.ratio)
    if ratios:
        yield Race("geometric mean of the real sets", None, {}, 20, mean=statistics.geometric_mean(ratios))
    yield races.folders("2 synthetic CT", scratch.volumes(CT, 2), "hd95", target=10)
    yield races.folders("40 small synthetic volumes", scratch.volumes(SMALL, 40), "hd95", target=5)


def arrays_to_dice(_):
    """`dice` on arrays in memory. Noise has 2 M voxels."""
    known = {"SimpleITK": peers.simpleitk_dice, "MONAI": peers.monai_dice}
    ct = inputs.abdomen(CT)
    for name, masks in {
        "synthetic CT, 71 M voxels": ct,
        "synthetic CT, one label": [(mask == 1).view(np.uint8) for mask in ct],
        "synthetic CT, int64": [mask.astype(np.int64) for mask in ct],
        "synthetic CT, float32": [mask.astype(np.float32) for mask in ct],
    }.items():
        yield races.arrays(name, masks, target=2, others=known if masks is ct else None)
        yield Budget(f"{name}: one thread over reading both once", races.over_reading_once(masks), "×", 1.15)
    if inputs.corpus():
        real = [np.array(peers.read(inputs.corpus("evalseg-ct", side, "108.nii.gz"))[0]) for side in ("ref", "pred")]
        yield races.arrays("evalseg-ct, one label", real, target=2)
    yield races.arrays("small synthetic volume", inputs.abdomen(SMALL), target=2, others=known)
    yield races.arrays("100 touching labels", inputs.many_labels((160, 160, 80), 100, 0), target=2)
    for labels in (2, 3, 5, 8, 20):
        yield races.arrays(f"noise, {labels} labels", inputs.noise(labels), target=2)
    yield races.arrays("noise, 5 labels, int64", inputs.noise(5, dtype=np.int64), target=2)
    yield races.arrays("three regions, synthetic CT", ct, target=2, labels={"a": (1, 7), "b": (3, 4), "c": (1, 2, 7)})
    void = np.where(np.roll(ct[0], 2, 0) != ct[0], 255, ct[0]).astype(np.uint8, order="F"), ct[1]
    ignoring = {"bincount": functools.partial(peers.bincount_dice, ignore=255)}
    yield races.arrays("ignore, synthetic CT", void, target=2, baselines=ignoring, ignore=255)
    tiny = [mask[::3, ::3, 25].copy()[:64, :64] for mask in inputs.abdomen((192, 192, 40))]
    yield Budget("one call of dice on a 64×64 pair", best_time(lambda: segscore.dice(*tiny))[1] * 1e6, "µs", 100)


def hard_distances(_):
    """Arrays to HD95: each convention, and the inputs that are worst for a search."""
    masks = inputs.abdomen((256, 256, 90))
    known = {"MONAI": peers.monai, "MedPy": peers.medpy}
    yield races.arrays("synthetic volume, deepmind", masks, "hd95", 10, SPACING, others=known)
    for convention in ("monai", "medpy"):
        yield races.arrays(f"synthetic volume, {convention}", masks, "hd95", 10, SPACING, convention=convention)
    for inner in (10, 50):
        nested = [inputs.ball(208, radius, (104, 104, 104)) for radius in (100, inner)]
        yield races.arrays(f"a ball of radius {inner} inside one of 100", nested, "hd95", 2)
    yield races.arrays("two balls 280 voxels apart", inputs.distant_balls(200), "hd95", 2)
    for labels in (2, 8):
        yield races.arrays(f"noise, {labels} labels", inputs.noise(labels, (80, 80, 80)), "hd95", 2)

    def seconds(masks, **options):
        masks = [segscore.load(mask) for mask in masks]
        return best_time(lambda: segscore.score(*masks, metrics="hd95", **options))[1]

    growth = seconds(inputs.distant_balls(1000)) / seconds(inputs.distant_balls(100))
    yield Budget("time for ten times the distance", growth, "×", 10)
    for name, masks in (("100 labels", inputs.many_labels((200, 200, 120), 100, 1)), ("one large label", nested)):
        share = seconds(masks) / seconds(masks, workers=1)
        yield Budget(f"one pair with {name}: time on {available_cores()} cores over one", share, "×", 0.75)


def formats(scratch):
    """Each format and stored type: folders of two synthetic CT to Dice. The baseline always gets aligned pairs."""
    for dtype in ("int16", "int32", "float32", "float64"):
        yield races.folders(f".nii.gz, {dtype}", scratch.volumes(CT, 2, dtype=dtype), target=2)
    for ending in (".nii", ".mgz", ".nrrd", ".mha", ".npy", ".tif"):
        yield races.folders(ending, scratch.volumes(CT, 2, ending), target=8 if ending == ".tif" else 2)

    aligned = races.folders("", scratch.volumes(CT, 1))
    reference, prediction = (scratch.volumes(CT, 1) / side / "0.nii.gz" for side in ("ref", "pred"))
    image, wanted = nibabel.load(prediction), {"dice": segscore.dice(reference, prediction)}
    others = {"a C-order array against a file": np.ascontiguousarray(image.dataobj)}
    for name, turn in (("flipped", [[0, -1], [1, -1], [2, 1]]), ("permuted", [[2, 1], [0, -1], [1, 1]])):
        others[f"a {name} prediction"] = scratch.root / f"{name}.nii.gz"
        image.as_reoriented(np.array(turn)).to_filename(scratch.root / f"{name}.nii.gz")
    for name, other in others.items():
        value, seconds = best_time(lambda other=other: segscore.dice(reference, other))
        check_agreement(name, {"dice": value}, wanted)
        yield Race(name, seconds, aligned.baselines, 2)


def datasets(scratch):
    """What maps, valid regions and many names add, on folders of synthetic CT."""
    folder = scratch.volumes(CT, 4)
    score = functools.partial(segscore.score_dataset, folder / "ref", folder / "pred", metrics="dice")
    plain, mapped, within = best_times(
        score, lambda: score(prediction_map="1=2,2=1"), lambda: score(valid=folder / "pred"), rounds=40
    )
    yield Budget("time with a map over without", mapped / plain, "×", 1.05)
    yield Budget("time with a third file as --valid, over without", within / plain, "×", 1.5)
    references = [f"site_{case % 7}/case_{case}_seg" for case in range(100_000)]
    predictions = [f"fold_{case % 5}/validation/case_{case}" for case in range(100_000)]
    yield Budget(
        "pairing 100,000 names across trees", best_time(lambda: match_names(references, predictions))[1], "s", 2
    )


def pictures(scratch):
    """Folders of 24 synthetic 2048×1024 pictures with 19 classes."""
    folder = scratch.streets((1024, 2048), 24)
    yield (race := races.folders("PNG to Dice, against one process", folder, target=2, pool=False))
    yield Budget(
        "time over only verifying and decoding with Pillow", race.seconds / races.only_decoding(folder), "×", 1.15
    )
    yield races.folders("PNG to Dice", folder, target=2)
    yield Budget("share of one thread's run that holds the GIL", races.share_holding_gil(folder), "%", 5)
    yield races.folders("PNG to HD95", scratch.streets((1024, 2048), 4), "hd95", target=5)
    yield races.folders("16-bit PNG to Dice", scratch.streets((1024, 2048), 24, dtype="uint16"), target=2)
    yield races.folders("BMP to Dice", scratch.streets((1024, 2048), 24, ".bmp"), target=2)
    yield races.folders("GIF to Dice", scratch.streets((1024, 2048), 24, ".gif"), target=2)
    yield races.folders("2,000 PNGs of 64×64 to Dice", scratch.many_pictures(2000), target=2)


def instances(_):
    """Objects matched at an IoU of 0.5."""
    if inputs.corpus():
        spine = [peers.read(inputs.corpus("spine", side, "matched_instance.nii.gz"))[0] for side in ("ref", "pred")]
        yield races.objects("spine", spine, "ids", 10)
        lesions = peers.read(inputs.corpus("ms-lesions", "mni", "patient01.nii.gz"))[0]
        yield races.objects("ms-lesions against a shifted copy", [lesions, np.roll(lesions, 1, 2)], "components", 10)
    yield races.objects("200 synthetic cells", [mask.astype(np.uint16) for mask in inputs.cells(200)], "ids", 10)
    seconds = {}
    for count in (10_000, 100_000):
        masks = inputs.cells(count * 1.04)
        seconds[count] = best_time(lambda masks=masks: segscore.score(*masks, instances="ids"))[1]
    yield Budget("104,000 objects", seconds[100_000], "s", 5)
    yield Budget("time for ten times the objects", seconds[100_000] / seconds[10_000], "×", 15)
    masks = [np.where(mask > 3, 0, mask) for mask in inputs.abdomen((240, 240, 155))]
    yield Budget(
        "a BraTS preset on a 240×240×155 pair",
        best_time(lambda: segscore.score(*masks, preset="brats2023-gli"))[1],
        "s",
    )


def tensors(_):
    """CPU tensors of int64 to Dice."""
    import torch

    pairs = {"synthetic CT": inputs.abdomen(CT)}
    for name, case in (("hntsmrg", "78"), ("totalseg-ct", "example_ct_dicom")) if inputs.corpus() else ():
        pairs[name] = [peers.read(inputs.corpus(name, side, f"{case}.nii.gz"))[0] for side in ("ref", "pred")]
    for name, masks in pairs.items():
        masks = [torch.from_numpy(np.ascontiguousarray(mask, np.int64)) for mask in masks]
        yield races.arrays(
            name, masks, target=10, baselines={"MONAI": peers.monai_dice, "torchmetrics": peers.torchmetrics_dice}
        )

    references = torch.from_numpy(np.stack(inputs.abdomen((128, 128, 96)))).long()
    logits = torch.nn.functional.one_hot(references.roll(1, 2)).movedim(-1, 1).float().contiguous()

    def accumulate():
        accumulator = segscore.Accumulator(metrics="dice", channels="argmax")
        accumulator.update(references, logits)
        return accumulator.report().cases[0]

    def with_torchmetrics():
        return [
            peers.torchmetrics_dice(*case, None, range(1, 8)) for case in zip(references, logits.argmax(1), strict=True)
        ]

    (ours, seconds), (theirs, peer_seconds) = best_time(accumulate, compiles=True), best_time(with_torchmetrics)
    check_agreement("logits", {label: row["dice"] for label, row in ours.items()}, theirs[0])
    yield Race("a batch of logits, 2×8×128×128×96", seconds, {"torchmetrics": peer_seconds}, 10)
    yield _tiny_batches()


def _tiny_batches():
    import torch
    from torchmetrics.classification import MulticlassJaccardIndex

    sides = [
        [phantoms.street(case, (64, 64), error, things=40, classes=19) for case in range(100)] for error in (0, 0.15)
    ]
    references, predictions = (torch.from_numpy(np.stack(side)).long() for side in sides)

    def accumulate():
        accumulator = segscore.Accumulator(metrics="iou", labels="all", average="pooled")
        for _ in range(20):
            accumulator.update(references, predictions)
        return accumulator.compute()

    def with_torchmetrics():
        index = MulticlassJaccardIndex(19, validate_args=False)
        for _ in range(20):
            index.update(predictions, references)
        return {"iou": index.compute().item()}

    (ours, seconds), (theirs, peer_seconds) = best_time(accumulate, compiles=True), best_time(with_torchmetrics)
    check_agreement("batches", ours, theirs)
    return Race("20 batches of 100 pairs of 64×64 to pooled IoU", seconds, {"torchmetrics": peer_seconds}, 2)


def comparing(scratch):
    """Comparing five models on 1,000 synthetic cases with 100 labels, default metrics."""
    generator = np.random.default_rng(0)
    tiles = np.kron(np.arange(1, 101, dtype=np.uint8).reshape(10, 10), np.ones((5, 5), np.uint8))
    models = {
        f"model {model}": [
            np.where(generator.random(tiles.shape) < 0.1 + model / 99, np.roll(tiles, (2, 1), (0, 1)), tiles)
            for _ in range(1000)
        ]
        for model in range(5)
    }
    moments = []
    start = time.perf_counter()
    comparison = segscore.compare([tiles] * 1000, models, progress=lambda *_: moments.append(time.perf_counter()))
    yield Budget("scoring", moments[-1] - start, "s")
    assert comparison.ranking and comparison.pairs and comparison.verdicts
    yield Budget("statistics", time.perf_counter() - moments[-1], "s", 5)
    for ending in (".html", ".md", ".tex"):
        start = time.perf_counter()
        comparison.save(scratch.root / f"report{ending}")
        yield Budget(f"writing {ending}", time.perf_counter() - start, "s", 6 if ending == ".html" else None)
    yield Budget("size of the .html", (scratch.root / "report.html").stat().st_size / 1e6, "MB", 5.9)
    frame = comparison.to_pandas()
    for ending, write in (
        (".csv", frame.to_csv),
        (".json", functools.partial(frame.to_json, orient="records", double_precision=15)),
    ):
        path = scratch.root / f"report{ending}"
        seconds = [best_time(functools.partial(work, path))[1] for work in (comparison.save, write)]
        yield Race(f"500,000 rows to {ending}", seconds[0], {"pandas": seconds[1]}, 1)

    files = [scratch.root / f"{name}.json" for name in models]
    for report, file in zip(comparison.models.values(), files, strict=True):
        report.save(file)
    only_parsing = best_time(lambda: [len(json.loads(file.read_bytes())) for file in files])[1]
    reopening = best_time(lambda: segscore.load_results(files))[1]
    yield Budget("reopening five saved files", reopening, "s")
    yield Budget("reopening over only json.load", reopening / only_parsing, "×", 2)
    tabulating = best_time(lambda: segscore.load_results(files).table().render("latex"))[1]
    yield Budget("reopening them for the paper's table", tabulating, "s")


_MIKAN_SCRIPT = """
import sys, mikan, SimpleITK as sitk
images = [sitk.Cast(sitk.ReadImage(path), sitk.sitkUInt8) for path in sys.argv[1:]]
print(mikan.Evaluator(*images).labels("all").metrics(["dice", "hd95", "assd"]))
"""


def whole_processes(scratch):
    """The command line, from start to exit."""

    def command(folder, *options, **how):
        return process("-m", "segscore", "score", folder / "ref", folder / "pred", *options, **how)

    ct = inputs.corpus("evalseg-ct") or scratch.volumes(CT, 2)
    files = [sorted((ct / side).iterdir())[-1] for side in ("ref", "pred")]
    seconds = process("-m", "segscore", "score", *files)[0]
    yield Race(
        "one CT pair, default metrics", seconds, {"mikan-rs": process("-c", _MIKAN_SCRIPT, *files, runs=2)[0]}, 3
    )
    yield Budget("a small pair, default metrics", command(scratch.volumes(SMALL, 1))[0], "s")
    yield Budget("--help", process("-m", "segscore", "--help")[0], "s", round(process("-c", "import numba")[0], 2))
    with tempfile.TemporaryDirectory() as cache:
        first = command(inputs.corpus("hntsmrg") or scratch.volumes(CT, 2), runs=1, NUMBA_CACHE_DIR=cache)[0]
    yield Budget("the very first run, which compiles", first, "s", 15)
    yield Budget("memory: two CT cases to Dice", command(ct, "--metrics", "dice")[1], "MiB", 250)
    yield Budget("memory: two CT cases, default metrics", command(ct)[1], "MiB", 300)
    for side, mask in zip(("ref", "pred"), inputs.cells(104_000), strict=True):
        inputs.write(scratch.root / "cells" / side / "0.nii.gz", mask)
    yield Budget(
        "memory: 104,000 objects",
        command(scratch.root / "cells", "--instances", "ids", "--metrics", f"pq,{OF_CELLS}", runs=1)[1],
        "MiB",
        1024,
    )
    for name, options in (("Dice", ("--metrics", "dice")), ("default metrics", ())):
        memory = command(scratch.slides(), *options, runs=1)[1]
        yield Budget(f"memory: tiled 40,960² TIFFs of 6,400 discs to {name}", memory, "MiB", 500)
    few, _ = command(scratch.many_pictures(5000), "--metrics", "dice,iou", "-o", scratch.root / "many.csv", runs=1)
    many, memory = command(
        scratch.many_pictures(50_000), "--metrics", "dice,iou", "-o", scratch.root / "many.csv", runs=1
    )
    yield Budget("50,000 PNG cases with 19 classes to a CSV of Dice and IoU", many, "s")
    yield Budget("time for 50,000 cases over 5,000", many / few, "×", 12)
    yield Budget("memory: 50,000 cases", memory, "MiB", 500)


SUITES = (
    folders_to_dice,
    folders_to_hd95,
    arrays_to_dice,
    hard_distances,
    formats,
    datasets,
    pictures,
    instances,
    cells_and_shapes,
    dicom,
    tensors,
    comparing,
    whole_processes,
)
