import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

SUB = "fault-04-loses-the-sign-of-sub"


def test_every_fault_is_caught_and_no_correct_kernel_is(backcheck):
    output = backcheck(
        "selftest",
        "--only",
        "fault,variant,cpu",
        "--correct-cases",
        900,
        "--seed",
        1,
        "--json",
        "selftest.json",
    )
    results = json.loads(Path("selftest.json").read_text())
    for fault in results["faults"]:
        verdicts = [run["verdict"] for run in fault["runs"]]
        assert verdicts in ([[]] if fault["not_hunted"] else [["failed"], ["flaky"]]), fault
    on_cpu = [f for f in results["faults"] if "-gpu-" not in (f["implementation"] or "-gpu-")]
    assert {f["kind"] for f in on_cpu if f["not_hunted"]} == {14, 15, 30, 52}
    assert {run["verdict"] for k in results["correct"] for run in k["runs"]} == {"passed"}
    assert results["median_shrunk_size"] <= 12
    assert "\n0 false alarms in " in output

    checks = {f["kind"]: f["runs"][0]["check"] for f in on_cpu if f["runs"]}
    assert [checks[kind] for kind in (34, 50, 54, 55, 62)] == [
        "guard bands",
        "hang",
        "strided views",
        "unchanged inputs",
        "two callers",
    ]
    assert checks[58] in ("repeat", "two callers")  # each compares the bits of two calls


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_a_stray_access_that_changes_nothing_is_caught_by_the_sanitizer(backcheck):
    assert " sanitizer " in backcheck("selftest", "--only", 52, "--sanitize", "--seed", 1)


def test_a_miss_is_a_failure_and_names_its_seeds(backcheck):
    output = backcheck("selftest", "--only", 39, "--cases", 1, "--seed", 5, "--seeds", 2, status=1)
    assert "MISSED on seed 5, 6" in output
    assert "0 of 1 faults caught" in output


def test_what_was_not_hunted_is_no_pass(backcheck):
    assert "not hunted: needs --large" in backcheck("selftest", "--only", 15, status=3)


def test_a_fault_on_a_gpu_is_not_hunted_without_one(backcheck):
    assert " not hunted: " in backcheck("selftest", "--only", 60, status=3)


def test_a_large_fault_that_does_not_fit_is_not_hunted():
    cap = 1 << 28
    done = subprocess.run(
        [os.environ["BACKCHECK"], "selftest", "--only", "15", "--large"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3, done.stdout + done.stderr
    assert "not hunted: its tensors take" in done.stdout


def test_a_word_that_picks_nothing_is_refused(backcheck):
    assert "--only" in backcheck("selftest", "--only", "4,99", status=2)


def test_the_list_says_what_each_fault_is(backcheck):
    assert SUB in backcheck("selftest", "--list", "--only", 4, "--json", "list.json")
    [fault] = json.loads(Path("list.json").read_text())["faults"]
    assert (fault["kind"], fault["op"], fault["implementation"]) == (4, "send_ue_recv_grad", SUB)
    assert fault["value_fault"]
    assert fault["runs"] == []


def test_a_fault_is_hidden_until_it_is_named(backcheck):
    assert "fault-" not in backcheck("list")
    backcheck("verify", "send_ue_recv_grad", "--impl", SUB, "--seed", 1, status=1)
    [saved] = Path("backcheck-cases").iterdir()
    saved.rename("case.npz")
    assert SUB in backcheck("replay", "case.npz", status=1)
    backcheck("replay", "case.npz", "--impl", "cpu")
