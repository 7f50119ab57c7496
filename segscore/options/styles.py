"""How a paper's table looks. These options exist on `table` only."""

from dataclasses import dataclass

from segscore.errors import UsageError

SPREADS = ("sd", "ci", "iqr", "none")
PLOTS = ("labels", "differences", "ranks", "size", "volumes", "confusion", "detection")


@dataclass(frozen=True)
class TableStyle:
    percent: bool = False
    decimals: int | None = None
    spread: str | None = None
    transpose: bool = False

    def __post_init__(self) -> None:
        if self.spread not in (None, *SPREADS):
            raise UsageError(f"`--spread`: {self.spread!r} is not one of {', '.join(SPREADS)}")
        if self.decimals is not None and (not isinstance(self.decimals, int) or not 0 <= self.decimals <= 15):
            raise UsageError(f"`--decimals`: {self.decimals!r} is not from 0 to 15")
