"""What a loader is told, and what it gives where a mask has a further axis."""

from typing import Any, NamedTuple

from segscore.errors import InputError
from segscore.masks.grid import Grid
from segscore.masks.mask import Origin


class Request(NamedTuple):
    threshold: float | None = None
    is_reference: bool = False  # so whole numbers among probabilities are kept: they may be void
    channels: str | None = None
    channel_axis: int | None = None  # of an array; a file names its own
    has_nodata: bool = False  # whose mark is kept too


PLAIN = Request()


class Stack(NamedTuple):
    """Voxels whose first axis is no depth."""

    voxels: Any  # an array or a tensor
    grid: Grid  # of the other axes
    origin: Origin
    as_volume: Any = None  # an array of three axes may be one after all; this then gives it
    source: str = "the array"
    is_axis_assumed: bool = False  # neither a header nor the user said that the channels come first


def require_channels(request: Request, length: int, what: str = "channels or frames") -> None:
    """Call this before reading the voxels of a file with a further axis."""
    if request.channels is None:
        raise InputError(
            f"it has an axis of {length} {what}, and a mask has 2 or 3 axes. Give `--channels argmax` if they are "
            "class scores or one-hot, `--channels labels` if they are masks that may overlap, or `--channels frames` "
            "to score each as a case"
        )
