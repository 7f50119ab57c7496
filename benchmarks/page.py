"""Write docs/benchmarks.md and its chart from one run."""

import datetime
import platform
import re
from importlib import metadata
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks import inputs
from benchmarks.timing import Budget, Race
from segscore.parallel import available_cores

DOCS = Path(__file__).parents[1] / "docs"
PACKAGES = (
    "segscore numpy numba scipy zlib-ng pillow SimpleITK surface-distance mikan-rs "
    "monai medpy panoptica torch torchmetrics scikit-image stardist opencv-python-headless "
    "pydicom highdicom rt-utils dcmrtstruct2nii platipy pandas"
)

METHOD = """\
## Method

```sh
pip install ".[peers]"
pip install --no-deps rt-utils dcmrtstruct2nii platipy
python -m benchmarks
```

This writes the page that you are reading. Name suites, as in `python -m benchmarks pictures`, to print only those.
Rows named after a data set need `SEGSCORE_CORPUS`, a folder with `real/SET/ref` and `real/SET/pred`. These are masks
from public repositories, which are not part of this project. All other rows run on synthetic masks.

- The baseline is the fastest peer for that row. For Dice, that is NumPy per label, or `bincount` in cache-sized
  chunks over only the voxels that either mask labels. For HD95, it is
  surface-distance or mikan-rs on each label's bounding box; mikan-rs takes only volumes.
- Peers read with SimpleITK, Pillow, tifffile or nibabel, and run a process per core over the cases. Their imports and
  warm-up are not timed, and they are told which labels each case holds.
- Before a ratio counts, the peer's values must equal segscore's under the peer's convention, within 1e-5.
  mikan-rs does not interpolate percentiles, so its ASSD is checked instead.
- segscore is timed with its default convention unless the row names another.
- A time is the best of several runs, with files in the page cache. Every peer is run once beforehand, so work of
  over three seconds is timed once.
- Nothing here was measured on a GPU.
"""


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _verdict(row, goal):
    return "" if goal is None else goal if row.met else f"{goal}, **missed**"


def _times(times):
    return ", ".join(f"{peer} {duration(seconds)}" for peer, seconds in sorted(times.items(), key=lambda item: item[1]))


def cells(row):
    if isinstance(row, Budget):
        unit = row.unit if row.unit in ("×", "%") else f" {row.unit}"
        return [row.name, f"{row.value:.3g}{unit}", _verdict(row, row.limit and f"{row.limit:g}{unit}")]
    seconds = "" if row.mean else duration(row.seconds)
    peers = _times(row.baselines | (row.others or {}))
    return [row.name, seconds, peers, f"**{row.ratio:.1f}×**", _verdict(row, row.target and f"{row.target}×")]


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n" if rows else ""


def _title(suite):
    return (
        suite.__name__.replace("_", " ")
        .capitalize()
        .replace("dice", "Dice")
        .replace("hd95", "HD95")
        .replace("Dicom", "DICOM")
    )


def _machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor()
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES.split())
    return (
        f"One run on {datetime.date.today()}: {processor}, {available_cores()} cores, "
        f"{platform.system()}, Python {platform.python_version()}. Versions: {versions}."
    )


def write(results):
    races = [(suite, row) for suite, rows in results.items() for row in rows if isinstance(row, Race)]
    worst = sorted(races, key=lambda entry: entry[1].ratio)[:6]
    missed = sum(not row.met for rows in results.values() for row in rows)
    parts = [
        "# Benchmarks\n",
        f"{_machine()}\n",
        "![Speed relative to the fastest peer](benchmarks.svg)\n",
        f"## The worst ratios\n\n{missed} rows on this page miss their target, and are marked. "
        "Python's fixed cost per case bounds the ratio on small cases, tifffile's parsing of each page on TIFF, "
        "inflating on large files, and memory bandwidth on int64 arrays. The memory for distances grows with the "
        "surface. "
        "The cost of the first run is under [Whole processes](#whole-processes).\n",
        _table(["Suite", "Input", "Ratio"], [[_title(suite), row.name, f"{row.ratio:.1f}×"] for suite, row in worst]),
    ]
    for suite, rows in results.items():
        parts += [
            f"## {_title(suite)}\n\n{' '.join(suite.__doc__.split())}\n",
            _table(
                ["Input", "segscore", "Peers", "Ratio", "Target"], [cells(row) for row in rows if isinstance(row, Race)]
            ),
            _table(["Measure", "segscore", "Limit"], [cells(row) for row in rows if isinstance(row, Budget)]),
        ]
    (DOCS / "benchmarks.md").write_text("\n".join(filter(None, [*parts, METHOD])), encoding="utf-8")
    _chart(list(results.items())[:2])


def _chart(suites):
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "segscore", "font.size": 9}):
        figure = Figure((8.5, 3.1), layout="constrained")
        for axes, (suite, rows) in zip(figure.subplots(1, len(suites)), suites, strict=True):
            races = [
                row for row in rows if isinstance(row, Race) and (row.name in inputs.real_sets() or not inputs.corpus())
            ]
            bars = axes.barh([row.name for row in races], [row.ratio for row in races], color="#0072b2")
            axes.bar_label(bars, fmt="%.1f×", padding=3)
            axes.axvline(1, color="#d55e00", lw=1)
            axes.set(title=f"{_title(suite)}: times the fastest peer", xticks=[], xmargin=0.15)
            axes.invert_yaxis()
            axes.spines[["top", "right", "bottom"]].set_visible(False)
        figure.savefig(DOCS / "benchmarks.svg", metadata={"Date": None, "Creator": None})
