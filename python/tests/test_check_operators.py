"""`check` catches subtle faults, and passes kernels that differ as real ones do."""

import json
import sys
from pathlib import Path

import pytest
from test_suite import backcheck as program

pytest.importorskip("torch")

import backcheck
from backcheck import _commands
from backcheck._selftest.catalog import OPERATORS, faults_of


@pytest.mark.parametrize(
    ("name", "variant"), [(name, v) for name, op in OPERATORS.items() for v in op.correct]
)
def test_a_correct_kernel_passes(name, variant):
    op = OPERATORS[name]
    result = backcheck.check(op.correct[variant], op.reference, op.signature, cases=36, seed=1)
    assert result.passed, result
    assert result.cases == 36


@pytest.mark.parametrize(
    ("name", "fault"), [(name, fault) for name, op in OPERATORS.items() for fault in op.faults]
)
def test_a_fault_is_caught_by_its_values(name, fault, monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 0)
    monkeypatch.setattr(_commands, "_MOST_FINDINGS", 1)
    op = OPERATORS[name]
    result = backcheck.check(op.faults[fault], op.reference, op.signature, order=op.order, seed=1)
    assert result.verdict == "failed", result
    checks = ["values", *["randomness"] * (name == "dropout")]
    assert result.failure["check"] in (["repeat"] if "workspace" in fault else checks), result


@pytest.mark.parametrize(
    ("name", "variant"), [("attention", "online"), ("cross-entropy", "online"), ("SwiGLU", "fused")]
)
def test_a_fused_reference_is_taken_apart(name, variant):
    op = OPERATORS[name]
    kernel, reference = op.correct[variant], op.correct["PyTorch"]
    result = backcheck.check(kernel, reference, op.signature, dtypes=["float32"], cases=45, seed=2)
    assert result.passed, result


def test_a_1_percent_error_shows_through_a_softmax(monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 0)
    monkeypatch.setattr(_commands, "_MOST_FINDINGS", 1)
    op = OPERATORS["attention"]
    kernel = faults_of(op)["scales by 1 percent in bfloat16"]
    result = backcheck.check(kernel, op.reference, op.signature, seed=1)
    assert "too large" in result.failure["message"], result


def test_a_tie_that_rounding_breaks_for_one_row_is_no_finding():
    op = OPERATORS["a layer with kinks"]
    result = backcheck.check(op.correct["fused"], op.reference, op.signature, seed=4)
    assert result.passed, result


def test_the_self_test_hunts_them(monkeypatch):
    monkeypatch.setenv("BACKCHECK_PYTHON", sys.executable)
    flags = ["selftest", "--seed", 1, "--json", "selftest.json", "--only"]
    text = program(*flags, "check-fault-sine,check-variant-sine", "--correct-cases", 9)
    assert "3 of 3 nonlinear faults caught" in text
    assert "0 false alarms in 9 cases" in text
    faults = json.loads(Path("selftest.json").read_text())["faults"]
    assert [fault["runs"][0]["verdict"] for fault in faults] == ["failed"] * 3
    assert "MISSED on seed 1" in program(*flags, "check-fault-gelu-stops", "--cases", 1, status=1)


def test_a_bias_that_no_case_shows_alone_is_pooled_and_replays(monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 0)
    monkeypatch.setattr(_commands, "_MOST_FINDINGS", 1)
    op = OPERATORS["a layer with kinks"]
    subject = faults_of(op)["scales by 1 percent in bfloat16"], op.reference, op.signature
    result = backcheck.check(*subject, seed=2)
    assert "variations of the inputs" in result.failure["message"], result
    assert backcheck.check(*subject, replay=result.failure["case_file"]).verdict == "failed"


def test_rows_that_rounding_makes_equal_share_a_gradient_without_a_bias():
    op = OPERATORS["a layer with kinks"]
    result = backcheck.check(op.correct["unfused"], op.reference, op.signature, seed=8)
    assert result.passed, result
