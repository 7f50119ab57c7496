"""The examples in the docs run, and the tables follow the code."""

import doctest
import importlib
import re
import shlex
import warnings

import pytest

from docs import make_options
from segscore.catalogue.metrics import METRICS
from segscore.options.presets import presets
from segscore.options.settings import OPTIONS
from segscore.wording import flag
from tests.helpers import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_THE_SAMPLE = [page for page in PAGES if page.name != "recipes.md"]
UNITS = {"ratio": "", "count": "count", "size": "size", "distance": "length", "bits": "bits"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def clone(folder):
    (folder / "data").symlink_to(ROOT / "data")


@pytest.mark.usefixtures("clone")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page):
    names = {}
    for block in blocks(page, "python"):
        for module in re.findall(r"^(?:from|import) (\w+)", block, re.MULTILINE):
            pytest.importorskip(module)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            exec(block, names)
    assert "segscore" in names


@pytest.mark.usefixtures("clone")
def test_commands():
    commands = [
        found
        for page in ON_THE_SAMPLE
        for block in blocks(page, "sh")
        for found in re.findall(r"\bsegscore (.*)", block)
    ]
    outputs = [run(*shlex.split(command)) for command in commands]
    assert len(commands) > 6
    assert [output.exit_code for output in outputs] == [0] * len(commands)
    shown = blocks(PAGES[0], "text")[0]
    assert "\n".join(line.rstrip() for line in outputs[0].stdout.splitlines()).startswith(shown)


@pytest.mark.parametrize(
    "module",
    ["segscore", "segscore.api.calls", "segscore.api.report", "segscore.api.accumulator", "segscore.masks.mask"],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_every_metric_option_and_preset_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for metric in METRICS.values():
        better = ["", "higher", "lower"][metric.better]
        assert f"| `{metric.name}` | {metric.definition} | {UNITS[metric.kind]} | {better} |" in text
    assert [name for name in OPTIONS if flag(name) not in text] == []
    assert [name for name in presets() if name.removeprefix("brats2023") not in text] == []


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))]
    assert len(links) > 8
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_page_of_options_is_current():
    assert make_options.PAGE.read_text(encoding="utf-8") == make_options.page(), "run python docs/make_options.py"


@pytest.mark.usefixtures("clone")
def test_the_first_page_quotes_the_real_output():
    page = ROOT / "docs" / "start.md"
    lines = {line.rstrip() for line in run(*shlex.split(blocks(page, "sh")[0])[1:]).stdout.splitlines()}
    assert set("".join(blocks(page, "text")).splitlines()) <= lines
