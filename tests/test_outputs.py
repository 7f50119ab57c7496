"""The command line, and each rendering."""

import base64
import inspect
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import segscore
from segscore.cli import main
from segscore.options.settings import OF_A_DATASET, OPTIONS
from tests.helpers import SAMPLE, blobs, cell_value, csv_rows, pair, run, save, save_cases

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ["<b>", "=1+1", "[red]", "a_b%", "$x|y$", "\x1b[2J"]
SIDES = SAMPLE / "labels", SAMPLE / "rough"


def strict_json(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))


def test_csv_and_json_hold_the_same_full_precision():
    result = run("score", *SIDES, "--format", "csv", "-o", "a.csv", "-o", "a.json", "--labels", "1,7")
    assert (result.exit_code, result.stdout) == (0, Path("a.csv").read_text())
    assert result.stdout.startswith("case,label,dice,iou,precision,recall,hd95,assd\n")
    record, report = strict_json(Path("a.json").read_text()), segscore.score_dataset(*SIDES, labels=[1, 7])
    assert (record["format"], record["complete"], record["settings"]["convention"]) == (1, True, "deepmind")
    assert record["summary"]["overall"]["dice"]["mean"] == report.mean("dice")
    rows = csv_rows(result.stdout)
    assert len(rows) == len(report.to_pandas()) == 24
    assert any(row["dice"] == "" for row in rows)
    for row in rows:
        assert np.array_equal(cell_value(row["assd"]), report.cases[row["case"]][row["label"]]["assd"], equal_nan=True)
        assert record["cases"][row["case"]]["labels"][row["label"]]["assd"] == (
            float(row["assd"]) if row["assd"] else None
        )


@pytest.mark.parametrize("format", ["table", "markdown", "latex", "html"])
def test_every_rendering_marks_penalties_and_names_the_convention(format):
    report = segscore.score_dataset(*SIDES, metrics="hd95", convention="medpy")
    overall, text = report.summary["overall"]["hd95"], report.render(format).replace(r"$^\dagger$", "†")
    assert all(
        part in text
        for part in (f"{overall['mean']:.2f}†", f"{overall['mean_without_penalties']:.2f}", "medpy", "without 0")
    )


@pytest.mark.parametrize(
    "options", [{}, {"empty_distance": "inf"}, {"instances": "components"}, {"labels": "9"}, {"metrics": "support"}]
)
@pytest.mark.parametrize("cases", [1, 3])
def test_every_output_copes_with_empty_and_infinite_values(options, cases):
    references = [blobs(0, (20, 20)), np.zeros((20, 20), int), blobs(1, (20, 20))][:cases]
    models = {"none": [0 * mask for mask in references], "all": references}
    options = {"metrics": "pq" if "instances" in options else "dice,hd"} | options
    for result in (
        segscore.compare(references, models, **options),
        segscore.score_dataset(models["none"], models["none"], **options),
    ):
        assert strict_json(result.render("json"))["complete"]
        assert all(result.render(format) for format in ("table", "csv", "markdown", "latex", "html"))


def awkward_comparison():
    references, predictions = (
        {name: pair(seed, (30, 30), 6)[side] for seed, name in enumerate(NAMES)} for side in (0, 1)
    )
    labels = {name: value for value, name in enumerate(NAMES, 1)}
    return segscore.compare(
        references, {"<b>": references, "=1+1": predictions, "[red]_%": predictions}, labels=labels, metrics="dice"
    )


def test_names_stay_text():
    comparison = awkward_comparison()
    for result in (comparison, comparison["<b>"]):
        terminal, markdown = result.render(), MarkdownIt("commonmark").enable("table").render(result.render("markdown"))
        assert all(name in terminal for name in NAMES[:5]) and "\x1b" not in terminal
        assert all(f">{name}</td>" in markdown for name in ("&lt;b&gt;", *NAMES[1:5]))
        assert not any(cell.startswith("=") for row in csv_rows(result.render("csv")) for cell in row.values())
        assert r"a\_b\%" in result.render("latex")
        for page in (result.render("html"), result._repr_html_()):
            assert "<td>&lt;b&gt;</td>" in page and page.count("<b>") == page.count("</b>")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles():
    awkward_comparison().save("a.tex"), segscore.score_dataset(*SIDES, metrics="dice,hd,volume_error").save("b.tex")
    assert r"\textbf{1.0000}" in Path("a.tex").read_text()
    Path("main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{a}\input{b}\end{document}"
    )
    assert subprocess.run(["pdflatex", "-halt-on-error", "main"], capture_output=True).returncode == 0


def test_the_report_works_offline_in_a_browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    awkward_comparison().save("report.html")
    problems = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 390, "height": 800})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())

        def column(number):
            return page.locator(f"#cases tbody tr:visible td:nth-child({number})").all_inner_texts()

        for is_descending in (False, True):
            page.locator("#cases th", has_text="Dice").click()
            values = [float(text) for text in column(4) if text != "–"]
            assert len(set(values)) > 9 and values == sorted(values, reverse=is_descending)
        page.locator("#cases input").fill("[RED]_% mean")
        assert (set(column(1)), len(column(2))) == ({"[red]_%"}, 6)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert problems == []


