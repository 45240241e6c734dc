"""Real libraries under the harness: they check our reading of the contract."""

import numpy as np
import pytest

import backcheck
from backcheck import adapters

MESSAGES = ["send_ue_recv", "send_ue_recv_grad"]
ADDMM = ["addmm", "addmm_grad"]
SPARSE = [f"matmul_{form}_dense{grad}" for form in ("coo", "csr") for grad in ("", "_grad")]
OPERATORS = {
    "torch": MESSAGES + SPARSE + ADDMM,
    "paddle": MESSAGES + ADDMM,
    "pyg": MESSAGES,
    "jax": MESSAGES,
    "mindspore": MESSAGES + SPARSE[:-1] + ADDMM,
}


@pytest.mark.parametrize(
    ("library", "op"), [(library, op) for library, ops in OPERATORS.items() for op in ops]
)
def test_a_library_agrees_with_the_contract(library, op):
    pytest.importorskip(f"backcheck.adapters.{library}")
    budget = {"cases": 24, "shapes": 8} if library == "jax" else {"cases": 120}
    backcheck.assert_passed(adapters.verify(library, op, seed=1, jobs=1, **budget))


def test_the_generators_find_the_start_that_torch_counts_among_the_ties():
    pytest.importorskip("torch")
    from backcheck.adapters import torch as adapter

    def into_zeros(**arguments):
        return adapter.send_ue_recv_grad(start=0, **arguments)

    op = "send_ue_recv_grad"
    result = backcheck.verify(op, into_zeros, seed=1, **adapter.DECLARATIONS[op])
    assert result.verdict == "failed"
    assert result.case["reduce_op"] in ("min", "max")
    assert not result.case["out"].any()


def test_the_generators_find_sums_in_16_bits_unless_they_are_declared():
    pytest.importorskip("torch")
    where = {"message_op": "copy", "reduce_op": "sum"}
    result = adapters.verify(
        "torch", "send_ue_recv", arithmetic="", dtypes="float16", where=where, seed=1, jobs=1
    )
    assert result.verdict == "failed"
    assert result.failure["check"] == "values"


@pytest.mark.parametrize(("reduce_op", "verdict"), [("max", "unsupported"), ("sum", "passed")])
def test_subnormals_that_jax_flushes_are_declined_only_under_min_and_max(
    tmp_path, reduce_op, verdict
):
    adapter = pytest.importorskip("backcheck.adapters.jax")
    node, x, y = [0], np.float32([1e-38]), np.float32([1e10])
    case = {"x": x, "y": y, "src_index": node, "dst_index": node, "reduce_op": reduce_op}
    np.savez(tmp_path / "case.npz", operator="send_ue_recv", message_op="mul", **case)
    declared = adapter.DECLARATIONS["send_ue_recv"]
    result = backcheck.replay(tmp_path / "case.npz", adapter.send_ue_recv, **declared)
    assert result.verdict == verdict


def test_an_unknown_library_or_operator_is_named():
    with pytest.raises(ValueError, match="expected one of torch, pyg, jax, paddle, mindspore, got"):
        adapters.verify("tf", "addmm")
    pytest.importorskip("jax")
    with pytest.raises(ValueError, match="jax has send_ue_recv, send_ue_recv_grad, not 'cvm'"):
        adapters.verify("jax", "cvm")
