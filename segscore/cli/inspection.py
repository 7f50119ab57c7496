"""A mask as it was read."""

import math

from segscore.catalogue.metrics import METRICS
from segscore.masks.mask import Mask
from segscore.render.document import Document, TextTable, cells, number
from segscore.render.score_tables import MOST_LABELS
from segscore.wording import counted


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
