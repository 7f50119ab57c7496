"""Run segscore and its peers on one input, check that they agree, and time both."""

import collections
import cProfile
import functools
import itertools
import multiprocessing
import pstats
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image
from zlib_ng import gzip_ng

import segscore
from benchmarks import peers
from benchmarks.timing import Race, best_time, best_times, check_agreement
from segscore.parallel import available_cores

DICE = {"NumPy": peers.numpy_dice, "bincount": peers.bincount_dice}
HD95 = {"surface-distance": peers.surface_distance, "mikan-rs": peers.mikan}
CONVENTIONS = {peers.surface_distance: "deepmind", peers.mikan: "monai", peers.monai: "monai", peers.medpy: "medpy"}


@functools.cache
def processes():
    """A process per core, started once so that the peers' imports are not timed."""
    return multiprocessing.get_context("spawn").Pool(available_cores(), peers.warm_up)


def _usable(adapters, labels, axes):
    """Leave out what cannot win or cannot run: NumPy on very many labels, and mikan-rs in 2D."""
    hopeless = {peers.numpy_dice: labels > 30, peers.mikan: axes == 2}
    return {name: adapter for name, adapter in adapters.items() if not hopeless.get(adapter)}


def _race(name, score, run_peer, metric, baselines, others, target):
    """`score` and `run_peer` give values by any key. A peer is checked under its own convention."""
    _, seconds = best_time(lambda: score(metric), compiles=True)

    def time_of(peer, adapter):
        checked = "assd" if adapter is peers.mikan else metric  # it computes all its metrics at once
        with_metric = functools.partial(adapter, metric=checked) if adapter in CONVENTIONS else adapter
        values, peer_seconds = best_time(lambda: run_peer(with_metric))
        ours = score(checked, **{"convention": CONVENTIONS[adapter]} if adapter in CONVENTIONS else {})
        check_agreement(f"{name}, {peer}", ours(), values)
        return peer_seconds

    times = [{peer: time_of(peer, adapter) for peer, adapter in group.items()} for group in (baselines, others or {})]
    return Race(name, seconds, times[0], target, times[1])


def arrays(name, masks, metric="dice", target=None, spacing=None, baselines=None, others=None, **options):
    if getattr(masks[0], "flags", None) and masks[0].flags.f_contiguous:  # the order that suits the peers
        masks, spacing = [mask.T for mask in masks], spacing and spacing[::-1]
    regions = options.get("labels", {})

    def score(metric, **more):
        per_label = functools.partial(segscore.score, *masks, metrics=metric, spacing=spacing, **options | more)
        if metric == "dice" and "convention" not in options:
            segscore.dice(*masks, **options)
        else:
            per_label().mean(metric)
        return lambda: {regions.get(label, label): row[metric] for label, row in per_label().items()}

    labels, axes = list(score("dice")()), masks[0].ndim
    baselines = _usable(baselines or (DICE if metric == "dice" else HD95), len(labels), axes)
    return _race(
        name, score, lambda peer: peer(*masks, spacing or (1.0,) * axes, labels), metric, baselines, others, target
    )


def folders(name, folder, metric="dice", target=None, pool=True):
    def score(metric, **more):
        report = segscore.score_dataset(folder / "ref", folder / "pred", metrics=metric, **more)
        report.mean(metric)
        return lambda: {(case, label): value for case, label, value in zip(*report.columns().values(), strict=True)}

    labels = collections.defaultdict(list)
    for case, label in score("dice")():
        labels[case].append(label)
    files = {path.name.partition(".")[0]: path for path in (folder / "ref").iterdir()}
    cases = [(files[case], folder / "pred" / files[case].name, present) for case, present in labels.items()]

    def run_peer(adapter):
        starmap = processes().starmap if pool and len(cases) > 1 else itertools.starmap
        results = starmap(functools.partial(peers.from_files, adapter), cases)
        return {(case, label): value for case, one in zip(labels, results, strict=True) for label, value in one.items()}

    axes = min(peers.read(case[0])[0].ndim for case in (cases[0], cases[-1]))
    baselines = (DICE if pool else {"bincount": peers.bincount_dice}) if metric == "dice" else HD95
    return _race(name, score, run_peer, metric, _usable(baselines, min(map(len, labels.values())), axes), None, target)


def _decode(path):
    if path.suffix == ".png":
        Image.open(path).verify()
        Image.open(path).load()
        return
    with (gzip_ng.open if path.suffix in (".gz", ".mgz") else open)(path, "rb") as file:
        while file.read(2**20):
            pass


def only_decoding(folder):
    """The time to inflate a folder's files, or to verify and decode them with Pillow, on all cores."""
    files = sorted([*(folder / "ref").iterdir(), *(folder / "pred").iterdir()])
    with ThreadPoolExecutor(available_cores()) as threads:
        return best_time(lambda: list(threads.map(_decode, files)))[1]


def over_reading_once(masks):
    """The time of Dice on one thread, over that of finding the largest word of both arrays."""
    words = [mask.ravel(order="K").view(np.uint64) for mask in masks]
    scoring, reading = best_times(lambda: segscore.dice(*masks, workers=1), lambda: [one.max() for one in words])
    return scoring / reading


def share_holding_gil(folder):
    """From a profile, which slows Python: the share outside reading, inflating and the kernels."""
    releasing = re.compile(r"_between_zeros|_find_runs|_unfilter|_count_runs|decompress|'read(into|all)?'|crc32")
    profile = cProfile.Profile()
    for path in (folder / "ref").iterdir():
        profile.runcall(segscore.dice, path, folder / "pred" / path.name, workers=1)
    times = {place: entry[2] for place, entry in pstats.Stats(profile).stats.items()}
    return 100 * sum(time for place, time in times.items() if not releasing.search(place[2])) / sum(times.values())


def objects(name, masks, instances, target=None):
    masks = [np.ascontiguousarray(mask) for mask in masks]
    scores, seconds = best_time(lambda: segscore.score(*masks, instances=instances), compiles=True)
    values, peer_seconds = best_time(lambda: peers.panoptica_matches(*masks, instances))
    check_agreement(name, next(iter(scores.values())), values)
    return Race(name, seconds, {"panoptica": peer_seconds}, target)
