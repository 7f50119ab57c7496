"""Choose the worst cases, read them again and draw them."""

from collections.abc import Mapping

import numpy as np

from segscore.errors import InputError
from segscore.pairing.reading import read_case
from segscore.parallel import SERIAL
from segscore.pictures import slices
from segscore.pictures.originals import Originals
from segscore.pictures.scans import find_scans, load_scan
from segscore.render.document import number
from segscore.render.html.gallery import Gallery, Shot
from segscore.results.summary import Summary, worst_first
from segscore.scoring.plan import Plan


def draw_worst(summaries: Mapping[str, Summary], originals: Mapping[str, Originals | None]) -> Gallery:
    known = {model: own for model, own in originals.items() if own and own.cases}
    first, gallery = next(iter(summaries.values())), Gallery([], slices.KINDS, [])
    if not known:
        return gallery
    metric, (cases, _, settings) = first.main_metric, next(iter(known.values()))
    means = {model: summary.image_means(metric) for model, summary in summaries.items()}
    try:
        scans = find_scans(settings.finding.images, first.table.cases) if settings.finding.images else {}
    except InputError as error:
        scans = {}
        gallery.problems.append(f"No scans: {error.message}")
    for row in worst_first(np.mean(list(means.values()), axis=0), metric)[: 8 if len(summaries) == 1 else 4]:
        name, shots = first.table.cases[row], []
        by_model = read_case(cases[name], settings.reading, SERIAL)
        for model, own in known.items():
            pairs = by_model[own.model]
            if isinstance(pairs, list):
                picture = slices.draw(
                    pairs[0], Plan(settings), load_scan(scans[name], pairs[0]) if name in scans else None
                )
                shots.append(Shot(name, model, f"{metric.title} {number(means[model][row], metric)}", *picture))
        gallery.rows.append(shots)
    return gallery
