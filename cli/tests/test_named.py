"""A kernel that was asked for by name and not judged is no pass, in any command."""

from collections.abc import Callable
from types import SimpleNamespace

import pytest
from records import junit_problems, read, run, write

Run = Callable[..., str]

# The plugin's kernels take float32 alone.
DECLINED = "cvm_grad on right was named, but not judged"
SKIPPED = "cvm_grad on cuda was named, but not judged (CUDA did not run"
QUICK = {
    "verify": ["--cases", 20, "--seed", 1],
    "audit": ["--cases", 2, "--longest-sum", 4],
    "bench": ["--no-peers", "--repeats", 2, "--benchmark_filter=w11-cvm/"],
    "nightly": ["--cases", 20, "--seed", 1, "--skip", "audit,bench"],
}


def beside_ours(plugins: SimpleNamespace, dtype: str = "float64") -> list[object]:
    return ["cvm_grad", "--plugin", plugins.conduct, "--impl", "cpu,right", "--dtype", dtype]


@pytest.mark.parametrize("command", QUICK)
def test_one_that_declines_all_is_no_pass_beside_one_that_passes(
    backcheck: Run, plugins: SimpleNamespace, command: str
) -> None:
    files = ["--json", "r.json", *([] if command == "bench" else ["--junit", "r.xml"])]
    assert DECLINED in backcheck(command, *beside_ours(plugins), *QUICK[command], *files, status=3)
    assert command == "bench" or DECLINED in junit_problems("r.xml")

    write("earlier.json", read("r.json"))
    assert DECLINED in backcheck("merge", "r.json", "--out", "all.json", status=3)
    assert DECLINED in backcheck("compare", "earlier.json", "all.json", status=3)
    backcheck("report", "r.json", "--out", "report.xml")
    assert DECLINED in junit_problems("report.xml")


@pytest.mark.parametrize("command", ["verify", "audit", "nightly"])
def test_one_that_has_no_gpu_is_no_pass_but_ours_are_skipped(backcheck: Run, command: str) -> None:
    words = [command, "cvm_grad", "--dtype", "float32", *QUICK[command], "--junit", "r.xml"]
    assert SKIPPED in backcheck(*words, "--impl", "cpu,cuda", status=3)
    assert SKIPPED in junit_problems("r.xml")
    backcheck(*words)
    assert not junit_problems("r.xml")


def test_a_plugin_names_its_kernels(backcheck: Run, plugins: SimpleNamespace) -> None:
    words = ["verify", "send_ue_recv_grad", "--plugin", plugins.example, "--with-builtin"]
    text = backcheck(*words, "--where", "message_op=mul", *QUICK["verify"], status=3)
    assert "on cpu: PASSED" in text
    assert "on repaired was named, but not judged" in text


def test_a_replay_is_no_pass_either(backcheck: Run) -> None:
    backcheck("audit", "addmm", "--dtype", "float32", *QUICK["audit"], "--json", "r.json")
    case = read("r.json")["audits"][0]["worst"]["case_file"]
    text = backcheck("replay", case, "--impl", "cpu,cuda", status=3)
    assert "verdict: 1 passed" in text
    assert "addmm on cuda was named, but not judged" in text


def test_nor_is_the_large_tier(backcheck: Run) -> None:
    assert SKIPPED in backcheck("verify", "cvm_grad", "--large", "--impl", "cuda", status=3)


def test_one_type_or_one_step_is_enough(backcheck: Run, plugins: SimpleNamespace) -> None:
    text = backcheck("audit", *beside_ours(plugins, "float32,float64"), *QUICK["audit"])
    assert "unsupported" in text
    backcheck("bench", *beside_ours(plugins), *QUICK["bench"], "--json", "times.json", status=3)
    backcheck("verify", *beside_ours(plugins, "float32"), *QUICK["verify"], "--json", "r.json")
    backcheck("merge", "times.json", "r.json", "--out", "all.json")


def test_a_benchmark_s_filter_may_leave_an_operator_out(backcheck: Run) -> None:
    words = ["bench", "cvm", "addmm", "--impl", "cpu", "--dtype", "float32", *QUICK["bench"]]
    assert "addmm" not in backcheck(*words)


def test_a_peer_counts_only_by_name(backcheck: Run) -> None:
    record = run(0)
    record["measurements"][0]["timings"][1] |= {"verdict": "failed", "samples_us": []}
    backcheck("merge", write("r.json", record), "--out", "all.json")
    record["named"] = [{"operator": "op0", "implementation": "theirs"}]
    backcheck("merge", write("r.json", record), "--out", "all.json", status=1)


def test_a_wrong_baseline_fails_the_audit_and_its_record(
    backcheck: Run, plugins: SimpleNamespace
) -> None:
    words = [*beside_ours(plugins, "float32"), "--baseline", "crashes_on_three_rows"]
    backcheck("audit", *words, "--cases", 8, "--json", "r.json", "--junit", "r.xml", status=1)
    assert "crash" in junit_problems("r.xml")
    backcheck("merge", "r.json", "--out", "all.json", status=1)
