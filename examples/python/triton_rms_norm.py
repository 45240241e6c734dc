"""Checks an operator that backcheck does not know: RMSNorm as two autotuned Triton kernels.

With no GPU, TRITON_INTERPRET=1 runs it on the CPU.
"""

import os
from typing import Any

import torch
import triton
import triton.language as tl

import backcheck

# A block holds a whole row, and a much wider one takes minutes to compile.
SIGNATURE = "x: [B, N, D], w: [D], eps: {1e-5, 1e-6}, D <= 4096"
IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
# The interpreter cannot time a kernel, so it gets no choice.
WARPS = [4] if IS_INTERPRETED else [1, 4, 8]
autotuned = triton.autotune([triton.Config({}, num_warps=n) for n in WARPS], key=["block"])


@autotuned  # type: ignore[untyped-decorator]
@triton.jit  # type: ignore[untyped-decorator]
def normalise(
    out: tl.tensor,
    scales: tl.tensor,
    x: tl.tensor,
    w: tl.tensor,
    width: tl.tensor,
    eps: tl.tensor,
    block: tl.constexpr,
) -> None:
    row, col = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    values = tl.load(x + row * width + col, mask=col < width, other=0.0).to(tl.float32)
    weights = tl.load(w + col, mask=col < width, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / width + eps)
    tl.store(scales + row, scale)
    tl.store(out + row * width + col, values * scale * weights, mask=col < width)


@autotuned  # type: ignore[untyped-decorator]
@triton.jit  # type: ignore[untyped-decorator]
def differentiate(
    x_grad: tl.tensor,
    w_terms: tl.tensor,
    out_grad: tl.tensor,
    scales: tl.tensor,
    x: tl.tensor,
    w: tl.tensor,
    width: tl.tensor,
    block: tl.constexpr,
) -> None:
    row, col = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    place, inside = row * width + col, col < width
    scale = tl.load(scales + row)
    normed = tl.load(x + place, mask=inside, other=0.0).to(tl.float32) * scale
    cotangent = tl.load(out_grad + place, mask=inside, other=0.0).to(tl.float32)
    inner = cotangent * tl.load(w + col, mask=inside, other=0.0).to(tl.float32)
    projection = tl.sum(inner * normed) / width
    tl.store(x_grad + place, (inner - normed * projection) * scale, mask=inside)
    tl.store(w_terms + place, cotangent * normed, mask=inside)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, w: torch.Tensor, eps: float) -> torch.Tensor:
        x, w, width = x.contiguous(), w.contiguous(), len(w)
        out, scales = torch.empty_like(x), x.new_empty(x.numel() // width, dtype=torch.float32)
        if len(scales):
            normalise[(len(scales),)](out, scales, x, w, width, eps, triton.next_power_of_2(width))
        ctx.save_for_backward(x, w, scales)
        return out

    @staticmethod
    def backward(ctx: Any, out_grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, w, scales = ctx.saved_tensors
        rows, width = len(scales), len(w)
        x_grad, w_terms = torch.empty_like(x), scales.new_empty(rows, width)
        if rows:
            block = triton.next_power_of_2(width)
            differentiate[(rows,)](
                x_grad, w_terms, out_grad.contiguous(), scales, x, w, width, block
            )
        return x_grad, w_terms.sum(0).to(w.dtype), None


def reference(x: torch.Tensor, w: torch.Tensor, eps: float) -> torch.Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * w


if __name__ == "__main__":
    signature = SIGNATURE
    options: dict[str, Any] = {"device": "cuda"}
    if IS_INTERPRETED:  # which takes milliseconds for each row
        signature += ", B * N <= 600"
        options = {"dtypes": ["float32"], "cases": 12}
    result = backcheck.check(RmsNorm.apply, reference, signature, seed=1, **options)
    print(result)
    raise SystemExit(not result.passed)
