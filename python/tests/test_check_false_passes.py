"""Wrong kernels that are easy to miss, and runs that judge too little."""

import pytest
from checking import NORM, check, function_of, rms_norm, text_of, torch, wide, with_gradient

import backcheck
from backcheck._selftest.conduct import sine

F = torch.nn.functional


def attention(q, k, v):
    return (torch.softmax(wide(q) @ wide(k).mT / 8, -1) @ wide(v)).to(q.dtype)


def test_attention_that_reads_only_128_keys():
    def kernel(q, k, v):
        return attention(q, k[:, :128], v[:, :128])

    signature = "q: [H, S, D], k: [H, S, D], v: [H, S, D], D in {64, 128}"
    assert check(kernel, attention, signature, dtypes="float32", cases=24).verdict == "failed"


def test_a_norm_that_stops_at_column_65536():
    def kernel(x, w):
        return x * torch.rsqrt(x[:, :65536].square().sum(-1, keepdim=True) / x.shape[1] + 1e-5) * w

    assert check(kernel, rms_norm, NORM, dtypes="float32").verdict == "failed"


def test_a_softmax_whose_first_65536_entries_are_masked():
    def kernel(x):
        if x.shape[-1] > 65536:
            x = x + (x[:, :65536].amax(-1, keepdim=True) * 0).detach()
        return x.softmax(-1)

    assert check(kernel, lambda x: x.softmax(-1), "x: [N, D] or -inf").verdict == "failed"


def test_a_mean_loss_when_every_target_is_ignored():
    def loss(least):
        return lambda x, t: (x * (t != -100)).sum() / (t != -100).sum().clamp(min=least)

    signature = "x: [N], t: int64[N] in [0, 5) or -100, N >= 30"
    assert check(loss(0), loss(1), signature).verdict == "failed"


def test_the_verdict_gives_the_sizes_reached_in_each_type():
    text = text_of(check(rms_norm, rms_norm, NORM))
    for dtype in ("float32", "bfloat16", "float16"):
        assert f"sizes in {dtype}: D " in text
    assert text.count("to 65,603") == 6


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("Cannot launch so wide a block", "passed"),
        ("kernel launch failed", "failed"),
        ("CUDA error: invalid configuration", "failed"),
    ],
)
def test_a_refusal_of_a_large_size_is_a_limit_and_a_failed_launch_is_not(message, verdict):
    def kernel(x, w):
        if x.shape[1] > 65536:
            raise RuntimeError(message)
        return rms_norm(x, w)

    result = check(kernel, rms_norm, NORM, dtypes="float32")
    assert result.verdict == verdict
    assert ("to 65,536;" in text_of(result)) == result.passed
    assert ("it refuses D = 65,603" in text_of(result)) == result.passed


def dropout(x):
    return F.dropout(x, 0.25)


def masked(x, rate=0.25, generator=None):
    return x * (torch.rand(x.shape, generator=generator) >= rate) / 0.75


@pytest.mark.parametrize(
    ("kernel", "finding"),
    [
        (lambda x: x * 0, "it kept 0.0%"),
        (lambda x: masked(x, 0.27), "the reference keeps 75.0%"),
        (lambda x: masked(x) * 0.75, "in out outside"),
        (function_of(lambda _, x: masked(x), lambda _, g: masked(g)), "outside"),
        (lambda x: masked(x, generator=torch.Generator().manual_seed(1)), "the same mask"),
        (lambda x: x * masked(torch.ones(x.shape[1])), "randomness: it"),
    ],
)
def test_a_wrong_dropout(kernel, finding):
    torch.manual_seed(0)
    assert finding in text_of(
        check(kernel, dropout, "x: [N, D], N >= 9", dtypes="float32", cases=90)
    )


def test_a_right_dropout_passes_by_its_mask_or_by_its_draws():
    torch.manual_seed(0)
    assert check(lambda x, r: masked(x) + r, lambda x, r: dropout(x) + r, "x: [N], r: [N]").passed

    def reference(x, w):
        return rms_norm(dropout(x), w)

    assert check(reference, reference, NORM, dtypes=["float32", "bfloat16"]).passed
    assert check(lambda x, w: reference(x, w) * 1.1, reference, NORM, cases=9).verdict == "failed"
    unknown = check(lambda x, w: rms_norm(masked(x), w), reference, NORM, dtypes="float32")
    assert unknown.verdict == "inconclusive"


