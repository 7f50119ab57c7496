"""Score cases for every model, so that a case that fails does not cost the others."""

import traceback
from collections.abc import Sequence
from typing import NamedTuple

from segscore.cases.case import Case
from segscore.errors import InputError, UsageError
from segscore.metrics.evidence import SurfaceCache
from segscore.pairing.pair import Pair
from segscore.pairing.reading import read_case
from segscore.parallel import SERIAL, Workers, attempt
from segscore.scoring.batch import Piece, score_pairs
from segscore.scoring.plan import Plan


class ReadCase(NamedTuple):
    name: str
    by_model: Sequence[list[Pair] | Exception]

    @property
    def voxels(self) -> int:
        pairs = next((pairs for pairs in self.by_model if isinstance(pairs, list) and pairs), None)
        return len(pairs) * pairs[0].reference.grid.size if pairs else 0


class Outcome(NamedTuple):
    """Of one model on some cases."""

    pieces: list[Piece]
    failures: dict[str, str]


def score_cases(cases: Sequence[ReadCase], plan: Plan, workers: Workers) -> list[Outcome]:
    """An outcome per model. A reference's surfaces are found once for all of them."""
    models = len(cases[0].by_model)
    surfaces: SurfaceCache | None = {} if models > 1 else None
    outcomes = []
    for model in range(models):
        readable, failures = {}, {}
        for case in cases:
            pairs = case.by_model[model]
            if isinstance(pairs, Exception):
                failures[case.name] = cause_of(pairs)
            elif pairs:
                readable[case.name] = pairs
        pieces = _score_readable(readable, plan, workers, surfaces, failures)
        outcomes.append(Outcome(pieces, failures))
    return outcomes


def _score_readable(
    cases: dict[str, list[Pair]], plan: Plan, workers: Workers, surfaces: SurfaceCache | None, failures: dict[str, str]
) -> list[Piece]:
    if not cases:
        return []
    pieces = attempt(score_pairs, [pair for pairs in cases.values() for pair in pairs], plan, workers, surfaces)
    if not isinstance(pieces, Exception):
        return pieces
    if len(cases) == 1:
        failures[next(iter(cases))] = cause_of(pieces)
        return []
    pieces = []
    for name, pairs in cases.items():  # one by one, to find out which
        pieces += _score_readable({name: pairs}, plan, workers, surfaces, failures)
    return pieces


def score_elsewhere(case: Case, plan: Plan) -> list[Outcome]:
    """What an executor's worker does."""
    return score_cases([ReadCase(case.name, read_case(case, plan.reading, SERIAL))], plan, SERIAL)


def cause_of(error: Exception) -> str:
    """Why a case failed. Only what is wrong with its files is blamed on them, and wrong options end the run."""
    if isinstance(error, UsageError):
        raise error
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, MemoryError):
        return "there was not enough memory to score it; try fewer cores, as in `--workers 1`"
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"an internal error in segscore, not in the files: {error!r} in {place.name}, line {place.lineno}"
