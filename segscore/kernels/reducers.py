"""Sums and percentiles of each label's distances. Point `n` weighs `areas[kinds[n]]`."""

import numpy as np

from segscore.arrays import Bytes, Floats, Ints
from segscore.jit import kernel

_BUCKETS = 256


@kernel
def totals(offsets: Ints, distances: Floats, kinds: Bytes, areas: Floats, tolerances: Floats) -> Floats:
    """Rows of the area, the area times distance, the area within tolerance and the largest distance."""
    found = np.empty((4, tolerances.size))
    for label in range(tolerances.size):
        area = moment = within = largest = 0.0
        for point in range(np.uint64(offsets[label]), np.uint64(offsets[label + 1])):
            distance, weight = distances[point], areas[kinds[point]]
            area += weight
            moment += weight * distance
            within += weight if distance <= tolerances[label] else 0.0
            largest = max(largest, distance)
        found[0, label], found[1, label], found[2, label], found[3, label] = area, moment, within, largest
    return found


@kernel
def first_reaching(offsets: Ints, distances: Floats, kinds: Bytes, areas: Floats, wanted: Floats) -> Floats:
    """For each label, the smallest distance at which its cumulative weight reaches what is wanted.

    A histogram finds the bucket that holds it, and that bucket alone is looked at again.
    """
    found = np.zeros(wanted.size)
    histogram = np.empty(_BUCKETS + 1)
    kept_distances, kept_kinds = np.empty(distances.size), np.empty(distances.size, np.uint8)
    for label in range(wanted.size):
        # Most points of a good prediction are at 0, so those are set aside first.
        needed, kept = wanted[label], 0
        for point in range(np.uint64(offsets[label]), np.uint64(offsets[label + 1])):
            kept_distances[kept], kept_kinds[kept] = distances[point], kinds[point]
            kept += distances[point] > 0
            needed -= areas[kinds[point]] * (distances[point] == 0)
        while kept and needed > 0:
            low = high = kept_distances[0]
            for index in range(kept):
                low, high = min(low, kept_distances[index]), max(high, kept_distances[index])
            if low == high:
                found[label] = low
                break
            scale = _BUCKETS / (high - low)
            for bucket in range(histogram.size):
                histogram[bucket] = 0
            for index in range(kept):
                histogram[np.uint64(int((kept_distances[index] - low) * scale))] += areas[kept_kinds[index]]
            bucket, last = 0, int((high - low) * scale)
            while bucket < last and histogram[bucket] < needed:
                needed -= histogram[bucket]
                bucket += 1
            candidates, kept = kept, 0
            for index in range(candidates):
                if int((kept_distances[index] - low) * scale) == bucket:
                    kept_distances[kept], kept_kinds[kept] = kept_distances[index], kept_kinds[index]
                    kept += 1
    return found
