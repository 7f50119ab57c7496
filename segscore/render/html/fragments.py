"""The templates, and tables on their own for notebooks."""

import functools

import jinja2

from segscore.render.document import Document, printable


@functools.cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("segscore.render.html", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["printable"] = printable
    return environment


def fragment(document: Document) -> str:
    return templates().from_string('{% import "parts.html" as parts %}{{ parts.blocks(all) }}').render(all=document)
