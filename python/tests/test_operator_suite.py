"""A user's own operator on the command line, from a suite file."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import own_kernels as own
import pytest
from test_suite import backcheck

from backcheck import check

NORM = {"name": "rms_norm", "reference": "kernels:reference", "signature": own.SIGNATURE}
DOUBLE = {"name": "double", "reference": "kernels:double", "signature": own.PLAIN}


def suite(operator, *functions, **others):
    shutil.copy(own.__file__, "kernels.py")
    entries = [{"operator": operator["name"], "function": f"kernels:{f}"} for f in functions]
    entries = [entry | {"framework": "torch"} if operator is NORM else entry for entry in entries]
    Path("suite.json").write_text(
        json.dumps({"operators": [operator], "functions": entries} | others)
    )
    return ["--suite", "suite.json"]


def read(file):
    return json.loads(Path(file).read_text())


def test_a_night_has_every_step_and_finds_a_regression():
    pytest.importorskip("torch")
    workload = {"operator": "rms_norm", "name": "llama", "where": ["N=1024", "D=1024"]}
    flags = ["rms_norm", *suite(NORM, "fused", workloads=[workload]), "--dtype", "float32"]
    flags += ["--history", "history", "--no-peers", "--repeats", 4, "--retime", "1ms"]
    text = backcheck("nightly", *flags, "--cases", 12, "--seed", 1, "--junit", "junit.xml")
    assert "rms_norm on fused with llama: PASSED" in text
    assert "the reference costs too much; judged at N = " in text
    (file,) = Path("history").glob("2*.json")
    record = read(file)
    assert [m["workload"] for m in record["measurements"]] == ["llama-forward", "llama-backward"]
    assert {audit["implementation"] for audit in record["audits"]} == {"fused", "reference"}
    assert 'failures="0"' in Path("junit.xml").read_text()
    assert "llama-backward" in Path("history/report.html").read_text()

    record["measurements"][1]["timings"][0]["samples_us"] = [1e-3] * 4
    Path("faster.json").write_text(json.dumps(record))
    text = backcheck("compare", "faster.json", file, status=1)
    assert "rms_norm/suite/llama-backward/float32 on fused: REGRESSED" in text


def test_shards_join_to_the_whole_run():
    flags = [*suite(DOUBLE, "double"), "--cases", 40, "--seed", 3]
    backcheck("verify", *flags, "--json", "whole.json")
    for shard in (1, 2):
        backcheck("verify", *flags, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    backcheck("merge", "1.json", "2.json", "--out", "joined.json")
    whole, joined = (read(file)["verifications"][0] for file in ("whole.json", "joined.json"))
    assert all(whole[key] == joined[key] for key in ("dtypes", "outputs", "judged", "verdict"))


def test_a_crash_is_saved_replayed_and_can_be_known():
    flags = [*suite(DOUBLE, "crashes", "double"), "--seed", 1, "--cases", 20]
    text = backcheck("verify", *flags, "--junit", "junit.xml", status=1)
    assert "double on double: PASSED" in text
    assert 'type="crash"' in Path("junit.xml").read_text()
    replay = shlex.split(text.split("  replay: ")[1].splitlines()[0])
    fresh = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    again = subprocess.run(replay, capture_output=True, text=True, check=False, env=fresh)
    assert (again.returncode, "N=5 " in again.stdout) == (1, True), again.stderr
    case = replay[replay.index("replay") + 1]
    assert "a case of double, an operator of your own" in backcheck("replay", case, status=2)
    assert "a case of double\n" in backcheck("inspect", case)
    renamed = suite(DOUBLE | {"name": "twice"}, "double")
    assert "twice on double" in backcheck("replay", case, *renamed, "--impl", "double")
    suite(DOUBLE, "crashes", "double")

    saved = ["--saved-cases", "backcheck-cases", "--where", "N=2", "--impl", "crashes"]
    assert "saved case " in backcheck("verify", *flags, *saved, status=1)
    Path("known.txt").write_text("double on crashes: check=crash\n")
    known = backcheck("verify", *flags, "--impl", "crashes", "--known-failures", "known.txt")
    assert "KNOWN FAILURE" in known


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"operators": [DOUBLE | {"reference": "nowhere:f"}]},
            "double: its reference nowhere:f cannot be imported",
        ),
        ({"operators": [DOUBLE, DOUBLE]}, "operators[1]: the name 'double' is taken by another"),
        (
            {"operators": [DOUBLE | {"name": "cvm"}]},
            "operators[0]: the name 'cvm' is taken by a built-in",
        ),
        ({"operators": [DOUBLE | {"signature": "x: [N"}]}, "operators[0]: signature: in `x: [N`"),
        (
            {"operators": [DOUBLE | {"signature": "y: [N], z: [N]"}]},
            "double: double cannot be called with y, z",
        ),
        (
            {"operators": [DOUBLE | {"signature": "x: [N] -> y: [N, 2]"}]},
            "double: signature: in `y: [N, 2]`: the reference's is [",
        ),
        ({"operators": []}, "functions[0].operator: "),
        (
            {"workloads": [{"operator": "double", "name": "w", "where": ["D=3"]}]},
            "workloads[0]: --where: expected one of N",
        ),
    ],
)
def test_bad_input_names_the_entry(change, message):
    assert message in backcheck("verify", *suite(DOUBLE, "double", **change), status=2)


@pytest.mark.parametrize(
    "words", [["verify", "--working-sizes"], ["run", "double", "c", "--out", "o"]]
)
def test_what_is_for_built_in_operators_is_refused(words):
    assert "double" in backcheck(*words, *suite(DOUBLE, "double"), status=2)


def test_large_gives_no_pass_without_the_largest_sizes():
    text = backcheck("verify", "--large", *suite(DOUBLE, "double"), "--cases", 3, status=3)
    assert "--large needs both functions in PyTorch" in text


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
def test_a_sanitizer_sees_a_read_that_changes_nothing():
    case = check(lambda x: -x, own.double, own.PLAIN, where={"N": 300}).failure["case_file"]
    flags = [*suite(DOUBLE, "reads_past"), "--impl", "reads_past"]
    text = backcheck("replay", case, *flags, "--sanitize", status=1)
    assert "sanitizer: Invalid read" in text


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs a GPU")
@pytest.mark.parametrize(("function", "status"), [("fused", 0), ("reads_past_on_a_gpu", 1)])
def test_a_sanitizer_sees_past_pytorch_s_cache(function, status):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    case = check(own.eps_outside, own.reference, own.SIGNATURE, seed=1).failure["case_file"]
    flags = ["--operator", "reference=kernels:reference", "--signature", own.SIGNATURE]
    flags += ["--function", f"reference=kernels:{function}", "--framework", "torch"]
    shutil.copy(own.__file__, "kernels.py")
    text = backcheck("replay", case, *flags, "--device", "cuda", "--sanitize", status=status)
    assert ("sanitizer: Invalid" in text) == bool(status)


def test_shards_of_two_signatures_do_not_join():
    for shard, signature in enumerate([own.PLAIN, own.PLAIN + ", N <= 4"], 1):
        flags = [*suite(DOUBLE | {"signature": signature}, "double"), "--cases", 8, "--seed", 3]
        backcheck("verify", *flags, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    assert "N <= 4" in backcheck("merge", "1.json", "2.json", "--out", "joined.json", status=2)


def test_an_operator_without_a_kernel_is_refused():
    assert "double has no kernel" in backcheck("verify", *suite(DOUBLE), status=2)


def test_workloads_of_one_name_stay_apart():
    twins = [{"operator": "double", "name": "w", "where": [f"N={n}"]} for n in (2, 3)]
    text = backcheck("verify", *suite(DOUBLE, "double", workloads=twins), "--cases", 6)
    assert all(f"double on double with {name}: PASSED" in text for name in ("w", "w-2"))


def test_an_audit_has_no_baseline_for_gradients_that_the_reference_lacks():
    backcheck("audit", *suite(DOUBLE, "double"), "--dtype", "float32", "--json", "audit.json")
    baseline = [a for a in read("audit.json")["audits"] if a["implementation"] == "reference"]
    assert baseline
    assert "x_grad" not in json.dumps(baseline)


def test_inspect_opens_a_case_of_checks_first_format():
    file = Path(__file__).with_name("saved") / "check-case-format-1.npz"
    assert backcheck("inspect", file).startswith("a case of check\n")
