import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from records import read, run, write

QUICK = ["nightly", "cvm", "--history", "history", "--dtype", "float32", "--jobs", "1"]
QUICK += ["--cases", "20", "--seed=1", "--no-peers", "--benchmark_filter=w11-cvm"]
# Too few samples to compare, so that a busy machine cannot fail a test.
UNTIMED = [*QUICK, "--repeats", "2", "--skip", "audit"]


def start(*arguments, **options):
    command = [os.environ["BACKCHECK"], *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def runs():
    # By stem: a second run within one second is NAME-2, whose file sorts before NAME.json.
    return sorted(Path("history").glob("2*.json"), key=lambda file: file.stem)


def assert_readable(backcheck):
    assert all(read(file)["verifications"] for file in runs())
    assert "passed over" not in backcheck("report", "history", "--out", "check.md")


def test_a_run_is_recorded_compared_and_reported(backcheck, monkeypatch):
    monkeypatch.setenv("BACKCHECK_COMMIT", "abc123")
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    backcheck(*QUICK, "--repeats", 2)
    text = backcheck(*QUICK, "--repeats", 2, "--json", "last.json", "--junit", "junit.xml")
    assert "0 regressed, 0 improved" in text
    assert len(runs()) == 2
    record = read("last.json")
    assert record == read(runs()[-1])
    assert all(record[part] for part in ("verifications", "audits", "measurements"))
    assert record["commit"] == "abc123"
    assert record["machine"]["environment"] == {"NVIDIA_TF32_OVERRIDE": "0"}
    assert "Over 2 runs" in Path("history/report.html").read_text()


def test_the_audit_runs_beside_verify_and_is_shown_after_it(backcheck):
    endless = ["100000000" if word == "20" else word for word in QUICK]
    with start(*endless) as process:
        deadline = time.monotonic() + 120
        while not (ended := list(Path("history").rglob("audit.json"))):
            if process.poll() is not None or time.monotonic() > deadline:
                break
            time.sleep(0.1)
        process.kill()
        assert ended, process.communicate()[0]
    before, after = backcheck(*QUICK, "--skip", "bench").split("== audit\n")
    assert "cvm on cpu: PASSED" in before
    assert "ULP" in after
    assert "ULP" not in before


def test_a_loss_is_timed_twice_and_fails_the_run(backcheck):
    backcheck(*QUICK, "--skip", "verify,audit")
    record = read(runs()[0])
    record["measurements"][0]["timings"][0]["samples_us"] = [1e-6] * 20
    write(runs()[0], record)
    text = backcheck(*QUICK, "--skip", "verify,audit", "--retime", "1s", status=1)
    assert text.count("== bench") == 2
    assert "cvm/small/w11-cvm/float32 on cpu: REGRESSED" in text


def test_a_teams_kernels_are_tracked_beside_ours(backcheck, plugins):
    workload = {"operator": "send_ue_recv_grad", "name": "layer", "dtypes": ["float32"]}
    workload["where"] = ["nodes=30", "edges=90", "message_op=copy", "reduce_op=sum"]
    write("suite.json", {"plugins": [str(plugins.example)], "workloads": [workload]})
    flags = ["--suite", "suite.json", "--skip", "audit", "--cases", 200, "--seed", 1, "--jobs", 1]
    flags += ["--dtype", "float32", "--benchmark_filter=none", "--out", "report.html"]
    text = backcheck("nightly", "send_ue_recv_grad", "--history", "history", *flags, status=1)
    assert "INCOMPLETE" not in text
    (measurement,) = read(runs()[0])["measurements"]
    assert {timing["name"] for timing in measurement["timings"]} == {"cpu", "faulty", "repaired"}
    assert measurement["device"] == "cpu"
    assert all(part in Path("report.html").read_text() for part in ("<svg", "replay history/cases"))


def test_a_lost_gpu_is_no_pass(backcheck):
    write("history/old.json", run(0))
    assert "the run old had one: card A" in backcheck(*UNTIMED, status=3)
    assert "Incomplete" in Path("history/report.html").read_text()
    backcheck(*UNTIMED, "--device", "cpu")


def test_a_step_that_fails_to_run_is_a_gap(backcheck):
    words = [word for word in UNTIMED if "filter" not in word]
    text = backcheck(*words, "--benchmark_filter=nothing", status=3)
    assert "INCOMPLETE: bench stopped with status 2" in text
    assert_readable(backcheck)


@pytest.mark.parametrize(
    "flags", [["--skip", "x"], ["--seed", "x"], ["--out", "x.pdf"], ["--retime", "x"], ["x"]]
)
def test_bad_usage_runs_nothing(backcheck, flags):
    unseeded = [word for word in UNTIMED if word != "--seed=1"]
    assert "x" in backcheck(*unseeded, *flags, status=2)
    assert not runs()


def test_a_kill_at_any_moment_leaves_the_history_readable(backcheck):
    began = time.monotonic()
    backcheck(*UNTIMED)
    whole = time.monotonic() - began
    for tenth in range(1, 11):
        with start(*UNTIMED) as process:
            time.sleep(whole * tenth / 10)
            process.kill()
        assert_readable(backcheck)
    before = len(runs())
    backcheck(*UNTIMED)
    assert len(runs()) == before + 1
    assert not list(Path("history").rglob("*.partial*"))


@pytest.mark.parametrize("on_too_large", [signal.SIG_IGN, signal.SIG_DFL])
def test_a_full_disk_leaves_the_history_readable(backcheck, on_too_large):
    backcheck(*UNTIMED)
    size = runs()[0].stat().st_size
    report = Path("history/report.html").read_text()
    # Too little room for a step's record, for the whole record, and for the report.
    for room in (100, size - 300, 2 * size):

        def limit(room=room):
            signal.signal(signal.SIGXFSZ, on_too_large)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        with start(*UNTIMED, preexec_fn=limit) as process:
            text = process.communicate()[0]
        assert process.returncode == 3, text
        assert "File too large" in text
        assert len(runs()) == (2 if room > size else 1)
        assert_readable(backcheck)
    assert Path("history/report.html").read_text() == report


def test_runs_at_once_take_turns(backcheck):
    for process in [start(*UNTIMED) for _ in range(3)]:
        text = process.communicate()[0]
        assert process.returncode == 0, text
    assert len(runs()) == 3
    assert_readable(backcheck)
    assert "Over 3 runs" in Path("history/report.html").read_text()