@pytest.mark.parametrize(
    "kernel",
    [
        lambda x, b, r: F.dropout(x + b, 0.1) + r,
        lambda x, b, r: x * (torch.rand_like(x) > 0.1) / 0.9 * b + r,
    ],
)
def test_a_fused_dropout_passes_against_itself(kernel):
    torch.manual_seed(0)
    result = check(kernel, kernel, "x: [N, D], b: [D], r: [N, D]", cases=120)
    assert result.passed, result


@pytest.mark.parametrize(
    "random", [lambda x: torch.native_dropout(x, 0.5, True)[0], lambda x: F.rrelu(x, training=True)]
)
def test_draws_that_cannot_be_replaced_give_no_verdict(random):
    assert check(random, random, "x: [N]", dtypes="float32", cases=9).verdict == "inconclusive"


def test_an_optional_argument_is_absent_at_large_sizes_too():
    def kernel(x, b):
        return x * (x.shape[1] < 8192) if b is None else x + b

    result = check(kernel, lambda x, b: x + (0 if b is None else b), "x: [N, D], b: optional [D]")
    assert result.verdict == "failed"


def test_each_gradient_needs_strong_evidence():
    def reference(x):  # autograd gives NaN for its gradient everywhere
        return torch.where(x == x, x, (x - x).sqrt())

    result = check(with_gradient(lambda g: -g), reference, "x: [N]")
    assert result.verdict == "inconclusive"
    assert "x_grad never had a strong element in float32" in text_of(result)


def test_a_true_zero_is_strong_evidence():
    def shifted(x, b):
        return (wide(x) + wide(b)).softmax(-1).to(x.dtype)

    assert check(shifted, shifted, "x: [N, D], b: [], D >= 3, N >= 1").passed


def test_a_declined_type_is_listed_unless_it_was_asked_for():
    def kernel(x):
        if x.dtype == torch.float16:
            raise backcheck.Unsupported
        return x.sin()

    result = check(kernel, torch.sin, "x: [N]")
    assert result.passed
    assert "never judged: float16" in text_of(result)
    assert (
        check(kernel, torch.sin, "x: [N]", dtypes=["float32", "float16"]).verdict == "inconclusive"
    )


def test_nan_where_the_allowance_is_wide():
    def reference(x, w):
        return (1 - x * x).sqrt() * w

    def kernel(x, w):
        return torch.where(x.abs() > 0.995, torch.nan, 1.0).to(x.dtype) * reference(x, w)

    signature = "x: nograd [N] in [-1, 1], w: [N]"
    assert check(kernel, reference, signature, dtypes="bfloat16").verdict == "failed"
    assert check(reference, reference, signature, dtypes="bfloat16").passed


@pytest.mark.parametrize("factor", [0.99, 1.01])
def test_a_bfloat16_gradient_that_is_1_percent_off(factor):
    def kernel(x, w):
        return rms_norm(with_gradient(lambda g: g * factor)(wide(x)), w).to(x.dtype)

    assert "x_grad" in check(kernel, rms_norm, NORM, dtypes="bfloat16").failure["message"]


def test_a_gradient_that_is_summed_over_chunks_in_bfloat16():
    def kernel(x, w):
        return torch.cat([rms_norm(chunk, w) for chunk in x.split(256)])

    assert "w_grad" in check(kernel, rms_norm, NORM, dtypes="bfloat16", cases=24).failure["message"]


def test_forward_mode_is_judged_where_it_is_offered():
    wrong = check(sine(torch.cos, torch.sin), torch.sin, "x: [N]")
    assert "out_tangent" in wrong.failure["message"]
    assert check(torch.sin, torch.sin, "x: [N]", replay=wrong.failure["case_file"]).passed
    assert (
        "forward mode " in text_of(check(sine(torch.cos), torch.sin, "x: [N]")).split("checks")[1]
    )
    assert "not run: forward mode" in text_of(
        check(with_gradient(lambda g: g), torch.clone, "x: [N]")
    )


