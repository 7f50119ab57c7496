"""The tables of a comparison."""

import math
from collections.abc import Sequence

import numpy as np

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.render import score_tables
from segscore.render.document import PENALTY_MARK, UNDEFINED, Cell, Document, TextTable, cells, heading, number, span
from segscore.render.methods import headline_scores, penalty, scope
from segscore.render.score_tables import (
    average_heading,
    has_scores,
    label_cell,
    on_accuracy,
    overall_cell,
    penalty_tables,
    shown_columns,
)
from segscore.results.contest import Contest
from segscore.results.ranking import Record
from segscore.results.statistics import SIGNIFICANCE, ranks
from segscore.results.summary import Summary
from segscore.results.verdicts import verdict

_SCREEN_LABELS = 20


def comparison_document(contest: Contest, *, in_full: bool) -> Document:
    """For a terminal, about one screen."""
    if not contest.is_decidable:
        return [leaderboard(contest), *why_undecided(contest)]
    if not in_full:
        per_label = labels_by_model(contest, contest.metrics[0], _SCREEN_LABELS)
        brief = [f"{metric.title}: {verdict(contest, metric, briefly=True)}" for metric in contest.metrics]
        return [leaderboard(contest), per_label, *subgroup_tables(contest), *headlines(contest), *brief]
    document: Document = [leaderboard(contest), *rank_tables(contest), *subgroup_tables(contest)]
    document += [labels_by_model(contest, metric) for metric in contest.metrics]
    document += [pair_table(contest, metric) for metric in contest.metrics]
    return [*document, *penalties(contest), *headlines(contest), *verdicts(contest)]


def subgroup_tables(contest: Contest) -> list[TextTable]:
    return score_tables.subgroup_tables(contest.shared)


def why_undecided(contest: Contest) -> list[str]:
    reasons = [f"{model} has {one.why_no_averages()}." for model, one in contest.own.items() if one.lacking]
    return ["There are no ranks and no verdicts.", *(reasons or ["The models share no case."])]


def headlines(contest: Contest) -> list[str]:
    by_model = {model: headline_scores(contest.shared[model]) for model in contest.in_order}
    return [f"{model}: {scores}" for model, scores in by_model.items() if scores]


def penalties(contest: Contest) -> list[TextTable]:
    return [table for model, summary in contest.shared.items() for table in penalty_tables(summary, model)]


def is_best(values: Floats, metric: AnyMetric) -> Sequence[bool]:
    if not metric.better:
        return [False] * len(values)
    marks: list[bool] = ((ranks(values * metric.better) == 1) & ~np.isnan(values)).tolist()
    return marks


def _with_best(column: Sequence[Cell], values: Floats, metric: AnyMetric) -> list[Cell]:
    return [cell._replace(best=best) for cell, best in zip(column, is_best(values, metric), strict=True)]


def leaderboard(contest: Contest) -> TextTable:
    """Without ranks, each model that has all its cases still shows its own averages."""
    by_model = contest.shared if contest.is_decidable else contest.own
    summaries = [by_model[model] for model in contest.in_order]
    has_repeats = any(summary.table.repeats for summary in summaries)
    header, columns = ["Model"], [cells(*contest.in_order)]
    for metric in contest.metrics:
        column = [overall_cell(summary, metric) for summary in summaries]
        if contest.is_ranked(metric):
            column = _with_best(column, np.array([summary.overall(metric) for summary in summaries]), metric)
        if has_repeats:
            column = [_with_repeats(cell, summary, metric) for cell, summary in zip(column, summaries, strict=True)]
        header.append(average_heading(contest.first, metric))
        columns.append(column)

    on_details = ", with its 95% interval" + (" and its SD between repeats" if has_repeats else "")
    caption = f"The mean over labels{on_details}." + on_accuracy(contest.first)
    most_cases = max(len(summary.table.cases) for summary in contest.own.values())
    if contest.is_decidable and most_cases > len(contest.first.table.cases):
        caption += " Only the cases that all models have are counted."
    if any(PENALTY_MARK in cell.text for column in columns[1:] for cell in column):
        caption += f" {PENALTY_MARK} holds labels in only one mask, which get {penalty(contest.first.table)}."
    if contest.summarising.rank != "mean" and contest.overall_ranking:
        header.append("Mean rank")
        columns.append(list(map(_mean_rank_cell, contest.overall_ranking)))
    title = f"Leaderboard: {scope(contest.first, contest)}"
    return TextTable(title, header, list(zip(*columns, strict=True)), caption, on_details=on_details)


