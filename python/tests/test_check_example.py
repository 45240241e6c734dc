"""`check` from an example, with `...` in a shape, and with no backward."""

import pytest

import backcheck
from backcheck._host.inference import infer

torch = pytest.importorskip("torch")
F = torch.nn.functional


def rms_norm(x, w, eps=1e-5):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * w


def fused(x, w, eps=1e-5):
    return F.rms_norm(x, w.shape, w, eps)


def r(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1))


def attention(q, k, v, causal):
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def segment_sums(x, starts):
    return torch.segment_reduce(x, "sum", offsets=starts)


@pytest.mark.parametrize(
    ("reference", "example", "signature"),
    [
        (rms_norm, (r(16, 16), r(16)), "x: [N, D], w: [D]"),
        (
            rms_norm,
            {"x": r(4, 6, 8).bfloat16(), "w": r(8), "eps": 1e-6},
            "x: [B, N, D], w: float32[D], eps = 1e-06",
        ),
        (rms_norm, (r(4, 8).requires_grad_(), r(8)), "x: [N, D], w: nograd [D]"),
        (lambda a, b: a @ b, (r(4, 6), r(6, 8)), "a: [N, D], b: [D, M]"),
        (lambda x: F.glu(x), r(3, 8), "x: [N, D], D % 2 == 0"),
        (lambda p: p.log(), r(6).exp(), "p: [N] in (0, inf)"),
        (lambda p: p.logit(), r(6).sigmoid(), "p: [N] in (0, 1)"),
        (
            lambda x, t: F.cross_entropy(x, t),
            (r(4, 9), torch.tensor([1, 8, -100, 0])),
            "x: [N, D], t: int64[N] in [0, D) or -100",
        ),
        (
            lambda x, t: F.cross_entropy(x, t),
            (r(8, 8), torch.tensor([1, 0] * 4)),
            "x: [N, D], t: int64[N] in [0, D)",
        ),
        (
            attention,
            (*[r(2, 3, 10, 8)] * 3, True),
            "q: [B, H, N, D], k: [B, H, N, D], v: [B, H, N, D], causal = True",
        ),
        (
            segment_sums,
            (r(9), torch.tensor([0, 2, 2, 9])),
            "x: [N], starts: offsets int64[M] in [0, N], M >= 2",
        ),
        (torch.nn.Linear(6, 4), r(3, 6), "input: [N, 6]"),
    ],
)
def test_the_signature_is_inferred(reference, example, signature):
    assert infer(reference, example).signature == signature
    assert backcheck.Operator("inferred", reference, signature).signature == signature


def test_the_signature_is_printed_and_the_example_is_a_case(tmp_path):
    example = (r(5, 23), r(23))
    result = backcheck.check(fused, rms_norm, example=example, cases=10, seed=1)
    assert result.passed, result
    assert "signature: x: [N, D], w: [D]" in str(result)

    def wrong_on_the_example(x, w):
        return fused(x, w) + (x == example[0][2, 3]) * 1.0

    result = backcheck.check(
        wrong_on_the_example, rms_norm, example=example, cases=1, case_dir=tmp_path
    )
    assert result.verdict == "failed", result


def test_a_worker_gets_the_example():
    result = backcheck.check(
        f"{__name__}:fused", rms_norm, example=(r(5, 23), r(23), 1e-6), cases=1, dtypes="float32"
    )
    assert result.passed, result
    assert "23" in str(result)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"example": (r(4, 5), r(6))}, "rms_norm refuses it"),
        ({"example": (r(4, 5), r(5), (1, 2))}, "eps is a tuple"),
        ({"example": (1, 2)}, "with an array among them"),
        ({"example": (r(4, 5).to(torch.int16), r(5))}, "x is int16"),
        ({}, "give either a signature"),
        ({"example": (r(4, 5), r(5)), "signature": "x: [N]"}, "give either a signature"),
    ],
)
def test_a_bad_example_is_refused(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        backcheck.check(fused, rms_norm, **keywords)


def test_dots_stand_for_leading_axes(tmp_path):
    def takes_the_first_axis_for_rows(x, w):
        return fused(x.reshape(len(x), -1), w.repeat(x.shape[1:-1].numel())).reshape(x.shape)

    keywords = {"signature": "x: [..., D], w: [D]", "cases": 12, "seed": 1, "case_dir": tmp_path}
    assert backcheck.check(fused, rms_norm, **keywords).passed
    assert backcheck.check(takes_the_first_axis_for_rows, rms_norm, **keywords).verdict == "failed"


def test_no_backward_is_a_finding_unless_the_order_is_0(tmp_path):
    def forward_only(x, w):
        return fused(x, w).detach()

    keywords = {"signature": "x: [N, D], w: [D]", "cases": 9, "seed": 1, "case_dir": tmp_path}
    assert backcheck.check(forward_only, rms_norm, **keywords).verdict == "failed"
    result = backcheck.check(forward_only, rms_norm, order=0, **keywords)
    assert result.passed, result
    assert "only the forward was judged" in str(result)
    assert not backcheck.check(lambda x, w: x * w, rms_norm, order=0, **keywords).passed
