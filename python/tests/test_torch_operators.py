"""backcheck.torch beside PyTorch's own machinery: autograd, opcheck, compile and autocast."""

from dataclasses import replace

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode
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


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "backcheck":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


def results(call, operands):
    out = call(*operands)
    return out, *torch.autograd.grad(out.square().sum(), operands)


@on_each_device
@pytest.mark.parametrize("name", [name for name in CALLS if name != "cvm"])
def test_first_derivatives_match_finite_differences(name, device):
    assert torch.autograd.gradcheck(*make(name, device))


@on_each_device
@pytest.mark.parametrize("name", TWICE_DIFFERENTIABLE)
def test_second_derivatives_match_finite_differences(name, device):
    call, operands = make(name, device)
    assert torch.autograd.gradgradcheck(call, operands)
    for frozen in range(len(operands) if len(operands) > 1 else 0):
        some = [t.detach() if i == frozen else t for i, t in enumerate(operands)]
        assert torch.autograd.gradgradcheck(call, some, fast_mode=True)


@pytest.mark.parametrize("name", ONCE_DIFFERENTIABLE)
def test_a_second_derivative_that_is_not_offered_is_refused(name):
    call, operands = make(name, "cpu")
    first = torch.autograd.grad(call(*operands).square().sum(), operands[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="has no second derivative of this"):
        first[0].sum().backward()


@on_each_device
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_forward_and_the_backward_pass_opcheck(name, device):
    with Recorder() as recorder:
        results(*make(name, device))
    assert len(recorder.calls) == 2
    for (op, args), differentiable in zip(
        recorder.calls, (True, name in TWICE_DIFFERENTIABLE), strict=True
    ):
        leaves = [
            a.detach().requires_grad_(differentiable)
            if isinstance(a, torch.Tensor) and a.is_floating_point()
            else a
            for a in args
        ]
        assert set(torch.library.opcheck(op, leaves).values()) == {"SUCCESS"}


@on_each_device
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_call_compiles_as_one_graph_with_dynamic_shapes(name, device):
    call, operands = make(name, device)
    torch.compiler.reset()
    compiled = torch.compile(call, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.testing.assert_close(results(compiled, operands), results(call, operands), rtol=0, atol=0)


@on_each_device
@pytest.mark.parametrize("name", ["mul-mean", "thor"])
def test_compiled_code_calls_the_twin_that_skips_autograd(name, device):
    call, (first, *rest) = make(name, device)
    only_first = torch.compile(call, fullgraph=True)
    torch.compiler.reset()
    constants = [t.detach() for t in rest]
    expected = results(lambda t: call(t, *constants), [first])
    results(lambda t: only_first(t, *constants), [first])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = results(lambda t: only_first(t, *constants), [first])
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    ours = [event.name for event in profile.events() if event.name.startswith("backcheck::")]
    assert [name.rpartition("_")[2] for name in ours] == ["compiled"] * 2


def test_an_exported_program_keeps_its_gradients():
    call, operands = make("mul-mean", "cpu")

    class Layer(torch.nn.Module):
        def forward(self, x, y):
            return call(x, y)

    program = torch.export.export(Layer(), tuple(operands)).run_decompositions().module()
    torch.testing.assert_close(results(program, operands), results(call, operands), rtol=0, atol=0)


@on_each_device
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, torch.bfloat16) for name in ("csr-dense", "coo-dense", "masked", "addmm", "thor")]
    + [(name, torch.float32) for name in ("mul-mean", "csr-csr", "cvm")],
)
def test_autocast_takes_mixed_operands(name, dtype, compiled, device):
    call, (first, *rest) = make(name, device, torch.float32)
    expected = call(*(t.to(dtype) for t in (first.bfloat16(), *rest)))
    torch.compiler.reset()
    with torch.autocast(device, torch.bfloat16):
        run = torch.compile(call, fullgraph=True, backend="aot_eager") if compiled else call
        out = run(first.bfloat16(), *rest)
        assert call(*(t.double() for t in (first, *rest))).dtype == torch.float64
    torch.testing.assert_close(out, expected, rtol=0, atol=0)
    gradients = torch.autograd.grad(out.sum(), [first, *rest])
    assert {t.dtype for t in gradients} == {torch.float32}


@needs_gpu
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_call_follows_the_current_stream(name):
    call, operands = make(name, "cuda")
    expected = results(call, operands)
    late = [torch.full_like(t, torch.nan) for t in operands]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        filled = [
            t.copy_(source.detach()).requires_grad_()
            for t, source in zip(late, operands, strict=True)
        ]
        found = results(call, filled)
    torch.cuda.synchronize()
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@on_each_device
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_torch_s_own_sparse_tensors_are_taken(layout, device):
    dense = torch.tensor([[0, 2.0], [3, 0], [0, 0]], device=device, requires_grad=True)
    y = torch.tensor([[5.0], [7]], device=device)
    product = bt.matmul_csr_dense if layout == torch.sparse_csr else bt.matmul_coo_dense
    out = product(dense.to_sparse(layout=layout), y)
    out.sum().backward()
    assert out.tolist() == [[14], [15], [0]]
    assert dense.grad.tolist() == [[0, 7], [5, 0], [0, 0]]


