"""The script that writes the manual's figures, on a copy of what it reads."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tree(tmp_path):
    for folder in ("scripts/publish", "reports/results", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / "cuda/src").mkdir(parents=True)
    (tmp_path / "cuda/src/new.cu").write_text("// a kernel that no record has measured\n")
    return tmp_path


def publish_drawn(tree, **changes):
    record = json.loads((tree / "reports/results/drawn.json").read_text()) | changes
    (tree / "drawn.json").write_text(json.dumps(record))
    command = [sys.executable, tree / "scripts/publish/publish.py", tree / "drawn.json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_one_record_is_replaced_and_the_others_are_called_older(tree):
    assert publish_drawn(tree, seed=77).returncode == 0
    page = (tree / "docs/benchmarks.md").read_text()
    (warning,) = (line for line in page.splitlines() if "kernels have changed" in line)
    records = {file.name for file in (ROOT / "reports/results").glob("*.json")}
    assert {name for name in records if name not in warning} == {"drawn.json"}
    assert "Seed 77," in page


def test_a_record_with_a_wrong_result_replaces_nothing(tree):
    def stored():
        return {file.name: file.read_bytes() for file in (tree / "reports/results").iterdir()}

    before = stored()
    result = publish_drawn(tree, drawn=[{"row": {}, "failure": "our result is wrong"}])
    assert result.returncode == 1
    assert "our result is wrong" in result.stderr
    assert stored() == before
