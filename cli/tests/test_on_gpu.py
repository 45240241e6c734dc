"""The command line on a GPU."""

import json
import shutil
from pathlib import Path

import pytest

needs_sanitizer = pytest.mark.skipif(
    not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer"
)


@pytest.fixture
def on_gpu(backcheck, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    if "cuda     none" in backcheck("list"):
        pytest.skip("needs a GPU")
    return backcheck


def test_the_cuda_example_has_a_fault_and_its_repair(on_gpu, plugins):
    report = on_gpu(
        "verify", "--plugin", plugins.cuda_example, "--cases", 300, "--seed", 1, status=1
    )
    assert "cvm_grad on faulty: FAILED" in report
    assert "cvm_grad on repaired: PASSED" in report


def test_faults_of_streams_are_caught_by_their_probes(on_gpu):
    on_gpu("selftest", "--only", "60,61,fault-62-gpu", "--seed", 1, "--json", "selftest.json")
    faults = json.loads(Path("selftest.json").read_text())["faults"]
    checks = [fault["runs"][0]["check"] for fault in faults]
    assert checks == ["busy stream", "graph capture", "two callers"]


@needs_sanitizer
@pytest.mark.parametrize(
    ("fault", "tool", "finding"),
    [
        ("fault-52-gpu-loads-a-whole-word", "memcheck", "Invalid __global__ read of size 4"),
        ("fault-59-gpu-misses-a-barrier", "racecheck", "Error: Race"),
    ],
)
def test_a_sanitizers_report_is_tied_to_a_case(on_gpu, fault, tool, finding):
    flags = ("--impl", fault, "--sanitize-with", tool, "--seed", 1, "--jobs", 1)
    report = on_gpu("verify", "cvm_grad", *flags, status=1)
    print(report)
    assert f"sanitizer: {finding}" in report
