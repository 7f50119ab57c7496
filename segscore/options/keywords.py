"""The options as keywords, for editors and type checkers. A test holds these in step with stages.py."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from segscore.arrays import Array

Path = str | os.PathLike[str]
Labels = Path | int | Iterable[Any] | Mapping[Any, Any]
LabelMap = Path | int | Sequence[Path] | Mapping[Any, int | str]
Limits = str | Sequence[str] | Mapping[str, float]
Preset = Literal[
    "brats2023-gli",
    "brats2023-ssa",
    "brats2023-ped",
    "brats2023-men",
    "brats2023-met",
    "kits23",
    "isles22",
    "autopet",
    "cityscapes",
    "voc",
    "ade20k",
]


class _Labels(TypedDict, total=False):
    labels: Labels | None
    workers: int | None


class _Reading(_Labels, total=False):
    preset: Preset | None
    ignore: int | str | Iterable[int | str] | None
    reference_map: LabelMap | None
    prediction_map: LabelMap | None
    spacing: str | Sequence[float] | Array | None
    threshold: float | None
    channels: Literal["argmax", "labels", "frames"] | None
    channel_axis: int | None
    geometry: Literal["check", "reference", "resample"] | None
    valid: Any


class _Missing(TypedDict, total=False):
    missing: Literal["error", "miss", "skip"] | None


class _Finding(_Missing, total=False):
    layout: Literal["cases", "structures"] | None
    reference_glob: str | None
    prediction_glob: str | None


class _Cases(TypedDict, total=False):
    cases: Path | Iterable[str] | Mapping[str, Mapping[str, Any]] | None


class _Metrics(TypedDict, total=False):
    metrics: str | Iterable[str] | None


class _Limits(TypedDict, total=False):
    average: Literal["mean", "pooled"] | None
    fail_under: Limits | None
    fail_over: Limits | None


class _Groups(TypedDict, total=False):
    group: Path | Mapping[Any, Any] | None


class _Subgroups(_Groups, total=False):
    by: str | Sequence[str] | None


class _Rivals(TypedDict, total=False):
    baseline: str | None
    rank: Literal["mean", "cases", "wins"] | None
    fail_worse: Limits | None


class DiceOptions(_Reading, total=False):
    absent: Literal["skip", "best", "worst"] | None
    instances: Literal["ids", "components", "lesions"] | None


class _Scoring(DiceOptions, _Metrics, _Limits, total=False):
    tolerance: float | str | Mapping[Any, float] | None
    convention: Literal["deepmind", "monai", "medpy"] | None
    empty_distance: float | Literal["diagonal", "inf", "skip"] | None
    match: float | Literal["touch"] | None
    connectivity: Literal[26, 18, 6, 8, 4] | None
    lesion_dilation: int | None
    lesion_volume: float | None


class PairOptions(_Scoring, _Finding, total=False):
    images: Path | None


class CountingOptions(_Reading, _Finding, _Cases, total=False):
    scheduler: str | None


class DatasetOptions(PairOptions, _Cases, _Subgroups, total=False):
    scheduler: str | None


class ComparingOptions(DatasetOptions, _Rivals, total=False):
    pass


class AccumulatingOptions(_Scoring, _Groups, total=False):
    pass


class ReopeningOptions(_Labels, _Metrics, _Missing, _Cases, _Limits, _Subgroups, _Rivals, total=False):
    pass
