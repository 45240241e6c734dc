"""Right kernels that are easy to accuse, and how findings are reported."""

import contextlib
import functools
import importlib

import numpy as np
import pytest
from checking import check, function_of, text_of, torch, wide, with_gradient

from backcheck import _commands
from backcheck._selftest.recurrences import parallel, stepwise

F = torch.nn.functional


def test_a_reference_in_complex_numbers():
    def reference(x, angle):
        pairs = torch.view_as_complex(wide(x).unflatten(-1, (-1, 2)).contiguous().clone())
        turn = torch.polar(torch.ones_like(wide(angle)), wide(angle))
        return torch.view_as_real(pairs * turn).flatten(-2).to(x.dtype)

    def kernel(x, angle, sign=1):
        a, b = wide(x[:, 0::2]), wide(x[:, 1::2])
        cos, sin = wide(angle).cos(), sign * wide(angle).sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2).to(x.dtype)

    signature = "x: [N, 2 * D], angle: nograd [N, D] in [-3, 3]"
    assert check(kernel, reference, signature).passed
    assert (
        check(lambda x, a: kernel(x, a, 1.001), reference, signature, cases=6).verdict == "failed"
    )


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_gradient_that_the_reference_defines_is_only_remarked_on(mode):
    def scaled(x):
        with mode():
            scale = wide(x).square().sum(-1, keepdim=True).sqrt() / 3 + 1
        return (wide(x) / scale.clone()).to(x.dtype)

    result = check(scaled, scaled, "x: [N, D]")
    assert result.passed, result
    assert "the reference's own x_grad is not the slope of its forward" in text_of(result)


def test_a_result_that_is_worked_out_off_the_tape_has_an_allowance():
    def reference(x):
        return torch.from_numpy(np.exp(x.numpy() / 3))

    assert check(lambda x: (x / 3).exp(), reference, "x: nograd [N] in [-3, 3]").passed


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (lambda a, b: a * torch.sigmoid(a) * b, lambda a, b: F.silu(a) * b),
        (lambda a, b: a * (torch.sigmoid(a) * b), lambda a, b: F.silu(a) * b),
        (lambda a, b: a / 8 * b, lambda a, b: a * b / 8),
    ],
)
def test_float16_factors_may_underflow_in_another_order(kernel, reference):
    def flushed(a, b):
        out = kernel(a, b)
        return out - out.detach() * (out.abs() < 2**-14)

    signature = "a: [N, D] in [-8, 8], b: [N, D] in [-8, 8]"
    result = check(kernel, reference, signature, dtypes="float16", cases=40)
    assert result.passed, result
    assert check(flushed, reference, signature, dtypes="float16", cases=20).verdict == "failed"


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: torch.linalg.eig(x)[0].abs(), "eigenvalues"),
        (lambda x: torch.linalg.eigvals(x).abs(), "eigenvalues"),
        (lambda x: x.nextafter(x + 1), "nextafter"),
    ],
)
def test_what_depends_on_the_type_is_refused_by_name(function, name):
    with contextlib.suppress(ImportError):
        importlib.import_module("paddle")  # it is tried next, and its operations are not seen
    with pytest.raises(ValueError, match=f"{name} depends on the type"):
        check(function, function, "x: nograd [5, 5]", dtypes="float32")


@pytest.mark.parametrize("top", [lambda y: y.amax(0), lambda y: y.max(0).values])
def test_rounding_may_pick_any_of_many_computed_values_that_tie(top):
    def scores(x, w):
        return x * w[0] + 1

    def reference(x, w):
        return top(scores(x, w))

    def verdict(kernel):
        signature = "x: [1000] in [1, 2], w: nograd [1] in [1e-12, 2e-12]"
        return check(kernel, reference, signature, dtypes="float32", cases=3).verdict

    assert verdict(lambda x, w: scores(x, w)[700]) != "failed"
    assert verdict(lambda x, w: scores(x, w)[700:710].sum() - 9) == "failed"


def all_winners(x):
    def forward(ctx, x):
        ctx.wins = x == x.amax(1, keepdim=True)
        return x.amax(1)

    return function_of(forward, lambda ctx, g: ctx.wins * g[:, None])(x)


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (lambda x: x.max(1).values, lambda x: x.amax(1)),
        (lambda x: x.amax(1), lambda x: x.max(1).values),
        (lambda x: x.sort(descending=True, stable=True).values[:, :2], lambda x: x.topk(2).values),
        (
            lambda x: tuple(t[:, :2] for t in x.sort(descending=True, stable=True)),
            lambda x: tuple(x.topk(2)),
        ),
        (lambda x: torch.where(x >= 0, x, 0), torch.relu),
        (lambda x: x.shape[1] - 1 - x.flip(1).argmax(1), lambda x: x.argmax(1)),
    ],
)
def test_any_choice_among_ties_is_right(kernel, reference):
    result = check(kernel, reference, "x: [N, D], D >= 2")
    assert result.passed, result


