"""What a user should know about a run that was not wrong enough to refuse."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from segscore.results.confusion import voxels_by_classes
from segscore.table.scores import ABSENT, SPARE, ScoreTable
from segscore.wording import counted, listing

_HANDFUL = 20  # voxels; fewer can be mostly wrong by chance


def notes(table: ScoreTable) -> list[str]:
    found = list(table.notes)
    if table.gaps.skipped:
        found.append(f"Left out for lack of a prediction: {listing(table.gaps.skipped)}.")
    if table.gaps.unfinished:
        found.append(f"Cut off before these were scored: {listing(table.gaps.unfinished, 5)}.")
    if table.counts is None:
        found.append(
            "Saved without counts. Score the masks again for the confusion matrix, the table of objects, the plots "
            "of sizes, the overall accuracy, and pooled scores of a part of the cases or their intervals."
        )
    if table.cases:
        found += [*_on_labels(table), *_on_swaps(table), *_on_predicted_values(table), *_on_units(table)]
    return found


def failure_messages(failures: Mapping[str, str]) -> list[str]:
    """One message for each cause, however many cases share it."""
    cases_by_cause: dict[str, list[str]] = {}
    for case, cause in failures.items():
        without_details = re.sub(r"\S*[\d/\\.]\S*[^\s.]", "", cause.replace(case, "0"))  # paths and numbers
        cases_by_cause.setdefault(re.sub(r"[\d,\s]+|and|more", "", without_details), []).append(case)
    messages = []
    for cases in cases_by_cause.values():
        if len(cases) == 1:
            messages.append(f"{cases[0]} failed: {failures[cases[0]]}")
        else:
            messages.append(f"{counted(len(cases), 'case')} failed ({listing(cases)}), as here: {failures[cases[0]]}")
    return messages


def by_model(remarks: Mapping[str, list[str]]) -> list[str]:
    """Each remark once if all models share it, else with its model's name."""
    named = []
    for model, own in remarks.items():
        for remark in own:
            is_shared = all(remark in others for others in remarks.values())
            named.append(remark if is_shared else f"{model}: {remark}")
    return list(dict.fromkeys(named))


def _on_labels(table: ScoreTable) -> Iterator[str]:
    is_absent = (table.presence[:, :SPARE] == ABSENT).all(axis=0)
    if is_absent.all():
        yield "No mask holds any of the labels." if table.labels else "The masks hold no labels."
    if isinstance(table.settings["labels"], Mapping) and is_absent.any():
        absent = [key for key, missing in zip(table.keys, is_absent, strict=True) if missing]
        yield f"Asked for, but in no mask: {listing(absent)}."
    if isinstance(table.settings["tolerance"], Mapping):
        known = {"", *map(str, table.keys), *(str(value) for label in table.labels for value in label.values)}
        unknown = [label for label in table.settings["tolerance"] if label not in known]
        if unknown:
            yield f"`--tolerance` names labels that were not scored: {listing(unknown)}."


def _on_swaps(table: ScoreTable) -> Iterator[str]:
    voxels: Counter[tuple[object, object]] = Counter()
    sizes: Counter[object] = Counter()
    for reference, prediction, count in voxels_by_classes(table):
        actual, predicted = table.classes[reference], table.classes[prediction]
        sizes[actual.key] += count
        are_labels = actual.labels and 0 not in (actual.key, predicted.key)
        if are_labels and actual.key != predicted.key and not (actual.is_overlap or predicted.is_overlap):
            voxels[actual.key, predicted.key] += count
    repeats = len(table.repeats) or 1
    swaps = [
        f"{actual} as {predicted} ({count / sizes[actual]:.0%}, {count // repeats:,} voxels)"
        for (actual, predicted), count in voxels.items()
        if 2 * count > sizes[actual] and count >= _HANDFUL * repeats
    ]
    if swaps:
        yield f"Mostly predicted as another label, so perhaps swapped: {listing(swaps, 12)}."


def _on_predicted_values(table: ScoreTable) -> Iterator[str]:
    ignore = table.settings["ignore"]
    ignored = set(ignore) if isinstance(ignore, list) else {ignore}
    unscored = [one.key for one in table.classes if not one.labels and one.key != 0]
    wrongly_ignored = [key for key in unscored if key in ignored]
    if wrongly_ignored:
        yield f"Predictions hold the ignored value {listing(wrongly_ignored)} where the reference has another."
    foreign = [key for key in unscored if key not in ignored]
    if foreign and table.settings["preset"]:
        yield f"The masks hold values that are not scored: {listing(foreign)}."


def _on_units(table: ScoreTable) -> Iterator[str]:
    if table.size_unit is None:
        unaveraged = [metric.name for metric in table.metrics if table.unit(metric) is None]
        means = f", and no means of {listing(unaveraged)}" if unaveraged else ""
        yield f"The cases differ in units (mm or pixels, 2D or 3D), so there are no pooled ratios{means}."
