"""How an option is declared: as a field of a stage's settings, with its parser and its help."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from segscore.options import parsers


class Option(NamedTuple):
    section: str  # of the help
    metavar: str
    parse: Callable[[Any], Any]
    help: str
    default: Any
    repeatable: bool
    choices: tuple[str, ...] = ()

    @property
    def shown_default(self) -> str | float | None:
        """The default as a user would give it, or None where the help describes it."""
        return self.default if isinstance(self.default, str | int | float) else None


def declare(
    section: str, metavar: str, parse: Callable[[Any], Any], text: str, default: Any = None, *, repeatable: bool = False
) -> Any:
    return _field(Option(section, metavar, parse, text, default, repeatable))


def declare_choice(section: str, words: str, text: str, default: str | None = None) -> Any:
    choices = tuple(words.split("|"))
    return _field(Option(section, words, parsers.word_or(choices), text, default, False, choices))


def _field(option: Option) -> Any:
    return dataclasses.field(default=option.default, metadata={"option": option})


def options_of(stage: Any) -> dict[str, Option]:
    return {field.name: field.metadata["option"] for field in dataclasses.fields(stage)}
