"""Pictures of masks, as the report takes them."""

from collections.abc import Mapping
from typing import NamedTuple


class Shot(NamedTuple):
    case: str
    model: str
    score: str
    address: str  # a data: URL
    place: str


class Gallery(NamedTuple):
    rows: list[list[Shot]]  # a row per case
    key: Mapping[str, str]  # the colour of each kind of voxel
    problems: list[str]
