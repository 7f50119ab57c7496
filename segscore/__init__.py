"""Fast, exact scores for image segmentations.

>>> import segscore
>>> segscore.dice([[0, 1, 1, 1]], [[0, 0, 0, 1]])
0.5
"""

import lazy_loader

# Names are imported on first use, so that `--help` does not wait for numba. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
