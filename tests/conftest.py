import os
from pathlib import Path

import pytest

# Before numba is imported: check every index, in a cache that users' runs never see.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parents[1] / ".pytest_cache" / "numba")
os.environ["COLUMNS"] = "80"


@pytest.fixture
def corpus():
    if "SEGSCORE_CORPUS" not in os.environ:
        pytest.skip("SEGSCORE_CORPUS is not set")
    return Path(os.environ["SEGSCORE_CORPUS"]).resolve()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_addoption(parser):
    parser.addoption("--rounds", type=int, default=150, help="how many spoilt files to try for each format")
