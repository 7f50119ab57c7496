"""One table for a paper: models in rows, and each metric's labels and their mean in columns."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.errors import UsageError
from segscore.options.labels import Key
from segscore.options.styles import TableStyle
from segscore.render.comparison_tables import is_best
from segscore.render.document import PENALTY_MARK, UNDEFINED, Cell, TextTable, cells, heading
from segscore.render.methods import penalty
from segscore.render.score_tables import on_accuracy, scored_by_any
from segscore.results.contest import Contest
from segscore.results.statistics import SIGNIFICANCE, deviation, quantiles
from segscore.results.summary import MEAN, POOLED, Summary
from segscore.wording import counted

Name = tuple[str, str]  # a group, which may be empty, and a name within it


class Paper(NamedTuple):
    rows: list[Name]
    columns: list[Name]
    cells: list[list[Cell]]
    corner: Name  # what the rows' groups and names are
    caption: str
    label: str

    def as_text_table(self) -> TextTable:
        """With one row of headings, and the groups of rows as a column."""
        names = slice(0 if any(group for group, _ in self.rows) else 1, 2)
        header = [*self.corner[names], *(" ".join(filter(None, column)) for column in self.columns)]
        rows = [cells(*name[names]) + row for name, row in zip(self.rows, self.cells, strict=True)]
        return TextTable("", header, rows, self.caption, name_columns=2 - names.start, keeps_details=True)


class _Numbers(NamedTuple):
    """One model's for one metric: an entry per label of the table, and a last one for their mean."""

    centre: Floats
    spread: list[Floats]  # none, the standard deviation, or the ends of a range
    is_penalised: Floats


def paper_table(summaries: Mapping[str, Summary], contest: Contest | None, style: TableStyle) -> Paper:
    first = next(iter(summaries.values()))
    for summary in (contest.own if contest else summaries).values():
        summary.require_averages()
    spread = _spread(first, style)
    held = scored_by_any(summaries.values())
    labels = [key for key in (contest.labels if contest else first.table.keys) if key in held]
    names = list(map(str, labels))
    if len(labels) != 1:  # one label is its own mean
        names.append("Per image" if spread == "iqr" else "Mean")
    columns = [(_heading(metric, first, style), name) for metric in first.table.metrics for name in names]
    rows: list[Name] = []
    body: list[list[Cell]] = []
    for group, own_summaries, own_contest in _blocks(summaries, contest):
        by_metric = [_cells(own_summaries, own_contest, one, labels, spread, style) for one in first.table.metrics]
        for row, model in enumerate(own_summaries):
            rows.append((group, model))
            body.append([cell for block in by_metric for cell in block[row][: len(names)]])
    caption = _caption(summaries, contest, spread, body)
    label = "tab:" + "-".join([*first.table.settings["metrics"], *(["by"] if first.summarising.by else [])])
    if style.transpose:
        return Paper(columns, rows, [list(row) for row in zip(*body, strict=True)], ("Metric", "Label"), caption, label)
    return Paper(rows, columns, body, ("Cases", "Model"), caption, label)


def _cells(
    summaries: Mapping[str, Summary],
    contest: Contest | None,
    metric: AnyMetric,
    labels: list[Key],
    spread: str,
    style: TableStyle,
) -> list[list[Cell]]:
    """A row per model, with a cell per label and a last one for their mean."""
    numbers = {model: _numbers(summary, metric, labels, spread) for model, summary in summaries.items()}
    best = [is_best(column, metric) for column in np.transpose([one.centre for one in numbers.values()])]
    rows: list[list[Cell]] = []
    for row, model in enumerate(numbers):
        differing = _differing(contest, model, metric)
        rows.append([])
        for place, label in enumerate([*labels, None]):
            cell = _cell(numbers[model], place, metric, style, label in differing)
            rows[row].append(cell._replace(best=len(numbers) > 1 and best[place][row]))
    return rows


def _spread(summary: Summary, style: TableStyle) -> str:
    is_pooled = POOLED in map(summary.leading, summary.table.metrics)
    if is_pooled and style.spread in ("sd", "iqr"):
        raise UsageError(f"pooled values have no {style.spread}; give `--spread ci`, or `--average mean`")
    usual = "none" if is_pooled or len(summary.table.cases) < 2 else "sd"
    return style.spread or usual


def _blocks(
    summaries: Mapping[str, Summary], contest: Contest | None
) -> list[tuple[str, Mapping[str, Summary], Contest | None]]:
    """All cases, and then each subgroup, which has its own best values and tests."""
    first = next(iter(summaries.values()))
    blocks = [(f"All (n = {len(first.table.cases):,})" if first.summarising.by else "", summaries, contest)]
    for column in first.summarising.by:
        for value, rows in first.subgroup_rows(column).items():
            own = {model: summary.of_cases(rows) for model, summary in summaries.items()}
            own_contest = contest and contest.of_tables({model: summary.table for model, summary in own.items()})
            blocks.append((f"{column} {value} (n = {len(rows):,})", own, own_contest))
    return blocks


