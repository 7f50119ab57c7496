"""Encoding, counting, turning and folding, against their twins."""

import itertools
from collections import Counter

import numpy as np
import pytest

import segscore
from segscore.kernels import counts
from segscore.kernels.counts import count_runs, count_voxels
from segscore.masks import encoding
from segscore.masks.encoding import encode
from segscore.masks.turning import turn
from segscore.parallel import SERIAL, Workers
from tests import naive
from tests.helpers import blobs


def as_counter(table):
    found = Counter()
    for first, second, voxels in zip(*table, strict=True):
        found[first, second] += voxels
    return found


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "<i2", ">u2", "i4", "i8"])
@pytest.mark.parametrize("longest", [1, 9, 700])
def test_runs_do_not_depend_on_the_buffers(dtype, longest, monkeypatch):
    monkeypatch.setattr(encoding, "_PENDING_RUNS", 100)
    generator = np.random.default_rng(longest)
    flat = np.repeat(generator.integers(-2, 3, 400), generator.integers(1, longest + 1, 400)).astype(dtype)
    for cuts in ([], [1], sorted(set(generator.integers(1, flat.size, 9)))):
        runs = encode(np.split(flat, cuts))
        assert (runs.ends.tolist(), runs.values.tolist()) == naive.runs(flat)


@pytest.mark.parametrize("labels", [1, 2, 5, 9, 16, 17, 256])
@pytest.mark.parametrize("stretch", [1, 7, 5000])
def test_both_ways_of_counting_equal_the_twin(labels, stretch, monkeypatch):
    monkeypatch.setattr(counts, "THREADED_BYTES", 0)
    monkeypatch.setattr(counts, "_THREADED_RUNS", 0)
    generator = np.random.default_rng(labels)
    first, second = (np.repeat(generator.integers(0, labels, 13_001), stretch)[:13_001] for _ in range(2))
    first = np.roll(first, 3).astype(np.uint8)
    wanted = naive.table(first, second)
    assert as_counter(count_voxels(first, second, np.array([first.size]), SERIAL)[0]) == wanted
    assert as_counter(count_runs(encode([first]), encode([second]))) == wanted
    with Workers(3) as workers:
        assert as_counter(count_voxels(first, second, np.array([first.size]), workers)[0]) == wanted
        assert as_counter(count_runs(encode([first]), encode([second]), workers)) == wanted


@pytest.mark.parametrize(
    ("dtype", "value"), [("i1", -3), ("i2", -1), ("u2", 256), ("i8", -(2**63) + 1), ("u8", 2**63 - 1)]
)
def test_labels_are_never_narrowed(dtype, value):
    reference, prediction = np.zeros((2, 70, 70), dtype)
    reference[-1, -3:], prediction[-1, -1] = value, value
    assert dict(segscore.score(reference, prediction, metrics="tp,fn")) == {value: {"tp": 1, "fn": 2}}
    assert np.array_equal(segscore.load(reference), reference)


def test_counts_beyond_32_bits():
    reference = np.broadcast_to(np.uint8(1), (2**11 + 1, 2**10, 2**11))
    mask = segscore.load(reference)
    assert segscore.score(mask, mask, metrics="tp")[1]["tp"] == 2**32 + 2**21


@pytest.mark.parametrize("shape", [(31, 42), (21, 25, 40)])
@pytest.mark.parametrize("smoothness", [0.1, 12])
def test_turning_equals_numpy(shape, smoothness):
    image = blobs(1, shape, 2, smoothness).astype(np.int64) * -7
    for axes, flipped in itertools.product(itertools.permutations(range(len(shape))), np.ndindex((2,) * len(shape))):
        wanted = np.flip(image, tuple(np.flatnonzero(flipped))).transpose(axes)
        runs = turn(encode([image.ravel()]), shape, axes, flipped)
        assert (runs.ends.tolist(), runs.values.tolist()) == naive.runs(wanted.ravel())


def test_any_memory_layout_gives_the_same_mask(monkeypatch):
    monkeypatch.setattr(encoding, "SLAB_ITEMS", 50)
    image = blobs(2)
    layouts = [
        np.asfortranarray(image),
        np.ascontiguousarray(image.transpose(1, 2, 0)).transpose(2, 0, 1),
        image[::-1].copy()[::-1],
        np.repeat(image, 2, axis=2)[:, :, ::2],
        np.frombuffer(b"x" + image.astype("u2").tobytes(), "u2", offset=1).reshape(image.shape),
        image.astype(">f4"),
        image.astype("f2"),
        image.tolist(),
    ]
    for layout in layouts:
        assert np.array_equal(segscore.load(layout), image)
        assert segscore.dice(image, layout) == segscore.dice(layout, image) == 1


def test_a_loaded_mask_does_not_follow_its_array():
    image = np.eye(3, dtype=int)
    mask = segscore.load(image)
    image[:] = 7
    assert mask.labels == (1,)
    assert np.array_equal(mask.binary(1), np.eye(3))
