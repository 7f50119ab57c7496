"""torch tensors, through their methods alone: torch is never imported."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from segscore.errors import InputError
from segscore.loaders.arrays import bare_grid, bare_stack, from_array, memory_order
from segscore.loaders.request import Request, Stack
from segscore.loaders.values import encode_soft, rounded_labels
from segscore.masks.encoding import RunEncoder, integer_labels
from segscore.masks.grid import Grid
from segscore.masks.mask import Mask, Origin
from segscore.masks.runs import Runs

DEVICE_SLAB_ITEMS = 2**26  # large enough to hide launches; far below the 2**31 that nonzero can take
_FULL_SCALES = {"torch.uint8": 255, "torch.uint16": 65535}
_WIDE_UNSIGNED = {"torch.uint16": "int16", "torch.uint32": "int32", "torch.uint64": "int64"}  # CUDA cannot index these


def wait_for_devices(sources: Iterable[Any]) -> None:
    """Call this on the caller's thread. Other threads have streams of their own, and would read unfinished tensors."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        for device in {source.device for source in sources if getattr(source, "is_cuda", False)}:
            torch.cuda.current_stream(device).synchronize()


def plain(tensor: Any) -> Any:
    """The tensor without gradients, and without the metadata of MONAI's subclass."""
    if tensor.is_nested or tensor.is_quantized or tensor.is_meta:
        raise InputError("a nested, quantized or meta tensor is not a mask; give plain tensors")
    tensor = tensor.as_tensor() if hasattr(tensor, "as_tensor") else tensor
    return tensor.detach().to_dense()


def shares_numpy_memory(tensor: Any) -> bool:
    is_half_precision = tensor.is_floating_point() and tensor.element_size() < 4
    return bool(tensor.device.type == "cpu" and not is_half_precision)


def convert(source: Any, request: Request) -> Mask | Stack:
    tensor = plain(source)
    loaded = from_array(tensor.numpy(), request) if shares_numpy_memory(tensor) else on_device(tensor, request)
    return _placed(loaded, np.asarray(source.affine.cpu(), np.float64)) if hasattr(source, "affine") else loaded


def _placed(loaded: Mask | Stack, affine: Any) -> Mask | Stack:
    """By a MetaTensor's affine, which is to RAS, and 3×3 for some 2D images."""
    if affine.shape == (3, 3):
        affine = np.insert(np.insert(affine, 2, 0, axis=0), 2, (0, 0, 1, 0), axis=1)
    if affine.shape != (4, 4):
        raise InputError("it has the affines of a whole batch; score batches with segscore.Accumulator")
    grid, origin = Grid.placed(loaded.grid.shape, affine), loaded.origin._replace(may_be_channels=False)
    if isinstance(loaded, Mask):
        return replace(loaded, grid=grid, origin=origin)
    as_volume = loaded.as_volume
    return loaded._replace(grid=grid, as_volume=as_volume and (lambda: _placed(as_volume(), affine)))


def on_device(tensor: Any, request: Request) -> Mask | Stack:
    scale = _FULL_SCALES.get(str(tensor.dtype), 0)
    if request.channels and tensor.ndim > 2:
        single = request._replace(channels=None)
        return bare_stack(
            tensor, type(tensor).movedim, Origin("array", scale), request, lambda: on_device(tensor, single)
        )
    grid, origin = bare_grid(tuple(tensor.shape), scale)
    tensor = tensor.reshape(grid.shape)
    order = memory_order(tensor.stride())
    return Mask(grid, order, encode_on_device(tensor.permute(order), request), origin)


def encode_on_device(tensor: Any, request: Request) -> Runs:
    """Threshold and find runs where the tensor is, and copy only the runs."""
    if tensor.is_complex():
        raise InputError("its values are complex; a mask holds booleans, integers or floats")
    if tensor.is_floating_point() and request.threshold is not None:
        return encode_soft(_slabs(tensor), request, _add_runs)
    encoder = RunEncoder(rounded_labels if tensor.is_floating_point() else integer_labels)
    for slab in _slabs(tensor):
        _add_runs(encoder, slab)
    return encoder.finish()


def _slabs(tensor: Any) -> Iterator[Any]:
    step = DEVICE_SLAB_ITEMS // tensor[0].numel()
    if step:
        yield from (slab.reshape(-1) for slab in tensor.split(step))
    else:
        for part in tensor:
            yield from _slabs(part)


def _add_runs(encoder: RunEncoder, flat: Any) -> None:
    signed = _WIDE_UNSIGNED.get(str(flat.dtype))
    bits = flat.view(getattr(sys.modules["torch"], signed)) if signed else flat
    changes = (bits[1:] != bits[:-1]).nonzero()[:, 0]
    starts = changes.new_zeros(len(changes) + 1)
    starts[1:] = changes + 1
    values = bits[starts].cpu()
    values = (values.double() if values.is_floating_point() else values).numpy()
    encoder.add_runs(starts.cpu().numpy(), values.view(f"u{values.itemsize}") if signed else values, len(flat))
