"""cut-cross-entropy's faults in docs/libraries.md, without backcheck. A failure means a change."""

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)
cce = pytest.importorskip("cut_cross_entropy")


def leaf(values):
    return values.to("cuda", torch.bfloat16).requires_grad_()


def backward(x, w, target):
    targets = torch.full((len(x),), target, device="cuda")
    cce.linear_cross_entropy(x, w, targets, filter_eps=None).backward()


def test_it_raises_when_every_target_is_ignored():
    with pytest.raises(ZeroDivisionError):
        backward(leaf(torch.ones(2, 2)), leaf(torch.ones(3, 2)), -100)


def test_it_sums_the_input_s_gradient_over_the_vocabulary_in_16_bits():
    # Equal rows of w give a gradient of 0: the mean row, less the target's.
    x = leaf(torch.ones(2, 2))
    backward(x, leaf(torch.ones(131_072, 2)), 131_071)
    assert x.grad.abs().min() > 0.1


def test_it_raises_on_a_padded_weight():
    with pytest.raises(AssertionError):
        backward(leaf(torch.ones(2, 2)), leaf(torch.ones(3, 4))[:, :2], 0)
