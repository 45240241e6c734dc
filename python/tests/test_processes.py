"""Workers, printed commands and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from kernels import loses_repeats, verify_scatter

import backcheck

HERE = Path(__file__).parent


def test_a_name_is_judged_in_a_worker_as_the_function_is_here():
    assert verify_scatter("kernels:scatter").passed
    there, here = (verify_scatter(k).failure for k in ("kernels:loses_repeats", loses_repeats))
    assert there["smallest_case"] == here["smallest_case"]


def test_a_worker_keeps_jax_from_taking_most_of_a_gpu(monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    assert verify_scatter("kernels:needs_no_preallocation", cases=5).passed


def test_a_worker_judges_working_sizes_by_the_declared_arithmetic():
    where = {"message_op": "copy", "reduce_op": "sum", "nodes": 1, "edges": 50_000, "features": 1}
    keywords = {"dtypes": ["float16"], "where": where, "cases": 45}
    assert not verify_scatter("kernels:scatter", **keywords).passed
    assert verify_scatter("kernels:scatter", arithmetic="accumulator=storage", **keywords).passed


def test_a_crash_in_a_worker_is_a_finding():
    failure = verify_scatter(
        "kernels:crashes",
        where={"message_op": "copy", "reduce_op": "sum", "nodes": 1, "edges": 1},
        cases=1,
    ).failure
    assert failure["check"] == "crash"


def test_a_hang_in_a_worker_is_a_finding():
    saved = verify_scatter(loses_repeats).failure["case_file"]
    assert backcheck.replay(saved, "kernels:hangs", patience=0.3).failure["check"] == "hang"


def test_shrinking_another_fault_waits_out_only_one_hang():
    patience = 8
    result = verify_scatter("kernels:hangs_only_while_shrunk", patience=patience)
    assert result.failure["check"] == "values"
    first, second, third, *_ = map(float, Path("hangs").read_text().split())
    assert third - second < patience <= second - first


@pytest.mark.parametrize("kernel", [loses_repeats, "kernels:loses_repeats"])
def test_the_printed_command_works_in_a_fresh_shell(kernel):
    command = verify_scatter(kernel, arithmetic="flush_to_zero").failure["replay_command"]
    done = subprocess.run(command, shell=True, env={}, cwd="/", capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "FAILED" in done.stdout


@pytest.mark.parametrize("kernel", ["kernels.hangs", "'kernels:hangs'"])
def test_ctrl_c_ends_a_run_and_leaves_the_interpreter_usable(kernel, tmp_path):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.path.append({str(HERE)!r})
import kernels
try:
    kernels.verify_scatter({kernel}, jobs=2)
except KeyboardInterrupt:
    print("interrupted", kernels.verify_scatter(kernels.scatter).verdict)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        while not list(tmp_path.glob("hanging-*")) and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        assert run.communicate(timeout=120)[0] == "interrupted passed\n"
    for marker in tmp_path.glob("hanging-*"):
        assert not os.path.exists(f"/proc/{marker.name.removeprefix('hanging-')}")


def test_a_module_that_cannot_be_imported_is_bad_input_with_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("import sys\nundefined\n")
    command = [sys.executable, "-m", "backcheck", "verify", "--function", "cvm=broken:f"]
    done = subprocess.run([*command, "--jobs", "1"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "NameError" in done.stderr
    assert 'broken.py", line 2' in done.stderr


def test_the_package_brings_the_command_line():
    command = [sys.executable, "-m", "backcheck"]
    assert backcheck.__version__ in subprocess.check_output([*command, "--version"], text=True)
    assert subprocess.run([*command, "verify", "nothing"], capture_output=True).returncode == 2
