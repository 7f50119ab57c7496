"""Batches, channels and tensors."""

import itertools
import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

import segscore
from segscore.loaders import tensors
from tests.helpers import SPACING, blobs, flat, pair

REFERENCES, PREDICTIONS = (np.stack(side) for side in zip(*map(pair, range(4)), strict=True))


def one_hot(masks):
    return np.moveaxis(np.eye(3, dtype=np.float32)[masks], -1, 1)


LOGITS = 4 * one_hot(PREDICTIONS) + np.random.default_rng(0).random((4, 3, *REFERENCES.shape[1:]), np.float32)


def accumulated(references, predictions, **options):
    accumulator = segscore.Accumulator(**options)
    accumulator.update(references[:3], predictions[:3])
    accumulator.add(references[3], predictions[3])
    return accumulator.report().render("csv")


def wanted(references=REFERENCES, predictions=PREDICTIONS, **options):
    return segscore.score_dataset(references, predictions, **options).render("csv")


@pytest.fixture(params=["cpu", "cuda"])
def on_device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return lambda array, dtype=None: torch.tensor(array, dtype=dtype and getattr(torch, dtype), device=request.param)


def test_batches_give_the_datasets_report():
    assert (
        accumulated(REFERENCES, PREDICTIONS)
        == accumulated(list(REFERENCES), PREDICTIONS[:, None], workers=3)
        == wanted()
    )
    for references in (REFERENCES, REFERENCES[:, None], one_hot(REFERENCES)):
        for logits in (LOGITS, np.asfortranarray(LOGITS), LOGITS.astype("f2"), one_hot(PREDICTIONS) > 0):
            assert accumulated(references, logits, channels="argmax") == wanted()
    assert accumulated(REFERENCES > 0, LOGITS[:, 1:2], channels="argmax", threshold=2) == wanted(
        REFERENCES > 0, PREDICTIONS == 1
    )


def test_overlapping_channels():
    references, predictions = (
        np.array([[blobs(start + case * 3 + n, labels=1) for n in range(3)] for case in range(4)]) for start in (0, 50)
    )
    accumulator = segscore.Accumulator(channels="labels", threshold=0.5)
    accumulator.update(references, predictions * 0.8 + 0.1)
    for case, scores in enumerate(accumulator.report().cases.values()):
        assert dict(scores) == {
            n: pytest.approx(segscore.score(references[case, n], predictions[case, n])[1]) for n in range(3)
        }
    assert accumulated(REFERENCES, LOGITS, channels="labels", threshold=2) == wanted(labels="all")
    with pytest.raises(segscore.InputError, match="not one-hot"):
        accumulated(references, LOGITS, channels="argmax")


def test_spacing_and_names_per_case():
    accumulator, spacings = segscore.Accumulator(), np.outer([1, 2, 3, 4], SPACING)
    accumulator.update(REFERENCES, PREDICTIONS, spacing=spacings, names=list("abcd"))
    accumulator.add(REFERENCES[0], PREDICTIONS[0], spacing=SPACING, name="e")
    cases = accumulator.report().cases
    assert cases["c"][1] == segscore.score(REFERENCES[2], PREDICTIONS[2], spacing=spacings[2])[1]
    assert cases["e"] == cases["a"]


def test_pickling_merging_and_resetting():
    first, second = segscore.Accumulator(), segscore.Accumulator()
    first.update(REFERENCES[:1], PREDICTIONS[:1]), second.update(REFERENCES[1:], PREDICTIONS[1:])
    assert len(pickle.dumps(second)) < REFERENCES[0].size * 2
    assert first.merge(pickle.loads(pickle.dumps(second))).report().render("csv") == wanted()
    with pytest.raises(segscore.UsageError, match="different options"):
        first.merge(segscore.Accumulator(convention="monai"))

    first.reset(), second.reset()
    (
        first.update(REFERENCES[:2], PREDICTIONS[:2], names=["a", "b"]),
        second.update(REFERENCES[1:3], PREDICTIONS[1:3], names=["b", "c"]),
    )
    assert list(first.merge(second).report().cases) == ["a", "b", "c"]
    with pytest.raises(segscore.InputError, match="two different cases"):
        first.add(REFERENCES[3], PREDICTIONS[3], name="a")


