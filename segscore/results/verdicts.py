"""Which differences the data support, in words. No verdict contradicts the leaderboard."""

import math

import numpy as np

from segscore.arrays import Floats
from segscore.catalogue.metrics import AnyMetric
from segscore.results.contest import Contest
from segscore.results.pairs import Paired
from segscore.results.statistics import SIGNIFICANCE, difference, mean_defined
from segscore.wording import counted, listing

Tests = list[tuple[Paired, Floats]]  # each with its adjusted p-values


def verdict(contest: Contest, metric: AnyMetric, *, briefly: bool = False) -> str:
    """A brief one is only about the model that ranks first, or about the baseline."""
    tests = contest.tests(metric)
    units = max(np.count_nonzero(~np.isnan(paired.per_unit[:, 0])) for paired, _ in tests)
    # Even if one model won every time, p would be 2 / 2**n before the adjustment.
    needed = math.floor(math.log2(2 * len(tests) / SIGNIFICANCE)) + 1
    if units < needed:
        return f"Too few {_unit(contest)}s to tell ({units}, where a test needs {needed})."

    ranking = contest.ranking.get(metric.name)
    if briefly and ranking and not contest.summarising.baseline:
        tests = [(paired, p) for paired, p in tests if ranking[0]["model"] in (paired.a, paired.b)]
    sentences = _per_image(contest, tests, metric, briefly=briefly)
    if not briefly and len(contest.labels) > 1:
        sentences += _per_label(contest, tests)
    return ". ".join(sentences) + "."


def _per_image(contest: Contest, tests: Tests, metric: AnyMetric, *, briefly: bool) -> list[str]:
    beaten: dict[str, list[str]] = {}
    conflicts, undecided = [], []
    for paired, adjusted in tests:
        if not adjusted[0] < SIGNIFICANCE:
            undecided.append(f"{paired.a} and {paired.b}")
        elif conflict := _conflict(contest, paired, metric):
            conflicts.append(conflict)
        else:
            winner, loser = _favoured(paired, paired.leaning(metric))
            beaten.setdefault(winner, []).append(loser)

    sentences = []
    if beaten:
        word = "better" if metric.better else "higher"
        winners = sorted(beaten, key=lambda winner: -len(beaten[winner]))
        claims = "; ".join(f"{winner} is {word} than {loser}" for winner in winners for loser in beaten[winner])
        sentences.append(claims if briefly else f"The data support that {claims}")
    sentences += conflicts
    if undecided:
        sentences.append(f"The data do not show a difference between {', or '.join(undecided)}")
    return sentences


def _per_label(contest: Contest, tests: Tests) -> list[str]:
    differing: set[object] = set()
    for paired, adjusted in tests:
        differing.update(label for label, p in zip(paired.labels, adjusted[1:], strict=True) if p < SIGNIFICANCE)
    labels = [label for label in contest.labels if label in differing]
    return [f"Models differ on {counted(len(labels), 'label')}: {listing(labels)}"] if labels else []


def _unit(contest: Contest) -> str:
    return "case" if contest.first.patients is None else "patient"


def _favoured(paired: Paired, sign: int) -> tuple[str, str]:
    return (paired.a, paired.b) if sign > 0 else (paired.b, paired.a)


def _conflict(contest: Contest, paired: Paired, metric: AnyMetric) -> str:
    """Why a significant test does not make one model better, or nothing if every table agrees with it."""
    leaning, direction = paired.leaning(metric), metric.better or 1
    favoured, other = _favoured(paired, leaning)
    wins, ties, losses = (int(column[0]) for column in paired.outcomes(metric))
    won = wins if leaning > 0 else losses
    tally = f"{won} of {counted(wins + ties + losses, _unit(contest))}"
    test = f"The paired test favours {favoured} over {other} (ahead in {tally})"

    averages = np.array([contest.shared[name].overall(metric) for name in (favoured, other)]) * direction
    lead = float(difference(averages[:1], averages[1:])[0])
    if lead < 0:
        return f"{test}, but {other} leads the leaderboard. {_basis_of_lead(contest, other, favoured, metric)}"
    if not lead > 0:
        return f"{test}, but the leaderboard does not set them apart"
    rank_of = {entry["model"]: entry["rank"] for entry in contest.ranking.get(metric.name, ())}
    if rank_of and rank_of[favoured] >= rank_of[other]:
        return f"{test}, but the ranks do not put it ahead"
    mean_difference = float(mean_defined(paired.differences[:, 0], 0)) * direction
    if np.sign(mean_difference) != leaning or np.sign(wins - losses) != leaning:
        return f"{test}, but the mean difference per image and the number of wins do not both agree"
    return ""


def _basis_of_lead(contest: Contest, leader: str, trailer: str, metric: AnyMetric) -> str:
    ahead, behind = (contest.per_label(name, contest.shared[name].per_label(metric)) for name in (leader, trailer))
    margins = difference(ahead, behind) * (metric.better or 1)
    bases = []
    for column in np.argsort(-margins)[: np.count_nonzero(margins > 0)].tolist():
        bases.append(f"label {contest.labels[column]} ({ahead[column]:.3g} against {behind[column]:.3g})")
    for column in np.flatnonzero(np.isnan(ahead) != np.isnan(behind)).tolist():
        owner = trailer if np.isnan(ahead[column]) else leader
        bases.append(f"label {contest.labels[column]} (scored only for {owner})")
    return f"That lead rests on {listing(bases, 4) or 'the largest images'}"
