"""The conventions behind a run's numbers, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from segscore.catalogue.intermediates import Distances, Lesions
from segscore.catalogue.metrics import AnyMetric
from segscore.options.presets import headline
from segscore.render.document import heading, number, tolerance_of
from segscore.render.records import settings_record
from segscore.results.bootstrap import LEAST_UNITS, RESAMPLES
from segscore.results.contest import Contest
from segscore.results.summary import POOLED, Summary
from segscore.table.scores import ScoreTable
from segscore.wording import counted, listing

_CONVENTIONS = {
    "deepmind": "area-weighted surface elements; the larger of the two directed percentiles",
    "monai": "boundary voxels; the larger of the two directed percentiles",
    "medpy": "boundary voxels; the percentile of both directions pooled",
}
_PENALTIES = {"diagonal": "the image's diagonal", "inf": "an infinite distance", "skip": "no distance"}
_RANKINGS = {
    "mean": "their overall scores",
    "cases": "their mean rank over all cases and labels",
    "wins": "the number of rivals that they beat in a one-sided Wilcoxon signed-rank test (unadjusted p < 0.05)",
}
_OBJECTS = {"ids": "Each value was one object", "components": "Each connected part of a label was one object"}


def scope(summary: Summary, contest: Contest | None = None) -> str:
    """What a run covers: its cases, its labels and its convention."""
    table = summary.table
    tables = [one.table for one in contest.own.values()] if contest else [table]
    labels = {label.key: label for one in tables for label in one.labels}.values()
    has_zero = any(0 in label.values for label in labels)
    parts = [counted(len(table.cases), "case")]
    if table.repeats and not contest:
        parts.append(counted(len(table.repeats), "repeat"))
    parts.append(f"{counted(len(labels), 'label')} ({'with' if has_zero else 'without'} 0)")
    if ignored := _ignored(table):
        parts.append(f"ignoring {ignored}")
    if any(metric.needs is Distances for metric in table.metrics):
        parts.append(f"{table.settings['convention']} distances")
    if _has_lesions(table):
        parts.append(_lesion_rules(table))
    if not all(one.is_complete for one in tables):
        parts.append("INCOMPLETE")
    return ", ".join(parts)


def _has_lesions(table: ScoreTable) -> bool:
    return table.settings["instances"] == "lesions" or any(metric.needs is Lesions for metric in table.metrics)


def _lesion_rules(table: ScoreTable) -> str:
    """They can turn hundreds of small lesions into a few, which a reader must know."""
    rules = "lesions by the BraTS 2023 glioma rules"
    if (table.settings["lesion_dilation"], table.settings["lesion_volume"]) != (3, 50):
        rules = "lesions by the BraTS 2023 rules"
    if table.lesion_changes is None:
        return rules
    joined, dropped = table.lesion_changes.sum(axis=(1, 2)).tolist()
    return f"{rules} ({counted(joined, 'reference part')} joined to others, {counted(dropped, 'small lesion')} dropped)"


def _ignored(table: ScoreTable) -> str:
    ignore = table.settings["ignore"]
    if ignore in (None, "none"):
        return ""
    return listing(ignore) if isinstance(ignore, list) else str(ignore)


def penalty(table: ScoreTable) -> str:
    chosen = table.settings["empty_distance"]
    return _PENALTIES[chosen] if isinstance(chosen, str) else f"a distance of {chosen:g}"


def headline_scores(summary: Summary) -> str:
    """What the preset's challenge ranks by, or nothing."""
    table, scores = summary.table, []
    for name, own_name in headline(table.settings["preset"] or "").items():
        if name in table.settings["metrics"]:
            metric = table.metric(name)
            text = f"{summary.leading(metric)} {heading(metric, table)} {number(summary.overall(metric), metric)}"
            scores.append(f"{own_name} = {text}" if own_name and summary.leading(metric) == POOLED else text)
    return ", ".join(scores)


def methods(summary: Summary, contest: Contest | None = None) -> str:
    """A paragraph for a paper's methods section."""
    table = summary.table
    labels = contest.labels if contest else table.keys
    preset = f" with its {table.settings['preset']} preset" if table.settings["preset"] else ""
    named = counted(len(labels), "label")
    if len(labels) == 1:
        named = f"the label {labels[0]}"
    elif 1 < len(labels) <= 12:
        named = f"the labels {_in_words(labels)}"
    cases = counted(len(table.cases), "case")
    opening = f"Segmentations were scored with segscore {table.version}{preset} on {cases}, for {named}"
    sentences = [opening, *_on_reading(table), *_on_metrics(table), *_on_statistics(summary, contest)]
    return ". ".join(sentences) + "."


