"""Turn an option's value, typed or given in Python, into its one stored form.

A parser raises ValueError with what the value should have been.
"""

import csv
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from segscore import limits
from segscore.catalogue.metrics import ALL, find_metric


class Gate(NamedTuple):
    """A limit that a metric's average must keep: overall, or for one label."""

    metric: str
    label: str | None
    limit: float


def items(value: Any) -> list[Any]:
    """The parts of `a,b` or `"a, left",b`, or the items of a collection."""
    if isinstance(value, str):
        rows = csv.reader(value.splitlines(), skipinitialspace=True)
        return [part.strip() for row in rows for part in row if part.strip()]
    return list(value) if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0 else [value]


def whole(value: Any) -> int:
    try:
        parsed = int(value) if isinstance(value, str | float) and float(value) % 1 == 0 else operator.index(value)
    except (TypeError, ValueError):
        raise ValueError(f"{value!r} is not a whole number") from None
    if not -(2**63) <= parsed < 2**63:
        raise ValueError(f"{value} does not fit in 64 bits")
    return parsed


def number(value: Any) -> float:
    try:
        if math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{value!r} is not a number")


def bounded(parse: Callable[[Any], Any], allowed: Callable[[Any], bool], rule: str) -> Callable[[Any], Any]:
    def parse_bounded(value: Any) -> Any:
        if not allowed(parsed := parse(value)):
            raise ValueError(f"{value} is not {rule}")
        return parsed

    return parse_bounded


length = bounded(number, lambda value: value >= 0, "0 or more")
_step = bounded(number, lambda value: limits.SPACING[0] <= value <= limits.SPACING[1], "a usable voxel size")


def word_or(words: tuple[str, ...], parse: Callable[[Any], Any] | None = None) -> Callable[[Any], Any]:
    def parse_word(value: Any) -> Any:
        if str(value).strip().lower() in words:
            return str(value).strip().lower()
        if parse is None:
            raise ValueError(f"{value!r} is not one of {', '.join(words)}")
        try:
            return parse(value)
        except ValueError as error:
            raise ValueError(f"{error}, nor {' or '.join(words)}") from None

    return parse_word


def whole_range(value: Any) -> range | None:
    """The values of `5-9`, or None for anything of another form."""
    span = re.fullmatch(r"\s*(-?\d+)\s*-\s*(-?\d+)\s*", value) if isinstance(value, str) else None
    if span is None:
        return None
    first, last = whole(span[1]), whole(span[2])
    if not 0 <= last - first < limits.LABELS:
        raise ValueError(f"the range {value} is empty, or longer than the limit of {limits.LABELS:,}")
    return range(first, last + 1)


def all_items(value: Any) -> list[Any]:
    """The parts of a repeatable option, each use of which may hold several."""
    uses = [value] if isinstance(value, str) else items(value)
    return [part for use in uses for part in items(use)]


def ignored_values(value: Any) -> tuple[int, ...]:
    parts = all_items(value)
    if [str(part).lower() for part in parts] == ["none"]:
        return ()
    values: set[int] = set()
    for part in parts:
        values.update(whole_range(part) or [whole(part)])
    return tuple(sorted(values))


def column_names(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, all_items(value))))


def metric_names(value: Any) -> tuple[str, ...]:
    typed = [str(name) for name in all_items(value)]
    if tuple(name.lower() for name in typed) == ALL:
        return ALL
    names = [find_metric(name).name for name in typed]
    if not names:
        raise ValueError("name at least one metric")
    return tuple(dict.fromkeys(names))


def spacing(value: Any) -> tuple[float, ...]:
    steps = items(re.sub(r"[x×\s]+", ",", value) if isinstance(value, str) else value)
    if len(steps) not in (2, 3):
        raise ValueError("give one size per axis, as in 0.8,0.8,2.5")
    return tuple(map(_step, steps))


def assignments(value: Any) -> list[tuple[str, Any]]:
    """The pairs of `a=1,b=2` or of a mapping. A value on its own has the key ''."""
    if isinstance(value, Mapping):
        return [(str(key), item) for key, item in value.items()]
    parts = [str(part).rpartition("=") for part in all_items(value)]
    return [(key.strip(), item) for key, _, item in parts]


def tolerances(value: Any) -> dict[str, float]:
    pairs = assignments(value)
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError("give one distance, as in 1.5, or one per label, as in liver=5,duct=1")
    return {label: length(distance) for label, distance in pairs}


def gates(value: Any) -> tuple[Gate, ...]:
    found = []
    for subject, limit in assignments(value):
        metric, _, label = subject.partition(":")
        if not metric:
            raise ValueError("name the metric, as in dice=0.8 or dice:liver=0.9")
        found.append(Gate(find_metric(metric).name, label.strip() or None, number(limit)))
    return tuple(found)
