"""What users conclude: ranks, marks, verdicts, intervals and worst cases, against values worked out apart."""

import re

import numpy as np
import pytest
from scipy import stats

import segscore
from tests.helpers import blobs, flat, pair


def strips(*lengths):
    """A row of 20 pixels per label, of which the first `length` hold the label. Blank rows lie between."""
    image = np.zeros((2 * len(lengths), 24), np.uint8)
    for row, length in enumerate(lengths):
        image[2 * row, :length] = row + 1
    return image


def dice_of(length):
    return 2 * length / (20 + length)


def cases_of(lengths):
    return [strips(*np.atleast_1d(row)) for row in lengths]


def compared(lengths, **options):
    """Models that each cover the given lengths of strips of 20. HD is then 20 minus the length."""
    first = np.array(next(iter(lengths.values())))
    models = {name: cases_of(rows) for name, rows in lengths.items()}
    options = {"metrics": "dice,hd", "convention": "medpy"} | options
    return segscore.compare(cases_of(np.full_like(first, 20)), models, **options)


def scored(lengths, **options):
    return segscore.score_dataset(cases_of(np.full_like(lengths, 20)), cases_of(lengths), metrics="dice", **options)


GOOD, POOR = [19, 18, 20, 17, 19, 18, 16, 20], [10, 12, 9, 14, 7, 11, 15, 8]


@pytest.mark.parametrize("order", [("good", "poor"), ("poor", "good")])
def test_the_shorter_distance_ranks_first_wins_and_is_called_better(order):
    comparison = compared({name: {"good": GOOD, "poor": POOR}[name] for name in order}, metrics="dice,hd,hd95")
    for metric in ("dice", "hd", "hd95"):
        assert [(entry["model"], entry["rank"]) for entry in comparison.ranking[metric]] == [("good", 1), ("poor", 2)]
        assert "good is better than poor" in comparison.verdicts[metric]
    for test in comparison.pairs:
        assert (test["wins"], test["ties"], test["losses"]) == ((8, 0, 0) if order[0] == "good" else (0, 0, 8))
    assert comparison.ranking["hd"][0]["mean"] == 20 - np.mean(GOOD)


def test_the_best_value_is_bold():
    text = compared({"poor": POOR, "good": GOOD}).render("markdown")
    bold = set(re.findall(r"\*\*([\d.]+)\*\*", text))
    assert {f"{np.mean(dice_of(np.array(GOOD))):.4f}", f"{20 - np.mean(GOOD):.2f}"} <= bold
    assert not {f"{np.mean(dice_of(np.array(POOR))):.4f}", f"{20 - np.mean(POOR):.2f}"} & bold


def test_the_tests_of_all_labels_are_one_family():
    first = np.full((7, 3), 20)
    second = np.column_stack([np.arange(10, 17), np.arange(3, 10), np.full(7, 20)])
    tests = compared({"a": first, "b": second}, metrics="dice").pairs
    least = 2 / 2**7  # seven wins of seven
    assert [(test["label"], test["p"]) for test in tests] == [(None, least), (1, least), (2, least), (3, 1)]
    assert [test["p_adjusted"] for test in tests] == [least, 3 * least, 3 * least, 1]


def test_stability_is_the_share_of_a_models_own_rank():
    ranking = compared({"poor": POOR, "good": GOOD, "useless": [1] * 8}).ranking["dice"]
    assert [entry["stability"] for entry in ranking] == [1, 1, 1]
    assert [entry["rank_shares"] for entry in ranking] == np.eye(3).tolist()


def test_the_median_is_the_middle_case():
    summary = scored([20, 19, 18, 2, 1]).summary["labels"]["1"]["dice"]
    assert summary["median"] == pytest.approx(dice_of(18))
    assert summary["std"] == pytest.approx(np.std(dice_of(np.array([20, 19, 18, 2, 1])), ddof=1))


def test_intervals_are_as_wide_as_students():
    generator = np.random.default_rng(0)
    lengths = np.column_stack([generator.integers(3, 12, 150), generator.integers(17, 21, 150)])
    report, values = scored(lengths), dice_of(lengths)
    for label, column in ((None, values.mean(axis=1)), (1, values[:, 0]), (2, values[:, 1])):
        wanted = stats.ttest_1samp(column, 0).confidence_interval()
        assert report.interval("dice", label) == pytest.approx(wanted, abs=0.15 * (wanted.high - wanted.low) / 2)


