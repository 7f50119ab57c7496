"""The intermediates of one pair and one sheet of labels. Each is made when a metric first needs it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from segscore.arrays import Bools, Floats, Ints
from segscore.catalogue.intermediates import (
    Bands,
    Centres,
    Contacts,
    Distances,
    Lesions,
    Matches,
    Outlines,
    Skeletons,
    Topology,
)
from segscore.errors import InputError, UsageError
from segscore.kernels.components import measure
from segscore.kernels.counts import Overlaps, runs_of
from segscore.kernels.surfaces import Surface, trace_surface
from segscore.masks.padding import Padded, pad
from segscore.masks.runs import Lookup, Runs, overlay
from segscore.metrics.bands import measure_bands
from segscore.metrics.distances import measure_distances
from segscore.metrics.lesions import ScoredLesions, score_lesions
from segscore.metrics.objects import Numbered, Objects, Sides, by_places, find_contacts, match_objects, overlaps
from segscore.metrics.outlines import measure_outlines
from segscore.metrics.skeletons import skeleton_shares
from segscore.metrics.topology import betti_numbers
from segscore.options.stages import Scoring
from segscore.pairing.label_set import WHITE, Sheet
from segscore.pairing.pair import Pair, slice_axis
from segscore.parallel import Workers
from segscore.table.parts import Label
from segscore.table.scores import IN_BOTH, MISSED

Made = TypeVar("Made")
REFERENCE, PREDICTION = SIDES = (0, 1)
_THREADED_RUNS = 5_000
_OUTSIDE = -(2**63)  # a value of no label

# The surfaces of references, kept from one model to the next.
SurfaceCache = dict[tuple[int, bytes, bytes], tuple[Runs, Surface]]


def visible_runs(pair: Pair, ignored: Lookup, workers: Workers) -> list[Runs]:
    """Both masks' runs, with what is ignored outside every label."""
    reference, prediction = runs_of(pair.reference, pair.prediction, workers)
    may_hold_ignored = ignored.keys.size > 1 or pair.reference.origin.has_no_data  # NO_DATA is always among them
    if not may_hold_ignored or not ignored(reference.values).any():
        return [reference, prediction]
    cut = overlay(reference, prediction)
    is_ignored = ignored(cut[REFERENCE].values) > 0
    return [side.with_values(np.where(is_ignored, _OUTSIDE, side.values)) for side in cut]


