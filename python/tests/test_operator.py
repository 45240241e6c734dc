"""A user's own operator gets what a built-in one has, in Python."""

import json
import subprocess
from pathlib import Path

import numpy as np
import own_kernels as own
import pytest
from test_suite import backcheck as command

import backcheck
from backcheck import _commands

torch = pytest.importorskip("torch")

NORM = backcheck.Operator("rms_norm", own.reference, own.SIGNATURE)
QUICK = {"dtypes": "float32", "cases": 24, "seed": 1}


@pytest.fixture(autouse=True)
def with_little_shrinking(monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 2)
    monkeypatch.setattr(_commands, "_MOST_FINDINGS", 1)


def counts(result):
    (found,) = result.record["verifications"]
    return {key: found[key] for key in ("dtypes", "checks", "classes", "judged", "outputs")}


def test_verify_is_the_run_of_check_and_the_seed_alone_fixes_it():
    verified = backcheck.verify(NORM, own.fused, cases=30, seed=5)
    checked = backcheck.check(own.fused, own.reference, own.SIGNATURE, cases=30, seed=5)
    isolated = backcheck.check("own_kernels:fused", own.reference, own.SIGNATURE, cases=30, seed=5)
    assert str(verified).startswith("rms_norm on fused: PASSED, 30 cases")
    assert counts(verified) == counts(checked) == counts(isolated)
    assert counts(verified) != counts(backcheck.verify(NORM, own.fused, cases=30, seed=6))
    assert set(counts(verified)["dtypes"]) == {"float32", "bfloat16", "float16"}


def test_a_record_opens_in_the_command_line():
    result = backcheck.check(own.eps_outside, own.reference, own.SIGNATURE, **QUICK)
    Path("record.json").write_text(json.dumps(result.record))
    command("report", "record.json", "--out", "report.html")
    assert "outside the estimated allowance" in Path("report.html").read_text()


def test_where_fixes_sizes_and_attributes_and_time_ends_a_run():
    seen = set()

    def kernel(x, k, K, mode):
        seen.add((x.shape[1], k, K, mode))
        return x * k

    signature = "x: [N, D], k: int in [1, 9], K: int in [1, 9], mode: {'Sum', 'mean'}, D % 8 == 0"
    where = {"d": [16, 24], "k": 3, "K": 4, "mode": "sum"}
    result = backcheck.check(
        kernel, lambda x, k, K, mode: x * k, signature, where=where, time=1, framework="torch"
    )
    assert result.passed, result
    assert seen == {(16, 3, 4, "Sum"), (24, 3, 4, "Sum")}
    for where, message in [({"D": 7}, "a value that the signature allows"), ({"E": 1}, "one of ")]:
        with pytest.raises(ValueError, match=message):
            backcheck.check(kernel, kernel, signature, where=where)


def test_sizes_that_do_not_fit_in_memory_are_no_pass():
    result = backcheck.verify(NORM, own.fused, where={"N": 2**20, "D": 2**20}, cases=3)
    assert result.verdict == "inconclusive"
    assert "for lack of memory" in str(result)


def test_a_known_failure_hides_no_other():
    Path("known.txt").write_text(
        "rms_norm on wrong_when_wide: D over 32\nrms_norm on eps_outside: D over 32\nother on f:\n"
    )
    keywords = QUICK | {"known_failures": "known.txt"}
    known = backcheck.verify(NORM, own.wrong_when_wide, **keywords)
    assert known.verdict == "known failure", known
    assert backcheck.verify(NORM, own.eps_outside, **keywords | {"cases": 90}).verdict == "failed"


@pytest.mark.parametrize(
    ("kernel", "check"), [("crashes", "crash"), ("hangs", "hang"), ("ruins", "ruined context")]
)
def test_a_worker_survives_and_the_case_is_shrunk(kernel, check, monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 6 if check != "hang" else 0)
    keywords = {"framework": "numpy", "seed": 1, "patience": 2}
    result = backcheck.check(f"own_kernels:{kernel}", own.double, own.PLAIN, **keywords)
    assert (result.verdict, result.failure["check"]) == ("failed", check), str(result)
    assert result.case["N"] == 5 or check == "hang"
    again = {"replay": result.failure["case_file"], "framework": "numpy"}
    assert backcheck.check(own.double, lambda x: x + x, own.PLAIN, **again)


