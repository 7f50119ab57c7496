"""The Python calls. The reference always comes first, and `**options` are the command line's."""

import functools
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

from segscore.api import jobs
from segscore.api.comparison import Comparison
from segscore.api.drawings import load_drawing
from segscore.api.report import OneModel, Report, Scores
from segscore.api.tables import ClassificationReport, ConfusionMatrix
from segscore.cases.case import Case
from segscore.cases.finding import is_collection, is_folder, single_case
from segscore.errors import IncompleteWarning, InputError, UsageError
from segscore.loaders.dicom.drawing import Drawing
from segscore.loaders.request import Request
from segscore.loaders.sources import load_source
from segscore.loaders.tensors import wait_for_devices
from segscore.masks.mask import Mask
from segscore.options import keywords
from segscore.options import settings as accepted
from segscore.options.models import Named, named_models
from segscore.options.settings import make_settings, parse_option, parse_options
from segscore.options.signatures import takes_options
from segscore.pairing.reading import read_case
from segscore.pairing.run_guards import check_run
from segscore.pairing.soft import cut_prediction
from segscore.parallel import Workers
from segscore.pictures.originals import Originals
from segscore.results.summary import Summary
from segscore.scoring.batch import score_pairs
from segscore.scoring.plan import Plan
from segscore.scoring.run import Progress
from segscore.table.scores import SPARE, ScoreTable
from segscore.wording import with_keywords


def load(source: Any, *, like: Any = None, threshold: float | None = None) -> Mask:
    """Read a mask.

    Parameters
    ----------
    source : path, array, tensor or image
        A path, a NumPy array, a torch tensor, or a nibabel, Pillow or SimpleITK image, in 2D or 3D.
    like : path or Mask, optional
        For DICOM, the grid to put it on: a mask, a scan or the folder of a series. By default, the series beside a
        structure set, and a segmentation's own.
    threshold : float, optional
        Binarise a soft mask: floats above it, 8-bit grey above 255 times it.
    """
    threshold = None if threshold is None else parse_option("threshold", threshold)
    mask = load_source(source, Request(threshold))
    if isinstance(mask, Drawing):
        return load_drawing(mask, like)
    if like is not None:
        raise UsageError("like= is for DICOM files")
    assert isinstance(mask, Mask)
    mask.content = mask.runs  # let go of the caller's array, which may change
    if threshold is None:
        return mask
    mask = cut_prediction(mask, threshold)
    return replace(mask, origin=mask.origin._replace(full_scale=0))


@takes_options(accepted.OF_DICE)
def dice(reference: Any, prediction: Any, **options: Unpack[keywords.DiceOptions]) -> float:
    """The mean of 2 TP / (2 TP + FP + FN) over the labels present, or NaN if there are none.

    Parameters
    ----------
    reference, prediction : path, array, tensor, image or Mask
        The two masks, in 2D or 3D.

    Examples
    --------
    >>> dice([[0, 1, 1, 1]], [[0, 0, 0, 1]])
    0.5
    """
    return _mean_of("dice", reference, prediction, options)


@takes_options(accepted.OF_DICE)
def iou(reference: Any, prediction: Any, **options: Unpack[keywords.DiceOptions]) -> float:
    """The mean of TP / (TP + FP + FN) over the labels present, or NaN if there are none.

    Parameters
    ----------
    reference, prediction : path, array, tensor, image or Mask
        The two masks, in 2D or 3D.

    Examples
    --------
    >>> iou([[1, 1, 1, 1]], [[0, 0, 0, 1]])
    0.25
    """
    return _mean_of("iou", reference, prediction, options)


@takes_options(accepted.OF_A_PAIR)
def score(reference: Any, prediction: Any, **options: Unpack[keywords.PairOptions]) -> Scores:
    """Score one pair of masks.

    Parameters
    ----------
    reference, prediction : path, array, tensor, image or Mask
        The two masks, in 2D or 3D.

    Returns
    -------
    Scores
        A mapping from each label to its metrics.

    Examples
    --------
    >>> scores = score([[1, 1, 2, 0]], [[1, 0, 2, 0]], metrics=["iou", "fn"])
    >>> scores[1], scores.mean("iou")
    ({'iou': 0.5, 'fn': 1}, 0.75)
    """
    return _score(reference, prediction, parse_options(options, accepted.OF_A_PAIR, "score"))


@takes_options(accepted.OF_A_DATASET)
def score_dataset(
    reference: Any,
    prediction: Any,
    *,
    executor: Any = None,
    progress: Progress | None = None,
    **options: Unpack[keywords.DatasetOptions],
) -> Report:
    """Score two folders, sequences or mappings of masks.

    A case that fails does not stop the others: it is in `report.failures`, with an `IncompleteWarning`.

    Parameters
    ----------
    reference, prediction : folder, sequence or mapping
        Folders pair by file name, sequences by position and mappings by key.
    executor : Executor or distributed.Client, optional
        Where to run the cases.
    progress : callable, optional
        Called with the numbers of finished cases and of all cases, from any thread.

    Returns
    -------
    Report
    """
    given = parse_options(options, accepted.OF_A_DATASET, "score_dataset")
    return cast(Report, _finished(jobs.score_one_model(reference, prediction, given, executor, progress)))


