"""Losses, gates and a scan: references, correct kernels that differ, and faults."""

import torch
import torch.nn.functional as F
from torch import Tensor

from backcheck._selftest.kernels import Steps, operator


def softmax_steps(variant: str, x: Tensor) -> Steps:
    dtype, x = x.dtype, x.float()
    top, total = torch.full((len(x), 1), -torch.inf), 0
    for block in x.split(4096, 1):
        new_top = torch.maximum(top, block.amax(1, keepdim=True))
        shift = new_top if variant == "a masked block gives NaN" else new_top.nan_to_num(neginf=0)
        total = total * (top - shift).exp() + (block - shift).exp().sum(1, keepdim=True)
        top = new_top
    p = (x - top).exp() / total
    g = yield p.to(dtype).clone()
    inner = (g * p)[:, : 8192 if variant == "the backward sums 8,192 columns" else None]
    yield (p * (g - inner.sum(1, keepdim=True)),)


def kl_steps(variant: str, log_p: Tensor, q: Tensor) -> Steps:
    dtype, log_p, q = log_p.dtype, log_p.float(), q.float()
    terms = q * (q.log() - log_p) if variant == "0 log 0 is NaN" else q.xlogy(q) - q * log_p
    g = yield terms.sum(1).to(dtype)
    yield (-g[:, None] * (q.roll(1, 1) if variant == "the wrong column" else q),)


def unit_rows(x: Tensor) -> Tensor:
    return x / (x.square().sum(1, keepdim=True) + 1e-6).sqrt()


def unit_rows_steps(variant: str, x: Tensor) -> Steps:
    dtype, x = x.dtype, x.float()
    scale = (x.square().sum(1, keepdim=True) + 1e-6).rsqrt()
    g = yield (x * scale).to(dtype)
    along = 0 if variant == "no projection" else x * scale**2 * (g * x).sum(1, keepdim=True)
    yield ((g - along) * scale,)


def soft_cap_steps(variant: str, x: Tensor) -> Steps:
    dtype, x = x.dtype, x.float()
    powers = (x / 15).exp()
    capped = (powers - 1) / (powers + 1) if variant == "tanh overflows" else (x / 30).tanh()
    g = yield (30 * capped).to(dtype)
    yield (g * (1 if variant == "no slope" else 1 - capped**2),)


def decayed_sum(a: Tensor, b: Tensor) -> Tensor:
    steps = torch.arange(a.shape[1])
    logs = torch.where(steps[:, None] > steps, a[:, :, None], 0).cumsum(1)
    return (logs.exp().tril() @ b[:, :, None])[:, :, 0]


def decayed_sum_steps(variant: str, a: Tensor, b: Tensor) -> Steps:
    dtype, a, b = a.dtype, a.float(), b.float()
    if variant == "two exponentials":
        out = a.cumsum(1).exp() * ((-a.cumsum(1)).exp() * b).cumsum(1)
    else:
        out = b.clone()
        for t in range(1, a.shape[1]):
            if not (variant == "no carry into the third chunk" and t == 128):
                out[:, t] += a[:, t].exp() * out[:, t - 1]
    b_grad = (yield out.to(dtype).clone()).clone()
    for t in range(a.shape[1] - 1, 0, -1):
        b_grad[:, t - 1] += a[:, t].exp() * b_grad[:, t]
    yield b_grad * a.exp() * F.pad(out, (1, 0))[:, :-1], b_grad


def gated_steps(variant: str, a: Tensor, b: Tensor) -> Steps:
    dtype, a, b = a.dtype, a.float(), b.float()
    g = yield (a.relu().square() * b).to(dtype)
    yield g * b * 2 * (a if variant == "no mask" else a.relu()), g * a.relu().square()


OPERATORS = {
    "masked softmax": operator(
        "x: [N, D] or -inf",
        lambda x: x.softmax(1),
        softmax_steps,
        "a masked block gives NaN",
        "the backward sums 8,192 columns",
    ),
    "KL divergence": operator(
        "log_p: [N, V] in [-20, 0], q: nograd [N, V] in [0, 1] or 0",
        lambda log_p, q: (q.xlogy(q) - q * log_p).sum(1),
        kl_steps,
        "0 log 0 is NaN",
        "the wrong column",
    ),
    "L2 norm": operator("x: [N, D]", unit_rows, unit_rows_steps, "no projection"),
    "soft cap": operator(
        "x: [N, D] in [-3000, 3000]",
        lambda x: 30 * (x / 30).tanh(),
        soft_cap_steps,
        "tanh overflows",
        "no slope",
    ),
    "decayed sum": operator(
        "a: [B, T] in [-8, 0], b: [B, T], T <= 300",
        decayed_sum,
        decayed_sum_steps,
        "two exponentials",
        "no carry into the third chunk",
    ),
    "squared ReLU gate": operator(
        "a: [N, D], b: [N, D]", lambda a, b: a.relu().square() * b, gated_steps, "no mask"
    ),
}
