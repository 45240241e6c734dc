"""Liger-Kernel's faults in docs/libraries.md, without backcheck. A failure means it has changed."""

import math

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)
liger = pytest.importorskip("liger_kernel.transformers.functional")


def leaf(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype, device="cuda", requires_grad=True)


def first_class(rows=1):
    return torch.zeros(rows, dtype=torch.int64, device="cuda")


def test_linear_cross_entropy_gives_no_weight_gradient_beside_a_frozen_input():
    w = leaf([[0.0], [0.0]])
    liger.liger_fused_linear_cross_entropy(leaf([[1.0]]).detach(), w, first_class()).backward()
    assert w.grad is None or not w.grad.any()


def test_linear_cross_entropy_scales_a_second_backward_twice():
    x = leaf([[0.0]])
    loss = liger.liger_fused_linear_cross_entropy(x, leaf([[0.0], [1.0]]), first_class())
    twice = [torch.autograd.grad(2 * loss, x, retain_graph=True)[0].item() for _ in range(2)]
    assert twice == pytest.approx([1, 2])


def test_cross_entropy_gives_strided_logits_as_their_gradient():
    x = leaf([[0.0, 9.0, 1.0, 9.0]])
    liger.liger_cross_entropy((x * 1)[:, ::2], first_class()).backward()
    assert x.grad[0, ::2].tolist() == [0, 1]


def test_cross_entropy_raises_on_no_rows():
    with pytest.raises(RuntimeError, match="numel"):
        liger.liger_cross_entropy(leaf([[0.0, 1.0]])[:0], first_class(0))


def test_group_norm_sums_its_parameters_gradients_in_16_bits():
    x, w, b = (leaf(values, torch.bfloat16) for values in ([[[0.0, 1.0]]] * 1000, [1.0], [0.0]))
    out = liger.liger_group_norm(x, w, b, 1, 1, 1e-5)
    out.backward(x.detach())
    assert (w.grad.item(), b.grad.item()) == (256, 256)


def test_group_norm_loses_the_variance_under_a_large_mean():
    out = liger.liger_group_norm(leaf([[[9999.0, 10001.0]]]), leaf([1.0]), leaf([0.0]), 1, 1, 1e-5)
    assert out[0, 0, 1].item() != pytest.approx(1, rel=0.5)


def test_softmax_gives_nan_after_a_masked_block():
    assert liger.liger_softmax(leaf([[-math.inf] * 65536 + [0.0]])).isnan().any()


def test_linear_cross_entropy_raises_on_no_rows():
    with pytest.raises(ZeroDivisionError):
        liger.liger_fused_linear_cross_entropy(leaf([[0.0]])[:0], leaf([[0.0]]), first_class(0))


def test_swiglu_spoils_a_second_backward_on_strided_inputs():
    a, b = leaf([[1.0, 9.0, 1.0, 9.0]]), leaf([[2.0, 9.0, 2.0, 9.0]])
    loss = liger.liger_swiglu(a[:, ::2], b[:, ::2]).sum()
    first, second = (torch.autograd.grad(loss, a, retain_graph=True)[0] for _ in range(2))
    assert not torch.allclose(first, second, rtol=0.01)
