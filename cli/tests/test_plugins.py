"""Kernels from a shared library or a suite file, and what happens when they misbehave."""

import json
import platform
import re
import shlex
import shutil
from pathlib import Path

import pytest


def verify(backcheck, plugins, name, *more, status=0):
    arguments = ["--plugin", plugins.conduct, "--impl", name, "--seed", 1, "--cases", 400]
    return backcheck("verify", *arguments, *more, status=status)


def replay_arguments(report):
    line = next(line for line in report.splitlines() if line.startswith("  replay: "))
    return shlex.split(line)[2:]


def test_a_right_kernel_passes_and_what_it_declines_is_shown(backcheck, plugins):
    report = verify(backcheck, plugins, "right")
    assert "cvm_grad on right: PASSED" in report
    assert "declined " in report
    assert "strided views " in report
    assert "--impl right " in backcheck("list", "--plugin", plugins.conduct)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the plugin sets x86's flags")
def test_a_plugin_that_flushes_subnormals_does_so_for_itself_alone(backcheck, plugins):
    command = ["verify", "addmm", "--plugin", plugins.flushing, "--seed", 1, "--cases", 400]
    assert "addmm on cpu: PASSED" in backcheck(*command, "--with-builtin", "--impl", "cpu")
    assert "UNSUPPORTED (subnormals are flushed)" in backcheck(*command, status=3)


def test_habits_are_honoured_and_shown(backcheck, plugins):
    report = verify(backcheck, plugins, "needs_its_habits")
    assert "waived: poisoned outputs (it expects zeros)" in report
    assert "odd alignment (it expects 16 bytes)" in report


def test_the_example_has_a_fault_and_its_repair(backcheck, plugins):
    arguments = ["--plugin", plugins.example, "--dtype", "float32", "--seed", 1]
    report = backcheck("verify", *arguments, "--where", "message_op=copy", status=1)
    assert "send_ue_recv_grad on faulty: FAILED" in report
    assert 256 <= int(re.search(r"src_index: int64 \[(\d+)\]", report)[1]) <= 264
    assert "only when reduce_op is mean" in report
    assert "send_ue_recv_grad on repaired: PASSED" in report
    assert " on cpu" not in report


def test_a_crash_is_shrunk_and_its_replay_command_works(backcheck, plugins):
    report = verify(backcheck, plugins, "crashes_on_three_rows", status=1)
    assert "crash: the worker was ended by signal 11" in report
    assert "out_grad: float32 [3, " in report
    replay = replay_arguments(report)
    assert "signal 11" in backcheck(*replay, status=1)
    assert "bring it with --plugin" in backcheck(*replay[:2], status=2)
    assert "PASSED" in backcheck(*replay, "--impl", "cpu")


def test_a_hang_is_shrunk(backcheck, plugins):
    report = verify(backcheck, plugins, "hangs_on_three_rows", "--case-time", "2s", status=1)
    assert "hang: no result after 2" in report
    assert "shrunk in " in report


def test_a_case_has_a_limit_on_memory(backcheck, plugins):
    assert "PASSED" in verify(backcheck, plugins, "wants_a_gibibyte")
    report = verify(backcheck, plugins, "wants_a_gibibyte", "--case-memory", "64M", status=1)
    assert "error: out of memory" in report


def test_a_tool_for_gpus_gives_no_pass_on_the_cpu(backcheck):
    report = backcheck("verify", "cvm", "--impl", "cpu", "--sanitize-with", "racecheck", status=3)
    assert "racecheck watches only a GPU" in report


def test_a_sanitizer_that_watches_nothing_gives_no_pass(backcheck, tmp_path, monkeypatch):
    idle = tmp_path / "valgrind"
    idle.write_text('#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"\n')
    idle.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    report = backcheck("verify", "cvm", "--impl", "cpu", "--sanitize", "--cases", 20, status=3)
    assert "so it is not watching" in report


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_only_a_sanitizer_sees_a_read_that_is_thrown_away(backcheck, plugins):
    assert "PASSED" in verify(backcheck, plugins, "peeks_past_the_end")
    small = ["--where", "rows=1", "--where", "cols=2", "--dtype", "float32", "--jobs", 1]
    report = verify(backcheck, plugins, "peeks_past_the_end", "--sanitize", *small, status=1)
    assert "sanitizer: Invalid read of size 4" in report
    assert "peeks_past_the_end (" in report
    assert "harness::" not in report
    assert replay_arguments(report)[-1] == "--sanitize"
    report = verify(backcheck, plugins, "right", "--sanitize", *small)
    assert "sanitizer " in report
    assert "guard bands" not in report


