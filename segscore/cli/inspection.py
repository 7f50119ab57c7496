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
from segscore.render.document import Cell, Document, TextTable, cells, number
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
    rows = []
    for case, own in zip(cases.cases[:MOST_LABELS], metadata, strict=False):
        files = shown(case.reference, folders[0]), shown(case.predictions[0], folders[1])
        rows.append(cells(case.name, *files, *(own.get(column, "") for column in columns)))
    missing = cases.skipped[0]
    title = f"{counted(len(cases.cases) - len(missing), 'case')} of {len(cases.cases):,} pair"
    caption = f"The first {len(rows)}." if len(rows) < len(cases.cases) else ""
    header = ["Case", "Reference", "Prediction", *columns]
    document: Document = [TextTable(title, header, rows, caption, name_columns=len(header))]
    if missing:
        document.append(f"No prediction for {listing(missing, 20)}.")
    return [*document, *cases.notes[0]]


def inspection_document(mask: Mask) -> Document:
    origin, grid = mask.origin, mask.grid
    traits = {
        "palette indices": origin.palette,
        "equal RGB channels": origin.rgb == "grey",
        "RGB colours": origin.rgb == "colour",
        "lossy compression": origin.lossy,
        "overlapping labels": mask.overlaps,
    }
    facts = [f"{origin.kind} with {counted(len(mask.labels), 'label')}"]
    facts += [name for name, holds in traits.items() if holds]
    document: Document = [f"{mask.source}: {', '.join(facts)}", str(grid) if grid.spacing else f"{grid}, no spacing"]
    if origin.note:
        document.append(f"Note: {origin.note}.")
    if grid.affine is not None:
        rows = []
        for axis, row in zip("RAS", grid.affine.tolist(), strict=False):
            rows.append(cells(axis, *(f"{value + 0:.6g}" for value in row)))
        document.append(TextTable("Affine, from indices to mm", ["", "i", "j", "k", "origin"], rows))
    return [*document, _labels_table(mask)]


def _labels_table(mask: Mask) -> TextTable:
    sizes = mask.sizes()
    if mask.origin.named_by == "dicom":  # its empty structures too
        sizes = dict.fromkeys(mask.names, 0) | sizes
    values = sorted(sizes)[:MOST_LABELS]
    columns = {"Value": cells(*values)}
    if mask.names:
        columns["Name"] = [Cell(mask.names.get(value, "")) for value in values]
    name_columns = len(columns)
    columns["Voxels"] = [Cell(f"{sizes[value]:,}") for value in values]
    steps = [step for step, length in zip(mask.spacing or (), mask.shape, strict=False) if length > 1]
    if steps:
        in_mm = [Cell(number(sizes[value] * math.prod(steps), METRICS["reference_volume"])) for value in values]
        columns["mm³" if len(steps) > 2 else "mm²"] = in_mm
    caption = f"And {len(sizes) - MOST_LABELS:,} more." if len(sizes) > MOST_LABELS else ""
    return TextTable("Labels", list(columns), list(zip(*columns.values(), strict=True)), caption, name_columns)
