"""Globs that choose files, and that may name a case and its metadata, as in fold_{fold}/{case}.nii.gz."""

import re
import unicodedata
from typing import Any, NamedTuple

_TOKEN = re.compile(r"\{(\w+)\}|\*\*/|\*+|\?|\[!?[^\]]+\]|.", re.DOTALL)
_INNER_DOT = "\0"  # stands for the second dot of .nii.gz, at which no placeholder should end


class Glob(NamedTuple):
    text: str
    pattern: re.Pattern[str]
    columns: tuple[str, ...]  # by the number of their group
    is_optional: bool = False  # a preset's, which applies only where it matches any file
    otherwise: "Glob | None" = None

    def match(self, name: str, ending: str) -> dict[str, str] | None:
        """What the placeholders match, if the glob fits the last parts of a path. Letter case does not matter."""
        found = self.pattern.search(name) if self.text.endswith("}") else None  # a last placeholder takes no ending
        found = found or self.pattern.search(name + "." + ending[1:].replace(".", _INNER_DOT))
        return None if found is None else dict(zip(self.columns, found.groups(), strict=True))


def parse_glob(value: Any) -> Glob:
    if isinstance(value, Glob):
        return value
    text = unicodedata.normalize("NFC", str(value)).replace("\\", "/").removeprefix("./")
    columns: list[str] = []
    parts = [_translated(token, columns, "{" in text) for token in _TOKEN.finditer(text)]
    try:
        return Glob(text, re.compile(f"(?:^|(?<=/)){''.join(parts)}\\Z", re.IGNORECASE | re.DOTALL), tuple(columns))
    except re.error as error:
        raise ValueError(f"{text} is not a glob ({error})") from None


def _translated(token: re.Match[str], columns: list[str], has_placeholders: bool) -> str:
    text, column = token[0], token[1] and token[1].lower()
    if column in columns:
        return f"(?:\\{columns.index(column) + 1})"
    if column:
        columns.append(column)
        return f"([^/{_INNER_DOT}]+)"
    if text == "**/":
        return "(?:.*/)?"
    if text.startswith("*"):
        return "[^/]*" if has_placeholders else ".*"
    if len(text) > 1:
        return text.replace("[!", "[^", 1)
    return {"?": "[^/]", ".": f"[.{_INNER_DOT}]"}.get(text, re.escape(text))
