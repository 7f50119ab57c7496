"""Choose each model's worst cases, label by label, read them again and draw them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from segscore.arrays import Array
from segscore.cases.scans import find_scans
from segscore.errors import InputError
from segscore.options.labels import Key
from segscore.pairing.pair import Pair, Shade
from segscore.pairing.reading import read_case
from segscore.parallel import SERIAL, Workers
from segscore.pictures import paints, slices
from segscore.pictures.originals import Originals
from segscore.pictures.scans import load_scan
from segscore.render.document import heading, number
from segscore.render.html.gallery import Gallery, Scene, Shot
from segscore.results.summary import Summary, worst_first
from segscore.scoring.plan import Plan
from segscore.table.scores import SPARE, SPURIOUS

_SCENES = 8  # in all, though each model gets at least one


class _Choice(NamedTuple):
    case: str
    label: Key
    model: str


def draw_worst(summaries: Mapping[str, Summary], originals: Mapping[str, Originals | None]) -> Gallery:
    on_disk = {model: own for model, own in originals.items() if own and own.cases}
    if not on_disk:
        return Gallery([], {}, [])
    painter = _Painter(summaries, on_disk)
    choices: dict[tuple[str, Key], _Choice] = {}
    for model in on_disk:
        for case, label in _worst_cells(summaries[model], max(1, _SCENES // len(on_disk))):
            choices.setdefault((case, label), _Choice(case, label, model))
    with Workers(painter.plan.settings.running.workers) as workers:
        scenes = workers.map(painter.scene, list(choices.values()))
    key = paints.OBJECT_KEY if painter.plan.scoring.instances else paints.VOXEL_KEY
    colours = {name: paints.COLOURS[kind] for name, kind in key.items()}
    return Gallery([scene for scene in scenes if scene], colours, sorted(painter.problems))


def _worst_cells(summary: Summary, most: int) -> list[tuple[str, Key]]:
    """Each label's worst case, then each one's second worst, and so on. Among equals, more wrong voxels are worse."""
    table, metric = summary.table, summary.main_metric
    assert table.counts is not None
    wrong, values = table.counts[1:, :, :SPARE].sum(axis=0), table.values_of(metric)
    rows, columns = np.nonzero((wrong > 0) | (bool(table.objects) & ~np.isnan(values) & (values != metric.best)))
    by_size = np.argsort(-wrong[rows, columns], kind="stable")
    order = by_size[worst_first(values[rows, columns][by_size], metric)]
    by_label = np.argsort(columns[order], kind="stable")
    turns = np.empty(order.size, np.int64)
    turns[by_label] = np.arange(order.size) - np.searchsorted(columns[order][by_label], columns[order][by_label])
    chosen = order[np.argsort(turns, kind="stable")[:most]]
    return [(table.cases[row], table.keys[column]) for row, column in zip(rows[chosen], columns[chosen], strict=True)]


class _Painter:
    def __init__(self, summaries: Mapping[str, Summary], originals: Mapping[str, Originals]) -> None:
        self._summaries, self._originals = summaries, originals
        self._cases, _, settings = next(iter(originals.values()))
        self.plan = Plan(settings)
        self.problems: set[str] = set()
        self._scans = None
        try:
            self._scans = find_scans(settings.finding.images, list(self._cases)) if settings.finding.images else None
        except InputError as error:  # the scores are worth more than the scans
            cause = error.message.replace(str(settings.finding.images), "the folder of `--images`")
            self.problems.add(f"No scans: {cause}")

    def scene(self, choice: _Choice) -> Scene | None:
        name = choice.case if choice.case in self._cases else choice.case.rpartition("#")[0]
        if name not in self._cases:
            return None
        by_model, pairs = read_case(self._cases[name], self.plan.reading, SERIAL), {}
        for model, own in self._originals.items():
            found = by_model[own.model]
            if isinstance(found, Exception):
                self.problems.add(f"No picture of {choice.case}: its files have changed since they were scored.")
                return None
            pairs[model] = self._as_scored([pair for pair in found if pair.name == choice.case], model)
        layers = {model: paints.layers_of(pair, choice.label, self.plan) for model, pair in pairs.items()}
        chooser = pairs[choice.model]
        alike = [model for model, pair in pairs.items() if pair.frame == chooser.frame]  # padding can differ
        view = slices.choose_view(chooser, layers[choice.model], [layer for model in alike for layer in layers[model]])
        scan, shots = self._scan(name, chooser), []
        for model, pair in pairs.items():
            own_view = view if model in alike else slices.choose_view(pair, layers[model], layers[model])
            address = slices.draw(pair, layers[model], own_view, scan if model in alike else None)
            shots.append(Shot(model, self._score(model, choice), address))
        return Scene(choice.case, str(choice.label), view.described(chooser), choice.model, shots)

    def _as_scored(self, readings: list[Pair], model: str) -> Pair:
        """A prediction of 0 and 1 has two readings, and the table shows which the run kept."""
        table = self._summaries[model].table
        is_empty = not (table.presence[table.cases.index(readings[0].name)] & SPURIOUS).any()
        return readings[-1] if readings[-1].shade is Shade.IF_FAINT and is_empty else readings[0]

    def _score(self, model: str, choice: _Choice) -> str:
        table, metric = self._summaries[model].table, self._summaries[model].main_metric
        value = np.nan
        if choice.label in table.keys:
            value = table.values_of(metric)[table.cases.index(choice.case), table.keys.index(choice.label)]
        return f"{heading(metric, table)} {number(value, metric)}"

    def _scan(self, case: str, pair: Pair) -> Array | None:
        if self._scans is None:
            return None
        linked = self._cases[case].scan
        try:
            if isinstance(linked, tuple) and len(linked) == 1:
                return load_scan(linked[0], pair)
            if case in self._scans:
                return load_scan(self._scans[case], pair)
            self.problems.add(f"There is no scan of {case}.")
        except InputError as error:
            self.problems.add(f"No scan under {case}: {error.message}")
        return None
