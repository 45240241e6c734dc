"""`check` with kernels and references in JAX, Paddle and NumPy."""

from functools import partial

import numpy as np
import pytest

import backcheck
from backcheck import _commands

SIGNATURE = "x: [N, D], w: [D]"


@pytest.fixture(autouse=True)
def without_shrinking(monkeypatch):
    monkeypatch.setattr(_commands, "_SHRINK_SECONDS", 0)


def numpy_softmax(x, w):
    powers = np.exp(x * w - (x * w).max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def check_both(softmax, reference, framework, cases):
    """`softmax` takes a factor, which makes it wrong unless it is 1."""
    keywords = {"dtypes": ["float32"], "cases": cases, "seed": 1}
    right = backcheck.check(lambda x, w: softmax(x, w, 1), reference, SIGNATURE, **keywords)
    wrong = backcheck.check(lambda x, w: softmax(x, w, 1.01), reference, SIGNATURE, **keywords)
    assert right.passed, right
    assert f"in {framework} on cpu" in str(right)
    assert "w_grad" in wrong.failure["message"]
    return str(right)


def test_a_numpy_reference_judges_gradients_by_finite_differences():
    pytest.importorskip("torch")

    def softmax(x, w, factor):
        scores = x * (w + (factor - 1) * (w - w.detach()))
        return (scores - scores.logsumexp(1, keepdim=True)).exp()

    assert "by finite differences" in check_both(softmax, numpy_softmax, "torch", 24)


def test_a_numpy_kernel_returns_its_own_backward():
    def softmax(x, w, factor):
        out = numpy_softmax(x, w)

        def backward(g):
            scores_grad = out * (g - (g * out).sum(1, keepdims=True))
            return {"x_grad": scores_grad * w, "w_grad": factor * (scores_grad * x).sum(0)}

        return out, backward

    check_both(softmax, numpy_softmax, "numpy", 24)


def test_a_kernel_without_gradients_passes_only_if_none_is_asked_for():
    result = backcheck.check(numpy_softmax, numpy_softmax, SIGNATURE, cases=6, seed=1)
    assert result.verdict == "inconclusive"
    assert "the function gave no w_grad, x_grad" in str(result)
    constant = "x: nograd [N, D], w: nograd [D]"
    assert backcheck.check(numpy_softmax, numpy_softmax, constant, cases=6, seed=1).passed


def test_jax():
    jax = pytest.importorskip("jax")

    def softmax(x, w, factor):
        scores = x * (w + (factor - 1) * (w - jax.lax.stop_gradient(w)))
        return jax.numpy.exp(scores - jax.nn.logsumexp(scores, 1, keepdims=True))

    text = check_both(softmax, lambda x, w: jax.nn.softmax(x * w), "jax", 9)
    assert "the reference's own rounding" in text


def test_jax_has_second_derivatives_and_no_verdict_on_a_random_reference():
    jax = pytest.importorskip("jax")
    keywords = {"dtypes": "float32", "cases": 4, "seed": 1, "framework": "jax", "order": 2}
    sine, constant = jax.numpy.sin, jax.lax.stop_gradient

    def linear(x):
        return constant(sine(x)) + constant(jax.numpy.cos(x)) * (x - constant(x))

    def noisy(x):
        return x + jax.random.normal(jax.random.key(0), x.shape)

    assert backcheck.check(sine, sine, "x: [5]", **keywords).passed
    assert "with second derivatives" in str(backcheck.check(linear, sine, "x: [5]", **keywords))
    assert backcheck.check(noisy, noisy, "x: [5]", **keywords).verdict == "inconclusive"


def test_paddle():
    paddle = pytest.importorskip("paddle")

    def softmax(x, w, factor):
        scores = x * (w + (factor - 1) * (w - w.detach()))
        return paddle.exp(scores - paddle.logsumexp(scores, 1, keepdim=True))

    text = check_both(softmax, lambda x, w: paddle.nn.functional.softmax(x * w), "paddle", 24)
    assert "conditioning alone" in text


def test_a_paddle_reference_reaches_large_sizes_as_its_cost_allows():
    pytest.importorskip("paddle")

    def reference(x):
        return x - x.sum() / x.shape[0]

    def stops(x):
        return x - x[:4608].sum() / x.shape[0]

    def peak(x):
        return x - x.max()

    check = partial(backcheck.check, signature="x: [N], N >= 1", framework="paddle", cases=24)
    assert check(stops, reference, seed=1).verdict == "failed"
    for function, reach in ((reference, "65,603"), (peak, "8,209")):
        result = check(function, function, seed=1)
        assert result.passed, result
        assert f" to {reach}\n" in str(result)


def test_a_numpy_reference_reaches_large_sizes_as_its_cost_allows():
    def reference(x):
        return x - x.sum(1)[:, None] / x.shape[1]

    def stops(x):
        return x - x[:, :4608].sum(1)[:, None] / x.shape[1]

    def pairwise(x):
        return (x[:, None] * x).mean(1)

    check = partial(backcheck.check, framework="numpy", order=0, cases=40)
    for seed in (1, 2):
        assert check(stops, reference, "x: [N, D], N >= 1", seed=seed).verdict == "failed"
        assert check(reference, reference, "x: [N, D], N >= 1", seed=seed).passed
    costly = str(check(pairwise, pairwise, "x: [N], N >= 1", seed=1))
    assert " to 1,031\n" in costly
