"""Pair DICOM exports and trees converted from them, whose files and inner folders are named by UIDs or dates."""

from collections import Counter
from collections.abc import Mapping

from segscore.cases.matching import match_names
from segscore.cases.sides import Side
from segscore.loaders.dicom.headers import Identity
from segscore.wording import comparable


def match_exports(references: Side, other: Side, by_name: dict[str, str], *, chosen: bool) -> dict[str, str]:
    """By name, by subfolder or by frame of reference: the first that pairs most cases of one patient."""
    ours, theirs = _identities(references), _identities(other)
    is_tree_against_files = chosen and not by_name and not any("/" in name for name in other.sources)
    if not ours and not theirs and not is_tree_against_files:
        return by_name
    folders = _by_subfolder(references.sources), _by_subfolder(other.sources)
    by_subfolder = {folders[0][one]: folders[1][two] for one, two in match_names(*folders).items()}
    frames = _by_frame(ours), _by_frame(theirs)
    by_frame = {name: frames[1][frame] for frame, name in frames[0].items() if frame in frames[1]}
    if len(set(by_frame.values())) < len(by_frame):
        by_frame = {}

    def agreeing(partners: dict[str, str]) -> int:
        count = 0
        for reference, partner in partners.items():
            count += not ours.get(reference, Identity()).contradicts(theirs.get(partner, Identity()))
        return count

    return max(by_name, by_subfolder, by_frame, key=agreeing)


def _identities(side: Side) -> dict[str, Identity]:
    return {file.case: file.identity for file in side.files if file.identity and file.case in side.sources}


def _by_subfolder(names: Mapping[str, object]) -> dict[str, str]:
    """Each mask that is alone in its top folder, or lies in none."""
    uses = Counter(comparable(name.partition("/")[0]) for name in names)
    return {name.partition("/")[0]: name for name in names if uses[comparable(name.partition("/")[0])] == 1}


def _by_frame(identities: Mapping[str, Identity]) -> dict[str, str]:
    uses = Counter(frame for identity in identities.values() for frame in identity.frames)
    names = {}
    for name, identity in identities.items():
        for frame in sorted(identity.frames):
            if uses[frame] == 1:
                names[frame] = name
    return names
