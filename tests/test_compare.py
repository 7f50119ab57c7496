import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import segscore
from segscore.metrics import evidence
from segscore.options.models import named_models
from segscore.pairing import reading
from segscore.results.averages import mean_of
from segscore.results.bootstrap import Bootstrap
from segscore.results.statistics import holm, wilcoxon
from tests.helpers import SAMPLE, pair, run

MODELS = {name: SAMPLE / name for name in ("rough", "careful", "quick")}


@pytest.mark.parametrize("size", [1, 2, 7, 11, 14, 30, 50, 51, 120])
def test_wilcoxon_equals_scipys_column_by_column(size):
    generator = np.random.default_rng(size)
    columns = generator.normal(0.3, 1, (size, 5))
    columns[:, 1] = np.round(columns[:, 1]) + 0.5  # ties
    columns[1::3, 2] = 0
    columns[1::4, 3] = np.nan
    wanted = [stats.wilcoxon(column[~np.isnan(column)]).pvalue for column in columns.T]
    assert wilcoxon(columns) == pytest.approx(wanted, rel=1e-12)


def test_holm_by_hand():
    assert holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9])) == pytest.approx(
        [0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True
    )


@pytest.mark.parametrize(("cases", "least"), [(5, 0.885), (10, 0.92), (30, 0.935)])
def test_intervals_cover_the_truth(cases, least):
    low, high, _ = Bootstrap(np.arange(cases)).intervals(mean_of(np.random.default_rng(1).beta(8, 2, (cases, 3000))))
    assert least < np.mean((low < 0.8) & (high > 0.8)) < 0.965


def test_intervals_of_patients_cover_the_truth():
    generator = np.random.default_rng(1)
    # Five near-copies of each of 40 patients: only resampling patients keeps the coverage.
    slices = np.repeat(generator.normal(size=(40, 1000)), 5, axis=0) + generator.normal(0, 0.1, (200, 1000))
    by_patient, by_slice = (
        Bootstrap(units).intervals(mean_of(slices)) for units in (np.arange(200) // 5, np.arange(200))
    )
    assert np.mean((by_patient[0] < 0) & (by_patient[1] > 0)) > 0.92
    assert np.mean((by_slice[0] < 0) & (by_slice[1] > 0)) < 0.7


def test_the_sample():
    comparison = segscore.compare(SAMPLE / "labels", MODELS, metrics="dice,hd95", labels="1-6")
    assert [(entry["model"], entry["rank"]) for entry in comparison.ranking["dice"]] == [
        ("careful", 1),
        ("quick", 2),
        ("rough", 3),
    ]
    assert "careful is better than rough" in comparison.verdicts["dice"]
    per_image = [one for one in comparison.pairs if one["metric"] == "dice" and one["label"] is None]
    for one, adjusted in zip(per_image, holm(np.array([one["p"] for one in per_image])), strict=True):
        a, b = (np.array([scores.mean("dice") for scores in comparison[one[side]].cases.values()]) for side in "ab")
        assert (one["difference"], one["p"]) == pytest.approx(((a - b).mean(), stats.wilcoxon(a, b).pvalue))
        assert (one["wins"], one["losses"], one["p_adjusted"]) == ((a > b).sum(), (a < b).sum(), adjusted)
        assert one["ci_low"] < one["difference"] < one["ci_high"]
    again = segscore.compare(SAMPLE / "labels", MODELS, metrics="dice,hd95", labels="1-6", workers=1)
    assert again.render("json") == comparison.render("json")


@pytest.mark.parametrize("empty_distance", ["diagonal", "inf"])
def test_identical_models_tie(empty_distance):
    comparison = segscore.compare(
        SAMPLE / "labels", dict.fromkeys("ab", SAMPLE / "quick"), empty_distance=empty_distance
    )
    assert {(one["p"], one["p_adjusted"], one["difference"]) for one in comparison.pairs} == {(1, 1, 0)}
    assert [entry["rank"] for entry in comparison.ranking["hd95"]] == [1, 1]
    assert "do not show a difference" in comparison.verdicts["dice"]


def test_rightly_omitting_a_label_is_a_win_in_the_test_and_nothing_else():
    reference = [np.array([[1, 1, 0, 0]])]
    comparison = segscore.compare(reference, {"right": reference, "inventive": [np.array([[1, 1, 0, 2]])]})
    assert (comparison["right"].labels, comparison.labels) == ([1], [1, 2])
    assert (comparison["right"].mean("dice"), comparison["inventive"].mean("dice")) == (1, 0.5)
    tests = {(test["metric"], test["label"]): (test["wins"], test["difference"]) for test in comparison.pairs}
    assert (tests["dice", 2], tests["dice", None], tests["hd95", 2]) == ((1, 1), (1, 0.5), (1, -math.sqrt(17)))
    assert "Too few cases" in comparison.verdicts["dice"]


def test_each_reference_is_read_and_traced_once(monkeypatch):
    calls = Counter()

    def count(module, name, key):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, **more: calls.update([key(given)]) or original(*given, **more))

    count(reading, "load_source", lambda given: Path(given[0]).parent.name)
    count(evidence, "trace_surface", lambda _: "surfaces")
    segscore.compare(SAMPLE / "labels", MODELS, workers=1)
    assert calls == {"labels": 12, **dict.fromkeys(MODELS, 12), "surfaces": 48}


def test_groups_are_one_unit(folder):
    cases = {f"p{case // 4}_s{case % 4}": pair(case, (20, 20)) for case in range(12)}
    references, predictions = ({name: masks[side] for name, masks in cases.items()} for side in (0, 1))
    Path("groups.csv").write_text("Patient;Site;Case\n" + "".join(f"{name[:2]};x;{name}.png\n" for name in cases))
    for group in (r"(p\d)_", "groups.csv"):
        comparison = segscore.compare(references, {"a": references, "b": predictions}, metrics="dice", group=group)
        assert (comparison.pairs[0]["n"], comparison.pairs[0]["p"]) == (3, 0.25)
        assert "Too few patients" in comparison.verdicts["dice"]
    with pytest.raises(segscore.InputError, match="no group for p0_s0"):
        segscore.score_dataset(references, predictions, group="s[1-3]")


def test_models_are_named_after_their_folders(folder):
    Path("runs/lr=0.1").mkdir(parents=True)
    assert [one.name for one in named_models(["x/a/", "unet=b", "runs/lr=0.1"])] == ["a", "unet", "lr=0.1"]
    assert named_models(["a", "lr=3=runs/lr=0.1"])[1] == ("lr=3", "runs/lr=0.1", True)
    assert [one.name for one in named_models(["unet/a.json", "swin/a.json"])] == ["unet/a", "swin/a"]
    assert run("compare", "ref", "a").exit_code == run("compare", "ref", "a", "a").exit_code == 2