def test_a_printed_replay_line_runs():
    importable = backcheck.verify(NORM, own.eps_outside, arithmetic="", **QUICK)
    line = importable.failure["replay_command"]
    again = subprocess.run(line, shell=True, capture_output=True, text=True, env={}, cwd="/")
    assert (again.returncode, "eps_outside with " in again.stdout) == (1, True), again.stderr
    assert backcheck.replay(importable.failure["case_file"], own.fused, operator=NORM).passed

    doubled, plain = (lambda x: 2 * x), (lambda x: x)
    line = backcheck.check(doubled, plain, "x: [N]", framework="torch", **QUICK).failure[
        "replay_command"
    ]
    assert eval(line).verdict == "failed"
    nameless = backcheck.check(lambda x: 2 * x, plain, "x: [N]", **QUICK)
    assert "replay:" not in str(nameless)
    assert "saved: " in str(nameless)


def test_a_saved_case_keeps_names_that_are_also_labels():
    def kernel(outputs, operator, mask, flag):
        return outputs * operator * mask * (1 if flag else 2)

    def reference(outputs, operator, mask, flag):
        return outputs * operator * mask

    signature = "outputs: [N], operator: [N], mask: bool[N], flag: {True, None}"
    result = backcheck.check(kernel, reference, signature, dtypes="bfloat16", seed=1)
    assert (result.case["flag"], result.case["mask"].dtype) == (None, np.bool_)
    file = result.failure["case_file"]
    assert backcheck.check(kernel, reference, signature, replay=file).verdict == "failed"
    assert backcheck.check(reference, reference, signature, replay=file).passed


def test_a_case_of_the_first_format_replays():
    file = Path(__file__).with_name("saved") / "check-case-format-1.npz"
    assert backcheck.replay(file, own.fused, operator=NORM).passed
    wrong = backcheck.check(own.eps_outside, own.reference, own.SIGNATURE, replay=file)
    assert wrong.failure["check"] == "values"
    with np.load(file) as saved:
        assert all(np.array_equal(wrong.case[name], saved[name]) for name in ("x", "w", "N", "D"))
        cotangent = f"{saved['cotangent.out'].flat[0]:.3g}"[:3]
    assert cotangent in wrong.failure["smallest_case"].split("out_grad: ")[1]


def test_an_audit_stands_beside_the_reference_in_the_kernels_type():
    result = backcheck.audit(NORM, own.fused, dtypes="bfloat16", cases=8)
    ours, baseline = result.record["audits"]
    assert result.passed, result
    assert (baseline["implementation"], baseline["is_baseline"]) == ("reference", True)
    assert {output["name"] for output in ours["outputs"]} == {"out", "x_grad", "w_grad"}
    # One rounds once, and the other at each step.
    assert ours["errors"]["ulps"]["median"] < 0.5
    assert ours["errors"]["ulps"]["p99"] < baseline["errors"]["ulps"]["p99"]

    wrong = backcheck.audit(NORM, own.wrong_when_wide, dtypes="float32", cases=16)
    assert wrong.verdict == "failed"
    file = wrong.record["audits"][0]["worst"]["case_file"]
    assert backcheck.audit(NORM, own.fused, case=file).passed


def test_a_benchmark_times_both_passes_and_a_wrong_kernel_gets_no_time(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    keywords = {"where": {"N": 1024, "D": 1024}, "dtypes": "float32", "repeats": 3}
    result = backcheck.bench(NORM, own.fused, **keywords)
    forward, backward = result.record["measurements"]
    assert result.passed, result
    assert [t["name"] for t in backward["timings"]] == ["fused", "reference", "reference, compiled"]
    for timing in forward["timings"] + backward["timings"]:
        assert len(timing["samples_us"]) == 3
        assert timing["peak_bytes"] > 3 * 2**20  # its result has 4 MiB
    assert forward["timings"][0]["note"].startswith("judged at N = ")

    wrong = backcheck.bench(NORM, own.wrong_when_wide, peers=False, **keywords)
    assert wrong.verdict == "failed"
    assert not any(m["timings"][0]["samples_us"] for m in wrong.record["measurements"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("run", [backcheck.verify, backcheck.audit, backcheck.bench])
def test_a_missing_device_is_skipped(run):
    assert run(NORM, own.fused, device="cuda").verdict == "skipped"


def test_a_worker_needs_a_reference_that_it_can_import():
    with pytest.raises(ValueError, match="a worker cannot import lambda; move it to a module"):
        backcheck.check("own_kernels:double", lambda x: x, own.PLAIN)
