"""Documents as Markdown and LaTeX."""

import re
from collections.abc import Iterable, Iterator

from segscore.render.document import Cell, Document, TextTable, printable

_LATEX_WIDTH, _LATEX_ROWS = 84, 40  # what fits an article's page in \small
_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "#$%&_{}"}
    | {letter: "{" + letter + "}" for letter in "[]*"}  # after \\ these would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "–": "--",
        "µ": r"$\mu$",
        "×": r"$\times$",
        "√": r"$\surd$",
        "†": r"$^\dagger$",
        "²": r"\textsuperscript{2}",
        "³": r"\textsuperscript{3}",
    }
)


def markdown(document: Document) -> str:
    blocks = [_in_markdown(block) if isinstance(block, str) else _markdown_table(block) for block in document]
    return "\n\n".join(blocks) + "\n"


def _in_markdown(text: str) -> str:
    escaped = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _markdown_cell(cell: Cell) -> str:
    text = f"**{_in_markdown(cell.text)}**" if cell.best else _in_markdown(cell.text)
    return f"{text} {cell.detail}".strip()


def _markdown_table(table: TextTable) -> str:
    alignment = [":--"] * table.name_columns + ["--:"] * (len(table.header) - table.name_columns)
    rows: list[Iterable[str]] = [map(_in_markdown, table.header), alignment]
    rows += [map(_markdown_cell, row) for row in table.rows]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    title = f"**{_in_markdown(table.title)}**" if table.title else ""
    return f"{title}\n\n{lines}\n\n{_in_markdown(table.caption)}".strip()


def latex(document: Document) -> str:
    blocks = [r"% Needs \usepackage{booktabs}"]
    for block in document:
        blocks += [in_latex(block)] if isinstance(block, str) else map(_latex_table, _pages(block))
    return "\n\n".join(blocks) + "\n"


def in_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def _pages(table: TextTable) -> Iterator[TextTable]:
    for part in table.split(_LATEX_WIDTH):
        for start in range(0, len(part.rows), _LATEX_ROWS):
            summary_rows = part.summary_rows if start + _LATEX_ROWS >= len(part.rows) else 0
            yield part._replace(rows=part.rows[start : start + _LATEX_ROWS], summary_rows=summary_rows)


def latex_cell(cell: Cell) -> str:
    text = rf"\textbf{{{in_latex(cell.text)}}}" if cell.best else in_latex(cell.text)
    return f"{text} {in_latex(cell.detail)}".strip()


def _latex_table(table: TextTable) -> str:
    rows = [" & ".join(map(latex_cell, row)) + r" \\" for row in table.rows]
    if 0 < table.summary_rows < len(rows):
        rows.insert(-table.summary_rows, r"\midrule")
    alignment = "l" * table.name_columns + "r" * (len(table.header) - table.name_columns)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            rf"\caption{{{in_latex(f'{table.title}. {table.caption}'.strip())}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            " & ".join(map(in_latex, table.header)) + r" \\",
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
