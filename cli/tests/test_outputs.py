"""Neither a signal nor an output that cannot be written costs a failure, or another output."""

import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

import pytest
from records import junit_problems, read, run, write

Run = Callable[..., str]

FILES = ["--json", "r.json", "--junit", "r.xml"]
QUICK = {
    "verify": ["--cases", "200", "--seed", "1"],
    "audit": ["--cases", "16", "--longest-sum", "4"],
    "nightly": ["--cases", "200", "--seed", "1", "--skip", "audit,bench"],
}
FULL = "No space left on device"

pytestmark = pytest.mark.usefixtures("backcheck")


def kernels(plugins: SimpleNamespace, names: str) -> list[str]:
    return ["cvm_grad", "--plugin", str(plugins.conduct), "--impl", names, "--dtype", "float32"]


def start(*words: str, **options: Any) -> subprocess.Popen[str]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([os.environ["BACKCHECK"], *words], text=True, **options)


def ending(process: subprocess.Popen[str]) -> tuple[int, str]:
    try:
        errors = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    return process.returncode, errors


def read_until(process: subprocess.Popen[str], text: str) -> None:
    assert process.stdout
    assert any(text in line for line in process.stdout)


def wait_for(file: str) -> None:
    deadline = time.monotonic() + 120
    while not Path(file).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_failure(file: str) -> bool:
    record = read(file)
    timings = [timing for row in record["measurements"] for timing in row["timings"]]
    results = record["verifications"] + record["audits"] + timings
    return any(result["verdict"] == "failed" for result in results)


@pytest.mark.parametrize("command", QUICK)
@pytest.mark.parametrize("full", ["r.json", "r.xml"])
def test_a_failure_survives_a_full_disk(
    backcheck: Run, plugins: SimpleNamespace, command: str, full: str
) -> None:
    Path(full).symlink_to("/dev/full")
    words = [command, *kernels(plugins, "wrong_with_cvm"), *QUICK[command], *FILES]
    assert f"cannot write {full}: {FULL}" in backcheck(*words, status=1)
    assert has_failure("r.json") if full == "r.xml" else "12345" in junit_problems("r.xml")


@pytest.mark.parametrize("command", QUICK)
def test_a_pass_that_cannot_be_written_is_red(
    backcheck: Run, plugins: SimpleNamespace, command: str
) -> None:
    Path("r.json").symlink_to("/dev/full")
    backcheck(command, *kernels(plugins, "right"), *QUICK[command], *FILES, status=3)
    assert FULL in junit_problems("r.xml")


def test_merge_and_bench_keep_a_failure_s_status(backcheck: Run, plugins: SimpleNamespace) -> None:
    words = ["bench", *kernels(plugins, "wrong_with_cvm"), "--no-peers", "--repeats", "2"]
    words += ["--benchmark_filter=w11-cvm/"]
    assert FULL in backcheck(*words, "--json", "/dev/full", status=1)
    assert FULL in backcheck(*words, "--json", "r.json", "--benchmark_out=/dev/full", status=1)
    assert FULL in backcheck("merge", "r.json", "--out", "/dev/full", status=1)
    assert FULL in backcheck("merge", write("good.json", run(0)), "--out", "/dev/full", status=3)


def test_a_night_s_reports_do_not_depend_on_each_other(backcheck: Run) -> None:
    Path("full.md").symlink_to("/dev/full")
    Path("full.xml").symlink_to("/dev/full")
    reports = [f"--out={name}" for name in ("full.md", "r.csv", "r.xml", "full.xml")]
    backcheck("nightly", "cvm", *QUICK["nightly"], *reports, status=3)
    assert "passed" in Path("r.csv").read_text()
    assert all(name in junit_problems("r.xml") for name in ("full.md", "full.xml"))


def test_a_night_is_wrong_even_if_no_record_fits(plugins: SimpleNamespace) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    words = ["nightly", *kernels(plugins, "wrong_with_cvm"), *QUICK["nightly"], *FILES]
    status, errors = ending(start(*words, preexec_fn=limit))
    assert status == 1, errors
    assert "could not write its record" in junit_problems("r.xml")


@pytest.mark.parametrize(
    "words",
    [
        ["inspect", "graph.txt", "--json"],
        ["list"],
        ["--version"],
        ["verify", "--help"],
        ["verify", "cvm", "--cases", "20", "--seed", "1"],
        ["bench", "cvm", "--benchmark_list_tests"],
        ["selftest", "--list"],
        ["compare", "a.json", "a.json"],
    ],
    ids=" ".join,
)
def test_no_command_exits_0_without_its_standard_output(words: list[str]) -> None:
    Path("graph.txt").write_text("0 1\n1 2\n")
    write("a.json", run(0))
    with Path("/dev/full").open("w") as full:
        endings = [ending(start(*words, stdout=full))]
    endings.append(ending(start(*words, preexec_fn=lambda: os.close(1))))
    for status, errors in endings:
        assert (status, errors.count("cannot write standard output")) == (3, 1), errors


@pytest.mark.parametrize("command", QUICK)
def test_a_closed_pipe_does_not_end_the_run(plugins: SimpleNamespace, command: str) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    words = [command, *kernels(plugins, "right,wrong_with_cvm"), *QUICK[command], *FILES]
    status, errors = ending(start(*words, stdout=writer))
    os.close(writer)
    assert (status, "Broken pipe" in errors) == (1, True)
    assert has_failure("r.json")
    assert "12345" in junit_problems("r.xml")


