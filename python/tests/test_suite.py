"""Python kernels on the command line, by --function and in a suite file."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_a_function_that_is_never_judged_is_no_pass_beside_one_that_is() -> None:
    Path("mine.py").write_text(KERNELS + "def never(**_):\n    return right(x=0, use_cvm=True)\n")
    functions = [{"operator": "cvm", "function": f"mine:{name}"} for name in ("right", "never")]
    Path("suite.json").write_text(json.dumps({"functions": functions}))
    flags = ["--suite", "suite.json", "--where", "use_cvm=false", "--cases", 40]
    text = backcheck("verify", *flags, status=3)
    assert "cvm on right: PASSED" in text
    assert "cvm on never was named, but not judged (copies only)" in text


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


# Each timing is a process of its own, and takes the next of the planned delays. The last one stays.
DISTURBED = """
import functools, json, pathlib, time

@functools.cache
def delay():
    plan = pathlib.Path("delays.json")
    first, *rest = json.loads(plan.read_text())
    plan.write_text(json.dumps(rest or [first]))
    return first

def kernel(*, x, **rest):
    if delay() == "wrong":
        return x[::-1, 2:].copy()
    time.sleep(delay())
    return x[:, 2:]
"""


@pytest.fixture
def night():
    """Runs `nightly` after a night at 5 ms, and gives its text and the kernel's timing."""
    Path("mine.py").write_text(DISTURBED)
    function = {"operator": "cvm", "function": "mine:kernel", "dtypes": ["float32"]}
    workload = {"operator": "cvm", "name": "ads", "where": ["rows=64", "cols=11", "use_cvm=false"]}
    Path("suite.json").write_text(json.dumps({"functions": [function], "workloads": [workload]}))

    def run(delays, *flags, status=0):
        Path("delays.json").write_text(json.dumps(delays))
        only_ours = ["--suite", "suite.json", "--impl", "kernel", "--benchmark_filter=none"]
        quick = ["--skip", "verify,audit", "--repeats", 5, "--json", "night.json"]
        text = backcheck("nightly", "cvm", *only_ours, *quick, *flags, status=status)
        (measurement,) = json.loads(Path("night.json").read_text())["measurements"]
        return text, next(t for t in measurement["timings"] if t["name"] == "kernel")

    run([0.005])
    return run


def test_a_disturbance_that_outlasts_the_second_timing_is_no_loss(night):
    text, timing = night([0.2, 0.2, 0])
    assert text.count("== bench") >= 3
    assert min(timing["samples_us"]) < 5_000


def test_a_loss_that_lasts_is_reported_at_its_fastest(night):
    text, timing = night([0.2, 0.4], "--retime", "1s", status=1)
    assert "on kernel: REGRESSED" in text
    assert 200_000 <= min(timing["samples_us"]) < 400_000


def test_a_wrong_result_in_a_later_timing_is_kept(night):
    text, timing = night([0.2, "wrong", 0], status=1)
    assert text.count("== bench") == 2
    assert timing["verdict"] == "failed"
