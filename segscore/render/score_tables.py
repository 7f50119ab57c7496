"""The tables of one model's scores."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from segscore.arrays import Array
from segscore.catalogue.metrics import AnyMetric
from segscore.options.labels import Key
from segscore.render.document import PENALTY_MARK, Cell, Document, TextTable, cells, heading, marked, number, span
from segscore.render.methods import headline_scores, penalty, scope
from segscore.results.confusion import Confusion, classification, voxels_by_classes
from segscore.results.summary import MEAN, POOLED, Summary, worst_first
from segscore.table.scores import ABSENT, MISSED, SPURIOUS

MOST_LABELS = 500  # rows that anyone would read; CSV and JSON have them all
_WORST_CASES = 5


def score_document(summary: Summary, *, worst: bool = True) -> Document:
    table = summary.table
    if summary.lacking:
        return [scope(summary), worst_table(summary), f"There are {summary.why_no_averages()}."]
    document: Document = [label_table(summary)]
    if len(table.cases) > 1 or table.repeats:
        document.append(overall_table(summary))
    document += subgroup_tables({"": summary})
    document += penalty_tables(summary)
    if worst and len(table.cases) > 1:
        document.append(worst_table(summary))
    if headline := headline_scores(summary):
        document.append(f"Headline of {table.settings['preset']}: {headline}")
    return document


def has_scores(summary: Summary) -> Array:
    """Which labels are worth a row: one in no mask would get only dashes, and a note names it."""
    is_held = summary.presence_counts(ABSENT) < len(summary.table.cases)
    return np.asarray(is_held | (summary.table.settings["absent"] != "skip"))


def scored_by_any(summaries: Iterable[Summary]) -> set[Key]:
    keys: set[Key] = set()
    for summary in summaries:
        keys.update(itertools.compress(summary.table.keys, has_scores(summary)))
    return keys


def shown_columns(is_worth_a_row: Array, most: int = MOST_LABELS) -> tuple[list[int], str]:
    """The labels that a table shows, and a sentence on those that it has no room for."""
    columns = np.flatnonzero(is_worth_a_row).tolist()
    more = len(columns) - most
    return columns[:most], f" {more:,} more labels are in the CSV and JSON outputs." if more > 0 else ""


def label_cell(summary: Summary, metric: AnyMetric, column: int) -> Cell:
    """A label's leading average, and for a mean the spread over cases."""
    labels, leading = summary.statistics(metric).labels, summary.leading(metric)
    text = marked(labels[leading][column], metric, labels["penalties"][column] if metric.is_penalised else 0)
    if leading == POOLED or np.isnan(labels["std"][column]):
        return Cell(text)
    return Cell(text, f"± {number(labels['std'][column], metric)}")


def overall_cell(summary: Summary, metric: AnyMetric) -> Cell:
    overall = summary.statistics(metric).overall
    text = marked(overall[summary.leading(metric)], metric, overall.get("penalties", 0))
    return Cell(text, span(overall["ci_low"], overall["ci_high"], metric))


def average_heading(summary: Summary, metric: AnyMetric) -> str:
    title = heading(metric, summary.table)
    return f"Pooled {title}" if summary.leading(metric) == POOLED else title


def on_accuracy(summary: Summary) -> str:
    titles = [metric.title.lower() for metric in summary.table.metrics if metric.is_of_all_classes]
    return f" Overall {titles[0]} is the share of voxels in the right class." if titles else ""


def label_table(summary: Summary) -> TextTable:
    table = summary.table
    columns, omitted = shown_columns(has_scores(summary))
    header, rows = ["Label"], [cells(table.keys[column]) for column in columns]
    last_row, caption, on_details = cells("mean"), "", ", ± sample standard deviation"
    if len(table.cases) > 1:
        present = len(table.cases) - summary.presence_counts(ABSENT)
        header.append("n")
        last_row.append(Cell(""))
        for row, column in zip(rows, columns, strict=True):
            row += cells(present[column])
        caption = "n: cases with the label in either mask."
        if MEAN in map(summary.leading, table.metrics):
            caption = f"Means over cases{on_details}. {caption}"
    for metric in table.metrics:
        header.append(average_heading(summary, metric))
        last_row.append(Cell(overall_cell(summary, metric).text))
        for row, column in zip(rows, columns, strict=True):
            row.append(label_cell(summary, metric, column))
    caption += on_accuracy(summary) + omitted
    return TextTable(scope(summary), header, [*rows, last_row], caption.strip(), summary_rows=1, on_details=on_details)


def overall_table(summary: Summary) -> TextTable:
    table, leading = summary.table, summary.summarising.average
    header = ["Metric", "Mean", "Pooled"]
    interval_column = 2 if leading == MEAN else 3
    header.insert(interval_column, "95% interval")
    caption = "Mean: of the per-label means. Pooled: from the counts of all cases, then the mean over labels."
    if leading == POOLED:
        caption += " The interval is of the pooled value, where there is one."
    if table.repeats:
        header.append(f"SD of {len(table.repeats)} repeats")
    rows = []
    for metric in table.metrics:
        overall = summary.statistics(metric).overall
        row = [heading(metric, table), marked(overall[MEAN], metric, overall.get("penalties", 0))]
        row.append(number(overall[POOLED], metric))
        row.insert(interval_column, span(overall["ci_low"], overall["ci_high"], metric) or number(np.nan))
        if table.repeats:
            row.append(number(overall["repeat_std"], metric))
        rows.append(cells(*row))
    return TextTable("Overall", header, rows, caption + on_accuracy(summary))


