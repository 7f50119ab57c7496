"""One side's own numbering, as `--reference-map` and `--prediction-map` state it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segscore.options import parsers
from segscore.options.label_files import is_label_file, read_label_file
from segscore.options.labels import Key, LabelChoice, name_key

# Label ids to train ids, from cityscapesScripts, helpers/labels.py. Every other id is void.
_CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
_KNOWN = {"cityscapes": ",".join(f"{own}={train}" for train, own in enumerate(_CITYSCAPES_IDS)) + ",*=255"}


@dataclass(eq=False)
class LabelMap:
    targets: dict[Key, Key] = field(default_factory=dict)  # names among the keys are as `name_key` gives them
    rest: int | None = None
    offset: int = 0
    file: LabelChoice | None = None
    text: list[str] = field(default_factory=list)  # as it was given, without the folders above a file

    @property
    def gives_names(self) -> bool:
        return self.file is not None or any(isinstance(target, str) for target in self.targets.values())

    @property
    def names_values(self) -> bool:
        """Whether it is for a side whose labels are values in one mask."""
        return self.file is not None or any(isinstance(own, int) for own in self.targets)

    def renamed(self, name: str) -> Key:
        return self.targets.get(name_key(name), name if self.rest is None else self.rest)


def parse_map(value: Any) -> LabelMap:
    found = LabelMap()
    is_one = isinstance(value, str | os.PathLike | Mapping | int)
    for use in [value] if is_one else value:
        if is_label_file(use) and (os.path.exists(use) or "=" not in os.fspath(use)):
            if found.file:
                raise ValueError("give one label file")
            found.file = read_label_file(Path(use))
            found.text.append(os.path.basename(use))
        elif isinstance(use, Mapping):
            for own, target in use.items():
                _add(found, str(own), str(target))
            found.text.append(",".join(f"{own}={target}" for own, target in use.items()))
        else:
            text = f"{use:+}" if isinstance(use, int) else str(use)
            for part in parsers.items(_KNOWN.get(text.strip().lower(), text)):
                _add_part(found, part)
            found.text.append(text)
    targets = [*found.targets.values(), found.rest]
    gives_values = found.offset or any(isinstance(target, int) and target != 0 for target in targets)
    if found.gives_names and gives_values:
        raise ValueError("a map gives either values or names, not both; 0 may stand in either")
    if not found.text or not (found.targets or found.offset or found.file or found.rest is not None):
        raise ValueError("it is empty")
    return found


def _add_part(found: LabelMap, part: str) -> None:
    if re.fullmatch(r"[-+]\d+", part):
        found.offset = parsers.whole(part)
    elif "=" in part:
        own, _, target = part.partition("=")
        _add(found, own.strip(), target.strip())
    else:
        raise ValueError(f"{part!r} is not a pair such as 5=1, an offset such as +1, cityscapes, or a label file")


def _add(found: LabelMap, own: str, target: str) -> None:
    if not own or not target:
        raise ValueError(f"{own}={target} needs something on both sides")
    new: Key = parsers.whole(target) if re.fullmatch(r"-?\d+", target) else target
    if own == "*":
        found.rest = parsers.whole(target)
        return
    is_value = re.fullmatch(r"-?\d+", own)
    for key in parsers.whole_range(own) or [parsers.whole(own) if is_value else name_key(own)]:
        if found.targets.setdefault(key, new) != new:
            raise ValueError(f"{own} is mapped twice")
