"""A mask as it was read, and two folders as they pair."""

import math
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, cast

from segscore.api.calls import load
from segscore.cases.case import Cases, Structures
from segscore.cases.finding import list_cases
from segscore.catalogue.metrics import METRICS
from segscore.cli.console import show, tell
from segscore.cli.job import FAILED, parse_typed
from segscore.errors import IncompleteWarning, InputError
from segscore.loaders.dicom.drawing import Drawing, NoGridError
from segscore.loaders.request import PLAIN
from segscore.loaders.sources import load_source, may_be_dicom
from segscore.masks.mask import Mask
from segscore.options.settings import make_settings
from segscore.render.document import Document, TextTable, cells, number
from segscore.render.score_tables import MOST_LABELS
from segscore.wording import counted, listing


def inspect_paths(paths: Sequence[str], options: Mapping[str, Any]) -> None:
    given = parse_typed(options)
    if len(paths) == 2 and all(map(os.path.isdir, paths)):
        settings = make_settings(given | {"missing": "skip"})
        cases = list_cases(paths[0], paths[1:], settings.finding, settings.reading)
        show(pairing_document(cases, paths))
        return
    status = 0
    for place, path in enumerate(paths):
        try:
            document = _file_document(path, given)
            show(["", *document] if place else document)
        except InputError as error:
            tell(f"Error: {error.message}")
            status = FAILED
    sys.exit(status)


def _file_document(path: str, given: Mapping[str, Any]) -> Document:
    like = given.get("images") if may_be_dicom(path) else None
    try:
        with warnings.catch_warnings(action="ignore", category=IncompleteWarning):  # the document has the note
            return inspection_document(load(path, like=like, threshold=given.get("threshold")))
    except NoGridError:  # its names are still worth seeing
        names = cast(Drawing, load_source(path, PLAIN)).names
    table = TextTable("Structures", ["Number", "Name"], [cells(*entry) for entry in names.items()], name_columns=2)
    return [f"{path}: contours with no grid. For their sizes, give --images with their series.", table]


def pairing_document(cases: Cases, folders: Sequence[str]) -> Document:
    def shown(source: Any, folder: str) -> str:
        if isinstance(source, Structures):
            return counted(len(source), "structure")
        return os.path.relpath(source, folder) if isinstance(source, str) else "none"

    metadata = [{**cases.metadata[0].get(case.name, {}), **case.metadata} for case in cases.cases]
    columns = list(dict.fromkeys(column for row in metadata for column in row))
    rows = [
        cells(case.name, shown(case.reference, folders[0]), shown(case.predictions[0], folders[1]))
        + cells(*(row.get(column, "") for column in columns))
        for case, row in zip(cases.cases[:MOST_LABELS], metadata, strict=False)
    ]
    missing = cases.skipped[0]
    title = f"{counted(len(cases.cases) - len(missing), 'case')} of {len(cases.cases):,} pair"
    caption = f"The first {len(rows)}." if len(rows) < len(cases.cases) else ""
    table = TextTable(
        title, ["Case", "Reference", "Prediction", *columns], rows, caption, name_columns=3 + len(columns)
    )
    return [table, *([f"No prediction for {listing(missing, 20)}."] if missing else []), *cases.notes[0]]


def inspection_document(mask: Mask) -> Document:
    origin, grid, sizes = mask.origin, mask.grid, mask.sizes()
    traits = {
        "palette indices": origin.palette,
        "equal RGB channels": origin.rgb == "grey",
        "RGB colours": origin.rgb == "colour",
        "lossy compression": origin.lossy,
        "overlapping labels": mask.overlaps,
    }
    facts = [
        f"{origin.kind} with {counted(len(mask.labels), 'label')}",
        *(name for name, holds in traits.items() if holds),
    ]
    document: Document = [f"{mask.source}: {', '.join(facts)}", f"{grid}{'' if grid.spacing else ', no spacing'}"]
    if origin.note:
        document.append(f"Note: {origin.note}.")
    if origin.named_by == "dicom":
        sizes = dict(sorted((dict.fromkeys(mask.names, 0) | sizes).items()))
    if grid.affine is not None:
        rows = [
            cells(axis, *(f"{value + 0:.6g}" for value in row))
            for axis, row in zip("RAS", grid.affine.tolist(), strict=False)
        ]
        document.append(TextTable("Affine, from indices to mm", ["", "i", "j", "k", "origin"], rows))

    steps = [step for step, length in zip(grid.spacing or (), grid.shape, strict=False) if length > 1]
    header = ["Value", *(["Name"] if mask.names else []), "Voxels", *([f"mm{'²³'[len(steps) > 2]}"] if steps else [])]
    rows = [
        cells(value, *([mask.names.get(value, "")] if mask.names else []), f"{size:,}")
        + cells(*([number(size * math.prod(steps), METRICS["reference_volume"])] if steps else []))
        for value, size in list(sizes.items())[:MOST_LABELS]
    ]
    caption = f"And {len(sizes) - MOST_LABELS:,} more." if len(sizes) > MOST_LABELS else ""
    return [*document, TextTable("Labels", header, rows, caption, name_columns=1 + bool(mask.names))]