class Evidence:
    """Arrays here have an entry per label of the sheet, and a last one for a label in neither mask."""

    def __init__(
        self,
        pair: Pair,
        runs: Sequence[Runs],
        counted: Overlaps,
        labels: Sequence[Label],
        sheet: Sheet,
        presence: Ints,
        scoring: Scoring,
        workers: Workers,
        surfaces: SurfaceCache | None,
    ) -> None:
        self._pair, self._runs, self._overlaps, self._labels, self._sheet = pair, runs, counted, labels, sheet
        self._scoring, self._workers, self._surfaces = scoring, workers, surfaces
        self._in_reference: Bools = presence & MISSED > 0
        self._in_both: Bools = presence == IN_BOTH
        self._side_workers = workers.for_work(runs[0].ends.size + runs[1].ends.size, _THREADED_RUNS)
        self._made: dict[type, Any] = {}  # functools.cached_property would share one lock among all threads

    def get(self, kind: type[Made]) -> Made:
        if kind not in self._made:
            self._made[kind] = _MAKERS[kind](self)
        return cast(Made, self._made[kind])

    def _padded(self, side: int, codes: Lookup, margin: int = 1) -> Padded:
        ends, values = self._runs[side]
        return pad(Runs(ends, codes(values)), self._pair.frame.shape, margin)

    def _both(self, margin: int = 1) -> tuple[Padded, Padded]:
        return self._padded(REFERENCE, self._sheet.codes, margin), self._padded(PREDICTION, self._sheet.codes, margin)

    def _distances(self) -> Distances:
        reference, prediction = self._side_workers.map(self._surface, SIDES)
        spacing, convention = self._pair.frame.spacing, self._scoring.convention
        return measure_distances((reference, prediction), spacing, convention, self._workers, self._tolerances())

    def _surface(self, side: int) -> Surface:
        """Only the wanted labels are numbered, so the reference's surface is the same for every model."""
        wanted = self._in_reference if side == REFERENCE else self._in_both
        numbers = np.append(0, wanted).cumsum()
        keys, codes = self._sheet.codes
        is_wanted = wanted[codes - 1]
        lookup = Lookup(keys[is_wanted], numbers[codes[is_wanted]])
        cache = self._surfaces if side == REFERENCE and self._surfaces is not None else {}
        runs = self._pair.reference.runs  # the cache holds them, so their id stays theirs
        key = id(runs), lookup.keys.tobytes(), lookup.codes.tobytes()
        if key not in cache:
            of_cells = self._scoring.convention == "deepmind"
            cache[key] = runs, trace_surface(self._padded(side, lookup), int(numbers[-1]), of_cells=of_cells)
        surface = cache[key][1]
        return Surface(surface.offsets[numbers], surface.points, surface.corners)

    def _tolerances(self) -> Callable[[], Floats]:
        """Gives the run's tolerance for each label in both masks. It does not hold on to this evidence."""
        given, in_both = self._scoring.tolerance or {"": 0.0}, self._in_both
        labels, columns = self._labels, self._sheet.columns

        def by_label() -> Floats:
            tolerances = np.zeros(in_both.size)
            for place in np.flatnonzero(in_both).tolist():
                label = labels[columns[place]]
                spellings = [label.key, *(() if label.is_region else label.values), ""]
                known = [str(spelling) for spelling in spellings if str(spelling) in given]
                if not known:
                    raise UsageError(
                        f"`--tolerance` has no distance for the label {label.key}; "
                        f"add {label.key}=MM, or one for all others"
                    )
                tolerances[place] = given[known[0]]
            return tolerances

        return by_label

    def _outlines(self) -> Outlines:
        sides = [Runs(ends, self._sheet.codes(values)) for ends, values in self._runs]
        frame = self._pair.frame
        axis = slice_axis(self._pair) if len(frame.shape) == 3 else 0
        return measure_outlines(sides, self._in_both.size, frame, axis, self._side_workers, self._tolerances())

    def _centres(self) -> Centres:
        return Centres(*((measure(side, self._in_both.size)[1] * self._pair.frame.spacing).T for side in self._both()))

    def _skeletons(self) -> Skeletons:
        return skeleton_shares(*self._both(), self._in_both, self._pair.frame.axes, self._workers)

    def _bands(self) -> Bands:
        return measure_bands(*self._both(), self._in_both.size)

    def _topology(self) -> Topology:
        numbers = self._side_workers.map(lambda side: betti_numbers(side, self._in_both.size), self._both())
        return Topology(*np.stack(numbers, axis=1))

    def _scored_lesions(self) -> ScoredLesions:
        both = self._both(margin=self._scoring.lesion_dilation + 1)
        return score_lesions(*both, self._in_both.size, self._pair.frame, self._scoring, self._workers)

    def _lesions(self) -> Lesions:
        scored = self.get(ScoredLesions)
        return Lesions(scored.dice, scored.hd95)

    def _objects(self) -> Objects:
        if self._scoring.instances == "lesions":
            return self.get(ScoredLesions).objects
        return match_objects(self.get(Sides), self.get(Contacts), self._scoring.match)

    def _sides(self) -> Sides:
        return Sides(*self._side_workers.map(self._numbered, SIDES))

    def _contacts(self) -> Contacts:
        reference, prediction = sides = self.get(Sides)
        if all(map(self._holds_ids, SIDES)):  # they have been counted already
            first = Lookup.numbering(reference.ids)(self._overlaps.reference)
            second = Lookup.numbering(prediction.ids)(self._overlaps.prediction)
            table = by_places(Overlaps(first, second, self._overlaps.voxels))
        else:
            table = overlaps(reference.padded, prediction.padded)
        return find_contacts(sides, table, self._in_both.size)

    def _holds_ids(self, side: int) -> bool:
        """Against ids, a binary mask's objects are its parts."""
        if self._scoring.instances != "ids":
            return False
        return not _is_binary(self._overlaps[side]) or _is_binary(self._overlaps[1 - side])

    def _numbered(self, side: int) -> Numbered:
        if not self._holds_ids(side):
            connectivity = self._scoring.connectivity or 26
            if connectivity in (4, 8) and len(self._pair.frame.shape) == 3:
                raise InputError(f"`--connectivity {connectivity}` is for 2D masks; a volume takes 6, 18 or 26")
            return Numbered.of_components(self._padded(side, self._sheet.codes), connectivity)
        mask = (self._pair.reference, self._pair.prediction)[side]
        if mask.overlaps:
            raise InputError(f"{mask.source}: its labels overlap, which `--instances ids` does not allow")
        every_id = self._sheet.codes.keys
        ids = every_id[np.isin(every_id, self._overlaps[side]) & (every_id != 0)]
        return Numbered.of(self._padded(side, Lookup.numbering(ids)), np.zeros(ids.size, np.int64), ids)

    def _matches(self) -> Matches:
        return self.get(Objects).matches(self._in_both.size, self._pair.frame.voxel_size)


def _is_binary(values: Ints) -> bool:
    highest = values.max(initial=0)
    return highest in (1, WHITE) and bool(np.isin(values, (0, highest)).all())


_MAKERS: dict[type, Callable[[Evidence], Any]] = {
    Distances: Evidence._distances,
    Outlines: Evidence._outlines,
    Centres: Evidence._centres,
    Skeletons: Evidence._skeletons,
    ScoredLesions: Evidence._scored_lesions,
    Lesions: Evidence._lesions,
    Bands: Evidence._bands,
    Topology: Evidence._topology,
    Sides: Evidence._sides,
    Contacts: Evidence._contacts,
    Objects: Evidence._objects,
    Matches: Evidence._matches,
}
