"""A paper's table in LaTeX. It needs only booktabs, and columns that would not fit the page continue below."""

import itertools
import math
import re
from collections.abc import Sequence

from segscore.render.document import Cell
from segscore.render.markup import in_latex, latex_cell
from segscore.render.paper import Name, Paper
from segscore.wording import wrapped

_PAGE = 76  # digits of \footnotesize that fit the 345 pt of an article's text
_NAME = 22  # letters in one line of a name
_LETTER = 1.15  # digits
_GAP = 1.5  # digits between two columns


def paper_latex(paper: Paper) -> str:
    per_block, letters = _fit(paper)
    blocks = _blocks(paper.columns, per_block)
    width = max(map(len, blocks), default=0)
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{in_latex(paper.caption)}}}",
        rf"\label{{{re.sub('[^a-z0-9:-]', '-', paper.label)}}}",
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{@{{}}l{'c' * width}@{{}}}}",
        r"\toprule",
    ]
    for block in blocks:
        if block is not blocks[0]:
            lines.append(r"\midrule")
        lines += _headings(paper, block, letters)
        lines += _body(paper, block, width)
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _fit(paper: Paper) -> tuple[int, int]:
    """How many columns fit the page, and how many letters fit one line of their headings."""
    cell_width = max((len(cell.full) + cell.best for row in paper.cells for cell in row), default=0)
    longest_heading = min(12, max((len(name) for _, name in paper.columns), default=0))
    if longest_heading > cell_width:
        column_width, letters = _LETTER * longest_heading, longest_heading
    else:
        column_width, letters = cell_width, int(cell_width / _LETTER)
    name_width = _LETTER * max(len(line) for _, name in [paper.corner, *paper.rows] for line in wrapped(name, _NAME))
    return max(1, int((_PAGE - name_width) / (column_width + _GAP))), letters


def _blocks(columns: Sequence[Name], most: int) -> list[list[int]]:
    """Whole groups side by side while they fit. A larger one is split evenly."""
    blocks: list[list[int]] = []
    for _, members in itertools.groupby(range(len(columns)), lambda column: columns[column][0]):
        group = list(members)
        if blocks and len(blocks[-1]) + len(group) <= most:
            blocks[-1] += group
            continue
        size = math.ceil(len(group) / math.ceil(len(group) / most))
        blocks += [group[start : start + size] for start in range(0, len(group), size)]
    return blocks


def _stacked(text: str, width: int, side: str = "c") -> str:
    lines = list(map(in_latex, wrapped(text, width)))
    return lines[0] if len(lines) == 1 else rf"\shortstack[{side}]{{" + r"\\".join(lines) + "}"


def _row(texts: Sequence[str]) -> str:
    return " & ".join(texts) + r" \\"


def _headings(paper: Paper, block: list[int], letters: int) -> list[str]:
    lines, spans, rules, start = [], [""], [], 2
    for group, members in itertools.groupby(paper.columns[column][0] for column in block):
        count = len(list(members))
        spans.append(rf"\multicolumn{{{count}}}{{c}}{{{_stacked(group, count * letters)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + count - 1}}}")
        start += count
    if any(group for group, _ in paper.columns):
        lines += [_row(spans), " ".join(rules)]
    names = [_stacked(paper.columns[column][1], letters) for column in block]
    return [*lines, _row([paper.corner[1], *names]), r"\midrule"]


def _body(paper: Paper, block: list[int], width: int) -> list[str]:
    lines, last_group = [], ""
    for (group, name), row in zip(paper.rows, paper.cells, strict=True):
        if group != last_group:
            lines.append(rf"\multicolumn{{{width + 1}}}{{@{{}}l}}{{\itshape {_stacked(group, 60, 'l')}}} \\")
        last_group = group
        shown: list[Cell] = [row[column] for column in block]
        lines.append(_row([_stacked(name, _NAME, "l"), *map(latex_cell, shown)]))
    return lines