def test_a_group_widens_one_models_interval_to_that_of_its_patients():
    patients = np.random.default_rng(0).integers(3, 21, 40)
    report = scored(np.repeat(patients, 9), group={case: case // 9 for case in range(360)})
    wanted = stats.ttest_1samp(dice_of(patients), 0).confidence_interval()
    assert report.interval("dice") == pytest.approx(wanted, abs=0.2 * (wanted.high - wanted.low) / 2)


@pytest.mark.parametrize("metric", ["dice", "hd"])
def test_the_worst_cases_are_listed_worst_first(metric):
    lengths = [12, 3, 20, 7, 19, 1, 18, 9]
    report = segscore.score_dataset(cases_of([20] * 8), cases_of(lengths), metrics=metric)
    listed = re.findall(r"^\| (\d) \|", report.render("markdown").split("Worst cases")[1], re.MULTILINE)
    assert listed == ["5", "1", "3", "7", "0"]


def test_regions_have_surfaces_of_their_own_in_a_comparison():
    reference, prediction = pair(3, labels=3)
    models = {"a": [prediction], "b": [blobs(5, labels=3)]}
    options = {"labels": "whole=1+2+3,core=1+3,inner=3", "metrics": "hd95,assd"}
    comparison = segscore.compare([reference], models, **options)
    for name, (mask,) in models.items():
        wanted = {
            (region, metric): value
            for region, values in {"whole": [1, 2, 3], "core": [1, 3], "inner": [3]}.items()
            for metric, value in segscore.score(*np.isin([reference, mask], values), metrics="hd95,assd")[1].items()
        }
        assert flat(comparison[name].cases[0]) == pytest.approx(wanted)


def test_a_verdict_explains_a_lead_that_rests_on_a_rare_label():
    a = [[20, 0]] * 11 + [[20, 4]]
    b = [[19, 0]] * 11 + [[19, 20]]
    references = cases_of([[20, 0]] * 11 + [[20, 20]])
    comparison = segscore.compare(references, {"A": cases_of(a), "B": cases_of(b)}, metrics="dice")
    assert [entry["model"] for entry in comparison.ranking["dice"]] == ["B", "A"]
    assert comparison.pairs[0]["p_adjusted"] < 0.05
    verdict = comparison.verdicts["dice"]
    assert "better" not in verdict
    assert "favours A over B (ahead in 11 of 12 cases), but B leads" in verdict
    assert "rests on label 2 (1 against 0.333)" in verdict


def test_the_same_scores_in_another_order_tie():
    lengths = np.random.default_rng(3).integers(1, 21, (17, 2))
    ranking = compared({"a": lengths, "b": lengths[::-1]}).ranking["dice"]
    assert [entry["rank"] for entry in ranking] == [1, 1]
    assert scored(lengths).summary == scored(np.roll(lengths, 5, axis=0)).summary


@pytest.mark.parametrize(("cases", "has_interval"), [(2, False), (4, False), (5, True)])
def test_fewer_than_five_cases_get_no_interval_and_no_stability(cases, has_interval):
    comparison = compared({"good": GOOD[:cases], "poor": POOR[:cases]})
    entry = comparison.ranking["dice"][0]
    values = [
        entry["ci_low"],
        entry["stability"],
        comparison.pairs[0]["ci_high"],
        *comparison["good"].interval("dice", 1),
    ]
    assert np.isfinite(values).tolist() == [has_interval] * 5
    assert ("100%" in comparison.render("markdown").replace("\\", "")) == has_interval


def test_overall_accuracy_is_the_share_of_voxels_in_the_right_class():
    references, predictions = zip(pair(0, (20, 30), 9), pair(1, (9, 11), 9), strict=True)
    report = segscore.score_dataset(references, predictions, metrics="accuracy")
    right = [reference == prediction for reference, prediction in zip(references, predictions, strict=True)]
    assert report.mean("accuracy") == report.pooled("accuracy") == np.append(*right).mean()
    assert report.cases[1].mean("accuracy") == report.to_dict()["cases"]["1"]["mean"]["accuracy"] == right[1].mean()
    assert report.cases[1][3]["accuracy"] == np.mean((references[1] == 3) == (predictions[1] == 3))


def test_the_pooled_average_leads_ranks_and_meets_limits():
    """One model is right on the large case, and the other on the five small ones."""
    references = cases_of([20, 1, 1, 1, 1, 1])
    models = {"large": cases_of([20, 0, 0, 0, 0, 0]), "small": cases_of([2, 1, 1, 1, 1, 1])}
    for average, winner, value in (("mean", "small", 5.1 / 6), ("pooled", "large", 20 / 25)):
        comparison = segscore.compare(
            references, models, metrics="iou", average=average, fail_under="iou=0.7,iou:1=0.7"
        )
        first = comparison.ranking["iou"][0]
        assert (first["model"], first[average]) == (winner, pytest.approx(value))
        assert f"**{value:.4f}**" in comparison.render("markdown")
        assert [missed.split(":")[0] for missed in comparison.missed_limits] == [
            comparison.ranking["iou"][1]["model"]
        ] * 2
    assert comparison["large"].interval("iou") == (0, pytest.approx(100 / 101, abs=0.03))
