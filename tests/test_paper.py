"""From folds and seeds to a paper's table and figure, and the three rankings."""

import itertools
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas
import pytest
from scipy import stats

import segscore
from segscore.results.agreement import agreement
from tests.helpers import ROOT, csv_rows, run

pytestmark = pytest.mark.usefixtures("folder")
MODELS = ["U-Net=unet/*.json", "ResEnc=resenc/*.json"]


def strips(*found):
    """A mask with a row of 100 pixels per label, of which so many are set."""
    return np.array([[label] * count + [0] * (100 - count) for label, count in enumerate(found, 1)], np.uint8)


@pytest.fixture
def study(folder):
    """Five folds of two trainers with two seeds each. Only label 1 differs between the trainers."""
    random, rows = np.random.default_rng(0), []
    for (model, lead), seed, fold in itertools.product([("unet", 0), ("resenc", 15)], range(2), range(5)):
        found = {f"case{4 * fold + n}": random.integers(60, 80, 2) + np.array([lead, 0]) for n in range(4)}
        Path(model).mkdir(exist_ok=True)
        references, predictions = dict.fromkeys(found, strips(100, 100)), {k: strips(*v) for k, v in found.items()}
        segscore.score_dataset(references, predictions).save(f"{model}/seed{seed}_fold{fold}.json")
        for case, counts in found.items():
            rows += [(model, case, label, 2 * count / (100 + count)) for label, count in enumerate(counts, 1)]
    Path("sites.csv").write_text("case,site\n" + "".join(f"case{n},{'AB'[n % 2]}\n" for n in range(20)))
    frame = pandas.DataFrame(rows, columns=["model", "case", "label", "dice"])
    return frame.pivot_table("dice", ["model", "case"], "label")


def test_numbers_and_marks_equal_pandas_and_scipy(study):
    options = ["--cases", "sites.csv", "--by", "site", "--metrics", "dice", "--baseline", "U-Net", "--format", "csv"]
    rows = iter(csv_rows(run("table", *MODELS, *options, "--decimals", "5").stdout))
    marks = []
    for numbers in (range(20), range(0, 20, 2), range(1, 20, 2)):
        cases = [f"case{n}" for n in numbers]
        unet, resenc = (study.loc[model].loc[cases] for model in ("unet", "resenc"))
        p = [stats.wilcoxon(resenc[label], unet[label]).pvalue for label in (1, 2)]
        assert p[0] < p[1]
        differs = [2 * p[0] < 0.05, max(2 * p[0], p[1]) < 0.05, stats.wilcoxon((resenc - unet).mean(axis=1))[1] < 0.05]
        marks += differs
        for scores, stars in ((unet, [False] * 3), (resenc, differs)):
            columns = scores[1], scores[2], scores.mean(axis=1)
            expected = [
                f"{c.mean():.5f}{'*' * int(star)} ± {c.std():.5f}" for c, star in zip(columns, stars, strict=True)
            ]
            assert list(next(rows).values())[2:] == expected
    assert True in marks and False in marks


def test_median_percent_and_bold(study):
    text = run("table", *MODELS, "--metrics", "dice", "--spread", "iqr", "--percent", "--format", "markdown").stdout
    low, median, high = 100 * study.loc["resenc"][1].quantile([0.25, 0.5, 0.75])
    assert f"**{median:.1f}** [{low:.1f}, {high:.1f}]" in text.replace("\\", "")
    assert f"**{100 * study.loc['unet'][1].median():.1f}**" not in text


@pytest.mark.usefixtures("study")
def test_the_docs_commands_give_a_table_that_fits_a_page_and_a_figure():
    commands = re.findall(r'^segscore (.*"U-Net=.*)', (ROOT / "docs/paper.md").read_text("utf-8"), re.MULTILINE)
    assert [run(*shlex.split(command)).exit_code for command in commands] == [0, 0]
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")
    run("table", *MODELS, "--spread", "ci", "-o", "wide.tex")
    run("table", *MODELS, "--transpose", "-o", "turned.tex")
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    body = r"\input{table}\input{wide}\input{turned}"
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + r"\end{document}"
    )
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


@pytest.mark.usefixtures("study")
def test_a_table_of_sites_is_not_taken_for_patients():
    result = run("report", *MODELS, "--group", "sites.csv")
    assert result.exit_code and "--by" in result.stderr


