"""Run lists: a flat image as the places where its value changes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from segscore.arrays import Array, Ints, narrowed
from segscore.jit import kernel


class Runs(NamedTuple):
    """Run `n` holds `values[n]` from `ends[n - 1]` up to `ends[n]`; the last end is the image's size."""

    ends: Ints
    values: Ints

    @classmethod
    def filled(cls, size: int, value: int = 0) -> "Runs":
        return cls(np.array([size], np.int64), np.array([value], np.int64))

    @classmethod
    def of_strips(cls, starts: Ints, lengths: Ints, values: Ints | int, size: int) -> "Runs":
        """An image of zeros with the given stretches, which are in order and do not overlap."""
        ends, all_values = np.full(2 * starts.size + 1, size), np.zeros(2 * starts.size + 1, np.int64)
        ends[:-1:2], ends[1::2], all_values[1::2] = starts, starts + lengths, values
        is_filled = np.diff(ends, prepend=0) > 0
        return cls(ends[is_filled], all_values[is_filled]).with_values(all_values[is_filled])

    @property
    def starts(self) -> Ints:
        return np.concatenate(((0,), self.ends[:-1]))

    @property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def with_values(self, values: Array) -> "Runs":
        """The same stretches with other values, equal neighbours joined."""
        last = np.append(values[1:] != values[:-1], True)
        if last.all():
            return Runs(self.ends, values.astype(np.int64, copy=False))
        last = np.flatnonzero(last)  # taking is faster than masking
        return Runs(self.ends.take(last), values.take(last).astype(np.int64, copy=False))

    def at(self, positions: Ints) -> Ints:
        return self.values[np.searchsorted(self.ends, positions, side="right")]

    def decoded(self) -> Array:
        """The flat image, in the narrowest type that holds it."""
        return np.repeat(narrowed(self.values), self.lengths)


class Lookup(NamedTuple):
    """A map from sorted `keys` to `codes`. Any other value has the code 0."""

    keys: Ints
    codes: Ints

    @classmethod
    def of(cls, mapping: Mapping[int, int]) -> "Lookup":
        keys = sorted(mapping)
        return cls(np.array(keys, np.int64), np.array([mapping[key] for key in keys], np.int64))

    @classmethod
    def numbering(cls, keys: Ints | list[int]) -> "Lookup":
        """Number sorted keys from 1."""
        return cls(np.asarray(keys, np.int64), np.arange(1, len(keys) + 1))

    def __call__(self, values: Ints) -> Ints:
        return _look_up(values, self.keys, self.codes)


@kernel
def _look_up(values: Ints, keys: Ints, codes: Ints) -> Ints:
    if keys.size == 0:
        return np.zeros(values.size, np.int64)
    found = np.empty(values.size, np.int64)
    if keys[0] >= 0 and keys[-1] < values.size + 256:
        by_value, beyond = np.zeros(keys[-1] + 2, np.int64), np.uint64(keys[-1] + 1)
        for index in range(keys.size):
            by_value[keys[index]] = codes[index]
        for index in range(values.size):
            found[index] = by_value[min(np.uint64(values[index]), beyond)]  # a negative value wraps far beyond
        return found
    for index in range(values.size):
        low, remaining = 0, keys.size
        while remaining > 1:
            half = remaining // 2
            low += half * (keys[low + half] <= values[index])
            remaining -= half
        found[index] = codes[low] if keys[low] == values[index] else 0
    return found


def overlay(first: Runs, second: Runs) -> tuple[Runs, Runs]:
    """Both run lists, cut at each other's ends."""
    cut = np.empty((3, first.ends.size + second.ends.size), np.int64)
    ends, first_values, second_values = cut[:, : _overlay(*first, *second, cut)]
    return Runs(ends, first_values), Runs(ends, second_values)


@kernel
def _overlay(first_ends: Ints, first_values: Ints, second_ends: Ints, second_values: Ints, cut: Ints) -> int:
    first = second = count = np.uint64(0)
    while first < np.uint64(first_ends.size):
        first_end, second_end = first_ends[first], second_ends[second]
        cut[0, count] = min(first_end, second_end)
        cut[1, count], cut[2, count] = first_values[first], second_values[second]
        count += np.uint64(1)
        first += np.uint64(first_end <= second_end)
        second += np.uint64(second_end <= first_end)
    return int(np.int64(count))