def test_ties_excuse_neither_a_gradient_that_is_counted_twice_nor_a_wrong_step():
    assert check(all_winners, lambda x: x.amax(1), "x: [N, D]").verdict == "failed"
    assert (
        check(lambda x: x * 0 + (x >= 1), lambda x: x * 0 + (x > 1), "x: [N]").verdict == "failed"
    )


def test_an_index_at_a_tie_must_be_one_of_the_tied():
    def kernel(x):
        return ((x == x.amax(1, keepdim=True)) * torch.arange(x.shape[1])).sum(1)

    assert check(kernel, lambda x: x.argmax(1), "x: [N, D]").verdict == "failed"


def test_an_input_that_is_changed_in_place_is_not_given_twice():
    result = check(
        lambda x, r: r.add_(x) * x, lambda x, r: (x + r) * x, "x: [N], r: [N]", cases=150, order=2
    )
    assert result.passed, result


@pytest.mark.parametrize(
    "signature", ["a: [B, T] in [0, 1], b: [B, T], T <= 100", "a: [B, 16] in [0, 1], b: [B, 16]"]
)
def test_a_parallel_scan_against_a_stepwise_one(signature):
    result = check(parallel, stepwise, signature)
    assert result.passed, result
    assert "gated by a;" in text_of(result)


@pytest.mark.parametrize(
    ("reference", "is_gated"),
    [
        (lambda a, b: a.cumprod(1) * b, True),
        (lambda a, b: a.cumsum(1).exp() * b, True),
        (lambda a, b: a.cumsum(1) * b, False),
        (lambda a, b: a.softmax(1) * b.sum(1, keepdim=True), False),
    ],
)
def test_only_an_input_that_multiplies_at_each_step_is_a_gate(reference, is_gated):
    result = check(reference, reference, "a: [B, T] in [0, 1], b: [B, T]", cases=3)
    assert ("gated by a;" in text_of(result)) == is_gated, result


def test_the_gate_of_a_scan_in_jax():
    jax = pytest.importorskip("jax")

    def scan(a, b):
        return jax.lax.scan(lambda h, step: (step[0] * h + step[1],) * 2, b[0], (a, b))[1]

    result = check(scan, scan, "a: [T] in [0, 1], b: [T], T >= 1", framework="jax", cases=3)
    assert "gated by a;" in text_of(result)


def test_a_decay_that_is_factored_into_two_exponentials_overflows():
    def factored(a, b):
        logs = wide(a).log().cumsum(1)
        return (logs.exp() * ((-logs).exp() * wide(b)).cumsum(1)).to(a.dtype)

    signature = "a: nograd [B, T] in [0.01, 1], b: [B, T], T <= 32"
    assert check(factored, stepwise, signature, dtypes="float32").verdict == "failed"


def doubling(tells):
    def forward(ctx, x, w):
        ctx.mark_dirty(*[x] * tells)
        return x.mul_(2) if tells else x.mul_(2).clone()

    return function_of(forward, lambda _, g: (2 * g, 0 * g))


def test_an_input_may_be_overwritten_if_autograd_is_told_or_it_is_declared():
    arguments = (lambda x, w: 2 * x, "x: [N, D], w: [N, D]")
    assert check(doubling(True), *arguments).passed
    assert 'declare overwrites=["x"]' in str(check(doubling(False), *arguments))
    assert check(doubling(False), *arguments, overwrites="x").passed


@pytest.mark.parametrize(
    ("kernel", "overwrites"),
    [(lambda x, w: x.mul_(2) + w, ()), (lambda x, w: x + w.mul_(1), "w")],
)
def test_what_is_written_to_is_not_broadcast(kernel, overwrites):
    def reference(x, w):
        return kernel(x.clone(), w.clone())

    signature, keywords = "x: [4, 5], w: nograd [4, 5]", {"dtypes": "float32", "cases": 150}
    result = check(kernel, reference, signature, overwrites=overwrites, **keywords)
    assert result.passed, result


def test_distances_by_a_matrix_product_cancel():
    signature = "x: [30, 1], y: [40, 1]"
    result = check(torch.cdist, torch.cdist, signature, dtypes="float32")
    assert result.passed, result


def polar_factor(a):
    u, _, v = torch.linalg.svd(a)
    return u @ v


