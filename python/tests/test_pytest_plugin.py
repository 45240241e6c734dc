"""The options of the pytest plugin, and its one record. The GPUs here are only names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from test_suite import backcheck

TESTS = """
import os, pathlib, pytest, backcheck

def double(x):
    return 2 * x

backcheck.check(double, double, "x: nograd [N]")

@pytest.mark.parametrize("factor", [2, 2.0, 3])
def test_kernel(factor):
    worker = os.getenv("PYTEST_XDIST_WORKER", "main")
    pathlib.Path(worker).write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    backcheck.assert_passed(backcheck.check(lambda x: factor * x, double, "x: nograd [N]"))

def test_its_own_budget():
    backcheck.assert_passed(backcheck.check(double, double, "x: nograd [N]", seed=2, cases=5))
    backcheck.assert_passed(backcheck.verify("cvm", "cpu", cases=5, jobs=1))
"""


def run_tests(*flags, status, gpus="GPU-a,GPU-b"):
    Path("test_mine.py").write_text(TESTS)
    plugins = "backcheck.pytest_plugin" + ",xdist.plugin" * ("-n" in flags)
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": plugins}
    variables["CUDA_VISIBLE_DEVICES"] = gpus
    outer = {name: value for name, value in os.environ.items() if "XDIST" not in name}
    command = [sys.executable, "-m", "pytest", "-q", *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=outer | variables)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("workers", [[], ["-n", "auto", "--backcheck-gpus"]])
def test_one_record_has_every_run_under_the_sessions_seed_and_budget(workers):
    if workers:
        pytest.importorskip("xdist")
    flags = ["--backcheck-seed=7", "--backcheck-cases=9", "--backcheck-record=all.json"]
    assert "1 failed, 3 passed" in run_tests(*flags, *workers, status=1)
    runs = {
        v["input"].removeprefix("test_mine.py::test_"): (v["verdict"], v["seed"], v["request"][:9])
        for v in json.loads(Path("all.json").read_text())["verifications"]
    }
    assert runs.pop("its_own_budget, run 2")[:2] == ("passed", 7)
    assert runs == {
        "test_mine.py": ("passed", 7, "--cases 9"),
        "kernel[2]": ("passed", 7, "--cases 9"),
        "kernel[2.0]": ("passed", 7, "--cases 9"),
        "kernel[3]": ("failed", 7, "--cases 9"),
        "its_own_budget": ("passed", 2, "--cases 5"),
    }
    backcheck("report", "all.json", "--out", "junit.xml")
    assert 'failures="1"' in Path("junit.xml").read_text()
    gpus = {"gw0": "GPU-a", "gw1": "GPU-b"} if workers else {"main": "GPU-a,GPU-b"}
    assert {worker: Path(worker).read_text() for worker in gpus} == gpus


@pytest.mark.parametrize(
    "flag",
    [
        "--backcheck-cases=0",
        "--backcheck-time=x",
        "--backcheck-record=no/r",
        "--backcheck-record=.",
        "--backcheck-gpus",
        "--backcheck-seed=-1",
    ],
)
def test_a_bad_option_runs_no_test(flag):
    assert flag.partition("=")[0] + ": " in run_tests(flag, status=4, gpus="")
