from .api.accumulator import Accumulator
from .api.calls import (
    classification_report,
    compare,
    confusion_matrix,
    dice,
    iou,
    load,
    load_results,
    score,
    score_dataset,
)
from .api.comparison import Comparison
from .api.publishing import PaperTable
from .api.report import Report, Scores
from .api.tables import ClassificationReport, ConfusionMatrix, ObjectTable
from .errors import (
    IncompleteError,
    IncompleteWarning,
    InputError,
    NotFoundError,
    OutputError,
    SegscoreError,
    UsageError,
)
from .masks.mask import Mask
from .version import __version__

__all__ = [
    "Accumulator",
    "ClassificationReport",
    "Comparison",
    "ConfusionMatrix",
    "IncompleteError",
    "IncompleteWarning",
    "InputError",
    "Mask",
    "NotFoundError",
    "ObjectTable",
    "OutputError",
    "PaperTable",
    "Report",
    "Scores",
    "SegscoreError",
    "UsageError",
    "__version__",
    "classification_report",
    "compare",
    "confusion_matrix",
    "dice",
    "iou",
    "load",
    "load_results",
    "score",
    "score_dataset",
]
