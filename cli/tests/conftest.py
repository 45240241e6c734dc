import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def backcheck(tmp_path, monkeypatch):
    """Runs the program in an empty folder, with any GPU hidden, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    def run(*arguments, status=0):
        command = [os.environ["BACKCHECK"], *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status == 2 else done.stdout + done.stderr

    return run


@pytest.fixture
def plugins():
    """The shared libraries that are built beside the program."""
    folder = Path(os.environ["BACKCHECK"]).parents[1] / "sdk"
    return SimpleNamespace(
        conduct=folder / "libconduct_plugin.so",
        flushing=folder / "libflushing_plugin.so",
        wrong_version=folder / "libwrong_version_plugin.so",
        example=folder / "examples" / "libmessage_plugin.so",
        cuda_example=folder / "examples" / "libcvm_plugin.so",
        not_one=folder / "libbackcheck_verify.so",
    )
