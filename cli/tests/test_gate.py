"""Use as a merge gate: saved cases, known failures, shards and interruptions."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def verify(backcheck, plugins):
    def run(name, *more, status=0, cases=600):
        arguments = ["--plugin", plugins.conduct, "--impl", name, "--dtype", "float32"]
        return backcheck("verify", *arguments, "--seed", 1, "--cases", cases, *more, status=status)

    return run


def known(*lines):
    Path("known.txt").write_text("\r\n".join(lines))
    return ["--known-failures", "known.txt"]


def test_the_diagnosis_gives_an_entry_that_covers_the_fault(verify):
    report = verify("wrong_with_cvm", *known(), status=1)
    assert "cases fail: only when use_cvm is true" in report
    assert "the wrong elements lie only in the first" in report
    entry = report.split("as a known failure: ")[1].splitlines()[0]
    report = verify("wrong_with_cvm", *known("# ours", entry + "  # an old one"))
    assert "cvm_grad on wrong_with_cvm: KNOWN FAILURE" in report
    assert "known.txt:2 (" in report
    assert "verdict: 0 passed, 0 failed, 1 known failure" in report


def test_an_old_fault_does_not_hide_a_new_one(verify):
    entry = "cvm_grad on wrong_in_two_ways: use_cvm=true"
    report = verify("wrong_in_two_ways", *known(entry), status=1)
    assert "crash: " in report
    assert "use_cvm=0" in report
    verify("wrong_with_cvm", *known("cvm_grad on wrong_with_cvm: check=crash"), status=1)


def test_a_saved_case_meets_only_the_classes_of_shape_that_it_is_in(verify):
    Path("kept").mkdir()
    arrays = {"out_grad": np.ones((1, 3), "float32"), "cvm": np.zeros((1, 2), "float32")}
    np.savez("kept/one_row.npz", operator="cvm_grad", use_cvm=True, **arrays)

    def report(condition, status):
        entry = known(f"cvm_grad on wrong_with_cvm: {condition}")
        return verify("wrong_with_cvm", "--saved-cases", "kept", *entry, status=status, cases=1)

    assert "saved case kept/one_row.npz" in report("no rows", 1)
    assert "KNOWN FAILURE" in report("not no rows", 0)


def test_a_fault_that_has_gone_is_named(verify):
    report = verify("right", *known("cvm_grad on right: use_cvm=true"))
    assert "PASSED" in report
    assert "known failure has gone" in report


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cvm_grad right", "known.txt:1: entry: expected OPERATOR on IMPLEMENTATION"),
        ("cvm_grad on right: use_cmv=true", "did you mean 'use_cvm'?"),
        ("cvm_grad on right: on tuesdays", "class of input: expected one of"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(verify, line, message):
    assert message in verify("right", *known(line), status=2)


def test_saved_cases_are_replayed_first(verify):
    verify("wrong_with_cvm", "--case-dir", "kept", status=1)
    report = verify("wrong_with_cvm", "--saved-cases", "kept", status=1, cases=1)
    assert "  saved case kept/cvm_grad-wrong_with_cvm-" in report
    assert "PASSED" in verify("right", "--saved-cases", "kept")
    assert "expected a folder" in verify("right", "--saved-cases", "absent", status=2)


def checks_of(backcheck, *more):
    backcheck("verify", "cvm", "--impl", "cpu", "--cases", 90, "--json", "r.json", *more)
    record = json.loads(Path("r.json").read_text())
    return record["shard"], record["verifications"][0]["checks"]


def test_shards_share_out_the_cases_of_one_run(backcheck, monkeypatch):
    _, whole = checks_of(backcheck, "--seed", 5)
    parts = [checks_of(backcheck, "--seed", 5, "--shard", f"{k}/3")[1] for k in (1, 2, 3)]
    assert {check: sum(part.get(check, 0) for part in parts) for check in whole} == whole
    assert "one seed for all the shards" in backcheck("verify", "--shard", "1/3", status=2)
    assert "K from 1 to N" in backcheck("verify", "--shard", "0/3", status=2)

    for name, value in {"JOB_ID": 5, "TASK_ID": 1, "TASK_MIN": 0, "TASK_COUNT": 3}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_{name}", str(value))
    assert checks_of(backcheck) == ({"index": 2, "count": 3}, parts[1])


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_valid_record_that_is_no_pass(backcheck, plugins, sent):
    command = [os.environ["BACKCHECK"], "verify", "--plugin", plugins.conduct, "--json", "r.json"]
    command += [
        "--impl",
        "right,hangs_on_three_rows,wrong_with_cvm",
        "--cases",
        "200",
        "--seed",
        "1",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert "right: PASSED" in run.stdout.readline()
        os.killpg(run.pid, sent)
        assert run.wait(timeout=30) == 130
    record = json.loads(Path("r.json").read_text())
    verdicts = [verification["verdict"] for verification in record["verifications"]]
    assert verdicts in (["passed"], ["passed", "interrupted"])
    assert record["gaps"] == ["the run was interrupted"]


@pytest.mark.parametrize(
    ("flags", "row"), [([], "floor"), (["--benchmark_format=json"], "run_name")]
)
def test_a_benchmark_that_is_cut_short_keeps_its_rows(backcheck, flags, row):
    command = [os.environ["BACKCHECK"], "bench", "--device", "cpu", "--no-peers", *flags]
    with subprocess.Popen([*command, "--json", "r.json"], stdout=subprocess.PIPE, text=True) as run:
        assert any(row in line for line in run.stdout)
        run.kill()
    record = json.loads(Path("r.json").read_text())
    assert record["measurements"]
    assert record["gaps"] == ["the benchmark did not finish"]


def test_writing_a_file_removes_only_what_its_killed_writers_left(backcheck):
    with subprocess.Popen(["true"]) as ended:
        pass
    abandoned = Path(f"r.json.partial-{ended.pid}")
    others = [f"r.json.partial-{os.getpid()}", f"{abandoned}.txt", f"s.json.partial-{ended.pid}"]
    for name in [abandoned, *others]:
        Path(name).touch()
    backcheck("verify", "cvm", "--device", "cpu", "--cases", 5, "--seed", 1, "--json", "r.json")
    assert sorted(map(str, Path().glob("*.partial-*"))) == sorted(others)


def test_google_benchmark_s_json_has_standard_output_to_itself(backcheck):
    flags = ["--device", "cpu", "--no-peers", "--dtype", "float32", "--benchmark_format=json"]
    printed = json.loads(backcheck("bench", "cvm", "--benchmark_filter=w11-cvm/", *flags))
    assert [row["name"].split("/")[0] for row in printed["benchmarks"]] == ["cvm"]


def test_a_mistyped_name_gets_a_suggestion(backcheck):
    assert "did you mean 'verify'?" in backcheck("verfiy", status=2)
    assert "did you mean '--cases'?" in backcheck("verify", "--csaes", 3, status=2)
    assert "did you mean 'addmm_grad'?" in backcheck("verify", "admm_grad", status=2)
