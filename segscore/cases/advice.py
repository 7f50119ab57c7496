"""What to tell a user whose files do not pair."""

import os
import re
from collections.abc import Iterator, Sequence

from segscore.cases.files import File
from segscore.cases.matching import repeated_file_names
from segscore.loaders.sources import mask_ending
from segscore.options.globs import parse_glob
from segscore.wording import comparable, listing, option

# In the names of masks, the likeliest first.
_MASK_WORDS = ("labeltrainids", "labelids", "seg", "label", "msk", "mask", "gt", "truth", "manual", "pred")
_MOST_TRIED = 12  # globs


def nothing_pairs(references: Sequence[str], predictions: Sequence[str], place: str, globs: str) -> str:
    message = f"nothing in {place} pairs with a reference.\n"
    message += f"  references:  {listing(references, 4)}\n  {place}: {listing(predictions, 4)}\n"
    if globs:
        return f"{message}Give {globs}, which pairs them"
    repeated = repeated_file_names(predictions)
    if repeated:
        remedy = "Give the folder that holds one of them, or `--prediction-glob`"
        return f"{message}{listing(repeated, 4)} have one file name. {remedy}"
    return (
        f"{message}Say where a file's name holds its case, as in `--reference-glob '{{case}}_seg.nii.gz'`, "
        "or list the pairs in `--cases`"
    )


def some_are_missing(missing: Sequence[str], unused: Sequence[str], place: str, globs: str = "") -> str:
    message = f"{place} has no prediction for {listing(missing, 20)}."
    if unused:
        message += f" Not paired there: {listing(unused, 5)}."
    first = "`--cases` with a list if only some cases were to be predicted"
    if globs:
        first = f"{globs}, which pairs them all"
    return f"{message} Give {first}; or `--missing skip` to leave them out, or `--missing miss` to score them as empty"


def pairing_globs(references: Sequence[File], predictions: Sequence[File], *, leaving_none: bool = False) -> str:
    """Options under which every file of one side pairs with a likely file of the other, or nothing."""
    for plain, mixed, names in (
        (predictions, references, ("prediction_glob", "reference_glob")),
        (references, predictions, ("reference_glob", "prediction_glob")),
    ):
        for plain_glob in _own_globs(plain):
            cases = _cases_under(plain_glob or "{case}", plain)
            for mixed_glob in _globs_around(min(cases, default=""), mixed):
                others = _cases_under(mixed_glob, mixed)
                if cases == others or (cases < others and not leaving_none):
                    found = {names[1]: mixed_glob, names[0]: plain_glob}
                    return " ".join(option(name, found[name]) for name in sorted(found, reverse=True) if found[name])
    return ""


def _file_name(file: File) -> str:
    return file.name.rpartition("/")[2] + (mask_ending(file.path) or "")


def _own_globs(files: Sequence[File]) -> Iterator[str]:
    """No glob, and then the one around what differs between the file names. That never splits a number."""
    yield ""
    names = list(map(_file_name, files))
    if len(set(names)) > 1:
        prefix = re.sub(r"\d+$", "", os.path.commonprefix(names))
        suffix = re.sub(r"^\d+", "", os.path.commonprefix([name[len(prefix) :][::-1] for name in names])[::-1])
        yield from dict.fromkeys([f"{{case}}{suffix}", f"{prefix}{{case}}{suffix}"])


def _globs_around(case: str, files: Sequence[File]) -> list[str]:
    if not case:
        return []
    whole_case = re.compile(rf"(?<!\d){re.escape(case)}(?!\d)", re.IGNORECASE)
    globs = set()
    for file in files:
        if whole_case.search(file.name):
            parts = [*file.name.split("/")[:-1], _file_name(file)]
            last = max(place for place, part in enumerate(parts) if whole_case.search(part) or place == 0)
            globs.add("/".join([whole_case.sub("{case}", parts[last], 1), *parts[last + 1 :]]))
    ordered = sorted(globs, key=lambda glob: (_unlikelihood(glob), len(glob), glob))
    if len(ordered) > 1 and _unlikelihood(ordered[0]) == len(_MASK_WORDS):  # nothing tells the mask from the scan
        return []
    return ordered[:_MOST_TRIED]


def _unlikelihood(glob: str) -> int:
    for place, word in enumerate(_MASK_WORDS):
        if word in glob.lower():
            return place
    return len(_MASK_WORDS)


def _cases_under(text: str, files: Sequence[File]) -> set[str]:
    """Nothing if two files would be one case."""
    glob = parse_glob(text)
    matches = [glob.match(file.name, mask_ending(file.path) or "") for file in files]
    cases = [comparable(fields["case"]) for fields in matches if fields and "case" in fields]
    return set(cases) if len(set(cases)) == len(cases) else set()
