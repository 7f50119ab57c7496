"""The largest input that is accepted. docs/input.md states these for users."""

from segscore.errors import InputError

VOXELS = 2**36
AXIS_LENGTH = 2**24
SPACING = (1e-9, 1e6)  # mm
RUNS = 2**29  # 16 bytes each
LABELS = 5_000_000
HEADER_BYTES = 64 * 2**20  # before the voxels of a binary format, which are skipped unread
TEXT_HEADER_BYTES = 4 * 2**20  # a Slicer file takes about 600 bytes per segment
HEADER_LINE_BYTES = 2**16
TABLE_BYTES = 256 * 2**20  # of labels or cases
DATA_FILES = 100_000  # of one detached header
CASE_LABEL_PAIRS = 200_000_000
CONFUSION_CLASSES = 4096


def check_table(cases: int, labels: int) -> None:
    check(cases * labels, CASE_LABEL_PAIRS, "pairs of a case and a label")


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"{amount:,} {what} are more than the limit of {limit:,}")
