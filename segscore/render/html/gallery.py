"""Pictures of masks, as the report takes them."""

from collections.abc import Mapping
from typing import NamedTuple


class Shot(NamedTuple):
    model: str
    score: str
    address: str  # a data: URL


class Scene(NamedTuple):
    """One label of one case, on one slice, for every model."""

    case: str
    label: str
    place: str
    worst_for: str  # the model that it was chosen for
    shots: list[Shot]


class Gallery(NamedTuple):
    scenes: list[Scene]
    key: Mapping[str, str]  # the colour of each kind of voxel or object
    problems: list[str]