def _in_words(items: Sequence[object]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def _named(metric: AnyMetric, table: ScoreTable) -> str:
    name = f"{metric.in_prose} ({metric.title})" if metric.in_prose else f"{metric.title} ({metric.definition})"
    return f"{name} at a tolerance of {tolerance_of(metric, table, 30)}" if metric.has_tolerance else name


def used_settings(summary: Summary, contest: Contest | None) -> dict[str, Any]:
    """Those that had a bearing on this run."""
    table, settings = summary.table, settings_record(summary, in_contest=contest is not None)
    needs, has_objects = {metric.needs for metric in table.metrics}, settings["instances"] in _OBJECTS
    has_lesions = _has_lesions(table)
    is_used = {
        "convention": Distances in needs,
        "empty_distance": any(metric.is_penalised for metric in table.metrics),
        "tolerance": any(metric.has_tolerance and metric.tolerance is None for metric in table.metrics),
        "match": has_objects,
        "connectivity": settings["instances"] == "components",
        "lesion_dilation": has_lesions,
        "lesion_volume": has_lesions,
        "geometry": settings["geometry"] != "check",
        "missing": settings["missing"] != "error",
        "resamples": summary.units.max(initial=0) + 1 >= LEAST_UNITS,
    }
    is_used["seed"] = is_used["resamples"]
    return {name: value for name, value in settings.items() if value not in (None, []) and is_used.get(name, True)}


def _on_reading(table: ScoreTable) -> Iterator[str]:
    settings = table.settings
    if ignored := _ignored(table):
        yield f"Voxels with the value {ignored} in the reference were excluded"
    if settings["valid"]:
        yield "Only voxels inside each case's valid region were counted"
    if settings["threshold"] is not None:
        yield f"Soft masks were thresholded at {settings['threshold']:g}"
    if settings["geometry"] == "resample":
        yield "Predictions on another grid were resampled by nearest neighbour"


def _on_metrics(table: ScoreTable) -> Iterator[str]:
    settings, needs = table.settings, {metric.needs for metric in table.metrics}
    verb = "The metrics were" if len(table.metrics) > 1 else "The metric was"
    yield f"{verb} {_in_words([_named(metric, table) for metric in table.metrics])}"
    if Distances in needs:
        convention = settings["convention"]
        yield f"Surface distances follow the {convention} convention ({_CONVENTIONS[convention]})"
    if any(metric.is_penalised for metric in table.metrics):
        yield f"A label in only one mask was given {penalty(table)}"
    if settings["instances"] in _OBJECTS:
        objects = _OBJECTS[settings["instances"]]
        if settings["instances"] == "components":
            objects += f" ({settings['connectivity'] or 'full'} connectivity)"
        if settings["match"] == "touch":
            yield f"{objects}, and counted as matched if it shared a voxel with the other mask"
        else:
            yield f"{objects}, matched one to one at an IoU of at least {settings['match']:g}"
    if _has_lesions(table):
        yield (
            f"Lesions follow the BraTS 2023 rules, with {counted(settings['lesion_dilation'], 'dilation')} "
            f"and without lesions of at most {settings['lesion_volume']:g} mm³"
        )
    absent = "left out" if settings["absent"] == "skip" else f"given the {settings['absent']} value"
    yield f"A label in neither mask was {absent}"


def _on_statistics(summary: Summary, contest: Contest | None) -> Iterator[str]:
    table, unit = summary.table, "cases" if summary.patients is None else "patients"
    if table.repeats:
        yield "Each case got its mean over the repeated runs of a model"
    if POOLED in map(summary.leading, table.metrics):
        yield "Ratios were pooled per label from the counts of all cases, and then averaged over the labels"
    else:
        yield "Overall scores are the mean of the per-label means"
    if summary.units.max(initial=0) + 1 >= LEAST_UNITS:
        yield f"Intervals are 95% expanded percentile bootstrap intervals from {RESAMPLES:,} resamples of {unit}"
    if contest:
        yield f"Models were ranked by {_RANKINGS[contest.summarising.rank]}"
        baseline = f" with {contest.summarising.baseline}" if contest.summarising.baseline else ""
        tests = "two-sided Wilcoxon signed-rank tests with Holm's adjustment"
        yield f"Models were compared{baseline} over {unit} by {tests}"
        yield "Within a test, a label that only one of the two models falsely predicted was a win for the other"
