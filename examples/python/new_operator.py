"""Checks an operator that backcheck does not know: RMSNorm with a backward of its own."""

from typing import Any

import torch

import backcheck


def reference(x: torch.Tensor, w: torch.Tensor, eps: float) -> torch.Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * w


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, w: torch.Tensor, eps: float) -> torch.Tensor:
        scale = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, w, scale)
        return (x * scale * w).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, out_grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        x, w, scale = ctx.saved_tensors
        normed, inner = x * scale, out_grad.float() * w
        x_grad = (inner - normed * (inner * normed).mean(-1, keepdim=True)) * scale
        return x_grad, (out_grad * normed).sum((0, 1)), None


class RmsNormIn16Bits(RmsNorm):
    """The same, but its squares can overflow float16."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, w: torch.Tensor, eps: float) -> torch.Tensor:
        scale = torch.rsqrt(x.square().float().mean(-1, keepdim=True) + eps)
        ctx.save_for_backward(x, w, scale)
        return (x * scale * w).to(x.dtype)


if __name__ == "__main__":
    signature = "x: [B, N, D], w: [D], eps: {1e-5, 1e-6}"
    right = backcheck.check(RmsNorm.apply, reference, signature, cases=60, seed=1)
    wrong = backcheck.check(RmsNormIn16Bits.apply, reference, signature, dtypes=["float16"], seed=1)
    print(right, wrong, sep="\n")
    assert right.passed
    assert wrong.verdict == "failed"
