"""Python kernels on the command line, by --function and in a suite file."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

KERNELS = """
def right(*, x, use_cvm, **rest):
    import backcheck
    if use_cvm:
        raise backcheck.Unsupported("copies only")
    return x[:, 2:]

def wrong(*, x, use_cvm, **rest):
    return right(x=x, use_cvm=use_cvm)[::-1].copy()
"""


def backcheck(*arguments, status=0):
    command = [sys.executable, "-m", "backcheck", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_function_is_judged_and_its_replay_command_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(KERNELS)
    report = backcheck("verify", "--function", "cvm=mine:wrong", "--seed", 1, status=1)
    assert "cvm on wrong: FAILED" in report
    replay = shlex.split(report.split("  replay: ")[1].splitlines()[0])
    again = subprocess.run(replay, capture_output=True, text=True, timeout=300, check=False)
    assert (again.returncode, "cvm on wrong with " in again.stdout) == (1, True), again.stderr
    assert "No module named 'yours'" in backcheck("verify", "--function", "cvm=yours:f", status=2)


def test_a_suites_function_is_verified_and_timed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("team").mkdir()
    Path("team/mine.py").write_text(KERNELS)
    function = {"operator": "cvm", "function": "mine:right", "dtypes": ["float32"]}
    workload = {"operator": "cvm", "name": "ads", "where": ["rows=64", "cols=11", "use_cvm=false"]}
    suite = Path("team/suite.json")
    suite.write_text(json.dumps({"functions": [function], "workloads": [workload]}))
    assert "2 passed" in backcheck("verify", "--suite", suite, "--cases", 60, "--seed", 1)
    backcheck("bench", "--suite", suite, "--repeats", 3, "--json", "times.json")
    timings = json.loads(Path("times.json").read_text())["measurements"][0]["timings"]
    assert {t["name"]: len(t["samples_us"]) for t in timings} == {"cpu": 3, "right": 3}