@pytest.mark.usefixtures("study")
def test_fail_worse_is_about_the_baseline():
    def status(baseline, limit):
        return run("report", *MODELS, "--baseline", baseline, "--fail-worse", limit).exit_code

    assert [status("ResEnc", "dice=0.01"), status("ResEnc", "dice=0.2"), status("U-Net", "dice=0.01")] == [3, 0, 0]


def test_three_rankings_worked_by_hand():
    # `bold` wins nine cases narrowly and fails one. `steady` always beats `weak`, and has the best mean.
    found = {"bold": [*range(91, 100), 1], "steady": range(90, 100), "weak": range(86, 96)}
    models = {model: [strips(count) for count in counts] for model, counts in found.items()}

    def ranking(rank, key):
        entries = segscore.compare([strips(100)] * 10, models, metrics="recall", rank=rank).ranking["recall"]
        return [(entry["model"], entry["rank"], pytest.approx(entry[key])) for entry in entries]

    assert ranking("mean", "mean") == [("steady", 1, 0.945), ("weak", 2, 0.905), ("bold", 3, 0.856)]
    assert ranking("cases", "mean_rank") == [("bold", 1, 1.2), ("steady", 2, 1.9), ("weak", 3, 2.9)]
    # Of 1,024 sign patterns, 43 have a rank sum of at most 10, so bold's nine wins are significant one-sided.
    assert ranking("wins", "rivals_beaten") == [("bold", 1, 2), ("steady", 2, 1), ("weak", 3, 0)]


def test_agreement_worked_by_hand():
    # Mean squares: 10/3 between cases, 2 between raters and 0 for the rest.
    assert agreement(np.array([1.0, 2, 3, 4]), np.array([2.0, 3, 4, 5])) == pytest.approx((1, 1, 1, 10 / 13))
    # Between raters 2/3, and 7/6 for the rest.
    spread = 1.96 * (7 / 3) ** 0.5
    found = agreement(np.array([1.0, 2, 3]), np.array([0.0, 4, 4]))
    between = np.var([1, 6, 7], ddof=1) / 2
    assert found == pytest.approx(
        (2 / 3, 2 / 3 - spread, 2 / 3 + spread, (between - 7 / 6) / (between + 7 / 6 - 1 / 3))
    )


@pytest.mark.parametrize("kind", ["labels", "differences", "ranks", "size", "volumes", "confusion"])
@pytest.mark.usefixtures("study")
def test_a_figure_has_a_legend_and_clips_nothing(kind):
    figure = segscore.load_results(MODELS).plot(kind)
    figure.savefig("figure.png")
    box, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert figure.legends and width < 3.6
    assert box.x0 > -0.01 and box.y0 > -0.01 and box.x1 < width + 0.01 and box.y1 < height + 0.01


def test_compute_gives_flat_floats():
    accumulator = segscore.Accumulator(metrics="recall", labels={"liver": 1, "tumour": 2})
    accumulator.update(strips(100, 100)[None], strips(50, 100)[None])
    assert accumulator.compute() == {"recall": 0.75, "recall/liver": 0.5, "recall/tumour": 1.0}


def test_the_overall_rank_is_the_mean_of_the_ranks():
    # `large` wins on Dice and recall, and `small` on precision.
    models = {"small": [strips(20)], "large": [strips(60)]}
    comparison = segscore.compare([strips(50)], models, metrics="dice,recall,precision")
    found = [(entry["model"], entry["rank"], entry["mean_rank"]) for entry in comparison.to_dict()["overall_ranking"]]
    assert found == [("large", 1, pytest.approx(4 / 3)), ("small", 2, pytest.approx(5 / 3))]


def test_each_subgroup_has_its_own_marks():
    cases = {f"c{n}": {"site": "AB"[n >= 12]} for n in range(20)}
    old = {case: strips(60) for case in cases}
    new = {case: strips(70 + n if n < 12 else 60 + (-1) ** n) for n, case in enumerate(cases)}
    options = {"metrics": "recall", "cases": cases, "by": "site", "baseline": "old"}
    table = segscore.compare(dict.fromkeys(cases, strips(100)), {"old": old, "new": new}, **options).table()
    assert ["*" in list(row.values())[2] for row in csv_rows(table.render("csv"))[1::2]] == [True, True, False]
