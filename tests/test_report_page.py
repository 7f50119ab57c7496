"""The HTML report as a reader uses it."""

import base64
import io
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import segscore
from tests.helpers import pair, save

pytestmark = pytest.mark.usefixtures("folder")
MISSED, FALSE = (0xF0, 0xE4, 0x42), (0xD5, 0x5E, 0x00)


@pytest.fixture
def page(folder):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    references, predictions = zip(*(pair(seed, (20, 20)) for seed in range(20)), strict=True)
    metrics = "dice,iou,precision,recall,specificity,mcc,tp,fp,fn,hd,hd95,assd,masd"
    segscore.score_dataset(references, predictions, metrics=metrics).save("report.html")
    with playwright.sync_playwright() as driver:
        opened = driver.chromium.launch(executable_path=chromium).new_page()
        opened.goto(Path("report.html").resolve().as_uri())
        yield opened


def test_filtering_saving_and_printing(page):
    page.locator("#cases input").fill("8")
    assert set(page.locator("#cases tbody tr:visible td:first-child").all_inner_texts()) == {"8"}

    with page.expect_download() as saved:
        page.locator(".save:visible").first.click()
    assert "<svg" in Path(saved.value.path()).read_text("utf-8")

    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    page.wait_for_function("!document.querySelector('details:not([open])')")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    edges = page.evaluate("[...document.querySelectorAll('table')].map((t) => t.getBoundingClientRect().right)")
    assert len(edges) > 2 and max(edges) <= 701
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every((s) => s.scrollHeight <= s.clientHeight + 1)")


def colours_by_scene(html):
    for address in re.findall(r'<img src="data:image/png;base64,([^"]+)', html):
        yield {colour for _, colour in Image.open(io.BytesIO(base64.b64decode(address))).convert("RGB").getcolors()}


def test_a_missed_tumour_is_shown_on_its_own_slice():
    reference = np.zeros((40, 40, 9), np.uint8)
    reference[2:30, 2:30, 1:4], reference[34:37, 34:37, 7] = 1, 2
    prediction = np.where(reference == 1, 1, 0).astype(np.uint8)
    prediction[2:30, 30:36, 2] = 1  # many more wrong voxels, but of the liver
    save("ref/a.nii", reference), save("pred/a.nii", prediction)
    html = segscore.score_dataset("ref", "pred", metrics="dice", labels="liver=1,tumour=2").render("html")
    assert re.findall(r"(tumour|liver)[^\n]*?slice k = (\d)", html)[0] == ("tumour", "7")
    tumour, liver = colours_by_scene(html)
    assert MISSED in tumour and FALSE not in tumour
    assert FALSE in liver and MISSED not in liver


def test_the_worst_of_many_cases_is_shown_first():
    for case in range(12):
        prediction = np.ones((12, 12), np.uint8)
        prediction[: (case * 5) % 12] = 0
        save(f"ref/c{case}.png", np.ones_like(prediction)), save(f"pred/c{case}.png", prediction)
    html = segscore.score_dataset("ref", "pred", metrics="dice").render("html")
    assert re.search(r"\bc\d+\b", html[html.index("<img") :].partition(">")[2])[0] == "c7"
