"""Faults that show only at a size, on a value, or in a way of calling that a plain test lacks."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from backcheck._selftest.kernels import Function, Operator, function_of


def norm(x: Tensor, w: Tensor, columns: int | None = None) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide[:, :columns].square().sum(1, keepdim=True) / x.shape[1]
    return (wide * torch.rsqrt(mean + 1e-5) * w).to(x.dtype)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    wide = torch.promote_types(q.dtype, torch.float32)  # float16 scores overflow
    return ((q.to(wide) @ k.to(wide).mT / 8).softmax(-1) @ v.to(wide)).to(q.dtype)


def dropped(x: Tensor, rate: float = 0.25) -> Tensor:
    return x * (torch.rand(x.shape) >= rate) / 0.75


def _repeats_its_mask(x: Tensor) -> Tensor:
    return x * dropped(torch.ones(64, x.shape[1]))[torch.arange(len(x)) % 64].bool() / 0.75


def mean_loss(least: int) -> Function:
    def loss(x: Tensor, t: Tensor) -> Tensor:
        total = (x * (t != -100)).sum(dtype=torch.promote_types(x.dtype, torch.float32))
        return (total / (t != -100).sum().clamp(min=least)).to(x.dtype)

    return loss


def semicircle(x: Tensor, w: Tensor) -> Tensor:
    return (1 - x * x).sqrt() * w


def sine(slope: Function = torch.cos, tangent: Function = torch.cos) -> Function:
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x.sin()

    return function_of(
        forward,
        lambda ctx, g: g * slope(ctx.saved_tensors[0]),
        jvp=lambda ctx, t: t * tangent(ctx.saved_tensors[0]),
    )


def _keeps_its_slope(ctx: Any, x: Tensor) -> Tensor:
    ctx.slope = x.cos()
    return x.sin()


def _leaves_the_tail(_: Any, x: Tensor) -> Tensor:
    out, whole = torch.empty_like(x), max(len(x) // 32 * 32, min(len(x), 32))
    out[:whole] = 0 * x[:whole]
    return out


class Linear(torch.nn.Module):
    def __init__(self, through: Function = torch.clone) -> None:
        super().__init__()
        self.weight, self.through = torch.nn.Parameter(torch.ones(3, 5)), through

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.through(self.weight))


OPERATORS = {
    "wide norm": Operator(
        "x: [N, D], w: [D]",
        norm,
        {"unfused": norm},
        {
            "stops at column 4,608": lambda x, w: norm(x, w, 4608),
            "stops at column 65,536": lambda x, w: norm(x, w, 65536),
            "chunks summed in 16 bits": lambda x, w: torch.cat([norm(c, w) for c in x.split(256)]),
        },
    ),
    "long attention": Operator(
        "q: [H, S, D], k: [H, S, D], v: [H, S, D], D in {64, 128}",
        attend,
        {"unfused": attend},
        {"ignores keys past 128": lambda q, k, v: attend(q, k[:, :128], v[:, :128])},
    ),
    "dropout": Operator(
        "x: [N, D]",
        lambda x: F.dropout(x, 0.25),
        {"its own mask": dropped},
        {
            "gives zeros": lambda x: x * 0,
            "drops 27%": lambda x: dropped(x, 0.27),
            "one mask for each 64 rows": _repeats_its_mask,
            "a new mask in the backward": function_of(
                lambda _, x: dropped(x), lambda _, g: dropped(g)
            ),
        },
    ),
    "mean loss": Operator(
        "x: [N], t: int64[N] in [0, 5) or -100, N >= 30",
        mean_loss(1),
        {"unfused": mean_loss(1)},
        {"every target ignored": mean_loss(0)},
    ),
    "semicircle": Operator(
        "x: nograd [N] in [-1, 1], w: [N]",
        semicircle,
        {"unfused": semicircle},
        {
            "NaN under a wide allowance": lambda x, w: semicircle(
                x.masked_fill((x.abs() > 0.995) & (x.itemsize == 2), torch.nan), w
            )
        },
    ),
    "module": Operator(
        "x: [N, 5]",
        Linear(),
        {"unfused": Linear()},
        {"no gradient for its parameter": Linear(torch.Tensor.detach)},
    ),
    "sine": Operator(
        "x: [N]",
        torch.sin,
        {"fused": sine()},
        {
            "a wrong tangent": sine(tangent=torch.sin),
            "no second derivative": sine(lambda x: x.detach().cos()),
            "a backward that spoils the next": function_of(
                _keeps_its_slope, lambda ctx, g: ctx.slope.mul_(g)
            ),
        },
        order=2,
    ),
    "product": Operator(
        "a: [N], b: [N]",
        torch.mul,
        {"unfused": lambda a, b: a * b},
        {"one tensor as both factors": lambda a, b: a * (b.detach() if a is b else b)},
    ),
    "zeros": Operator(
        "x: [N]",
        lambda x: 0 * x,
        {"unfused": lambda x: x - x},
        {"a tail left unwritten": function_of(_leaves_the_tail, lambda _, g: 0 * g)},
    ),
}
