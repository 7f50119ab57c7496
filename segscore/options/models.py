"""The names of models, and what each one's name stands for."""

import glob
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from segscore.errors import UsageError
from segscore.wording import natural_order, valid_text


class Named(NamedTuple):
    name: str
    source: Any
    is_named: bool  # by the user. Only then may several sources share a name


def named_models(models: Mapping[str, Any] | Sequence[Any]) -> list[Named]:
    """From a mapping, or from paths and `NAME=PATH` strings. A path's name is its last part that is its own."""
    if isinstance(models, Mapping):
        entries = [Named(valid_text(str(name)), source, True) for name, source in models.items()]
    elif isinstance(models, list | tuple) and all(isinstance(model, str | os.PathLike) for model in models):
        paths = [Path(os.path.abspath(model)) for model in models]
        entries = []
        for model, path in zip(models, paths, strict=True):
            entries += _expanded(_entry(model, path, paths))
    else:
        raise UsageError('give the models by name, as in {"unet": "a/", "swin": "b/"}')
    names = [entry.name for entry in entries]
    for name, _, is_named in entries:
        if not name or (names.count(name) > 1 and not is_named):
            raise UsageError(f"each model needs a name of its own, not {name!r}; name them as in unet=a/ swin=b/")
    return entries


def _expanded(entry: Named) -> list[Named]:
    """A shell does not expand the wildcards in unet=fold*.json."""
    if not entry.is_named or os.path.exists(entry.source):
        return [entry]
    return [entry._replace(source=path) for path in sorted(glob.glob(entry.source), key=natural_order)] or [entry]


def _entry(model: Any, path: Path, paths: Sequence[Path]) -> Named:
    if isinstance(model, str) and "=" in model and not os.path.exists(path):
        # Either side may hold a = of its own, as in lr=0.1=runs/lr=0.1.
        splits = []
        for place, letter in enumerate(model):
            if letter == "=":
                splits.append(Named(valid_text(model[:place]), os.path.expanduser(model[place + 1 :]), True))
        return next((split for split in splits if os.path.exists(split.source)), splits[0])
    name = path.name
    for depth in range(1, len(path.parts)):
        if [other.parts[-depth:] for other in paths].count(path.parts[-depth:]) == 1:
            name = "/".join(path.parts[-depth:])
            break
    return Named(valid_text(name.removesuffix(".json")), model, False)
