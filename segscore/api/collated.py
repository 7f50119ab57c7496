"""Names and spacings, in the forms that a DataLoader collates them to."""

from typing import Any

import numpy as np

from segscore.errors import InputError
from segscore.loaders.sources import package_of
from segscore.options import parsers
from segscore.options.settings import parse_option

Spacing = tuple[float, ...] | None


def as_list(value: Any) -> Any:
    """An array or a tensor as Python's numbers. Anything else stays."""
    return value.tolist() if hasattr(value, "tolist") else value


def spacing_of_each(spacing: Any, cases: int) -> list[Spacing]:
    """Tuples are collated into a tensor per axis, and arrays into a row per case."""
    if spacing is None:
        return [None] * cases
    if isinstance(spacing, list | tuple):
        may_be_per_axis = all(package_of(one) == "torch" and one.shape == (cases,) for one in spacing)
        spacing = list(map(as_list, spacing))
        if may_be_per_axis:
            spacing = _by_case(spacing, cases)
    spacing = as_list(spacing)
    if isinstance(spacing, str) or not any(map(np.ndim, parsers.items(spacing))):
        return [parse_option("spacing", spacing)] * cases
    return [None if one is None else parse_option("spacing", one) for one in spacing]


def _by_case(per_axis: list[list[float]], cases: int) -> list[list[float]]:
    per_case = [list(one) for one in zip(*per_axis, strict=True)]
    if len(per_axis) == cases and per_case != per_axis:
        raise InputError(
            f"{cases} tensors of {cases} spacings could be one per axis, as a DataLoader collates tuples, or one "
            "per case. Give one tensor with a row per case: torch.stack(spacing, dim=1) for the first, "
            "and torch.stack(spacing) for the second"
        )
    return per_case
