"""The paths that only backcheck.torch takes on a GPU, at sizes where they are chosen."""

from dataclasses import replace

import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks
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


def rows_of_every_length(short_rows):
    """Up to 40 edges and one hub, in no order. With many more short rows, a plan masks them."""
    lengths = torch.tensor([*range(41)] * 2 + [1500] + [n % 25 for n in range(short_rows)])
    dst = torch.arange(len(lengths)).repeat_interleave(lengths)
    src = torch.randint(80, dst.shape)
    return torch.stack([src, dst])[:, torch.randperm(len(dst))], len(lengths)


@needs_gpu
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [5, 12, 18, 47, 64, 100, 264])
@pytest.mark.parametrize("ties", ["split", "first"])
@pytest.mark.parametrize("short_rows", [0, 600])
@pytest.mark.parametrize("op", ["copy", "mul", "add"])
def test_saved_winners_give_the_references_gradients(op, short_rows, ties, width, dtype):
    torch.manual_seed(1)
    edges, nodes = rows_of_every_length(short_rows)
    x = torch.randint(-20, 20, (nodes, width)).to(dtype)
    x[:3, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    y = (torch.randint(-8, 8, (edges.shape[1], 1)) / 4).to(dtype)
    operands = [x] if op == "copy" else [x, y]
    out_grad = torch.randint(-3, 4, (nodes, width)).to(dtype)
    # Only the shares of `split` are inexact.
    error = {"atol": 1e-3, "rtol": max(1e-5, torch.finfo(dtype).eps)}
    error = error if ties == "split" else {"atol": 0, "rtol": 0}

    for reduce_op in ("min", "max"):

        def over(edges, reduce_op=reduce_op):
            return lambda x, y=None: bt.send_ue_recv(x, y, *edges, op, reduce_op, ties=ties)

        expected = with_gradients(over(edges), operands, out_grad)
        planned = bt.plan_graph(*edges.cuda(), nodes)
        given = [t.cuda() for t in operands], out_grad.cuda()
        found = [with_gradients(over(graph), *given) for graph in (planned, edges.cuda())]
        # The backward has no plan, and then a plan but a copy of the winners.
        for is_copied in (lambda t: t.dtype == torch.int64, lambda t: t.dtype == torch.int32):
            with saved_tensors_hooks(lambda t, f=is_copied: t.clone() if f(t) else t, lambda t: t):
                found.append(with_gradients(over(planned), *given))
        torch.testing.assert_close(
            found, [expected] * len(found), **error, equal_nan=True, check_device=False
        )


@needs_gpu
@pytest.mark.parametrize("ties", ["split", "first"])
def test_a_planned_extreme_gives_the_weights_gradient_alone(ties):
    torch.manual_seed(1)
    edges, nodes = rows_of_every_length(short_rows=600)
    x, out_grad = torch.randint(-9, 9, (2, nodes, 64)).float()
    y = torch.randint(-3, 3, (edges.shape[1], 1)).float()

    def gradient(edges):
        def largest(y):
            return bt.send_ue_recv(x.to(y.device), y, *edges, "mul", "max", ties=ties)

        return with_gradients(largest, [y.to(edges.device)], out_grad.to(edges.device))

    found = gradient(bt.plan_graph(*edges.cuda(), nodes))
    torch.testing.assert_close(found, gradient(edges), atol=1e-3, rtol=1e-5, check_device=False)


@pytest.mark.parametrize("planned", [False, True])
def test_saved_winners_keep_the_note_that_lets_a_backward_read_them(planned):
    x = torch.randn(4, 8, requires_grad=True)
    edges = torch.randint(4, (2, 20))
    src, dst = bt.plan_graph(*edges, 4) if planned else edges
    out = bt.send_ue_recv(x, None, src, dst, "copy", "max", ties="split")
    (winners,) = (t for t in out.grad_fn.saved_tensors if t.dtype == torch.int32)
    assert winners.untyped_storage()._backcheck_made_with_plan is planned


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