def _heading(metric: AnyMetric, summary: Summary, style: TableStyle) -> str:
    title = heading(metric, summary.table)
    return f"{title} (%)" if style.percent and metric.kind == "ratio" else title


def _numbers(summary: Summary, metric: AnyMetric, labels: list[Key], spread: str) -> _Numbers:
    column_of = {key: column for column, key in enumerate(summary.table.keys)}
    columns = [*(column_of.get(key, -1) for key in labels), -2]

    def shown(per_label: Floats, overall: float) -> Floats:
        return np.append(per_label, [overall, np.nan])[columns]

    centre, spreads = shown(summary.per_label(metric), summary.overall(metric)), []
    if spread in ("sd", "iqr"):
        per_image = summary.image_means(metric)
        if summary.table.unit(metric) is None:
            per_image = np.full_like(per_image, np.nan)
        values = np.column_stack((summary.values(metric), per_image))
        found = [deviation(values)] if spread == "sd" else quantiles(values.T, 0.5, 0.25, 0.75)
        spreads = [shown(one[:-1], one[-1]) for one in found]
        centre = spreads.pop(0) if spread == "iqr" else centre
    elif spread == "ci":
        low, high, overall = summary.intervals(metric)
        spreads = [shown(low, overall[0]), shown(high, overall[1])]
    penalised = summary.table.penalised(metric).max(axis=0, initial=False).astype(np.float64)
    return _Numbers(centre, spreads, shown(penalised, penalised.max(initial=0)))


def _differing(contest: Contest | None, model: str, metric: AnyMetric) -> set[Key | None]:
    """The labels on which a model differs from the baseline. None is the per-image mean."""
    if contest is None or not contest.summarising.baseline:
        return set()
    for paired, adjusted in contest.tests(metric):
        if paired.a == model:
            return {label for label, p in zip([None, *paired.labels], adjusted, strict=True) if p < SIGNIFICANCE}
    return set()


def _cell(numbers: _Numbers, place: int, metric: AnyMetric, style: TableStyle, differs: bool) -> Cell:
    in_percent = style.percent and metric.kind == "ratio"
    usual = {"ratio": 1 if in_percent else 3, "bits": 3, "count": 1}.get(metric.kind, 2)
    decimals = usual if style.decimals is None else style.decimals
    factor = 100 if in_percent else 1
    centre, spread = factor * numbers.centre[place], [factor * one[place] for one in numbers.spread]
    if math.isnan(centre):
        return Cell(UNDEFINED)
    text = f"{centre:.{decimals}f}"
    if differs:
        text += "*"
    if numbers.is_penalised[place] == 1:
        text += PENALTY_MARK
    if not spread or math.isnan(spread[0]):
        return Cell(text)
    ends = ", ".join(f"{value:.{decimals}f}" for value in spread)
    return Cell(text, f"± {ends}" if len(spread) == 1 else f"[{ends}]")


def _caption(summaries: Mapping[str, Summary], contest: Contest | None, spread: str, body: list[list[Cell]]) -> str:
    first = next(iter(summaries.values()))
    table, cases = first.table, counted(len(first.table.cases), "case")
    averages = set(map(first.leading, table.metrics))
    centre = "Pooled ratios and mean distances"
    if averages == {MEAN}:
        centre = "Mean"
    elif averages == {POOLED}:
        centre = "Pooled scores"
    openings = {
        "sd": f"Mean ± standard deviation over {cases}",
        "ci": f"{centre} over {cases}, with 95% bootstrap intervals",
        "iqr": f"Median and interquartile range over {cases}",
        "none": f"{centre} over {cases}",
    }
    sentences = [openings[spread]]
    if len(table.labels) > 1 and spread == "iqr":
        sentences.append("Per image: of each case's mean over its labels")
    elif len(table.labels) > 1:
        sentences.append("Mean: of the labels" + (", with the deviation of the cases' means" if spread == "sd" else ""))
    if accuracy := on_accuracy(first).strip(" ."):
        sentences.append(accuracy)
    repeats = sorted({len(summary.table.repeats) or 1 for summary in summaries.values()})
    if repeats != [1]:
        sentences.append(f"Each case is averaged over {' or '.join(map(str, repeats))} training runs")
    if contest:
        sentences.append("The best value is bold")
    if contest and contest.summarising.baseline:
        test = "two-sided Wilcoxon signed-rank test, Holm-adjusted p < 0.05"
        sentences.append(f"* differs from {contest.summarising.baseline} ({test})")
    if any(PENALTY_MARK in cell.text for row in body for cell in row):
        sentences.append(f"{PENALTY_MARK} includes labels in only one mask, which get {penalty(table)}")
    return ". ".join(sentences) + "."
