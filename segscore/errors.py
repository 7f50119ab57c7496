"""The exceptions that segscore raises."""

import contextlib
import importlib
from collections.abc import Iterator
from typing import Any

from segscore.wording import with_keywords


class SegscoreError(Exception):
    """The base of every error that input or options can cause."""

    @property
    def message(self) -> str:
        """The message as it was written, with its options in backticks."""
        return str(self.args[0])

    def __str__(self) -> str:
        return with_keywords(self.message)


class InputError(SegscoreError, ValueError):
    """A file or array is damaged, ambiguous or does not fit its partner."""


class DamagedError(InputError):
    """A file holds no whole mask, so that no option could make it readable."""


class IncompleteError(InputError):
    """An average was asked for, but some cases have no scores."""


class UsageError(SegscoreError, ValueError):
    """An option has a value that cannot be used."""


class OutputError(SegscoreError, OSError):
    """A result cannot be written."""


class NotFoundError(SegscoreError, KeyError):
    """A result was asked for a label, metric, case or model that it does not have."""


class IncompleteWarning(UserWarning):
    """Some cases have no scores."""


def import_extra(module: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs {module}; install it with: pip install {module}") from None


@contextlib.contextmanager
def naming(source: str) -> Iterator[None]:
    """Begin the message of an InputError with what it is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error.message}") from None