def subgroup_tables(summaries: Mapping[str, Summary]) -> list[TextTable]:
    """For each column of metadata, a row per subgroup and model."""
    first, tables = next(iter(summaries.values())), []
    for column in first.summarising.by:
        rows = []
        for value, cases in first.subgroup_rows(column).items():
            for model, summary in summaries.items():
                own = summary.subgroups[column][value] if len(summaries) == 1 else summary.of_cases(cases)
                names = [value, model] if model else [value]
                rows.append(cells(*names, len(cases)) + [overall_cell(own, metric) for metric in first.table.metrics])
        names = [column, "Model"] if len(summaries) > 1 else [column]
        header = [*names, "n", *(average_heading(first, metric) for metric in first.table.metrics)]
        tables.append(TextTable(f"By {column}", header, rows, name_columns=len(names)))
    return tables


def confusions_tables(summary: Summary, model: str, most: int = 20) -> list[TextTable]:
    """The pairs of labels that were most often taken for each other, where a matrix is too large to take in."""
    classes, rows = summary.table.classes, voxels_by_classes(summary.table)
    if len(classes) <= 12:
        return []
    sizes: Counter[int] = Counter()
    for reference, _, voxels in rows:
        sizes[reference] += voxels
    wrong = []
    for reference, prediction, voxels in rows:
        actual, predicted = classes[reference], classes[prediction]
        if actual.key != predicted.key and actual.labels and predicted.labels:
            wrong.append((actual.key, predicted.key, voxels / sizes[reference], voxels))
    wrong.sort(key=lambda row: -row[2])
    body = [cells(one, other, f"{share:.1%}", f"{voxels:,}") for one, other, share, voxels in wrong[:most]]
    return [TextTable(model, ["Reference", "Predicted as", "Share", "Voxels"], body, name_columns=2)] if body else []


def penalty_tables(summary: Summary, model: str = "") -> list[TextTable]:
    """The number of penalties in each marked mean, and the mean without them."""
    table = summary.table
    metrics = [metric for metric in table.metrics if table.penalised(metric).any()]
    if not metrics or summary.lacking:
        return []
    penalties = summary.statistics(metrics[0]).labels["penalties"]
    missed, spurious = summary.presence_counts(MISSED), summary.presence_counts(SPURIOUS)
    columns, _ = shown_columns(penalties)
    rows = [cells(table.keys[column], penalties[column], missed[column], spurious[column]) for column in columns]
    last_row = cells("all labels", penalties.sum(), missed.sum(), spurious.sum())
    for metric in metrics:
        statistics = summary.statistics(metric)
        last_row += cells(number(statistics.overall["mean_without_penalties"], metric))
        for row, column in zip(rows, columns, strict=True):
            row += cells(number(statistics.labels["mean_without_penalties"][column], metric))
    header = ["Label", "Penalties", "Missed", "Spurious", *(f"{metric.title} without" for metric in metrics)]
    title = f"{PENALTY_MARK} Means{f' of {model}' if model else ''} that hold penalties"
    caption = f"A label in only one mask gets {penalty(table)}."
    return [TextTable(title, header, [*rows, last_row], caption, summary_rows=1)]


def worst_table(summary: Summary) -> TextTable:
    table, main = summary.table, summary.main_metric
    worst = worst_first(summary.image_means(main), main)[:_WORST_CASES].tolist()
    rows = [cells(table.cases[case]) for case in worst]
    for metric in table.metrics:
        means, penalised = summary.image_means(metric), table.penalised(metric)
        for row, case in zip(rows, worst, strict=True):
            row += cells(marked(means[case], metric, penalised[case].any()))
    header = ["Case", *(heading(metric, table) for metric in table.metrics)]
    return TextTable(f"Worst cases by {heading(main, table)}", header, rows)


def confusion_table(matrix: Confusion) -> TextTable:
    rows = []
    for label, counts in zip(matrix.labels, matrix.counts.tolist(), strict=True):
        rows.append(cells(label, *(f"{count:,}" for count in counts)))
    title = "Confusion matrix in voxels: the reference in rows, the prediction in columns"
    return TextTable(title, ["Reference \\ prediction", *map(str, matrix.labels)], rows)


def classification_table(matrix: Confusion) -> TextTable:
    rows = []
    for name, entry in classification(matrix).items():
        if isinstance(entry, dict):
            *ratios, support = entry.values()
            rows.append(cells(name, *map(number, ratios), f"{support:,}"))
        else:
            rows.append(cells(name, "", "", number(entry), f"{matrix.counts.sum():,}"))
    return TextTable("Classification report", ["Class", "Precision", "Recall", "F1", "Support"], rows, summary_rows=3)
