"""`check` catches subtle faults, and passes kernels that differ as real ones do."""

import pytest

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
    result = backcheck.check(op.faults[fault], op.reference, op.signature, seed=1)
    assert result.verdict == "failed", result
    assert result.failure["check"] == "values", result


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