@takes_options(accepted.OF_COMPARING)
def compare(
    reference: Any,
    predictions: Mapping[str, Any] | Sequence[Any],
    *,
    executor: Any = None,
    progress: Progress | None = None,
    **options: Unpack[keywords.ComparingOptions],
) -> Comparison:
    """Rank two or more models, and test their differences.

    Parameters
    ----------
    reference : folder, sequence or mapping
    predictions : mapping or list
        Each model's folder, masks, saved JSON or `Report`, by name; or a list of paths.
    executor, progress
        As for `score_dataset`.

    Returns
    -------
    Comparison
    """
    given = parse_options(options, accepted.OF_COMPARING, "compare")
    done = jobs.compare_models(reference, named_models(predictions), given, executor, progress)
    return cast(Comparison, _finished(done))


@takes_options(accepted.OF_REOPENING)
def load_results(source: Any, **options: Unpack[keywords.ReopeningOptions]) -> Report | Comparison:
    """Open saved results, select from them, and join folds and seeds.

    Parameters
    ----------
    source : path, list or mapping
        A JSON file, several, or a mapping from each model's name to its files.

    Returns
    -------
    Report or Comparison
        A comparison if there are several models.
    """
    given = parse_options(options, accepted.OF_REOPENING, "load_results")
    if isinstance(source, OneModel | Comparison):
        return jobs.reopen([Named("results", source, False)], given).result
    return jobs.reopen(named_models([source] if isinstance(source, str | os.PathLike) else source), given).result


@takes_options(accepted.OF_COUNTING)
def confusion_matrix(reference: Any, prediction: Any, **options: Unpack[keywords.CountingOptions]) -> ConfusionMatrix:
    """Voxels by class over a case or a dataset, with the reference in rows.

    Parameters
    ----------
    reference, prediction : mask, folder, sequence or mapping
        One pair, or a dataset.

    Examples
    --------
    >>> confusion_matrix([[0, 1, 1]], [[0, 0, 1]]).counts.tolist()
    [[1, 0], [1, 1]]
    """
    given = parse_options(options, accepted.OF_COUNTING, "confusion_matrix")
    return _count(reference, prediction, given).confusion_matrix()


@takes_options(accepted.OF_COUNTING)
def classification_report(
    reference: Any, prediction: Any, **options: Unpack[keywords.CountingOptions]
) -> ClassificationReport:
    """Precision, recall, F1 and support per class over a case or a dataset, as scikit-learn gives them.

    Parameters
    ----------
    reference, prediction : mask, folder, sequence or mapping
        One pair, or a dataset.
    """
    given = parse_options(options, accepted.OF_COUNTING, "classification_report")
    return _count(reference, prediction, given).classification_report()


def _mean_of(metric: str, reference: Any, prediction: Any, options: Mapping[str, Any]) -> float:
    plan = _plain_plan(metric)
    if options:
        plan = Plan(make_settings(parse_options(options, accepted.OF_DICE, metric) | {"metrics": (metric,)}))
    table = _score_case(single_case(reference, [prediction], plan.settings.finding), plan)
    defined = [value for value in table.values[0, 0, :SPARE].tolist() if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else math.nan


@functools.cache
def _plain_plan(metric: str) -> Plan:
    return Plan(make_settings({"metrics": (metric,)}))


def _count(reference: Any, prediction: Any, given: jobs.Given) -> OneModel:
    given = jobs.for_counting(given)
    if is_collection(reference):
        return cast(Report, _finished(jobs.score_one_model(reference, prediction, given)))
    return _score(reference, prediction, given)


def _score(reference: Any, prediction: Any, given: jobs.Given) -> Scores:
    if given.get("layout") == "structures":
        report = cast(Report, _finished(jobs.score_one_model(reference, prediction, given)))
        if len(report._table.cases) + len(report.failures) > 1:
            raise UsageError("the folders hold several cases; score them with score_dataset")
        return Scores(report._summary, report._originals)
    plan = Plan(make_settings(given))
    case = single_case(reference, [prediction], plan.settings.finding)
    summary = Summary(_score_case(case, plan), plan.settings.summarising)
    return Scores(summary, Originals.of([case], 1, plan.settings)[0])


def _score_case(case: Case, plan: Plan) -> ScoreTable:
    if is_folder(case.reference):
        raise InputError(f"{case.reference} is a folder; score folders with segscore.score_dataset")
    if plan.reading.channels == "frames":
        raise UsageError("`--channels frames` makes several cases; score them with segscore.score_dataset")
    wait_for_devices((case.reference, *case.predictions))
    with Workers(plan.settings.running.workers) as workers:
        pairs = read_case(case, plan.reading, workers)[0]
        if isinstance(pairs, Exception):
            raise pairs
        table, traits = score_pairs(pairs[:1], plan, workers)[0]  # alone, a mask of 0 and 1 is binary
    check_run(table, traits, plan.reading)
    return plan.applicable(table)


def _finished(done: jobs.Done) -> Report | Comparison:
    """Raise what left nothing to keep, and warn of what left gaps."""
    result, interruption = done
    has_cases = any(report.cases for report in done.reports)
    if interruption and (isinstance(interruption, KeyboardInterrupt) or not has_cases):
        raise interruption
    problems = result._failures()
    if interruption:
        problems.append(str(interruption))
    if problems and not has_cases:
        raise InputError(problems[0])
    if problems:
        warnings.warn(with_keywords("\n".join(problems)), IncompleteWarning, stacklevel=3)
    return result
