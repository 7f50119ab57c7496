"""Open a file of saved results, or say what is wrong with it."""

import json
import os
from dataclasses import replace
from typing import Any

from segscore.errors import InputError
from segscore.options.presets import preset_options, presets
from segscore.options.settings import OPTIONS, READING, SCORING, parse_option
from segscore.table.joining import mean_of_repeats
from segscore.table.scores import ScoreTable
from segscore.table.stored import FORMAT, Record, open_table, require
from segscore.table.values_only import open_values

_ALWAYS_SAVED = (
    *("metrics", "labels", "ignore", "preset", "group", "tolerance", "convention", "absent", "empty_distance"),
    *("spacing", "threshold", "geometry", "missing", "instances", "match", "lesion_dilation", "lesion_volume"),
)


def open_results(path: str | os.PathLike[str]) -> dict[str, ScoreTable]:
    """The table of each model in a file. One model's file gives its table under the name ''."""
    record = _read(os.fspath(path))
    try:
        if "models" not in record:
            return {"": _open_model(record)}
        require(len(record["models"]) > 0, "it holds no model")
        return {name: _as_compared(_open_model(model), record) for name, model in record["models"].items()}
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error.args[0]!r} is missing" if type(error) is KeyError else error.args[0]
        raise InputError(f"{os.fspath(path)}: the results are damaged: {cause}") from error


def _read(path: str) -> Record:
    try:
        with open(path, "rb") as file:
            record = json.load(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: it is not JSON, or is cut short ({error}); save results with -o FILE.json") from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int) or "settings" not in record:
        raise InputError(f"{path}: it does not hold results of segscore; save those with -o FILE.json")
    if record["format"] != FORMAT:
        raise InputError(
            f"{path}: it has format {record['format']}, from segscore {record.get('version')}, and this segscore "
            f"reads format {FORMAT}; upgrade to a newer segscore"
        )
    return record


def _open_model(record: Record) -> ScoreTable:
    if "repeats" in record:
        return mean_of_repeats([_open_model(record["repeats"][turn]) for turn in sorted(record["repeats"], key=int)])
    record = record | {"settings": _checked_settings(record["settings"])}
    return open_table(record) if "table" in record else open_values(record)


def _checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with what options that are newer than the file stood at."""
    for name in _ALWAYS_SAVED:
        if settings[name] is not None or OPTIONS[name].default is not None:
            parse_option(name, settings[name])
    require(isinstance(settings["metrics"], list), "its metrics are not a list")
    newer = {name: option.default for name, option in (READING | SCORING).items() if name not in settings}
    newer["valid"] = settings.get("valid")
    if "average" not in settings and settings["preset"] in presets():
        newer["average"] = preset_options(settings["preset"]).get("average", "mean")
    if "rank" not in settings and settings["preset"] in presets() and "rank" in preset_options(settings["preset"]):
        newer["rank"] = preset_options(settings["preset"])["rank"]
    return settings | newer


def _as_compared(table: ScoreTable, record: Record) -> ScoreTable:
    """A comparison's own settings say how it was summarised."""
    notes = table.notes
    if table.version.startswith("0.1.") and table.counts is None:
        caution = "Saved by a comparison that gave the best value for omitting a label that a rival predicted."
        notes = tuple(dict.fromkeys([*notes, caution]))
    shared = {name: record["settings"][name] for name in ("baseline", "rank") if name in record["settings"]}
    return replace(table, settings={**table.settings, **shared}, notes=notes)