@pytest.mark.parametrize("command", ["verify", "nightly"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_failure_survives_a_signal(
    plugins: SimpleNamespace, command: str, sent: int, send: Callable[[int, int], None]
) -> None:
    words = [command, *kernels(plugins, "wrong_with_cvm,hangs_on_three_rows"), *QUICK[command]]
    process = start(*words, *FILES, start_new_session=True)
    read_until(process, "FAILED")
    send(process.pid, sent)
    assert ending(process)[0] == 1
    assert has_failure("r.json")
    assert "the run was interrupted" in read("r.json")["gaps"]
    assert "12345" in junit_problems("r.xml")
    assert command == "verify" or has_failure(str(next(Path().glob("backcheck-history/2*.json"))))


def test_a_failure_is_on_disk_before_a_kill(plugins: SimpleNamespace) -> None:
    words = ["verify", *kernels(plugins, "wrong_with_cvm,hangs_on_three_rows"), *QUICK["verify"]]
    process = start(*words, *FILES)
    read_until(process, "FAILED")
    process.kill()
    ending(process)
    assert has_failure("r.json")
    assert "the run did not finish" in junit_problems("r.xml")


def test_an_audit_keeps_what_was_wrong_when_it_is_interrupted(plugins: SimpleNamespace) -> None:
    words = ["audit", *kernels(plugins, "crashes_on_three_rows,hangs_on_three_rows"), "--jobs=1"]
    process = start(*words, "--longest-sum=4", *FILES)
    time.sleep(5)  # it prints nothing before the hang
    process.terminate()
    assert ending(process)[0] == 1
    assert [audit["verdict"] for audit in read("r.json")["audits"]] == ["failed", "interrupted"]


@pytest.mark.parametrize("other", ["right", "hangs_on_three_rows"])
def test_a_benchmark_keeps_it_too(plugins: SimpleNamespace, other: str) -> None:
    # The suite's workload is too small to hang on. The built-in ones follow it.
    where = ["rows=2", "use_cvm=true", "lod=false"]
    write("suite.json", {"workloads": [{"operator": "cvm_grad", "name": "few", "where": where}]})
    words = ["bench", *kernels(plugins, f"wrong_with_cvm,{other}"), "--suite=suite.json"]
    process = start(*words, "--with-builtin", "--no-peers", "--repeats=20000", "--json=r.json")
    wait_for("r.json")
    time.sleep(1)
    process.terminate()
    assert ending(process)[0] == 1
    assert has_failure("r.json")


@pytest.mark.parametrize("command", ["verify", "nightly"])
def test_an_interrupted_run_is_not_green(plugins: SimpleNamespace, command: str) -> None:
    words = [command, *kernels(plugins, "right,hangs_on_three_rows"), *QUICK[command], *FILES]
    process = start(*words)
    read_until(process, "PASSED")
    # As `timeout` sends it.
    process.terminate()
    process.terminate()
    assert ending(process)[0] == 130
    assert "the run was interrupted" in junit_problems("r.xml")


def test_a_second_signal_ends_the_program_at_once(plugins: SimpleNamespace) -> None:
    words = ["bench", *kernels(plugins, "hangs_on_three_rows"), "--no-peers"]
    process = start(*words, "--benchmark_filter=w11-cvm/")
    read_until(process, "CUDA was skipped")
    for _ in range(2):
        time.sleep(1)
        assert process.poll() is None
        process.terminate()
    assert process.wait(timeout=3) == 130
    ending(process)


def test_a_kernel_that_cannot_start_costs_no_earlier_failure(
    backcheck: Run, plugins: SimpleNamespace
) -> None:
    words = ["verify", *kernels(plugins, "wrong_with_cvm,f"), "--function", "cvm_grad=mine:f"]
    text = backcheck(*words, "--python", "./absent", *QUICK["verify"], *FILES, status=1)
    assert "cannot start ./absent" in text
    assert has_failure("r.json")


@pytest.mark.parametrize("command", QUICK)
def test_a_missing_gpu_replaces_an_earlier_green_file(backcheck: Run, command: str) -> None:
    Path("r.xml").write_text("<testsuite/>")
    backcheck(command, "cvm", "--require-gpu", "--junit", "r.xml", status=3)
    assert "a GPU is required" in junit_problems("r.xml")


def test_an_inconclusive_run_is_an_error(backcheck: Run) -> None:
    words = ["verify", "send_ue_recv", "--impl", "cpu", "--where", "nodes=0", "--cases", 5]
    backcheck(*words, "--junit", "r.xml", status=3)
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"


def test_junit_has_the_shard_and_the_declined_cases(
    backcheck: Run, plugins: SimpleNamespace
) -> None:
    backcheck("verify", *kernels(plugins, "right"), *QUICK["verify"], "--shard", "2/3", *FILES)
    (test,) = ElementTree.parse("r.xml").iter("testcase")
    assert test.get("name") == "right, shard 2 of 3"
    declined = read("r.json")["verifications"][0]["dtypes"]["float32"]["unsupported"]
    assert f" judged, {declined} declined" in test.findtext("system-out", "")


def test_junit_is_utf8_whatever_a_name_holds(backcheck: Run) -> None:
    name = os.fsdecode("größe 图 \uffff".encode() + b"\xff\x01\xed\xa0\x80.txt")
    Path(name).write_text("0 1\n1 2\n")
    words = ["verify", "send_ue_recv", "--impl", "cpu", "--cases", "20", "--seed", "1"]
    process = start(*words, "--input", name, *FILES, stdout=subprocess.DEVNULL)
    assert ending(process)[0] == 0
    (test,) = ElementTree.parse("r.xml").iter("testcase")
    assert test.get("name", "").startswith("cpu größe 图 ?\ufffd?\ufffd")
