"""backcheck.torch under torch.func, forward mode and CUDA graphs, and what it saves."""

from dataclasses import replace
from itertools import combinations

import pytest
import torch
import torch.utils.checkpoint
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch_calls import (
    CALLS,
    ONCE_DIFFERENTIABLE,
    ONE_OF_EACH,
    TWICE_DIFFERENTIABLE,
    edges,
    make,
    needs_gpu,
    on_each_device,
    pattern,
)

import backcheck.torch as bt


def loss_of(call):
    return lambda *operands: call(*operands).square().sum()


def plain(operands):
    return tuple(t.detach() for t in operands)


def gradients(call, operands):
    leaves = [t.detach().requires_grad_() for t in operands]
    return torch.autograd.grad(loss_of(call)(*leaves), leaves)


@on_each_device
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_gradients_for_each_sample_are_those_of_a_loop(name, device):
    call, operands = make(name, device)
    first, *shared = plain(operands)
    samples = torch.stack([first, 2 * first + 1], dim=1)
    each = torch.func.grad(loss_of(call), argnums=tuple(range(len(operands))))
    found = torch.vmap(each, in_dims=(1, *[None] * len(shared)))(samples, *shared)
    for i in range(2):
        expected = gradients(call, [samples[:, i], *shared])
        torch.testing.assert_close(tuple(t[i] for t in found), expected, rtol=0, atol=0)


@on_each_device
@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_forward_mode_matches_finite_differences(name, device):
    call, operands = make(name, device)
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(call, operands, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(call, operands, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_a_hessian_is_the_same_in_every_order_of_modes(name):
    call, operands = make(name, "cpu")
    loss, every = loss_of(call), tuple(range(len(operands)))
    expected = torch.autograd.functional.hessian(loss, plain(operands))
    forward, reverse = torch.func.jacfwd, torch.func.jacrev
    for outer, inner in ((forward, reverse), (reverse, reverse), (reverse, forward)):
        found = outer(inner(loss, every), every)(*plain(operands))
        torch.testing.assert_close(found, expected)


def test_forward_mode_twice_is_refused_and_not_taken_for_zero():
    call, operands = make("addmm", "cpu")
    twice = torch.func.jacfwd(torch.func.jacfwd(call, 1), 2)
    with pytest.raises(NotImplementedError, match="forward mode inside forward mode"):
        twice(*plain(operands))


@pytest.mark.parametrize("name", ONCE_DIFFERENTIABLE)
def test_a_tangent_with_no_formula_is_refused_and_not_dropped(name):
    call, operands = make(name, "cpu")
    with pytest.raises(NotImplementedError, match="no forward mode"):
        torch.func.jvp(call, plain(operands), plain(operands))
    out = call(*operands)
    with forward_ad.dual_level():
        out_grad = forward_ad.make_dual(torch.ones_like(out), torch.ones_like(out))
        with pytest.raises(NotImplementedError, match="no forward mode"):
            torch.autograd.grad(out, operands, out_grad)


@on_each_device
@pytest.mark.parametrize("name", CALLS)
def test_any_few_gradients_are_those_of_all(name, device):
    call, operands = make(name, device, torch.float32)
    expected = gradients(call, operands)
    for count in range(1, len(operands)):
        for chosen in combinations(range(len(operands)), count):
            some = [t.detach().requires_grad_(i in chosen) for i, t in enumerate(operands)]
            found = torch.autograd.grad(loss_of(call)(*some), [some[i] for i in chosen])
            torch.testing.assert_close(found, tuple(expected[i] for i in chosen))


@pytest.mark.parametrize(
    ("name", "learnt", "read"),
    [
        ("copy-sum", [0], []),
        ("add-mean", [0, 1], []),
        ("mul-sum", [0], [1]),
        ("mul-sum", [0, 1], [0, 1]),
        ("mul-max", [0], [0, 1]),
        ("csr-dense", [1], [0]),
        ("masked", [0], [1]),
        ("addmm", [0, 2], [1]),
        ("thor", [1], [0, 2]),
        ("cvm", [0], []),
    ],
)
def test_only_the_operands_that_the_backward_reads_are_saved(name, learnt, read):
    call, operands = make(name, "cpu")
    some = [t.detach().requires_grad_(i in learnt) for i, t in enumerate(operands)]
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.data_ptr()), id):
        call(*some)
    assert [i for i, t in enumerate(some) if t.data_ptr() in saved] == read


def test_a_view_that_is_negated_lazily_keeps_its_sign():
    negated = torch.complex(torch.zeros(1), torch.ones(1)).conj().imag
    assert negated.is_neg()
    assert bt.addmm(negated, torch.zeros(1, 1), torch.zeros(1, 1)).item() == -1


def test_a_trace_holds_the_call():
    src, dst = edges("cpu")
    traced = make_fx(lambda x: bt.send_ue_recv(x, None, src, dst, "copy"))(torch.zeros(4))
    assert traced(torch.arange(4.0)).tolist() == [1, 2, 2, 2]


@needs_gpu
@pytest.mark.parametrize("name", [*ONE_OF_EACH[:7], "mul-max", "cvm", "no plan"])
def test_a_step_replays_from_a_cuda_graph(name):
    if name == "no plan":
        x = pattern("coo", "cuda")
        _, operands = make("coo-dense", "cuda", torch.float32)

        def call(values, y):
            return bt.matmul_coo_dense(replace(x, values=values), y)
    else:
        call, operands = make(name, "cuda", torch.float32)
    static, graph = plain(operands), torch.cuda.CUDAGraph()
    gradients(call, static)
    with torch.cuda.graph(graph):
        found = gradients(call, static)
    for t in static:
        t.mul_(1.5)
    graph.replay()
    torch.testing.assert_close(found, gradients(call, static), rtol=0, atol=0)


@pytest.mark.parametrize("reentrant", [False, True])
def test_saved_winners_survive_a_checkpoint(reentrant):
    x = torch.tensor([[1.0], [1.0], [0.0]], requires_grad=True)
    src, dst = torch.tensor([0, 1, 2]), torch.tensor([0, 0, 0])

    def largest(x):
        return bt.send_ue_recv(x, None, src, dst, "copy", "max", ties="split")

    torch.utils.checkpoint.checkpoint(largest, x, use_reentrant=reentrant).sum().backward()
    assert x.grad.tolist() == [[0.5], [0.5], [0]]


def test_messages_that_get_no_cotangent_pass_on_none():
    class Stop(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x.clone()

        @staticmethod
        def backward(*_):
            return None

    x, edge = torch.ones(1, 1, requires_grad=True), torch.tensor([0])
    out = bt.send_ue_recv(x, torch.tensor([torch.inf]), edge, edge, "mul")
    Stop.apply(out).sum().backward()
    assert x.grad is None
