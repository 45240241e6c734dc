"""Checks Liger-Kernel's training kernels on a GPU: `python liger.py [NAME...]`.

It needs `pip install liger-kernel`. docs/libraries.md lists what it finds.
"""

from typing import Any

import torch
import torch.nn.functional as F
from kernel_suite import Kernel, main
from liger_kernel.transformers import functional as liger
from torch import Tensor

EPS = 1e-5
LOGITS = "x: [N, V], target: int64[N] in [0, V) or -100"


def rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS)


def rope(x: Tensor, angles: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def liger_rope(q: Tensor, k: Tensor, angles: Tensor) -> Any:
    both = torch.cat([angles, angles], -1)[None]
    return liger.liger_rope(q, k, both.cos(), both.sin())


def sparsemax(x: Tensor) -> Tensor:
    ordered, counts = x.sort(-1, descending=True).values, torch.arange(1, x.shape[-1] + 1)
    return (x - ((ordered.cumsum(-1) - 1) / counts).amax(-1, keepdim=True)).relu()


def jensen_shannon(log_q: Tensor, log_p: Tensor) -> Tensor:
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((log.exp() * (log - log_mean)).sum() for log in (log_p, log_q)) / (2 * len(log_q))


KERNELS = {
    "rms_norm": Kernel(
        "x: [B, N, D], w: [D]",
        lambda x, w: liger.liger_rms_norm(x, w, EPS),
        lambda x, w: rms(x) * w,
        "cotangent.out",
    ),
    "add_rms_norm": Kernel(
        "x: [N, D], r: [N, D], w: [D]",
        lambda x, r, w: liger.liger_fused_add_rms_norm(x, r, w, EPS, in_place=False),
        lambda x, r, w: (rms(x + r) * w, x + r),
    ),
    "layer_norm": Kernel(
        "x: [N, D], w: [D], b: [D]",
        lambda x, w, b: liger.liger_layer_norm(x, w, b, EPS),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
    ),
    "group_norm": Kernel(
        "x: [B, C, N], w: [C], b: [C], groups: int in [1, C], C % groups == 0",
        lambda x, w, b, groups: liger.liger_group_norm(x, w, b, len(w), groups, EPS),
        lambda x, w, b, groups: F.group_norm(x, groups, w, b, EPS),
    ),
    "dyt": Kernel(
        "x: [N, D], alpha: [1], gamma: [D], beta: [D]",
        liger.liger_dyt,
        lambda x, alpha, gamma, beta: gamma * torch.tanh(alpha * x) + beta,
    ),
    "softmax": Kernel("x: [N, D] or -inf", liger.liger_softmax, lambda x: x.softmax(-1)),
    "swiglu": Kernel(
        "a: [N, D], b: [N, D]", liger.liger_swiglu, lambda a, b: F.silu(a) * b, "a, b"
    ),
    "geglu": Kernel(
        "a: [N, D], b: [N, D]",
        liger.liger_geglu,
        lambda a, b: F.gelu(a, approximate="tanh") * b,
        "a, b",
    ),
    "relu_squared": Kernel("x: [N, D]", liger.liger_relu_squared, lambda x: x.relu().square()),
    "rope": Kernel(
        "q: [B, H, N, 2 * D], k: [B, G, N, 2 * D], angles: nograd float32[N, D] in [-4, 4], "
        "H <= 64, G <= 64, D <= 128",
        liger_rope,
        lambda q, k, angles: (rope(q, angles), rope(k, angles)),
        "q, k, cotangent.out0, cotangent.out1",
    ),
    "cross_entropy": Kernel(
        LOGITS,
        lambda x, target: liger.liger_cross_entropy(x, target),
        lambda x, target: F.cross_entropy(x, target),
        "x",
    ),
    "linear_cross_entropy": Kernel(
        "x: [N, D], w: [V, D], target: int64[N] in [0, V) or -100",
        lambda x, w, target: liger.liger_fused_linear_cross_entropy(x, w, target),
        lambda x, w, target: F.cross_entropy(x @ w.T, target),
    ),
    "kl_div": Kernel(
        "x: [N, V], target: nograd [N, V] in [0.001, 1]",
        lambda x, target: liger.liger_kl_div(x, target, reduction="batchmean"),
        lambda x, target: F.kl_div(x, target, reduction="batchmean"),
    ),
    "tvd": Kernel(
        "p: [N, V] in [0, 1], q: nograd [N, V] in [0, 1]",
        lambda p, q: liger.liger_tvd(p, q, reduction="batchmean"),
        lambda p, q: (p - q).abs().sum() / (2 * len(p)),
    ),
    "jsd": Kernel(
        "log_q: [N, V] in [-20, 0], log_p: nograd [N, V] in [-20, 0]",
        lambda log_q, log_p: liger.liger_jsd(log_q, log_p),
        jensen_shannon,
    ),
    "sparsemax": Kernel("x: [N, D]", lambda x: liger.liger_sparsemax(x), sparsemax),
    "poly_norm": Kernel(
        "x: [N, D], w: [3], b: []",
        lambda x, w, b: liger.liger_poly_norm(x, w, b, EPS, in_place=False),
        lambda x, w, b: w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b,
    ),
}

if __name__ == "__main__":
    main(KERNELS)
