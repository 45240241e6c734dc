"""float8 and int8 tensors, with their scales."""

import pytest
from checking import check, text_of, torch, wide

import backcheck

TYPES = ["float8_e4m3fn", "float8_e5m2", "int8"]


def scaled_product(x, q, scale):
    return x @ (q.to(x.dtype) * scale.to(x.dtype))


def signature_with(dtype):
    return f"x: [N, K], q: {dtype}[K, D], scale: float32[D] in [0.001, 0.01]"


@pytest.mark.parametrize("dtype", TYPES)
def test_a_kernel_gets_the_type_and_its_whole_range(dtype):
    seen = []

    def kernel(x, q, scale):
        assert q.dtype == getattr(torch, dtype)
        seen.append(q.float().flatten())
        return (wide(x) @ q.float() * scale).to(x.dtype)

    result = check(kernel, scaled_product, signature_with(dtype), dtypes=["float32", "bfloat16"])
    assert result.passed, result
    assert torch.cat(seen).abs().max() >= 128


def test_e4m3_that_is_read_as_e5m2_is_found_and_replays():
    def kernel(x, q, scale):
        return scaled_product(x, q.view(torch.float8_e5m2), scale)

    signature = signature_with("float8_e4m3")
    result = check(kernel, scaled_product, signature, cases=3)
    assert "q: float8_e4m3fn [" in text_of(result)
    assert check(scaled_product, scaled_product, signature, replay=result.failure["case_file"])


def quantized(dtype, most, rounding=torch.round):
    def quantize(x):
        scale = wide(x).abs().amax(1, keepdim=True).clamp(min=1e-3) / most
        scaled = (wide(x) / scale).clamp(-most, most)
        return (rounding(scaled) if dtype == torch.int8 else scaled).to(dtype), scale

    return quantize


@pytest.mark.parametrize(("dtype", "most"), [(torch.float8_e4m3fn, 448), (torch.int8, 127)])
def test_an_output_may_round_either_way_only_at_a_boundary(dtype, most):
    keywords = {"order": 0, "dtypes": "float32"}
    assert check(quantized(dtype, most), quantized(dtype, most), "x: [N, D]", **keywords).passed
    other = quantized(torch.float8_e5m2 if most == 448 else dtype, most, torch.trunc)
    assert check(other, quantized(dtype, most), "x: [N, D]", **keywords).verdict == "failed"


@pytest.mark.parametrize("dtype", TYPES)
def test_an_example_keeps_its_type(dtype):
    example = (torch.ones(4, 6), torch.ones(6, 8).to(getattr(torch, dtype)), torch.ones(8))
    result = backcheck.check(scaled_product, scaled_product, example=example, cases=6, seed=1)
    assert result.passed, result
    assert f"q: {dtype}[D, M]" in text_of(result)


def test_a_range_that_int8_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="127"):
        check(lambda q: q, lambda q: q, "q: int8[N] in [0, 200]")
