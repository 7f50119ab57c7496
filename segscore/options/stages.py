"""Every option, by the stage that uses it. The command line and the Python calls are made from these classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from segscore.catalogue.intermediates import Lesions
from segscore.catalogue.metrics import DEFAULTS, AnyMetric, find_metric
from segscore.options import parsers
from segscore.options.case_lists import ListedCase, parse_cases
from segscore.options.declaring import declare, declare_choice
from segscore.options.globs import Glob, parse_glob
from segscore.options.groups import Grouping, parse_grouping
from segscore.options.label_files import parse_labels_or_file
from segscore.options.labels import PRESENT, LabelChoice
from segscore.options.maps import LabelMap, parse_map
from segscore.options.parsers import Gate
from segscore.options.presets import presets

WHAT, EMPTY, READING, FOLDERS, OBJECTS, SUMMARY, SCRIPTS = SECTIONS = (
    "What to score",
    "Distances and empty labels",
    "Reading masks",
    "Folders",
    "Objects and lesions",
    "Summaries and comparisons",
    "Scripts and clusters",
)


@dataclass(frozen=True)
class _WithPreset:
    preset: str | None = declare(
        WHAT,
        "NAME",
        parsers.word_or(tuple(presets())),
        f"A challenge's settings; other options win. One of {', '.join(presets())}.",
    )


@dataclass(frozen=True)
class _WithMissing:
    missing: str = declare_choice(
        FOLDERS,
        "error|miss|skip",
        "A prediction that is missing or damaged: refuse, score it as empty, or leave its case out of the means.",
        "error",
    )


@dataclass(frozen=True)
class _WithInstances:
    instances: str | None = declare_choice(
        OBJECTS,
        "ids|components|lesions",
        "Score objects: each value is one, each connected part of a label is, or each lesion by BraTS's rules.",
    )


@dataclass(frozen=True)
class Finding(_WithMissing):
    """Which files make up each case."""

    layout: str | None = declare_choice(
        FOLDERS, "cases|structures", "Each file is a case, or each subfolder is and its files are labels."
    )
    reference_glob: Glob | None = declare(
        FOLDERS,
        "GLOB",
        parse_glob,
        "Take only these reference files. {case} is the case's name, as in '{case}-seg.nii.gz', and any other "
        "{column} is metadata.",
    )
    prediction_glob: Glob | None = declare(FOLDERS, "GLOB", parse_glob, "The same for the predictions.")
    cases: tuple[ListedCase, ...] | None = declare(
        FOLDERS,
        "FILE",
        parse_cases,
        "The cases to score: a list of names, or a table with a case column, and perhaps reference, prediction, "
        "patient and metadata.",
    )
    valid: Any = declare(
        WHAT, "DIR|FILE", lambda masks: masks, "Masks that pair like predictions; only their non-zero voxels count."
    )
    images: Path | None = declare(
        FOLDERS, "DIR", Path, "The scans: the grid of DICOM masks, and the ground of the report's pictures."
    )


@dataclass(frozen=True)
class Reading(_WithPreset, _WithMissing, _WithInstances):
    """How two sources become two masks on one grid, with one set of labels."""

    labels: LabelChoice = declare(
        WHAT,
        "LABELS",
        parse_labels_or_file,
        "all (0 too), foreground (all as one), values as in 1,2,5-9, regions as in core=1+4,edema=2, "
        "a label file, or some of its labels as in lut.txt:liver,spleen. "
        "By default, every non-zero value in either mask.",
        PRESENT,
        repeatable=True,
    )
    ignore: tuple[int, ...] | None = declare(
        WHAT,
        "VALUES|none",
        parsers.ignored_values,
        "Voxels with these values in the reference count nowhere, as in 255 or 3,250-255. Repeatable.",
        repeatable=True,
    )
    reference_map: LabelMap | None = declare(
        READING,
        "MAP",
        parse_map,
        "The references' own numbering: 5=1,1=2; *=0 for the rest; +1; names as in kidney_right=Kidney_R; "
        "cityscapes; or that side's label file. Repeatable.",
        repeatable=True,
    )
    prediction_map: LabelMap | None = declare(
        READING, "MAP", parse_map, "The same for the predictions. Repeatable.", repeatable=True
    )
    spacing: tuple[float, ...] | None = declare(
        READING,
        "MM,MM[,MM]",
        parsers.spacing,
        "The voxel size in the order of the reference's axes; overrides headers.",
    )
    threshold: float | None = declare(
        READING,
        "T",
        parsers.number,
        "The predictions are probabilities: keep floats above T, 8-bit above 255 T and 16-bit above 65535 T.",
    )
    channels: str | None = declare_choice(
        READING,
        "argmax|labels|frames",
        "A further axis holds class scores, masks that may overlap (channel n is label n), or a case per frame.",
    )
    channel_axis: int | None = declare(
        READING, "AXIS", parsers.whole, "Where an array has that axis; by default first. Files name their own."
    )
    geometry: str = declare_choice(
        READING,
        "check|reference|resample",
        "Where grids differ: refuse, trust the voxel order, or map the prediction onto the reference's grid.",
        "check",
    )

    @cached_property
    def ignored(self) -> frozenset[int]:
        return frozenset() if self.ignore == () else frozenset([*self.labels.ignored, *(self.ignore or ())])

    @property
    def has_one_label(self) -> bool:
        """Whether all values form the one label `foreground`."""
        return self.labels.mode == "foreground" or self.instances == "ids"


@dataclass(frozen=True)
class Scoring(_WithInstances):
    """What is measured on a pair."""

    metrics: tuple[str, ...] = declare(
        WHAT,
        "NAME,...",
        parsers.metric_names,
        f"The metrics, or all that apply. By default {','.join(DEFAULTS)}. Repeatable.",
        (),
        repeatable=True,
    )
    tolerance: Mapping[str, float] | None = declare(
        EMPTY,
        "MM",
        parsers.tolerances,
        "For nsd, which it adds to the default metrics: 2, or liver=5,duct=1. Repeatable.",
        repeatable=True,
    )
    convention: str = declare_choice(
        EMPTY, "deepmind|monai|medpy", "Whose surfaces and percentiles to use.", "deepmind"
    )
    absent: str = declare_choice(EMPTY, "skip|best|worst", "The score of a label in neither mask.", "skip")
    empty_distance: float | str = declare(
        EMPTY,
        "diagonal|inf|skip|MM",
        parsers.word_or(("diagonal", "inf", "skip"), parsers.length),
        "The distance for a label in only one mask.",
        "diagonal",
    )
    match: float | str = declare(
        OBJECTS,
        "IOU|touch",
        parsers.word_or(
            ("touch",), parsers.bounded(parsers.number, lambda value: 0 < value <= 1, "above 0 and at most 1")
        ),
        "The least IoU at which two objects match, or touch: any shared voxel will do.",
        0.5,
    )
    connectivity: int | None = declare(
        OBJECTS,
        "26|18|6|8|4",
        parsers.bounded(parsers.whole, lambda value: value in (26, 18, 6, 8, 4), "26, 18 or 6, or in 2D 8 or 4"),
        "The neighbours that join voxels into one component. By default all: 26, or 8 in 2D.",
    )
    lesion_dilation: int = declare(
        OBJECTS,
        "K",
        parsers.bounded(parsers.whole, lambda value: 0 <= value <= 50, "from 0 to 50"),
        "How often the reference is dilated to join parts into one lesion.",
        3,
    )
    lesion_volume: float = declare(OBJECTS, "MM3", parsers.length, "Drop lesions of at most this size.", 50.0)

    @cached_property
    def has_lesions(self) -> bool:
        return self.instances == "lesions" or any(metric.needs is Lesions for metric in self.entries)

    @property
    def entries(self) -> list[AnyMetric]:
        """The metrics, as the catalogue has them."""
        return list(map(find_metric, self.metrics))


@dataclass(frozen=True)
class Summarising(_WithMissing):
    """What is concluded from a table of scores. These work on saved results too."""

    average: str = declare_choice(
        SUMMARY,
        "mean|pooled",
        "The average that leads the tables, ranks models and meets limits: over cases, or of their summed counts.",
        "mean",
    )
    group: Grouping | None = declare(
        SUMMARY,
        "PATTERN|FILE",
        parse_grouping,
        "Treat one patient's cases as one unit in intervals and tests: a regular expression that finds "
        "the patient in a case's name, or a table of case and patient.",
    )
    by: tuple[str, ...] = declare(
        SUMMARY,
        "COLUMN",
        parsers.column_names,
        "Also summarise each subgroup of this column of metadata. Repeatable.",
        (),
        repeatable=True,
    )
    baseline: str | None = declare(SUMMARY, "NAME", str, "Test the other models only against this one.")
    rank: str = declare_choice(
        SUMMARY,
        "mean|cases|wins",
        "Rank by the average, by the mean rank over cases and labels, or by the number of rivals beaten.",
        "mean",
    )
    fail_worse: tuple[Gate, ...] = declare(
        SCRIPTS,
        "METRIC[:LABEL]=X",
        parsers.gates,
        "Exit with 3 if a model is worse than the baseline by more. Repeatable.",
        (),
        repeatable=True,
    )
    fail_under: tuple[Gate, ...] = declare(
        SCRIPTS,
        "METRIC[:LABEL]=X",
        parsers.gates,
        "Exit with 3 if an average is lower. Repeatable.",
        (),
        repeatable=True,
    )
    fail_over: tuple[Gate, ...] = declare(
        SCRIPTS,
        "METRIC[:LABEL]=X",
        parsers.gates,
        "Exit with 3 if an average is higher. Repeatable.",
        (),
        repeatable=True,
    )

    @property
    def gates(self) -> tuple[Gate, ...]:
        return self.fail_under + self.fail_over + self.fail_worse


@dataclass(frozen=True)
class Running:
    """Where the work is done. These never change a result."""

    workers: int | None = declare(
        SCRIPTS,
        "N",
        parsers.bounded(parsers.whole, lambda value: 0 < value <= 4096, "from 1 to 4096"),
        "The cores to use; by default all. Never changes a result.",
    )
    scheduler: str | None = declare(SCRIPTS, "ADDRESS", str, "Run the cases on this Dask cluster.")
