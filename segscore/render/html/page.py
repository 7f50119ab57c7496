"""Gather the report's parts, and fill the template."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from segscore.errors import InputError
from segscore.render import comparison_tables as compared
from segscore.render import score_tables
from segscore.render.document import TextTable, cells, heading, marked, printable, reworded
from segscore.render.figures import comparisons, scores
from segscore.render.figures.canvas import WIDTH, style
from segscore.render.figures.kinds import figure_bytes, with_shared_labels
from segscore.render.html.fragments import templates
from segscore.render.html.gallery import Gallery
from segscore.render.methods import methods, scope, used_settings
from segscore.results.confusion import confusion
from segscore.results.contest import Contest
from segscore.results.summary import Summary, worst_first
from segscore.wording import with_flags

_MOST_ROWS = 10_000  # of a table that a browser sorts without a pause
_MOST_VOLUME_FIGURES = 8


class Plot(NamedTuple):
    title: str
    svg: str
    is_wide: bool


def score_page(summary: Summary, gallery: Gallery, remarks: list[str]) -> str:
    cards = []
    if not summary.lacking:
        for metric in summary.table.metrics:
            cards.append((score_tables.average_heading(summary, metric), score_tables.overall_cell(summary, metric)))
    tables = reworded(score_tables.score_document(summary, worst=False), with_flags)
    parts = {"title": "Segmentation scores", "cards": cards, "summary": tables, "verdicts": [], "comparison": None}
    return _page({"": summary}, None, gallery, remarks, parts)


def comparison_page(contest: Contest, gallery: Gallery, remarks: list[str]) -> str:
    parts: dict[str, Any] = {
        "title": "Model comparison",
        "cards": [],
        "verdicts": compared.verdicts(contest),
        "comparison": None,
    }
    parts["summary"] = [compared.leaderboard(contest), *map(with_flags, compared.why_undecided(contest))]
    if contest.is_decidable:
        parts["summary"] = [
            compared.leaderboard(contest),
            *compared.rank_tables(contest),
            *compared.subgroup_tables(contest),
            *compared.headlines(contest),
        ]
        parts["comparison"] = {
            "figures": list(_comparison_plots(contest)),
            "tables": [compared.pair_table(contest, metric) for metric in contest.metrics],
            "label_pairs": _label_pairs(contest),
            "by_label": [compared.labels_by_model(contest, metric) for metric in contest.metrics],
            "penalties": compared.penalties(contest),
        }
    return _page(contest.shared, contest, gallery, remarks, parts)


def _page(
    summaries: Mapping[str, Summary],
    contest: Contest | None,
    gallery: Gallery,
    remarks: list[str],
    parts: dict[str, Any],
) -> str:
    first, models = next(iter(summaries.values())), with_shared_labels(summaries)
    labels = next(iter(models.values())).labels
    is_lacking = any(one.lacking for one in (contest.own if contest else summaries).values())
    strips: list[Plot] = []
    errors: list[Plot] = []
    confusions: list[TextTable] = []
    if first.table.cases and labels and not is_lacking:
        for metric in first.table.metrics:
            strips += _plot(f"{metric.title} per label", scores.by_label, models, [metric])
        errors += _error_plots(summaries, models)
        for model, summary in summaries.items():
            confusions += score_tables.confusions_tables(summary, model)
    settings = used_settings(first, contest)
    for name, value in settings.items():
        settings[name] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    template = templates().get_template("report.html")
    return template.render(
        scope=scope(first, contest),
        version=first.table.version,
        remarks=list(map(with_flags, remarks + gallery.problems)),
        strips=strips,
        more_labels=max(0, len(labels) - scores.MOST_LABELS),
        errors=errors,
        confusions=confusions,
        gallery=gallery,
        cases=_case_table(summaries if contest is None else contest.own),
        settings=settings,
        methods=methods(first, contest),
        **parts,
    )


def _plot(title: str, make: Callable[..., Figure], *arguments: Any) -> Iterator[Plot]:
    """Nothing where the results lack what the figure shows."""
    with style(), contextlib.suppress(InputError):
        figure = make(*arguments)
        text = figure_bytes(figure, "svg", 160 if figure.get_figheight() < 10 else 110).decode()
        svg = Markup('<svg role="img" aria-label="{}"').format(printable(title)) + Markup(text.partition("<svg")[2])
        yield Plot(title, svg, is_wide=figure.get_figwidth() > 1.4 * WIDTH)


def _comparison_plots(contest: Contest) -> Iterator[Plot]:
    for metric in contest.metrics:
        yield from _plot(f"{metric.title}: paired differences", comparisons.differences, contest, [metric])
    for metric in contest.metrics:
        if metric.name in contest.ranking and not np.isnan(contest.ranking[metric.name][0]["stability"]):
            yield from _plot(f"{metric.title}: rank stability", comparisons.rank_shares, contest, [metric])


def _error_plots(summaries: Mapping[str, Summary], models: scores.Models) -> Iterator[Plot]:
    first = next(iter(summaries.values()))
    keys = next(iter(models.values())).keys
    yield from _plot("Detection rate by object size", scores.detection, models)
    yield from _plot(f"{first.main_metric.title} against size", scores.by_size, models, [first.main_metric])
    if len(keys) <= _MOST_VOLUME_FIGURES and len(first.table.cases) > 2:
        for column, key in enumerate(keys):
            yield from _plot(f"Volumes of {key}", scores.bland_altman, models, [column])
    for model, summary in summaries.items():
        yield from _plot(f"Confusion matrix of {model}" if model else "Confusion matrix", _confusion_map, summary)


def _confusion_map(summary: Summary) -> Figure:
    return comparisons.confusion_maps({"": confusion(summary.table)})


def _label_pairs(contest: Contest) -> TextTable:
    pairs = [pair for pair in contest.pairs if pair["label"] is not None]
    headings = {metric.name: (metric, heading(metric, contest.first.table)) for metric in contest.metrics}
    rows = []
    for pair in pairs[:_MOST_ROWS]:
        metric, title = headings[pair["metric"]]
        rows.append(cells(title, pair["label"], pair["a"], pair["b"]) + compared.pair_cells(pair, metric))
    caption = ""
    if len(pairs) > _MOST_ROWS:
        caption = f"The first {_MOST_ROWS:,} of {len(pairs):,}; the JSON output has them all."
    return TextTable("", ["Metric", "Label", "a", "b", "a − b", "W/T/L", "p"], rows, caption, name_columns=4)


def _case_table(summaries: Mapping[str, Summary]) -> TextTable:
    """Each case's mean, worst first, and its labels too while the table stays small."""
    first = next(iter(summaries.values()))
    tables = [summary.table for summary in summaries.values()]
    has_several_labels = any(len(table.labels) > 1 for table in tables)
    with_labels = has_several_labels and sum(table.listed.sum() + len(table.cases) for table in tables) <= _MOST_ROWS
    most = _MOST_ROWS // len(summaries)
    rows = []
    for model, summary in summaries.items():
        worst = worst_first(summary.image_means(first.main_metric), first.main_metric)[:most].tolist()
        for row in _case_rows(summary, worst, with_labels=with_labels):
            rows.append(cells(model, *row) if model else cells(*row))
    header = ["Model", "Case", "Label"] if len(summaries) > 1 else ["Case", "Label"]
    caption = f"The worst {most:,} cases. " if len(first.table.cases) > most else ""
    if has_several_labels and not with_labels:
        caption += "The CSV output has a row per label."
    headings = [heading(metric, first.table) for metric in first.table.metrics]
    return TextTable("", [*header, *headings], rows, caption, name_columns=len(header))


def _case_rows(summary: Summary, cases: list[int], *, with_labels: bool) -> Iterator[list[object]]:
    table = summary.table
    means = [summary.image_means(metric) for metric in table.metrics]
    penalised = [table.penalised(metric) for metric in table.metrics]
    for case in cases:
        row: list[object] = [table.cases[case], table.keys[0] if len(table.labels) == 1 else "mean"]
        for plane, metric in enumerate(table.metrics):
            row.append(marked(means[plane][case], metric, penalised[plane][case].any()))
        yield row
        if not with_labels:
            continue
        for label in np.flatnonzero(table.listed[case]).tolist():
            row = [table.cases[case], table.keys[label]]
            for plane, metric in enumerate(table.metrics):
                row.append(marked(table.values[plane, case, label], metric, penalised[plane][case, label]))
            yield row