def test_a_refused_batch_adds_nothing():
    accumulator, broken = segscore.Accumulator(channels="argmax"), LOGITS.copy()
    broken[3, 1, 2, 2, 2] = np.nan
    for references, predictions in ((REFERENCES, broken), (REFERENCES[:2], LOGITS), (REFERENCES[0, 0], LOGITS)):
        with pytest.raises(segscore.InputError):
            accumulator.update(references, predictions)
    assert len(accumulator) == 0 and np.isnan(accumulator.report().mean("dice"))
    with pytest.raises(segscore.InputError, match="channels="):
        segscore.Accumulator().update(REFERENCES, LOGITS)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_tensors_with_gradients_and_any_strides(on_device, dtype):
    logits = on_device(LOGITS, dtype).transpose(1, 4).contiguous().transpose(1, 4).requires_grad_()
    assert accumulated(on_device(REFERENCES, "int64"), logits, channels="argmax") == wanted()
    assert segscore.dice(REFERENCES[0] == 1, logits[0, 1], threshold=2) == segscore.dice(
        REFERENCES[0] == 1, PREDICTIONS[0] == 1
    )
    assert segscore.dice(REFERENCES[0, ::2], on_device(REFERENCES[0], dtype)[::2]) == 1


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "int64", "float32"])
def test_the_code_for_devices(on_device, dtype, monkeypatch):
    monkeypatch.setattr(tensors, "DEVICE_SLAB_ITEMS", 400)
    monkeypatch.setattr(tensors, "shares_numpy_memory", lambda _: False)
    tensor = on_device(PREDICTIONS[0], dtype).permute(2, 0, 1)
    assert np.array_equal(segscore.load(tensor), tensor.cpu())
    assert np.array_equal(segscore.load(on_device(LOGITS[0, 1]), threshold=2), PREDICTIONS[0] == 1)
    channels = [on_device(one_hot(masks), dtype) for masks in (REFERENCES, PREDICTIONS)]
    assert accumulated(*map(list, channels), channels="argmax") == wanted()
    assert accumulated(*map(list, channels), channels="labels") == wanted(labels="all")
    with pytest.raises(segscore.InputError, match="threshold"):
        segscore.load(on_device(LOGITS[0, 1]))


def test_a_device_is_waited_for_no_more_often_with_more_channels(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(tensors, "shares_numpy_memory", lambda _: False)
    copies, cpu = [], torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: copies.append(1) or cpu(tensor))
    counts = []
    for channels in (2, 14):
        soft = torch.rand(channels, 9, 9, 9)
        segscore.dice(soft > 0.4, soft, channels="labels", threshold=0.5)
        counts.append(len(copies) - sum(counts))
    assert 0 < counts[0] == counts[1]


def test_the_callers_stream_is_waited_for(monkeypatch):
    torch, waited = pytest.importorskip("torch"), []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    stream = SimpleNamespace(synchronize=lambda: waited.append(threading.current_thread()))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: stream)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    segscore.score_dataset(*(list(torch.from_numpy(masks)) for masks in (REFERENCES, PREDICTIONS)))
    assert waited == [threading.current_thread()]


@pytest.mark.parametrize("axis", [1, -1])
def test_one_hot_batches_need_channels(axis):
    references, predictions = (np.moveaxis(one_hot(masks[..., 0]), 1, axis) for masks in (REFERENCES, PREDICTIONS))
    with pytest.raises(segscore.InputError, match='channels="argmax"'):
        accumulated(references, predictions)
    assert accumulated(references, predictions, channels="argmax", channel_axis=axis) == wanted(
        REFERENCES[..., 0], PREDICTIONS[..., 0]
    )


def test_one_sigmoid_channel_is_one_foreground():
    references, sigmoids = (REFERENCES > 0)[:, None], np.where(REFERENCES > 0, 0.1, 0.9)[:, None]
    accumulator = segscore.Accumulator(channels="labels", threshold=0.5)
    accumulator.update(references, sigmoids)
    assert (accumulator.report().labels, accumulator.report().mean("dice")) == ([1], 0)


def test_an_untrained_network_is_scored():
    references = np.stack([blobs(seed, (40, 40), 20) for seed in range(4)])
    accumulator = segscore.Accumulator(channels="argmax", metrics="dice")
    accumulator.update(references, np.random.default_rng(0).random((4, 21, 40, 40)))
    assert 0 < accumulator.report().mean("dice") < 0.1


