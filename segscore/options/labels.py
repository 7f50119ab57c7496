"""Which labels to score, as `--labels` states them."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from segscore.options import parsers
from segscore.wording import comparable

Key = int | str  # a label's name if it has one, else its value
FOREGROUND = "foreground"
SHARED_COLOUR = -(2**63)  # stands for the value of a colour that several labels have


class Entry(NamedTuple):
    """One label that was asked for."""

    key: Key
    members: tuple[int | str, ...]  # values, or names that the masks themselves carry
    is_region: bool = False


@dataclass(frozen=True, eq=False)
class LabelChoice:
    mode: Literal["present", "all", "foreground", "listed"] = "present"
    listed: tuple[Entry, ...] = ()
    colours: Mapping[int, int] = field(default_factory=dict)  # from 0xRRGGBB to a value
    ignored: tuple[int, ...] = ()  # a label file may name some
    exhaustive: bool = False  # a reference with any other value is not of this data set
    unpicked: tuple[Entry, ...] = ()  # all of a file's labels, where only some are scored

    def __post_init__(self) -> None:
        if self.mode == "listed" and not self.listed:
            raise ValueError("name at least one label")
        for key, uses in Counter(str(label.key) for label in self.listed).items():
            if uses > 1:
                raise ValueError(f"{key} is listed {uses} times")

    @functools.cached_property
    def values(self) -> frozenset[int]:
        """All that the listed labels name."""
        return frozenset(member for entry in self.listed for member in entry.members if isinstance(member, int))

    @functools.cached_property
    def value_by_name(self) -> dict[str, int]:
        """By `name_key`, for the labels that have both a name and one value."""
        found = {}
        for key, members, _ in (*self.unpicked, *self.listed):
            if isinstance(key, str) and len(members) == 1 and isinstance(members[0], int):
                found[name_key(key)] = members[0]
        return found

    @functools.cached_property
    def name_by_value(self) -> dict[int, str]:
        entries = [entry for entry in (*self.unpicked, *self.listed) if name_key(str(entry.key)) in self.value_by_name]
        return {self.value_by_name[name_key(str(entry.key))]: str(entry.key) for entry in entries}

    @functools.cached_property
    def _names_asked_for(self) -> set[str]:
        names: set[str] = set()
        for entry in self.listed:
            names.update(name_key(member) for member in entry.members if isinstance(member, str))
            if "+" in str(entry.key):  # which may be one name, as in Cord+5mm
                names.add(name_key(str(entry.key)))
        return names

    def may_score(self, name: str) -> bool:
        """Whether a structure of this name has a part in any label."""
        if not self.listed:
            return True
        return name_key(name) in self._names_asked_for or self.value_by_name.get(name_key(name)) in self.values

    def recorded(self) -> Any:
        """The choice as the JSON output states it."""
        if not self.listed:
            return self.mode
        return {str(label.key): list(label.members) for label in self.listed}


PRESENT = LabelChoice()


@functools.lru_cache(2**16)  # every case asks for the same names
def name_key(name: str) -> str:
    """What two spellings of one name share: letter case aside, and a space, _ and - alike."""
    return re.sub(r"[-_\s]+", " ", comparable(name)).strip()


def parse_labels(value: Any) -> LabelChoice:
    """Parse `all`, `foreground`, `1,2,5-9`, `core=1+4,edema=2`, a list of such parts, or a mapping."""
    if isinstance(value, str) and (word := value.strip().lower()) in ("all", FOREGROUND):
        return LabelChoice("all" if word == "all" else "foreground")
    if isinstance(value, Mapping):
        return LabelChoice("listed", tuple(_entry(key, item) for key, item in value.items()))
    return LabelChoice("listed", tuple(label for part in parsers.items(value) for label in _labels(part)))


def _entry(key: Any, item: Any) -> Entry:
    if not isinstance(key, str) and isinstance(item, str):  # {1: "liver"}
        key, item = item, key
    return _named(str(key), item)


def _named(name: str, members: Any) -> Entry:
    is_list = not isinstance(members, str) and isinstance(members, Iterable)
    parts = members.split("+") if isinstance(members, str) else parsers.items(members)
    found = tuple(member for part in parts for member in _members(part))
    if not name or not found:
        raise ValueError(f"{name}={members} needs a name and values, as in core=1+4")
    return Entry(name, found, is_list or len(found) > 1)


def _labels(part: Any) -> Iterator[Entry]:
    if isinstance(part, list | tuple):
        yield _named("+".join(map(str, part)), part)
    elif isinstance(part, str) and ("=" in part or "+" in part):
        name, _, members = part.rpartition("=")
        yield _named(name.strip() if "=" in part else members, members)
    else:
        yield from (Entry(member, (member,)) for member in _members(part))


def _members(part: Any) -> Iterable[int | str]:
    if not isinstance(part, str) or (re.fullmatch(r"[-\d.\s]*", part) and not re.search(r"\d\s*-", part)):
        return [parsers.whole(part)]
    return parsers.whole_range(part) or [part.strip()]