def test_a_sum_may_be_changed_in_place_before_its_backward():
    x = torch.tensor([1.0, -9, 1], requires_grad=True)
    bt.send_ue_recv(x, None, *edges("cpu"), "COPY", "Sum", 4).relu_().sum().backward()
    assert x.grad.tolist() == [2, 0, 3]


def ones(*shape, **options):
    return torch.ones(shape, **options)


def copy(x, *attributes, **more):
    return bt.send_ue_recv(x, None, *edges("cpu"), "copy", *attributes, **more)


def csr(**changes):
    return replace(pattern("csr", "cpu"), **{"values": ones(5)} | changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: copy(ones(3)), r"dst_index\[2\]: expected"),
        (lambda: copy(ones()), "x: expected"),
        (lambda: copy(ones(4), out_size=-1), "out_size: expected more than every dst_index"),
        (lambda: copy(ones(4), "prod"), "reduce_op: expected"),
        (lambda: copy(ones(4), ties="last"), "ties: expected all, split or first, got 'last'"),
        (lambda: copy(ones(4, dtype=torch.int8)), "x: dtype: expected .* got .*int8"),
        (lambda: bt.send_ue_recv(ones(4, 2), ones(6, 3), *edges("cpu")), "y: expected features"),
        (lambda: bt.send_ue_recv(ones(4), ones(6).half(), *edges("cpu")), "y: expected float32"),
        (lambda: bt.addmm(ones(), ones(2, 3), ones(2, 3)), "y: expected 3 rows"),
        (lambda: bt.addmm(ones(device="meta"), ones(1, 1), ones(1, 1)), "x: expected .* on meta"),
        (
            lambda: bt.addmm(ones(), ones(1, 1).to_sparse(), ones(1, 1)),
            "x: expected a dense tensor",
        ),
        (lambda: bt.matmul_csr_dense(csr(shape=(-1, 3)), ones(3, 2)), "x.shape: expected sizes"),
        (lambda: bt.addmm(ones(), ones(3), ones(3, 3)), "x: expected"),
        (lambda: bt.cvm(ones(2, 1), ones(2, 2), False), "x: expected a width of 2 or more"),
        (lambda: bt.update_thor_gradient(ones(1), ones(1, 1), ones(1), 0), "split_dim: expected"),
        (lambda: bt.matmul_csr_dense(csr(), ones(2, 2)), "y: expected"),
        (
            lambda: bt.matmul_csr_dense(csr(shape=(4, 2)), ones(2, 2)),
            r"x.col_indices\[0\]: expected",
        ),
        (lambda: bt.matmul_csr_dense(csr(values=None), ones(3, 2)), "x.values: expected a tensor"),
        (lambda: bt.matmul_coo_dense(csr(), ones(3, 2)), "x.indices: expected a tensor"),
        (lambda: bt.matmul_csr_dense(ones(4, 3), ones(3, 2)), "x: expected a backcheck.Sparse"),
        (lambda: bt.matmul_csr_csr(csr(), csr()), "y.shape: expected"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def square(**scales):
    return bt.addmm(ones(2, 2), ones(2, 2), ones(2, 2), **scales)


def thor(split_dim):
    return bt.update_thor_gradient(ones(1, 4, 4), ones(4, 4), ones(1, 1, 4, 4), split_dim)


ATTRIBUTES = {
    "alpha": lambda value: square(alpha=value),
    "beta": lambda value: square(beta=value),
    "split_dim": thor,
    "out_size": lambda value: copy(ones(3), out_size=value),
    "use_cvm": lambda value: bt.cvm(ones(2, 3), ones(2, 2), value),
    "x.shape": lambda value: bt.matmul_csr_dense(csr(shape=(value, 3)), ones(3, 2)),
    "src_rows": lambda value: bt.plan_graph(*edges("cpu"), value),
}


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_an_attribute_s_gradient_is_refused_and_not_dropped(name):
    call = ATTRIBUTES[name]
    with pytest.raises(ValueError, match=f"{name}: .* requires a gradient"):
        call(torch.tensor(4.0, requires_grad=True))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=f"{name}: .* forward"):
        call(forward_ad.make_dual(torch.tensor(4.0), torch.tensor(1.0)))
    assert torch.equal(call(torch.tensor(4)), call(4))


def test_a_scale_may_be_a_parameter_where_no_gradient_is_taken():
    with torch.no_grad():
        assert square(alpha=torch.tensor(2.0, requires_grad=True)).tolist() == [[5, 5], [5, 5]]
    with pytest.raises(ValueError, match=r"beta: expected one value, got a tensor of shape \[2\]"):
        square(beta=ones(2))
