"""The challenges' settings, from presets.toml."""

import functools
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from segscore.options.globs import parse_glob
from segscore.options.labels import parse_labels


@functools.cache
def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))


def preset_options(name: str) -> dict[str, Any]:
    entry = presets()[name]
    options = preset_options(entry["like"]) if "like" in entry else {}
    options |= entry.get("options", {})
    if "classes" in entry:
        values = range(entry["first_value"], entry["first_value"] + len(entry["classes"]))
        colours = {int(colour, 16): value for colour, value in zip(entry.get("colours", []), values, strict=False)}
        if "ignore_colour" in entry:
            colours[int(entry["ignore_colour"], 16)] = options["ignore"]
        options["labels"] = replace(parse_labels(dict(zip(entry["classes"], values, strict=True))), colours=colours)
    elif "regions" in entry:
        options["labels"] = parse_labels(entry["regions"])
    options["labels"] = replace(options["labels"], exhaustive=bool(options["labels"].listed))
    for text in reversed(entry.get("globs", [])):
        options["reference_glob"] = parse_glob(text)._replace(is_optional=True, otherwise=options.get("reference_glob"))
    return options


def headline(name: str) -> dict[str, str]:
    """The metrics that a challenge ranks by, each with the challenge's own name for its average, or none."""
    entry = presets().get(name, {})
    if "headline" not in entry and "like" in entry:
        return headline(entry["like"])
    return dict(entry.get("headline", {}))


class Numbering(NamedTuple):
    """Another way in which a challenge's masks come."""

    name: str = ""
    values: frozenset[int] = frozenset()  # that give it away
    map: str = ""
    shift: str = ""  # the map for predictions that count from 0


@functools.cache
def other_numbering(name: str) -> Numbering:
    entry = presets().get(name, {})
    if "other" not in entry:
        return other_numbering(entry["like"]) if "like" in entry else Numbering()
    first, last = entry["other"]["values"]
    return Numbering(**entry["other"] | {"values": frozenset(range(first, last + 1))})
