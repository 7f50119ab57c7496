"""Gather the report's parts, and fill the template."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from segscore.errors import InputError
from segscore.render import comparison_tables as compared
from segscore.render import score_tables
from segscore.render.document import TextTable, cells, heading, marked
from segscore.render.html import plots
from segscore.render.html.fragments import templates
from segscore.render.html.gallery import Gallery
from segscore.render.html.plots import Models
from segscore.render.methods import methods, scope
from segscore.render.records import settings_record
from segscore.results.confusion import confusion
from segscore.results.contest import Contest
from segscore.results.summary import Summary, worst_first
from segscore.table.joining import all_labels
from segscore.wording import with_flags

_MOST_ROWS = 10_000  # of a table that a browser sorts without a pause


class Figure(NamedTuple):
    title: str
    svg: str
    caption: str = ""


def score_page(summary: Summary, gallery: Gallery, remarks: list[str]) -> str:
    cards = [
        (score_tables.average_heading(summary, one), score_tables.overall_cell(summary, one))
        for one in summary.table.metrics
    ]
    tables = score_tables.score_document(summary, worst=False)
    return _page(
        {"": summary},
        None,
        gallery,
        remarks,
        title="Segmentation scores",
        cards=cards,
        summary=tables,
        verdicts=[],
        comparison=None,
    )


def comparison_page(contest: Contest, gallery: Gallery, remarks: list[str]) -> str:
    comparison = None
    if contest.is_decidable:
        with plots.style():
            comparison = {
                "figures": list(_comparison_figures(contest)),
                "tables": [compared.pair_table(contest, metric) for metric in contest.metrics],
                "label_pairs": _label_pairs(contest),
                "by_label": [compared.labels_by_model(contest, metric) for metric in contest.metrics],
                "penalties": compared.penalties(contest),
            }
    summary = [compared.leaderboard(contest), *compared.rank_tables(contest), *compared.headlines(contest)]
    return _page(
        contest.shared,
        contest,
        gallery,
        remarks,
        title="Model comparison",
        cards=[],
        summary=summary,
        verdicts=compared.verdicts(contest),
        comparison=comparison,
    )


def _page(
    summaries: dict[str, Summary], contest: Contest | None, gallery: Gallery, remarks: list[str], **parts: Any
) -> str:
    first = next(iter(summaries.values()))
    labels = all_labels([one.table for one in summaries.values()])
    models = {model: one.table.with_labels(labels) for model, one in summaries.items()}
    has_scores = bool(first.table.cases and labels)
    with plots.style():
        strips = [
            Figure(metric.title, plots.label_strips(models, metric)) for metric in first.table.metrics if has_scores
        ]
        errors = list(_error_figures(models)) if has_scores else []
    settings = {name: value for name, value in settings_record(first).items() if value is not None}
    return (
        templates()
        .get_template("report.html")
        .render(
            scope=scope(first, contest),
            version=first.table.version,
            remarks=list(map(with_flags, remarks + gallery.problems)),
            legend={model: plots.colour(place) for place, model in enumerate(models) if model},
            strips=strips,
            more_labels=max(0, len(labels) - plots.MOST_LABELS),
            errors=errors,
            shots=gallery.rows,
            kinds=gallery.key,
            cases=_case_table(summaries),
            settings={
                name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                for name, value in settings.items()
            },
            methods=methods(first, contest),
            **parts,
        )
    )


def _comparison_figures(contest: Contest) -> Iterator[Figure]:
    for metric in contest.metrics:
        pairs = compared.per_image_pairs(contest, metric)
        yield Figure(
            f"{metric.title}: paired differences", plots.differences(pairs, heading(metric, contest.first.table))
        )
    for metric in contest.metrics:
        ranking = contest.ranking.get(metric.name)
        if ranking and not np.isnan(ranking[0]["stability"]):
            yield Figure(f"{metric.title}: rank stability", plots.rank_map(ranking, metric))


def _label_pairs(contest: Contest) -> TextTable:
    pairs = [pair for pair in contest.pairs if pair["label"] is not None]
    rows = []
    for pair in pairs[:_MOST_ROWS]:
        metric = contest.first.table.metric(pair["metric"])
        rows.append(cells(metric.title, pair["label"], pair["a"], pair["b"]) + compared.pair_cells(pair, metric))
    caption = (
        f"The first {_MOST_ROWS:,} of {len(pairs):,}; the JSON output has them all." if len(pairs) > _MOST_ROWS else ""
    )
    return TextTable("", ["Metric", "Label", "a", "b", "a − b", "W/T/L", "p"], rows, caption, name_columns=4)


def _error_figures(models: Models) -> Iterator[Figure]:
    if svg := plots.detection_by_size(models):
        yield Figure("Detection rate by object size", svg, "The number of reference objects in each bin is at the top.")
    if svg := plots.dice_by_size(models):
        yield Figure("Dice against structure size", svg, "A dot per case and label.")
    for model, dataset in models.items():
        try:
            matrix = confusion(dataset)
        except InputError:  # labels overlap, or are too many to draw
            continue
        title = f"Confusion matrix of {model}" if model else "Confusion matrix"
        yield Figure(title, plots.confusion_map(matrix), "Each row: how a reference class's voxels were predicted.")


def _case_table(summaries: dict[str, Summary]) -> TextTable:
    """Each case's mean, worst first, and its labels too while the table stays small."""
    first = next(iter(summaries.values()))
    tables = [summary.table for summary in summaries.values()]
    has_several_labels = any(len(table.labels) > 1 for table in tables)
    with_labels = has_several_labels and sum(table.listed.sum() + len(table.cases) for table in tables) <= _MOST_ROWS
    most = _MOST_ROWS // len(summaries)
    rows = []
    for model, summary in summaries.items():
        table, names = summary.table, [model] if model else []
        columns = [(one, summary.image_means(one), table.values_of(one), table.penalised(one)) for one in table.metrics]
        for case in worst_first(summary.image_means(first.main_metric), first.main_metric)[:most].tolist():
            means = [marked(mean[case], metric, marks[case].any()) for metric, mean, _, marks in columns]
            rows.append(cells(*names, table.cases[case], table.keys[0] if len(table.labels) == 1 else "mean", *means))
            for label in np.flatnonzero(table.listed[case]).tolist() if with_labels else ():
                scores = [
                    marked(values[case, label], metric, marks[case, label]) for metric, _, values, marks in columns
                ]
                rows.append(cells(*names, table.cases[case], table.keys[label], *scores))
    header = ["Model", "Case", "Label"] if len(summaries) > 1 else ["Case", "Label"]
    caption = f"The worst {most:,} cases. " if len(first.table.cases) > most else ""
    if has_several_labels and not with_labels:
        caption += "The CSV output has a row per label."
    headings = [heading(metric, first.table) for metric in first.table.metrics]
    return TextTable("", [*header, *headings], rows, caption, name_columns=len(header))
