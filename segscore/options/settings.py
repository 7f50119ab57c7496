"""From a call's options to the settings of each stage, and back to JSON."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from segscore.catalogue.intermediates import Contacts, Lesions
from segscore.catalogue.metrics import (
    ALL,
    DEFAULTS,
    METRICS,
    OBJECT_DEFAULTS,
    TOLERANCE_DEFAULTS,
    AnyMetric,
    find_metric,
)
from segscore.errors import InputError, UsageError
from segscore.options.declaring import options_of
from segscore.options.presets import preset_options
from segscore.options.stages import Finding, Reading, Running, Scoring, Summarising
from segscore.wording import option, suggestion

FINDING, READING, SCORING = options_of(Finding), options_of(Reading), options_of(Scoring)
SUMMARISING, RUNNING = options_of(Summarising), options_of(Running)
OPTIONS = {"metrics": SCORING["metrics"], "labels": READING["labels"]}  # the help begins with these
OPTIONS |= READING | SCORING | FINDING | SUMMARISING | RUNNING

# What each kind of call can use.
OF_COMPARING = frozenset(OPTIONS)
OF_A_DATASET = OF_COMPARING - {"baseline", "rank", "fail_worse"}
OF_A_PAIR = OF_A_DATASET - {"group", "by", "cases", "scheduler"}
OF_COUNTING = frozenset({*FINDING, *READING, *RUNNING}) - {"images", "instances"}
OF_DICE = frozenset({*READING, "absent", "valid", "workers"}) - {"missing"}
OF_ACCUMULATING = OF_A_DATASET - {*FINDING, "by", "scheduler"} | {"valid"}
OF_INSPECTING = frozenset({*FINDING, "threshold", "preset", "reference_map", "prediction_map"}) - {"missing"}
OF_REOPENING = frozenset({*SUMMARISING, "metrics", "labels", "cases", "workers"})
OF_PUBLISHING = OF_REOPENING - {"rank", "fail_under", "fail_over", "fail_worse"}
OF_PLOTTING = OF_PUBLISHING - {"by"} | {"rank"}


@dataclass(frozen=True)
class Settings:
    finding: Finding
    reading: Reading
    scoring: Scoring
    summarising: Summarising
    running: Running
    takes_all: bool = False  # of the metrics that apply

    @cached_property
    def recorded(self) -> dict[str, Any]:
        """Every choice that affects a case's numbers, in JSON's types."""
        found = {name: getattr(self.scoring, name) for name in SCORING}
        found |= {name: getattr(self.reading, name) for name in READING}
        found["layout"], found["valid"] = self.finding.layout, None if self.finding.valid is None else True
        for name in ("reference_glob", "prediction_glob"):
            glob = getattr(self.finding, name)
            found[name] = glob.text if glob and not glob.is_optional else None
        for name in ("reference_map", "prediction_map"):
            found[name] = found[name] and found[name].text
        found["metrics"] = list(self.scoring.metrics)
        found["labels"] = self.reading.labels.recorded()
        found["ignore"] = _recorded_ignore(self.reading)
        found["spacing"] = self.reading.spacing and list(self.reading.spacing)
        if self.scoring.tolerance and list(self.scoring.tolerance) == [""]:
            found["tolerance"] = self.scoring.tolerance[""]
        return found


def _recorded_ignore(reading: Reading) -> int | list[int] | str | None:
    values = sorted(reading.ignored)
    if not values:
        return None if reading.ignore is None else "none"
    return values[0] if len(values) == 1 else values


def recorded_summarising(summarising: Summarising, patients: Mapping[str, str]) -> dict[str, Any]:
    """The choices that affect averages and tests. Of a table of patients, only this run's rows are kept."""
    group: Any = summarising.group
    if isinstance(group, re.Pattern):
        group = group.pattern
    elif group is not None:
        group = dict(patients)
    return {"missing": summarising.missing, "average": summarising.average, "group": group, "by": list(summarising.by)}


def parse_options(options: Mapping[str, Any], accepted: Collection[str], call: str) -> dict[str, Any]:
    """Check options, typed or given in Python. None stands for an option that was not given."""
    given = {}
    for name, value in options.items():
        if name not in OPTIONS:
            raise UsageError(f"there is no option {name}{suggestion(name, sorted(accepted))}")
        if value is None:
            continue
        if name not in accepted:
            raise UsageError(f"{call} cannot use {option(name)}")
        given[name] = parse_option(name, value)
    return given


