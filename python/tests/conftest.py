import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "python"
sys.path.append(str(EXAMPLES))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """Failing cases are saved under the working folder."""
    monkeypatch.chdir(tmp_path)
