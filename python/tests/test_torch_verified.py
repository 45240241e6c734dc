"""backcheck.torch under the harness, with the gradients taken by autograd."""

from dataclasses import replace

import pytest
import torch
from torch_calls import on_each_device

import backcheck
import backcheck.torch as bt
from backcheck import Sparse


def send_ue_recv(*, x, y, src_index, dst_index, message_op, reduce_op, out_size, ties="all", **_):
    return bt.send_ue_recv(x, y, src_index, dst_index, message_op, reduce_op, out_size, ties)


def planned_send_ue_recv(*, x, src_index, dst_index, out_size, **rest):
    src, dst = bt.plan_graph(src_index, dst_index, len(x), out_size)
    return send_ue_recv(x=x, src_index=src, dst_index=dst, out_size=out_size, **rest)


def masked_matmul_csr(*, x, y, mask=None, out_grad=None):
    return bt.masked_matmul_csr(x, y, mask or out_grad)


def cvm(*, x, use_cvm):
    return bt.cvm(x, x[:, :2], use_cvm)


FORWARDS = [
    ("send_ue_recv", send_ue_recv, ["x", "y"]),
    ("send_ue_recv", planned_send_ue_recv, ["x", "y"]),
    ("matmul_csr_dense", lambda *, x, y, **_: bt.matmul_csr_dense(x, y), ["x", "y"]),
    (
        "matmul_coo_dense",
        lambda *, x, y, **_: bt.matmul_coo_dense(bt.plan_pattern(x), y),
        ["x", "y"],
    ),
    ("masked_matmul_csr", masked_matmul_csr, ["x", "y"]),
    ("addmm", lambda *, out_grad=None, **rest: bt.addmm(**rest), ["input", "x", "y"]),
    (
        "update_thor_gradient",
        lambda *, out_grad=None, **rest: bt.update_thor_gradient(**rest),
        ["matrix_a", "gradient", "matrix_g"],
    ),
]


def verify(op, function, device, **options):
    is_blas = device == "cuda" and op.startswith(("addmm", "update_thor"))
    arithmetic = "tensor_cores" if is_blas else ""
    result = backcheck.verify(
        op,
        function,
        framework="torch",
        device=device,
        arithmetic=arithmetic,
        deterministic=True,
        seed=1,
        cases=60,
        **options,
    )
    backcheck.assert_passed(result)


def values_of(operand):
    return operand.values if isinstance(operand, Sparse) else operand


def as_leaf(operand):
    leaf = values_of(operand).detach().requires_grad_()
    return replace(operand, values=leaf) if isinstance(operand, Sparse) else leaf


@on_each_device
@pytest.mark.parametrize(
    ("op", "forward"),
    [(op, forward) for op, forward, _ in FORWARDS]
    + [("cvm", cvm), ("matmul_csr_csr", bt.matmul_csr_csr), ("matmul_coo_coo", bt.matmul_coo_coo)],
)
def test_a_forward_keeps_the_contract(op, forward, device):
    verify(op, forward, device)


@on_each_device
@pytest.mark.parametrize(("op", "forward", "operands"), FORWARDS)
def test_autograd_keeps_the_gradient_s_contract(op, forward, operands, device):
    def gradients(**arguments):
        leaves = {
            name: as_leaf(arguments[name]) for name in operands if arguments[name] is not None
        }
        found = torch.autograd.grad(
            values_of(forward(**arguments | leaves)),
            [values_of(leaf) for leaf in leaves.values()],
            values_of(arguments["out_grad"]),
        )
        return {f"{name}_grad": gradient for name, gradient in zip(leaves, found, strict=True)}

    verify(f"{op}_grad", gradients, device, dtypes=["float64", "float32", "float16", "bfloat16"])


@on_each_device
def test_cvm_s_gradient_carries_the_counts(device):
    def gradient(*, cvm, out_grad, use_cvm, lod):
        x = out_grad.new_ones(len(out_grad), out_grad.shape[1] + (0 if use_cvm else 2))
        return torch.autograd.grad(bt.cvm(x.requires_grad_(), cvm, use_cvm, lod), x, out_grad)

    verify("cvm_grad", gradient, device)
