"""Checks flash-linear-attention's kernels on a GPU: `python flash_linear_attention.py [NAME...]`.

It needs `pip install flash-linear-attention`. docs/libraries.md lists what it finds.
"""

import torch
import torch.nn.functional as F
from fla.modules import activations
from fla.modules.fused_cross_entropy import cross_entropy_loss
from fla.modules.norm import fused_norm_gate, l2norm, layernorm
from fla.modules.token_shift import token_shift
from fla.ops.hgrn import fused_recurrent_hgrn
from fla.ops.linear_attn import fused_recurrent_linear_attn
from fla.ops.simple_gla import fused_recurrent_simple_gla
from kernel_suite import Kernel, main
from torch import Tensor

EPS = 1e-5
HEADS = "q: [B, T, H, K], k: [B, T, H, K], v: [B, T, H, V], K in {32, 64}, V in {32, 64}"
DECAYED = f"{HEADS}, g: float32[B, T, H] in [-4, 0]"


def rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS)


def decays(g: Tensor) -> Tensor:
    """From log-decays [B, T, H], what is left at t of step s: [B, H, t, s].

    As a difference of running sums, since the library's gradient of `g` cancels as that one's does.
    """
    sums, steps = g.cumsum(1).mT, torch.arange(g.shape[1])
    logs = sums[..., :, None] - sums[..., None, :]
    return logs.masked_fill(steps[:, None] < steps, -torch.inf).exp()


def linear_attention(q: Tensor, k: Tensor, v: Tensor, g: Tensor | None = None) -> Tensor:
    scores = torch.einsum("bthk,bshk->bhts", q, k) * q.shape[-1] ** -0.5
    return torch.einsum("bhts,bshv->bthv", scores.tril() if g is None else scores * decays(g), v)


KERNELS = {
    "sigmoid": Kernel("x: [N, D]", activations.sigmoid, lambda x: x.sigmoid()),
    "logsigmoid": Kernel("x: [N, D]", activations.logsigmoid, lambda x: F.logsigmoid(x)),
    "swish": Kernel("x: [N, D]", activations.swish, lambda x: F.silu(x)),
    "swiglu": Kernel("a: [N, D], b: [N, D]", activations.swiglu, lambda a, b: F.silu(a) * b),
    "sigmoidglu": Kernel(
        "a: [N, D], b: [N, D]", activations.sigmoidglu, lambda a, b: a.sigmoid() * b
    ),
    "l2norm": Kernel(
        "x: [N, D]",
        lambda x: l2norm.l2norm(x, EPS),
        lambda x: x * torch.rsqrt(x.square().sum(-1, keepdim=True) + EPS),
    ),
    "rms_norm": Kernel(
        "x: [N, D], w: [D]",
        lambda x, w: layernorm.rms_norm(x, w, None, eps=EPS),
        lambda x, w: rms(x) * w,
    ),
    "layer_norm": Kernel(
        "x: [N, D], w: [D], b: [D]",
        lambda x, w, b: layernorm.layer_norm(x, w, b, eps=EPS),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
    ),
    "gated_rms_norm": Kernel(
        "x: [N, D], g: [N, D], w: [D]",
        lambda x, g, w: fused_norm_gate.rms_norm_gated(x, g, w, None, eps=EPS),
        lambda x, g, w: rms(x) * w * F.silu(g),
    ),
    "cross_entropy": Kernel(
        "x: [N, V], target: int64[N] in [0, V) or -100",
        lambda x, target: cross_entropy_loss(x, target)[0],
        lambda x, target: F.cross_entropy(x, target, reduction="none"),
    ),
    "token_shift": Kernel(
        "x: [B, T, D]", lambda x: token_shift(x), lambda x: F.pad(x, (0, 0, 1, 0))[:, :-1] - x
    ),
    "recurrent_hgrn": Kernel(
        "x: [B, T, D], g: float32[B, T, D] in [-4, 0]",
        lambda x, g: fused_recurrent_hgrn(x, g)[0],
        lambda x, g: torch.einsum("bdts,bsd->btd", decays(g), x),
    ),
    "recurrent_linear_attention": Kernel(
        HEADS,
        lambda q, k, v: fused_recurrent_linear_attn(q, k, v)[0],
        lambda q, k, v: linear_attention(q, k, v),
    ),
    "recurrent_simple_gla": Kernel(
        DECAYED, lambda q, k, v, g: fused_recurrent_simple_gla(q, k, v, g)[0], linear_attention
    ),
}

if __name__ == "__main__":
    main(KERNELS)