@pytest.mark.parametrize(
    ("function", "signature"),
    [(polar_factor, "a: [3, 3, 3]"), (lambda a: torch.linalg.qr(a).Q, "a: [32, 33]")],
)
def test_the_factors_of_a_singular_matrix_are_not_judged(function, signature):
    result = check(function, function, signature, dtypes="float32", cases=120)
    assert result.passed, result
    for wrong in (lambda g: 1.1 * g, lambda g: g * torch.nan):
        result = check(
            lambda a, wrong=wrong: function(with_gradient(wrong)(a)),
            function,
            signature,
            dtypes="float32",
            cases=3,
        )
        assert result.verdict == "failed"


def test_values_are_judged_beside_an_overwritten_cotangent():
    def kernel(factor):
        return function_of(lambda _, x: 2 * x, lambda _, g: g.contiguous().mul_(factor))

    arguments = (lambda x: 2 * x, "x: [N, D], N >= 2")
    assert check(kernel(2), *arguments, overwrites=["cotangent.out"]).passed
    checks = [failure["check"] for failure in check(kernel(3), *arguments).failures]
    assert checks == ["values", "unchanged inputs"]


def test_a_run_reports_each_distinct_finding_and_the_worst_first():
    def kernel(x):
        assert x.is_contiguous()
        return with_gradient(lambda g: g * (x.shape[1] < 60_000))(x)

    result = check(kernel, torch.clone, "x: [N, D]", dtypes="float32")
    values, layout = result.failures
    assert (values["check"], values["diagnosis"]) == ("values", [])
    assert layout["check"] == "error"
    assert 'habits="contiguous"' in layout["diagnosis"][0]
    assert ": FAILED, with 2 findings\n  values: " in str(result)


def test_a_limit_that_the_kernel_rounds_moves_its_kink():
    def clamped(limit):
        return lambda x: torch.where(x > limit, 0.8, x)

    signature, keywords = "x: [N] in [0.79, 0.81]", {"dtypes": "bfloat16", "cases": 9}
    assert check(clamped(0.8), clamped(0.8), signature, **keywords).passed
    assert check(clamped(0.805), clamped(0.8), signature, **keywords).verdict == "failed"


@pytest.mark.parametrize(
    ("function", "signature"),
    [
        (lambda x: F.interpolate(x, scale_factor=1.7, mode="linear"), "x: [2, 3, 4]"),
        (lambda x, g: F.grid_sample(x, g, align_corners=False), "x: [2, 3, 5, 9], g: [2, 4, 4, 2]"),
        (lambda x: torch.linalg.vector_norm(x, torch.inf, 1), "x: [5, 5]"),
        (lambda x: x.bfloat16(), "x: [N]"),
    ],
)
def test_interpolation_a_maximum_norm_and_a_cast_pass_against_themselves(function, signature):
    result = check(function, function, signature, cases=18)
    assert result.passed, result


def test_a_narrower_output_than_the_reference_s_is_still_a_finding():
    result = check(lambda x: x.bfloat16(), lambda x: x * 1, "x: [N]", dtypes="float32", cases=3)
    assert result.failure["check"] == "result"


def test_an_output_whose_shape_follows_the_data():
    def positive(x):
        return 2 * x[x > 0]

    result = check(positive, positive, "x: [N]", dtypes="float32")
    assert result.passed, result
    assert "another call between forward and backward" in text_of(result)


def experts_in_turn(x, router, w):
    shares, chosen = (x @ router).softmax(-1).topk(2)
    out = torch.zeros_like(x)
    for expert in range(len(w)):
        rows, places = torch.where(chosen == expert)
        out = out.index_add(0, rows, x[rows] @ w[expert] * shares[rows, places, None])
    return out


def experts_at_once(x, router, w, through=lambda shares: shares):
    every = (x @ router).softmax(-1)
    shares, chosen = every.topk(2)
    return (x @ w * torch.zeros_like(every).scatter(1, chosen, through(shares)).T[..., None]).sum(0)


def test_rounding_may_send_a_token_to_another_expert(monkeypatch):
    monkeypatch.setattr(_commands, "_MOST_FINDINGS", 1)
    signature = "x: [200, 4], router: [4, 4], w: [4, 4, 4]"
    result = check(experts_at_once, experts_in_turn, signature, dtypes="bfloat16", cases=8)
    assert result.passed, result
    swapped = functools.partial(experts_at_once, through=lambda shares: shares.flip(1))
    assert check(swapped, experts_in_turn, signature, dtypes="bfloat16").verdict == "failed"


def test_a_choice_that_leaves_pytorch_as_a_list():
    def reference(x, codes):
        return torch.stack([codes[i] for i in (x @ codes.T).argmax(-1).tolist()]) + x

    def kernel(x, codes):
        return codes[(x @ codes.T).argmax(-1)] + x

    signature = "x: [200, 4], codes: nograd [8, 4] in [1, 2]"
    result = check(kernel, reference, signature, dtypes="bfloat16", cases=6)
    assert result.passed, result