def _with_repeats(cell: Cell, summary: Summary, metric: AnyMetric) -> Cell:
    spread = summary.statistics(metric).overall.get("repeat_std", math.nan)
    return cell._replace(detail=f"{cell.detail} (SD {number(spread, metric)})".strip())


def _mean_rank_cell(entry: Record) -> Cell:
    return Cell(f"{entry['mean_rank']:.2f}", best=entry["rank"] == 1)


def rank_tables(contest: Contest) -> list[TextTable]:
    if not contest.ranking:
        return []
    rows, caption = {model: cells(model) for model in contest.in_order}, ""
    for ranking in contest.ranking.values():
        for entry in ranking:
            text = str(entry["rank"])
            if not math.isnan(entry["stability"]):
                text += f" ({entry['stability']:.0%})"
                caption = "In brackets: the share of bootstrap samples that give the same rank."
            rows[entry["model"]].append(Cell(text, best=entry["rank"] == 1))
    table = contest.first.table
    header = ["Model", *(heading(table.metric(name), table) for name in contest.ranking), "Mean rank"]
    for entry in contest.overall_ranking:
        rows[entry["model"]].append(_mean_rank_cell(entry))
    return [TextTable("Ranks", header, list(rows.values()), caption)]


def labels_by_model(contest: Contest, metric: AnyMetric, most: int = score_tables.MOST_LABELS) -> TextTable:
    models = contest.in_order
    is_worth_a_row = [contest.per_label(model, has_scores(contest.shared[model])) > 0 for model in models]
    columns, omitted = shown_columns(np.any(is_worth_a_row, axis=0), most)
    values = np.array([contest.per_label(model, contest.shared[model].per_label(metric)) for model in models])
    own_columns = [contest.per_label(model, np.arange(len(contest.own[model].table.labels))) for model in models]
    rows = []
    for column in columns:
        row = []
        for model, own in zip(models, own_columns, strict=True):
            has_label = not math.isnan(own[column])
            row.append(label_cell(contest.shared[model], metric, int(own[column])) if has_label else Cell(UNDEFINED))
        rows.append([*cells(contest.labels[column]), *_with_best(row, values[:, column], metric)])
    title = f"{average_heading(contest.first, metric)} per label"
    return TextTable(title, ["Label", *models], rows, omitted.strip())


def p_value(p: float) -> str:
    if math.isnan(p):
        return UNDEFINED
    if p < SIGNIFICANCE:
        p = min(p, 0.049)  # rounding must not carry it across the level that the verdicts use
    return f"{p:.2g}" if p < 0.001 else f"{p:.3f}"


def pair_cells(pair: Record, metric: AnyMetric) -> list[Cell]:
    return [
        Cell(number(pair["difference"], metric, "+"), span(pair["ci_low"], pair["ci_high"], metric)),
        Cell(f"{pair['wins']}/{pair['ties']}/{pair['losses']}"),
        Cell(p_value(pair["p_adjusted"]), best=pair["p_adjusted"] < SIGNIFICANCE),
    ]


def per_image_pairs(contest: Contest, metric: AnyMetric) -> list[Record]:
    return [pair for pair in contest.pairs if pair["metric"] == metric.name and pair["label"] is None]


def pair_table(contest: Contest, metric: AnyMetric) -> TextTable:
    rows = [cells(pair["a"], pair["b"]) + pair_cells(pair, metric) for pair in per_image_pairs(contest, metric)]
    title = f"Paired differences in {heading(metric, contest.first.table)}, per image"
    caption = "With 95% intervals. W/T/L: a's wins, ties and losses. p: Wilcoxon, Holm-adjusted."
    return TextTable(title, ["a", "b", "a − b", "W/T/L", "p"], rows, caption, name_columns=2, keeps_details=True)


def verdicts(contest: Contest) -> list[str]:
    """A paragraph per verdict, headed by the metrics that share it."""
    if not contest.is_decidable:
        return []
    titles: dict[str, list[str]] = {}
    for metric in contest.metrics:
        titles.setdefault(verdict(contest, metric), []).append(metric.title)
    return [f"{', '.join(shared)}: {text}" for text, shared in titles.items()]
