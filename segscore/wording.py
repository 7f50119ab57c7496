"""Small pieces of the sentences in errors, notes and reports.

A message names an option in backticks, as the command line spells it: "give `--threshold 0.5`".
`with_flags` and `with_keywords` then write it for the reader at hand.
"""

import csv
import difflib
import io
import re
import shlex
import unicodedata
from collections.abc import Iterable

_OPTION = re.compile(r"`--([a-z-]+)(?: ([^`]+))?`")
_DIGITS = re.compile(r"([0-9]+)")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(name: str, value: object = None) -> str:
    """An option for a message, with its value quoted so that it can be pasted into a shell."""
    if value is None:
        return f"`{flag(name)}`"
    return f"`{flag(name)} {shlex.quote(str(value))}`"


def comma_list(items: Iterable[object]) -> str:
    """Items as the value of an option. One that holds a comma is quoted."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()


def with_flags(message: str) -> str:
    return _OPTION.sub(lambda found: found[0].strip("`"), message)


def with_keywords(message: str) -> str:
    return _OPTION.sub(_as_keyword, message)


def _as_keyword(found: re.Match[str]) -> str:
    name, value = found[1].replace("-", "_"), found[2]
    if value is None:
        return name
    if re.fullmatch(r"-?[\d.]+", value):
        return f"{name}={value}"
    if value.startswith("'"):
        value = value[1:-1].replace("'\"'\"'", "'")  # undo shlex.quote
    return f"{name}={value!r}" if '"' in value else f'{name}="{value}"'


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first `most` items, and how many more there are."""
    everything = list(items)
    shown = ", ".join(map(str, everything[:most]))
    if len(everything) <= most:
        return shown
    return f"{shown} and {len(everything) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def by(numbers: Iterable[float]) -> str:
    """A shape or a spacing, as in 512×512×90."""
    return "×".join(f"{number:.6g}" if isinstance(number, float) else str(number) for number in numbers)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a sentence that says there is no such word."""
    words = list(known)
    close = difflib.get_close_matches(word, words, 1)
    if close:
        return f"; did you mean {close[0]}?"
    return f"; there are {listing(words, 60) or 'none'}"


def comparable(name: str) -> str:
    """A name without its letter case. macOS stores accents decomposed, so those are joined."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts case_9 before case_10."""
    parts: list[str | int] = list(_DIGITS.split(name.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def valid_text(text: str) -> str:
    """Spell out the bytes of a file's name that are not UTF-8, which no output could hold."""
    return text.encode(errors="backslashreplace").decode()


def wrapped(text: str, letters: int) -> list[str]:
    """Lines of at most that many letters, broken after a space, _, - or / where there is one."""
    lines = [""]
    for word in re.findall(rf"[^\s_/-]{{1,{letters}}}[\s_/-]{{0,2}}|[\s_/-]", text):
        if lines[-1] and len((lines[-1] + word).rstrip()) > letters:
            lines.append("")
        lines[-1] += word
    return [line.strip() for line in lines]
