"""The Mask: a grid and runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from segscore.arrays import Array, Bools, distinct
from segscore.errors import InputError, NotFoundError
from segscore.masks.encoding import encode, slabs
from segscore.masks.grid import Grid
from segscore.masks.runs import Lookup, Runs, overlay
from segscore.wording import listing

NO_DATA = -(2**62) - 1  # the value of a voxel that counts nowhere; far from any real label


class Origin(NamedTuple):
    """What pairing needs to know about how a mask was stored."""

    kind: Literal["array", "picture", "volume"] = "array"
    full_scale: int = 0  # 255 or 65535 for unsigned integers that may be levels of confidence
    lossy: bool = False
    palette: bytes | None = None  # R, G, B of each index
    gif: bool = False
    rgb: Literal["grey", "colour"] | None = None  # "colour" values are 0xRRGGBB
    has_only_names: bool = False  # the values are not the file's own
    named_by: Literal["segments", "files", "label file", "dicom"] = "segments"
    has_borrowed_names: bool = False  # from a DICOM mask whose numbers look like its values
    is_box: bool = False  # the format may store only a box around the labels
    scan: Grid | None = None  # that such a box was cut from, where the file says so
    is_flat: bool = False  # it had one axis
    may_be_channels: bool = False  # it has three axes, and does not say what they are
    channels: int = 0  # from which its labels were read
    zero_is_label: bool = False
    is_cut: bool = False  # the threshold has had its turn
    nodata: int | None = None  # the value that its header declares as such
    has_no_data: bool = False  # it holds NO_DATA
    note: str = ""  # what a reader of the results should know


@dataclass(eq=False, repr=False)
class Mask:
    """A label image, as `segscore.load` returns it.

    Examples
    --------
    >>> import segscore
    >>> mask = segscore.load([[0, 2, 2], [0, 0, 5]])
    >>> mask.labels, mask.shape
    ((2, 5), (2, 3))
    >>> mask.binary(2).tolist()
    [[False, True, True], [False, False, False]]
    """

    grid: Grid
    order: tuple[int, ...]  # the axes from slowest to fastest, as the runs follow them
    content: Runs | Array  # a caller's integer array stays flat voxels until runs are needed
    origin: Origin = field(default_factory=Origin)
    source: str = "the array"
    names: Mapping[int, str] = field(default_factory=dict)
    overlaps: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # values that stand for several

    @property
    def shape(self) -> tuple[int, ...]:
        return self.grid.shape

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """Millimetres per voxel along each axis, or None where the source has none."""
        return self.grid.spacing

    @property
    def labels(self) -> tuple[int, ...]:
        """The non-zero values that the mask holds, in order."""
        return tuple(label for label in self.sizes() if label)

    @property
    def runs(self) -> Runs:
        if not isinstance(self.content, Runs):
            self.content = encode(slabs(self.content))
        return self.content

    def values(self) -> list[int]:
        """The distinct values of the runs, in order."""
        return sorted(distinct(self.runs.values) - {NO_DATA})

    def sizes(self) -> dict[int, int]:
        """The number of voxels of each label, 0 included."""
        values, which = np.unique(self._known_values(), return_inverse=True)
        sizes: dict[int, int] = {}
        for value, size in zip(values.tolist(), np.bincount(which, self.runs.lengths).tolist(), strict=True):
            for label in self.overlaps.get(value, (value,)):
                sizes[label] = sizes.get(label, 0) + int(size)
        return dict(sorted(sizes.items()))

    def binary(self, label: int | str | None = None) -> Bools:
        """Where the mask has a label, given by value or name; with none, where it has any."""
        if label is None:
            inside = self._known_values() != 0
        else:
            wanted = self._value_of(label)
            shared = [value for value, labels in self.overlaps.items() if wanted in labels]
            inside = np.isin(self._known_values(), [wanted, *shared])
        return self._shaped(np.repeat(inside, self.runs.lengths))

    def relabelled(self, mapping: Mapping[int, int], **changes: Any) -> "Mask":
        """A copy with each value replaced. Values that the mapping lacks become 0."""
        lookup = Lookup.of({NO_DATA: NO_DATA, **mapping} if self.origin.has_no_data else mapping)
        runs = self.runs
        return replace(self, content=runs.with_values(lookup(runs.values)), **changes)

    def without(self, hidden: Runs) -> "Mask":
        """A copy with no data where `hidden` is not 0."""
        own, hiding = overlay(self.runs, hidden)
        runs = own.with_values(np.where(hiding.values, NO_DATA, own.values))
        return replace(self, content=runs, origin=self.origin._replace(has_no_data=True))

    def _known_values(self) -> Array:
        return np.where(self.runs.values == NO_DATA, 0, self.runs.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.overlaps:
            raise InputError(f"{self.source}: its labels overlap, so no one array holds them; use binary()")
        return np.asarray(self._shaped(self.runs.with_values(self._known_values()).decoded()), dtype)

    def __repr__(self) -> str:
        labels = listing(self.names.get(label, label) for label in self.labels)
        return f"<Mask: {self.grid}, labels {labels or 'none'}>"

    def _shaped(self, flat: Array) -> Array:
        return flat.reshape([self.shape[axis] for axis in self.order]).transpose(np.argsort(self.order))

    def _value_of(self, label: int | str) -> int:
        if not isinstance(label, str):
            return label
        values = [value for value, name in self.names.items() if name == label]
        if len(values) > 1:
            raise InputError(f"{self.source} has {len(values)} labels named {label!r}; give one of {listing(values)}")
        if not values:
            raise NotFoundError(f"{self.source} has no label named {label!r}")
        return values[0]


def c_order(axes: int) -> tuple[int, ...]:
    return tuple(range(axes))


def fortran_order(axes: int) -> tuple[int, ...]:
    return tuple(reversed(range(axes)))