def test_pictures_show_the_slice_with_most_error_at_true_aspect():
    reference, prediction = np.zeros((2, 20, 20, 9), np.uint8)
    reference[5:15, 5:15, 2:7], prediction[5:15, 5:15, 2:6], prediction[5:10, 5:15, 6] = 1, 1, 1
    save("ref/a.nii", reference), save("pred/a.nii", prediction), save("scans/a_0000.nii", reference * 100.5)
    page = segscore.score_dataset("ref", "pred", metrics="dice").render("html")
    picture = Image.open(io.BytesIO(base64.b64decode(re.search(r'<img src="data:image/png;base64,([^"]+)', page)[1])))
    assert "slice k = 6" in page
    assert picture.width / picture.height == pytest.approx(0.75 / 1.25, abs=0.01)
    counts = {colour: count for count, colour in picture.getcolors()}
    assert counts[0x56, 0xB4, 0xE9] == pytest.approx(counts[0xF0, 0xE4, 0x42], rel=0.05)  # half found, half missed
    assert page == segscore.score_dataset("ref", "pred", metrics="dice").render("html")
    Path("no scans").mkdir()
    assert "holds no masks" in segscore.score_dataset("ref", "pred", images="no scans").render("html")
    assert "image/jpeg" in segscore.score_dataset("ref", "pred", metrics="dice", images="scans").render("html")


def test_a_hundred_long_labels_fit_80_columns():
    mask = np.arange(101, dtype=np.uint8).reshape(1, -1).repeat(3, 0)
    for case in "ab":
        save(f"ref/{case}.png", mask), save(f"pred/{case}.png", mask)
    lines = run(
        "score", "ref", "pred", "--labels", ",".join(f"brachiocephalic_vein_left_{n}={n}" for n in range(1, 101))
    ).stdout
    assert max(map(len, lines.splitlines())) <= 80
    assert "brachiocephalic_vein_left_100" in lines and "…" not in lines and "\x1b" not in lines


@pytest.mark.parametrize(
    ("command", "words", "detail"),
    [
        (["score", *SIDES], "standard deviation", r"\d ±"),
        (["compare", *SIDES, SAMPLE / "careful"], "interval", r"\d \["),
    ],
)
def test_a_caption_explains_only_details_that_are_shown(command, words, detail):
    for metrics, is_shown in (("dice", True), ("dice,iou,precision,recall,hd95,assd", False)):
        first_table = run(*command, "--metrics", metrics).stdout.partition("\n\n")[0]
        assert (words in first_table, bool(re.search(detail, first_table))) == (is_shown, is_shown)


def test_confusion_matrix_and_classification_report_commands():
    files = save("a.npy", np.array([[0, 1, 1]])), save("b.npy", np.array([[0, 0, 1]]))
    assert run("confusion-matrix", *files, "--format", "csv").stdout == "reference \\ prediction,0,1\n0,1,0\n1,1,1\n"
    assert "the reference in rows, the prediction in columns" in run("confusion-matrix", *files).stdout
    assert strict_json(run("classification-report", *files, "--format", "json").stdout)["accuracy"] == 2 / 3


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--fail-under dice=0.5 --fail-over hd95=99", 0),
        ("--fail-under dice=0.5 --fail-under iou=0.99", 3),
        ("--fail-over hd=1", 3),
        ("--labels 99 --fail-under dice=0", 3),
        ("--labels gone.csv", 1),
        ("-o nowhere/a.csv", 1),
        *(
            (wrong, 2)
            for wrong in ["--metrics dise", "--metrics pq", "--labels liver", "--labels 3-1", "--spacing 1,0,1"]
        ),
        *(
            (wrong, 2)
            for wrong in ["-o a.txt", "--workers 0", "--absent no", "--fail-under 1", "--objects a.csv", "--nope"]
        ),
    ],
)
def test_exit_status(options, status):
    result = run("score", *SIDES, "--quiet", *options.split())
    assert (result.exit_code, bool(result.stdout), bool(result.stderr)) == (status, status in (0, 3), bool(status))


def test_outputs_are_checked_first_and_written_whole(monkeypatch):
    assert "cannot write" in run("score", "gone", "gone", "-o", "nowhere/a.csv").stderr
    sides = save_cases("data")
    Path("labels.csv").write_text("1,liver\n")
    assert run("score", *sides, "--labels", "labels.csv", "-o", "labels.csv").exit_code == 2

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", fail)
    assert run("score", *sides, "-o", "labels.csv").exit_code == 1
    assert Path("labels.csv").read_text() == "1,liver\n"
    assert sorted(path.name for path in Path().iterdir()) == ["data", "labels.csv"]


def test_python_and_the_command_line_have_the_same_options():
    for command, function, options in (
        ("score", segscore.score_dataset, OF_A_DATASET),
        ("compare", segscore.compare, set(OPTIONS)),
    ):
        assert options <= {option.name for option in main.commands[command].params}
        assert options <= set(inspect.signature(function).parameters)
    with pytest.raises(segscore.UsageError, match="did you mean metrics"):
        segscore.score([[1]], [[1]], metric="dice")


def test_help_does_not_import_numba_and_scoring_does_not_import_torch():
    script = "import sys, segscore.cli; segscore.cli.main(standalone_mode=False); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "score", "--help"], check=True, capture_output=True)
    script = "import sys, segscore; segscore.dice([[1]], [[1]]); assert not {'torch', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_names_that_look_like_patterns_stay_text_in_the_json():
    names = {'95% "dose"': 1, "%s{a}": 2, "a,b\\": 3}
    report = segscore.score_dataset([[[1, 2, 2, 0]]], [[[1, 2, 0, 0]]], labels=names, metrics="recall,fn")
    values = [{"recall": 1.0, "fn": 0}, {"recall": 0.5, "fn": 1}, {"recall": None, "fn": 0}]
    assert report.to_dict()["cases"]["0"]["labels"] == dict(zip(names, values, strict=True))


def test_a_class_named_like_a_summary_keeps_its_row():
    report = segscore.classification_report([[1, 1, 1, 0]], [[1, 0, 0, 0]], labels="accuracy=1")
    assert report["accuracy"] == 0.5 and report["accuracy (class)"]["recall"] == pytest.approx(1 / 3)