def parse_option(name: str, value: Any) -> Any:
    try:
        return OPTIONS[name].parse(value)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise UsageError(f"{option(name)}: {error.args[0]}") from None


def make_settings(given: Mapping[str, Any]) -> Settings:
    """Fill in the preset and the default metrics around parsed options, and split them by stage."""
    chosen: dict[str, Any] = {}
    if "preset" in given:
        for name, value in preset_options(given["preset"]).items():
            chosen[name] = parse_option(name, value)
    chosen |= given
    summarising = Summarising(**_of_stage(chosen, SUMMARISING))
    if "metrics" not in given:
        chosen["metrics"] = _default_metrics(chosen, summarising)
    takes_all = chosen["metrics"] == ALL
    if takes_all:
        chosen["metrics"] = _applicable_metrics(Scoring(**_of_stage(chosen, SCORING)))
    if "instances" not in given and not any(find_metric(name).is_of_objects for name in chosen["metrics"]):
        chosen.pop("instances", None)  # a preset's, whose objects no metric needs
    scoring = Scoring(**_of_stage(chosen, SCORING))
    _check_scoring(scoring, given)
    if "channel_axis" in chosen and "channels" not in chosen:
        raise UsageError("`--channel-axis` needs `--channels`, which says what that axis holds")
    check_summarising(summarising, scoring.metrics, given)
    finding, reading = Finding(**_of_stage(chosen, FINDING)), Reading(**_of_stage(chosen, READING))
    return Settings(finding, reading, scoring, summarising, Running(**_of_stage(chosen, RUNNING)), takes_all)


def _applicable_metrics(scoring: Scoring) -> tuple[str, ...]:
    names = []
    for name, metric in METRICS.items():
        if not _obstacle(metric, scoring) and (metric.needs is not Lesions or scoring.instances == "lesions"):
            names.append(name)
    return tuple(names)


def _check_scoring(scoring: Scoring, given: Mapping[str, Any]) -> None:
    for metric in scoring.entries:
        obstacle = _obstacle(metric, scoring)
        if obstacle:
            raise UsageError(f"{metric.name} {obstacle}")
    for name in ("connectivity", "match"):
        if not scoring.instances and given.get(name, OPTIONS[name].default) != OPTIONS[name].default:
            raise UsageError(f"{option(name)} is for objects; give `--instances components`, or leave it out")
    if scoring.instances == "lesions" and (given.get("connectivity", 26) != 26 or given.get("match") == "touch"):
        raise UsageError(
            "lesions have rules of their own; give `--instances components` to choose how objects form and match"
        )


def _of_stage(chosen: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in chosen.items() if name in names}


def _default_metrics(chosen: Mapping[str, Any], summarising: Summarising) -> tuple[str, ...]:
    names = list(chosen.get("metrics") or (OBJECT_DEFAULTS if chosen.get("instances") else DEFAULTS))
    if chosen.get("tolerance"):
        names += TOLERANCE_DEFAULTS
    names += [gate.metric for gate in summarising.gates]
    return tuple(dict.fromkeys(names))


def _obstacle(metric: AnyMetric, scoring: Scoring) -> str:
    """Why a metric does not apply, if it does not."""
    if metric.needs_tolerance and not scoring.tolerance:
        return "has no default tolerance; give one, as in `--tolerance 2`"
    lacks_contacts = metric.needs is Contacts and scoring.instances == "lesions"
    if lacks_contacts or (metric.is_of_objects and not scoring.instances):
        return "needs `--instances ids` or `--instances components`"
    return ""


def check_summarising(summarising: Summarising, metrics: Collection[str], given: Mapping[str, Any]) -> None:
    for gate in summarising.gates:
        if gate.metric not in metrics:
            raise UsageError(f"there is a limit on {gate.metric}, which is not among `--metrics`")
    for gate in summarising.fail_worse:
        if summarising.baseline is None:
            raise UsageError("`--fail-worse` needs `--baseline`")
        if not find_metric(gate.metric).better:
            raise UsageError(f"`--fail-worse`: {gate.metric} has no better direction")
    if given.get("average") == "pooled" and not any(find_metric(name).can_be_pooled for name in metrics):
        raise UsageError("`--average pooled` needs a metric that is made of counts, such as dice or iou")
