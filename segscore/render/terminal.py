"""Documents for a terminal, and as plain text."""

import io

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from segscore.render.document import Cell, Document, TextTable, printable

TEXT_WIDTH = 100


def print_document(document: Document, console: Console) -> None:
    """Text objects, never strings: rich would read a name such as [red] as markup."""
    for place, block in enumerate(document):
        if place and not (isinstance(block, str) and isinstance(document[place - 1], str)):
            console.print()
        if isinstance(block, str):
            console.print(Text(printable(block)))
            continue
        parts = list(block.split(console.width))
        if len(parts) > 1 and not block.keeps_details:
            parts = list(block.without_details().split(console.width))
        for part in parts:
            if part is not parts[0]:
                console.print()
            elif part.title:
                console.print(Text(printable(part.title), "bold"))
            console.print(_rich_table(part))
            if part.caption:
                console.print(Text(printable(part.caption), "dim"))


def as_text(document: Document) -> str:
    text = io.StringIO()
    print_document(document, Console(file=text, width=TEXT_WIDTH, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _rich_table(table: TextTable) -> rich.table.Table:
    grid = rich.table.Table(box=rich.box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(table.header):
        is_name = place < table.name_columns
        title = Text(printable(name))
        grid.add_column(title, justify="left" if is_name else "right", overflow="fold", no_wrap=not is_name)
    for place, row in enumerate(table.rows, 1):
        grid.add_row(*map(_text, row), end_section=place == len(table.rows) - table.summary_rows)
    return grid


def _text(cell: Cell) -> Text:
    detail = f" {cell.detail}".rstrip()
    return Text.assemble((printable(cell.text), "bold" if cell.best else ""), (detail, "dim"))
