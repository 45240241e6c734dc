"""A small call of each of backcheck.torch's operators, as a function of its operands."""

from dataclasses import replace
from functools import partial

import pytest
import torch

import backcheck.torch as bt
from backcheck import Sparse

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])

SRC, DST = [0, 2, 2, 1, 0, 2], [1, 1, 3, 0, 1, 2]


def edges(device):
    return torch.tensor([SRC, DST], device=device)


def pattern(form, device, shape=(4, 3)):
    """Unsorted, with a repeat and an empty row."""
    rows, cols = [0, 0, 0, 2, 3], [2, 0, 2, 1, 0]
    if form == "coo":
        return Sparse(shape=shape, indices=torch.tensor([rows, cols], device=device).flip(1))
    return Sparse(
        shape=shape,
        row_offsets=torch.tensor([0, 3, 3, 4, 5], device=device),
        col_indices=torch.tensor(cols, device=device),
    )


def messages(message_op, reduce_op, device):
    src, dst = bt.plan_graph(*edges(device), 3, 5)

    def call(x, y=None):
        return bt.send_ue_recv(x, y, src, dst, message_op, reduce_op, out_size=5)

    return call, [(3, 2, 1)] if message_op == "copy" else [(3, 2, 1), (6, 3)]


def sparse_dense(form, device):
    x, product = bt.plan_pattern(pattern(form, device)), getattr(bt, f"matmul_{form}_dense")
    return lambda values, y: product(replace(x, values=values), y), [(5,), (3, 2)]


def masked(device):
    mask = pattern("csr", device)
    return lambda x, y: bt.masked_matmul_csr(x, y, mask).values, [(4, 2), (2, 3)]


def sparse_sparse(form, device):
    x, y = pattern(form, device, (4, 4)), pattern(form, device)
    product = getattr(bt, f"matmul_{form}_{form}")
    return lambda a, b: product(replace(x, values=a), replace(y, values=b)).values, [(5,), (5,)]


def addmm(device):
    return partial(bt.addmm, alpha=0.5, beta=-3), [(2,), (2, 1, 3, 4), (3, 4, 2)]


def thor(device):
    return partial(bt.update_thor_gradient, split_dim=2), [(2, 2, 2), (3, 3), (2, 2, 2, 2)]


def cvm(device):
    lod = torch.tensor([0, 1, 3], device=device)
    return lambda x: bt.cvm(x, x.new_ones(2, 2), True, lod), [(3, 4)]


TWICE_DIFFERENTIABLE = {
    **{
        f"{message_op}-{reduce_op}": partial(messages, message_op, reduce_op)
        for message_op in ("copy", "add", "sub", "mul", "div")
        for reduce_op in ("sum", "mean")
    },
    "csr-dense": partial(sparse_dense, "csr"),
    "coo-dense": partial(sparse_dense, "coo"),
    "masked": masked,
    "addmm": addmm,
    "thor": thor,
}
ONCE_DIFFERENTIABLE = {
    "mul-max": partial(messages, "mul", "max"),
    "csr-csr": partial(sparse_sparse, "csr"),
    "coo-coo": partial(sparse_sparse, "coo"),
    "cvm": cvm,
}
CALLS = TWICE_DIFFERENTIABLE | ONCE_DIFFERENTIABLE
ONE_OF_EACH = ["copy-sum", "mul-mean", "csr-dense", "coo-dense", "masked", "addmm", "thor"]
ONE_OF_EACH += ONCE_DIFFERENTIABLE


def make(name, device, dtype=torch.float64):
    call, shapes = CALLS[name](device)
    generator = torch.Generator().manual_seed(1)
    operands = [torch.rand(shape, generator=generator) + 0.5 for shape in shapes]
    return call, [t.to(device, dtype).requires_grad_() for t in operands]
