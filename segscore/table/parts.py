"""What a ScoreTable is made of, beside its planes of values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Bools, Ints, expand, joined_records, offsets_of
from segscore.options.labels import Key
from segscore.wording import natural_order

CASES_AT_ONCE = 1000
# `outline` is a checksum of the reference. It is comparable between references with the same, non-zero `storage`.
FACTS = np.dtype(
    [
        ("voxels", "i8"),
        ("voxel_size", "f8"),
        ("axes", "u1"),
        ("in_mm", "?"),
        ("storage", "u4"),
        ("outline", "u4"),
    ]
)
CONFUSION = np.dtype([("reference", "i4"), ("prediction", "i4"), ("voxels", "i8")])
OBJECTS = np.dtype(
    [
        ("label", "i4"),
        ("is_predicted", "?"),
        ("id", "i8"),
        ("voxels", "i8"),
        ("i", "f8"),
        ("j", "f8"),
        ("k", "f8"),
        ("is_matched", "?"),
        ("partner", "i8"),
        ("iou", "f8"),
    ]
)


class Label(NamedTuple):
    """What is scored as one."""

    key: Key
    values: tuple[int, ...] = ()  # none where only a name identifies it
    is_region: bool = False


class VoxelClass(NamedTuple):
    """What a voxel can be: a row and a column of the confusion matrix."""

    key: Key
    value: int | None
    labels: tuple[Key, ...]  # those that hold it
    is_overlap: bool = False  # it stands for several of a mask's own labels at once


class PerCase(NamedTuple):
    """Records of which case `n` has those from `offsets[n]` up to `offsets[n + 1]`."""

    offsets: Ints
    records: Array

    @classmethod
    def joined(cls, parts: Sequence["PerCase"]) -> "PerCase":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(offsets_of(lengths), joined_records([part.records for part in parts]))

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def cases(self) -> Ints:
        """The case of each record."""
        return np.repeat(np.arange(self.offsets.size - 1), self.lengths)

    def of_cases(self, rows: Ints) -> "PerCase":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets, starts = offsets_of(lengths), self.offsets[rows]
        records = np.empty(offsets[-1], self.records.dtype)
        for first in range(0, rows.size, CASES_AT_ONCE):
            last = min(first + CASES_AT_ONCE, rows.size)
            records[offsets[first] : offsets[last]] = self.records[expand(starts[first:last], lengths[first:last])]
        return PerCase(offsets, records)

    def in_parts(self) -> Iterator["PerCase"]:
        """Views of a few cases each, so that work on all of them needs little memory."""
        for first in range(0, self.offsets.size - 1, CASES_AT_ONCE):
            offsets = self.offsets[first : first + CASES_AT_ONCE + 1]
            yield PerCase(offsets - offsets[0], self.records[offsets[0] : offsets[-1]])

    def where(self, keep: Bools) -> "PerCase":
        return PerCase(offsets_of(keep)[self.offsets], self.records[keep])


def merged_confusion(confusion: PerCase, cases: Ints | None = None) -> PerCase:
    """Each pair of classes once per case, in order. `cases` moves each record to another case."""
    records, is_unmoved = confusion.records, cases is None
    cases = confusion.cases if cases is None else cases
    side = int(max(records["reference"].max(initial=0), records["prediction"].max(initial=0))) + 1
    cells = (cases * side + records["reference"]) * side + records["prediction"]
    if is_unmoved and (cells[1:] > cells[:-1]).all():  # as arrays are counted
        return confusion
    order = np.argsort(cells, kind="stable")
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    merged = records[order[firsts]]
    merged["voxels"] = np.add.reduceat(records["voxels"][order], firsts)
    lengths = np.bincount(cases[order[firsts]], minlength=confusion.offsets.size - 1)
    return PerCase(offsets_of(lengths), merged)


def sort_key(key: Key, values: Iterable[int | None]) -> tuple[bool, int, tuple[list[str | int], str]]:
    """Labels and classes go by value. Those without one come last, by name."""
    known = [value for value in values if value is not None]
    name = natural_order(key) if isinstance(key, str) else ([], "")
    return not known, min(known, default=0), name
