"""Write options.md from the declarations: python docs/make_options.py."""

from pathlib import Path

from segscore.options import settings
from segscore.options.stages import SECTIONS
from segscore.wording import flag

PAGE = Path(__file__).with_name("options.md")
INTRODUCTION = """\
# Options

These are the options of `score` and `compare`. In Python, `--empty-distance` is the keyword `empty_distance`. Some also
work on saved results, with `report`. [Outputs](outputs.md) has the options for files, and
[the paper's page](paper.md) those of `table` and `plot`. `python docs/make_options.py` writes this page.
"""


def page():
    lines = [INTRODUCTION.rstrip()]
    for section in SECTIONS:
        lines += ["", f"## {section}", "", "| Option | Meaning | Default | For saved results |", "|---|---|---|---|"]
        for name, option in settings.OPTIONS.items():
            if option.section == section:
                default = "" if option.shown_default is None else f"`{option.shown_default}`"
                saved = "yes" if name in settings.OF_REOPENING else ""
                cells = [f"`{flag(name)} {option.metavar}`", option.help.replace("*", "\\*"), default, saved]
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
