import gc
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"
sys.path.append(str(EXAMPLES))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """Failing cases are saved under the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flushes():
    """Makes this thread flush subnormals, and gives a test of whether its caller does."""
    torch = pytest.importorskip("torch")
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush")
    yield lambda: bool(np.float32(2.0**-126) / np.float32(2) == 0)
    torch.set_flush_denormal(False)


def pytest_addoption(parser):
    parser.addoption("--gpu-only", action="store_true", help="keep the tests that need a GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "whole_gpu: it checks at sizes that need most of a card")


def pytest_collection_finish():
    """Or each full collection would visit all that the frameworks have imported."""
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    def needs_a_gpu(item):
        return any(m.kwargs.get("reason") == "needs a GPU" for m in item.iter_markers("skipif"))

    if config.getoption("gpu_only"):
        items[:] = filter(needs_a_gpu, items)
