"""Each case's scan: for the grid of a DICOM mask, and to lie under its pictures."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from segscore.cases.case import Case
from segscore.cases.files import find_series, series_beside
from segscore.cases.matching import match_names
from segscore.cases.sides import folder_side
from segscore.errors import InputError
from segscore.loaders.dicom.headers import Header, read_header
from segscore.loaders.dicom.series import Series, series_of
from segscore.loaders.sources import may_be_dicom
from segscore.wording import comparable


def find_scans(folder: Path, cases: Sequence[str]) -> dict[str, str | Series]:
    """By name. Of several whose names begin with the case's, as nnU-Net's channels do, the first."""
    series = {os.path.relpath(one.folder, folder).replace(os.sep, "/"): one for one in find_series(folder)}
    scans: dict[str, str | Series] = {**series} or folder_side(folder, None, "images").sources
    by_start: dict[str, str] = {}
    for name in scans:
        key = comparable(name)
        for separator in re.finditer("[-_./]", key):
            by_start.setdefault(key[: separator.start()], name)
    partners = match_names(cases, scans)
    found = {case: partners.get(case) or by_start.get(comparable(case)) for case in cases}
    return {case: scans[name] for case, name in found.items() if name}


def with_scans(cases: list[Case], images: Path | None, root: str = "") -> list[Case]:
    """Give each case of DICOM masks the series that it may be drawn on: those in `images`, else those beside it."""
    headers = list(map(_dicom_headers, cases))
    if not any(headers):
        return cases
    given = find_series(images) if images else []
    by_name = {} if given or not images else _volumes(images, cases)
    beside, anywhere_in = functools.cache(series_beside), functools.cache(find_series)

    def series_for(masks: list[Header]) -> list[Series]:
        nearby = (beside(os.path.dirname(mask.path)) for mask in masks)
        candidates = given or next(filter(None, nearby), [])
        fitting = series_of(masks[0].identity, candidates)
        if not fitting and not given and root:  # exports also put each series in a folder next to the mask's
            fitting = series_of(masks[0].identity, anywhere_in(root))
        return fitting or candidates[:2]  # enough to use a lone one, or to say why none will do

    found = []
    for case, masks in zip(cases, headers, strict=True):
        if masks:
            case = case._replace(scan=by_name.get(case.name) or tuple(series_for(masks)))
        found.append(case)
    return found


def _dicom_headers(case: Case) -> list[Header]:
    headers = []
    for source in (case.reference, *case.predictions):
        if may_be_dicom(source) and (header := read_header(os.fspath(source))):
            headers.append(header)
    return headers


def _volumes(images: Path, cases: Sequence[Case]) -> dict[str, str]:
    try:
        scans = find_scans(images, [case.name for case in cases])
    except InputError:  # the masks may not need one
        return {}
    return {case: scan for case, scan in scans.items() if isinstance(scan, str)}
