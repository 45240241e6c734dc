"""The paths that only backcheck.torch takes on a GPU, at sizes where they are chosen."""

from dataclasses import replace

import pytest
import torch
from torch_calls import needs_gpu, on_each_device

import backcheck.torch as bt

FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def with_gradients(call, operands, out_grad):
    leaves = [t.detach().requires_grad_() for t in operands]
    out = call(*leaves)
    return out, *torch.autograd.grad(out, leaves, out_grad)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


@on_each_device
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [5, 47, 64])
@pytest.mark.parametrize("ties", ["split", "first"])
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("op", ["copy", "mul", "add"])
def test_saved_winners_give_the_same_gradient(op, planned, ties, width, dtype, device):
    torch.manual_seed(1)
    nodes, count = 300, 60_000 if device == "cuda" else 1000
    edges = torch.randint(nodes - 9, (2, count))
    edges[1, : count // 2] = 7
    x = torch.randint(-20, 20, (nodes, width)).to(dtype)
    x[:3, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    y = None if op == "copy" else torch.randint(-40, 40, (count, 1)).to(dtype) / 3
    inputs = [t if t is None else t.to(device) for t in (x, y)]
    out_grad = torch.randint(-3, 4, (nodes, width)).to(dtype)
    src, dst = bt.plan_graph(*edges.to(device), nodes) if planned else edges.to(device)
    for reduce_op in ("min", "max"):
        routing = (src, dst, op, reduce_op, None, ties)
        out, _, winners = torch.ops.backcheck.send_ue_recv(*inputs, *routing, True)
        on_cpu = torch.ops.backcheck.send_ue_recv(x, y, *edges, *routing[2:], True)
        assert_same((out, winners), on_cpu[::2])
        given = (*inputs, out_grad.to(device), *routing, False, out, None)
        with_saved, without = (
            torch.ops.backcheck.send_ue_recv_grad(*given, saved, [True, False])[0]
            for saved in (winners, None)
        )
        assert_same(with_saved, without)


@needs_gpu
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64])
@pytest.mark.parametrize("spoiler", [1, torch.inf, torch.nan])
def test_a_pattern_made_dense_keeps_an_infinity_to_what_depends_on_it(spoiler, dtype):
    torch.manual_seed(1)
    with torch.device("cuda"):
        mask = (torch.rand(1001, 1203) < 0.4).float().to_sparse_csr()
        values, y, out_grad = (
            torch.randint(-1, 2, shape).to(dtype)
            for shape in ((mask._nnz(),), (1203, 1024), (1001, 1024))
        )
    y[-1, -1] = out_grad[500, 3] = spoiler
    planned = bt.plan_pattern(mask)
    walked = replace(planned, col_indices=planned.col_indices.clone())
    found, expected = (
        with_gradients(
            lambda v, y, x=x: bt.matmul_csr_dense(replace(x, values=v), y), (values, y), out_grad
        )
        for x in (planned, walked)
    )
    assert_same(found, expected)
    assert found[0][:, -1].isfinite().any()