def test_bad_plugins_say_what_to_change(backcheck, plugins):
    Path("text.so").write_text("not a library")
    for plugin, message in [
        ("missing.so", "missing.so: there is no such file"),
        ("text.so", "text.so: cannot be loaded"),
        (plugins.wrong_version, "it has ABI version 2, and this backcheck loads version 1"),
        (plugins.not_one, "it does not export backcheck_plugin"),
    ]:
        assert message in backcheck("verify", "--plugin", plugin, status=2)
    refusal = backcheck("verify", "addmm", "--plugin", plugins.conduct, status=2)
    assert "such as cvm_grad, got addmm" in refusal


def write_suite(plugins, /, **more):
    Path("team").mkdir(exist_ok=True)
    shutil.copy(plugins.example, "team/kernels.so")
    where = ["nodes=300", "edges=900", "features=8", "message_op=copy", "reduce_op=sum"]
    workload = {"operator": "send_ue_recv_grad", "name": "layer", "dtypes": ["float32"]}
    workload["where"] = [*where, "index_dtype=int64"]
    suite = {"plugins": ["kernels.so"], "workloads": [workload], **more}
    Path("team/suite.json").write_text(json.dumps(suite))
    return ["--suite", "team/suite.json"]


def test_a_suite_brings_kernels_and_workloads(backcheck, plugins):
    suite = write_suite(plugins)
    report = backcheck("verify", *suite, "--impl", "repaired", "--seed", 1)
    assert "send_ue_recv_grad on repaired with layer: PASSED, 12 cases" in report
    small = ["--cases", 4, "--longest-sum", 16, "--dtype", "float32", "--json", "audit.json"]
    backcheck(
        "audit",
        *suite,
        "--impl",
        "repaired,cpu",
        "--where",
        "message_op=copy",
        "--where",
        "reduce_op=sum",
        "--where",
        "index_dtype=int64",
        *small,
    )
    audits = json.loads(Path("audit.json").read_text())["audits"]
    assert {a["implementation"] for a in audits if a["input"] == "layer"} == {"repaired", "cpu"}
    backcheck("bench", *suite, "--repeats", 7, "--json", "times.json")
    (measurement,) = json.loads(Path("times.json").read_text())["measurements"]
    samples = {timing["name"]: len(timing["samples_us"]) for timing in measurement["timings"]}
    assert samples == {"cpu": 7, "faulty": 7, "repaired": 7}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"plugin": []}, "did you mean 'plugins'?"),
        ({"plugins": "a.so"}, "the suite.plugins: expected a JSON array, got string"),
        ({"format_version": 2}, "format_version: expected 1, got 2"),
        ({"workloads": [{"name": "a"}]}, "workloads[0].operator: expected a string, got none"),
        ({"functions": [{"operator": "cvm", "function": "f"}]}, "expected module:function"),
        ({"workloads": [[[[[[[[[[]]]]]]]]]]}, "nested deeper"),
    ],
)
def test_a_bad_suite_says_what_to_change(backcheck, plugins, entry, message):
    assert message in backcheck("verify", *write_suite(plugins, **entry), status=2)


def test_a_plugin_is_timed_beside_ours_with_its_habits(backcheck, plugins):
    flags = ["--plugin", plugins.conduct, "--impl", "cpu,needs_its_habits", "--dtype", "float32"]
    backcheck("bench", *flags, "--benchmark_filter=/w11-cvm/", "--repeats", 2, "--json", "t.json")
    timings = json.loads(Path("t.json").read_text())["measurements"][0]["timings"]
    assert [(t["verdict"], len(t["samples_us"])) for t in timings] == [("passed", 2)] * 2