@pytest.mark.parametrize("cases", [2, 3, 4])
def test_spacings_as_a_dataloader_collates_them(cases):
    torch = pytest.importorskip("torch")
    spacings = [tuple(step * (case + 1) for step in SPACING) for case in range(cases)]
    collated, accumulator = torch.utils.data.default_collate(spacings), segscore.Accumulator()
    if cases == 3:
        with pytest.raises(segscore.InputError, match=r"torch\.stack\(spacing, dim=1\)"):
            accumulator.update(REFERENCES[:cases], PREDICTIONS[:cases], spacing=collated)
        collated = torch.stack(collated, dim=1)
    accumulator.update(REFERENCES[:cases], PREDICTIONS[:cases], spacing=collated)
    assert accumulator.report().cases[1] == segscore.score(REFERENCES[1], PREDICTIONS[1], spacing=spacings[1])


def test_a_metatensor_brings_its_affine():
    monai = pytest.importorskip("monai")
    tensor = monai.data.MetaTensor(REFERENCES[:1], affine=np.diag([*SPACING, 1]))
    turned = monai.transforms.Orientation("PSL", labels=None)(
        monai.data.MetaTensor(PREDICTIONS[:1], affine=tensor.affine)
    )
    accumulator = segscore.Accumulator()
    accumulator.update(*(monai.data.list_data_collate([one, one]) for one in (tensor, turned)))
    expected = segscore.score(REFERENCES[0], PREDICTIONS[0], spacing=SPACING)
    assert flat(accumulator.report().cases[1]) == pytest.approx(flat(expected))
    assert flat(segscore.score(tensor[0], turned[0])) == pytest.approx(flat(expected))
    assert accumulator.report().to_dict()["units"]["hd95"] == "mm"


def test_batches_of_other_array_libraries():
    class Exported:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    accumulator = segscore.Accumulator()
    accumulator.update(Exported(REFERENCES), Exported(PREDICTIONS))
    assert accumulator.report().render("csv") == wanted()


def odd_case(generator, kind, shape):
    """A pair that some guard or rule tells from an ordinary one."""
    reference, prediction = (mask.astype("i2") for mask in pair(generator.integers(99), shape))
    if kind == "binary":
        return 255 * (reference > 0), 255 * (prediction > 0)
    if kind == "soft":
        return reference > 0, ndimage.gaussian_filter(255.0 * (prediction > 0), 1.5).astype("i2")
    if kind == "framed":
        return np.pad(reference[1:-1, 1:-1], 1, constant_values=2), prediction
    if kind == "empty":
        return 0 * reference, 0 * prediction
    if kind == "one label":
        return reference > 0, prediction > 0
    if kind in (255, -1, 300):
        reference[0, 1] = kind
    return reference, prediction


def outcome_of(references, predictions, options):
    accumulator = segscore.Accumulator(metrics="dice,specificity,volume_error", **options)
    try:
        accumulator.update(references, predictions)
        return accumulator.report().to_dict()
    except segscore.InputError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(10))
def test_a_batch_in_one_array_has_the_outcome_of_its_cases_in_a_list(seed):
    generator = np.random.default_rng(seed)
    kinds = ["plain", "binary", "soft", "framed", "empty", "one label", 255, -1, 300]
    choices = [{}, {}, {"ignore": 255}, {"labels": "all"}, {"labels": "255"}, {"spacing": (2, 3)}, {"threshold": 0.5}]
    choices += [{"prediction_map": "1=2,2=1"}, {"labels": "a=1+2,b=2"}, {"valid": blobs(0, (40, 36))}]
    for usual, rare in itertools.product(kinds, repeat=2):
        cases = [odd_case(generator, kind, (40, 36)) for kind in (rare, usual, usual)[:: generator.choice([1, -1])]]
        dtype, options = generator.choice(["u1", "i1", "i8"]), generator.choice(choices)
        references, predictions = (np.array(side).astype(dtype) for side in zip(*cases, strict=True))
        whole = outcome_of(references, predictions, options)
        assert whole == outcome_of(list(references), list(predictions), options), (usual, rare, dtype, options)


def test_a_one_hot_case_is_refused_anywhere_in_a_batch_of_volumes():
    volumes = np.array([np.ones((5, 8, 8), "u1"), np.moveaxis(np.eye(5, dtype="u1")[blobs(0, (8, 8), 4)], -1, 0)])
    with pytest.raises(segscore.InputError, match="looks like channels"):
        segscore.Accumulator(metrics="dice").update(volumes, volumes)