def test_forward_mode_is_judged_at_large_sizes():
    kernel = sine(torch.cos, lambda x: x.cos() * (len(x) < 5000))
    assert "out_tangent" in check(kernel, torch.sin, "x: [N]").failure["message"]


def test_second_derivatives_are_judged_on_request():
    silent = sine(lambda x: x.detach().cos())
    assert check(silent, torch.sin, "x: [N]").passed
    assert "with second derivatives" in text_of(check(silent, torch.sin, "x: [N]", order=2))
    assert check(sine(torch.cos), torch.sin, "x: [N]", order=2).passed


def test_one_tensor_as_two_arguments():
    def kernel(a, b):
        return a * (b.detach() if a is b else b)

    result = check(kernel, torch.mul, "a: [N], b: [N]", dtypes="float32", cases=150)
    assert "b: the same tensor as a" in str(result)


@pytest.mark.parametrize("axis", range(4))
def test_an_input_that_is_broadcast_along_one_axis(axis):
    def kernel(x, y):
        is_misread = y.stride(axis) == 0 and y.shape[axis] > 1
        return x - y if is_misread else x + y

    signature = "x: [B, H, N, D], y: nograd [B, H, N, D], 1 <= B * H * N * D <= 4000"
    result = check(kernel, torch.add, signature, dtypes="float32", cases=300)
    assert ", broadcast = " in str(result)
    replayed = check(kernel, torch.add, signature, replay=result.failure["case_file"])
    assert replayed.verdict == "failed"


def test_a_pooled_cotangent_that_is_taken_for_a_sums():
    kernel = with_gradient(lambda g: g.flatten()[:1].expand(g.shape) if 0 in g.stride() else g)
    result = check(kernel, torch.clone, "x: [N, D], N >= 1", dtypes="float32", cases=300)
    assert ", broadcast = " in str(result)


@pytest.mark.parametrize(
    "function",
    [
        F.leaky_relu,
        lambda x: F.prelu(x, x.new_ones(1)),
        lambda x: torch.linalg.cross(x, x.new_ones(1, 3).triu(2)),
    ],
)
def test_only_an_fft_or_a_factoring_gets_errors_that_follow_its_largest_element(function):
    def kernel(x):
        return function(with_gradient(lambda g: g + 1e-7 * g.abs().max() * (g != 0))(x))

    signature = "x: [200, 3] in [1, 2]"
    assert check(kernel, function, signature, dtypes="float32").verdict == "failed"
    assert check(function, function, signature, dtypes="float32").passed


def test_a_second_backward_through_one_graph():
    def forward(ctx, x):
        ctx.slope = x.cos()
        return x.sin()

    kernel = function_of(forward, lambda ctx, g: ctx.slope.mul_(g))
    result = check(kernel, torch.sin, "x: [N]", dtypes="float32", cases=150)
    assert "with a second backward through one graph" in str(result)


def test_a_limit_in_the_signature_is_reached():
    text = text_of(check(rms_norm, rms_norm, f"{NORM}, 1 <= D <= 6000", dtypes="float32"))
    assert " to 6,000;" in text


def test_a_compiled_kernel_stays_compiled_past_dynamos_limit():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph if len(graphs) <= 10 else lambda *inputs: [2 * y for y in graph(*inputs)]

    kernel = torch.compile(lambda x: x.sin(), backend=backend, dynamic=False)
    assert check(kernel, torch.sin, "x: nograd [N]", dtypes="float32").verdict == "failed"


@pytest.mark.parametrize(
    ("error", "shown"), [(SystemExit(0), "sys.exit(0)"), (OSError("no \udcff.bin"), "no ?.bin")]
)
def test_whatever_a_kernel_raises_is_a_finding(error, shown):
    def kernel(x):
        raise error

    assert shown in check(kernel, torch.sin, "x: [N]", cases=3).failure["message"]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_each_size_is_1_in_each_type(axis, dtype):
    def kernel(x):
        return -x if x.shape[axis] == 1 and x.dtype == dtype else x.clone()

    assert check(kernel, torch.clone, "x: nograd [N, D]", cases=120).verdict == "failed"
