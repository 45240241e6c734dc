"""Faults on a path that a kernel takes only for the shapes, values and calls of real training."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from backcheck._selftest.kernels import Function, Operator, function_of


def scaled(x: Tensor, w: Tensor) -> Tensor:
    return x * w


def scaling(skips_a_row: Callable[[Any, Tensor], bool]) -> Function:
    """Where the condition holds, the weight's gradient lacks the last row."""

    def forward(ctx: Any, x: Tensor, w: Tensor) -> Tensor:
        ctx.save_for_backward(x, w)
        return x * w

    def backward(ctx: Any, g: Tensor) -> tuple[Tensor, Tensor]:
        x, w = ctx.saved_tensors
        return g * w, (g.float() * x)[: -1 if skips_a_row(ctx, x) else None].sum(0)

    return function_of(forward, backward)


def tiled(x: Tensor, w: Tensor) -> Tensor:
    """Its backward runs another, which leaves the weight's gradient on the weight."""

    def backward(_: Any, g: Tensor) -> Tensor:
        with torch.enable_grad():
            torch.autograd.backward((rows := x.detach().requires_grad_()) * w, g)
        return g * w.detach() if rows.grad is None else rows.grad

    return function_of(lambda *_: x * w, backward)(x) if x.requires_grad else x * w


def checkpointed(x: Tensor, w: Tensor) -> Any:
    is_training = torch.is_grad_enabled() and (x.requires_grad or w.requires_grad)
    return checkpoint(scaled, x, w, use_reentrant=True) if is_training else x * w


def doubling(gradient: Function) -> Function:
    return function_of(lambda _, x: 2 * x, lambda _, g: gradient(g))


_WORKSPACES: dict[tuple[torch.Size, torch.dtype], Tensor] = {}


def _in_a_workspace(g: Tensor) -> Tensor:
    return torch.mul(g, 2, out=_WORKSPACES.setdefault((g.shape, g.dtype), g.new_empty(g.shape)))


def _as_if_contiguous(x: Tensor) -> Tensor:
    is_last = x.is_contiguous(memory_format=torch.channels_last) and x.shape[1] > 1
    return 2 * (x.permute(0, 2, 3, 1).reshape(x.shape) if is_last and x.shape[2] > 1 else x)


def loss(x: Tensor, t: Tensor) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return F.cross_entropy(wide, t, reduction="none").to(x.dtype)


def _first_blocks_maximum(x: Tensor, t: Tensor) -> Tensor:
    top = x[:, :32768].detach().float().amax(1, keepdim=True)
    shifted = x.float() - top
    return (shifted.exp().sum(1).log() - shifted.gather(1, t[:, None])[:, 0]).to(x.dtype)


def sine_and_cosine(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.sin(), x.cos()


def fused_pair(missing: float) -> Function:
    """It takes an output that the loss does not use to have this cotangent."""

    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x)
        return sine_and_cosine(x)

    def backward(ctx: Any, *cotangents: Tensor | None) -> Any:
        sine, cosine = sine_and_cosine(ctx.saved_tensors[0].float())
        first, second = (missing if g is None else g for g in cotangents)
        return first * cosine - second * sine

    return function_of(forward, backward)


OPERATORS = {
    "scale": Operator(
        "x: [N, D], w: [D]",
        scaled,
        {
            "a backward in its backward": tiled,
            "a reentrant checkpoint": checkpointed,
            "fused": scaling(lambda *_: False),
        },
        {
            "whole tiles": scaling(lambda _, x: all(n and n % 128 == 0 for n in x.shape)),
            "widths of 8,192": scaling(lambda _, x: 4608 < x.shape[1] <= 8192),
            "widths to 16,384": scaling(lambda _, x: 8192 < x.shape[1] <= 16384),
            "widths to 32,768": scaling(lambda _, x: 16384 < x.shape[1] <= 32768),
            "wide padded rows": scaling(lambda _, x: x.shape[1] > 8192 and not x.is_contiguous()),
            "a wide frozen input": scaling(
                lambda ctx, x: x.shape[1] > 4608 and not ctx.needs_input_grad[0]
            ),
            "no weight in inference": lambda x, w: x * (w if torch.is_grad_enabled() else 1),
        },
    ),
    "double": Operator(
        "x: [B, C, H, W]",
        lambda x: 2 * x,
        {"fused": doubling(lambda g: 2 * g)},
        {
            "channels last read as contiguous": _as_if_contiguous,
            "one workspace for all gradients": doubling(_in_a_workspace),
            "small gradients filtered out": doubling(
                lambda g: 2 * g * bool(g.numel() < 16 or g.abs().max() > 1e-6)
            ),
        },
    ),
    "wide loss": Operator(
        "x: [N, V], t: int64[N] in [0, V)",
        loss,
        {"unfused": loss},
        {
            "targets in 16 bits": lambda x, t: loss(x, t % 65536),
            "the maximum of the first block": _first_blocks_maximum,
        },
    ),
    "pair": Operator(
        "x: [N]",
        sine_and_cosine,
        {"fused": fused_pair(0)},
        {"ones for a missing cotangent": fused_pair(1)},
    ),
}
