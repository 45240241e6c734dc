"""Norms, activations and lookups: references, correct kernels that differ, and faults."""

import torch
import torch.nn.functional as F
from torch import Tensor

from backcheck._selftest.kernels import Operator, Steps, in_order, variants


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    normed = centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * w
    return normed if b is None else normed + b


def layer_norm_steps(variant: str, x: Tensor, w: Tensor, b: Tensor) -> Steps:
    dtype, width, x, w = x.dtype, x.shape[1], x.float(), w.float()
    mean = in_order(x.T)[:, None] / width
    variance = (x - mean).square().mean(1, keepdim=True)
    if variant == "variance in one pass":
        variance = (x.square().mean(1, keepdim=True) - mean.square()).clamp(min=0)
    if variant == "unbiased variance of wide rows" and width > 100:
        variance *= width / (width - 1)
    scale = (variance + 1e-5).rsqrt()
    normed = x * scale - mean * scale
    g = yield (normed * w + (0 if b is None else b.float())).to(dtype)
    inner = g * w
    x_grad = inner - inner.mean(1, keepdim=True) - normed * (inner * normed).mean(1, keepdim=True)
    yield x_grad * scale, in_order(g * normed), None if b is None else g.sum(0)


def torch_layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    # In 16 bits it has a fault, which docs/libraries.md lists.
    return F.layer_norm(x.float(), w.shape, w.float(), b if b is None else b.float()).to(x.dtype)


def gelu_steps(variant: str, x: Tensor) -> Steps:
    dtype, x = x.dtype, x.float()
    cdf = 0.5 * (1 + torch.erf(x * 0.5**0.5))
    if variant == "tanh in its place":
        cdf = 0.5 * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x**3)))
    g = yield (x * cdf).to(dtype)
    density = (0.3989 if variant == "a short constant" else 0.3989422804) * (-x * x / 2).exp()
    yield (g * (cdf + x * density),)


def swiglu_steps(variant: str, a: Tensor, b: Tensor) -> Steps:
    dtype, a, b = a.dtype, a.float(), b.float()
    gate = a.exp() / (1 + a.exp()) if variant == "sigmoid overflows" else (a / 2).tanh() / 2 + 0.5
    out = (a * gate * b).to(dtype)
    g = yield out.clone()
    silu = out.float() / b if variant == "divides by the other factor" else a * gate
    yield g * b * gate * (1 + a * (1 - gate)), g * silu


def angles_of(x: Tensor, dtype: torch.dtype) -> Tensor:
    positions, half = torch.arange(x.shape[1], dtype=dtype), x.shape[2] // 2
    return positions[:, None] * 10000 ** (-torch.arange(half, dtype=dtype) / half)


def rotated(x: Tensor, angles: Tensor) -> Tensor:
    (a, b), cos, sin = x.chunk(2, -1), angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def rope_steps(variant: str, x: Tensor) -> Steps:
    angles = angles_of(x, x.dtype if variant == "angles in the storage type" else torch.float32)
    g = yield rotated(x.float(), angles).to(x.dtype)
    yield (rotated(g, angles if variant == "backward turns the same way" else -angles),)


def embedding_steps(variant: str, table: Tensor, ids: Tensor) -> Steps:
    g = yield table[ids]
    zeros = torch.zeros(table.shape)
    yield (zeros.index_put((ids,), g, accumulate=variant != "repeats overwrite"),)


def segment_sum(x: Tensor, starts: Tensor) -> Tensor:
    owners = torch.repeat_interleave(starts.diff())
    return x.new_zeros(len(starts) - 1, x.shape[1]).index_add(0, owners, x)


def segment_sum_steps(variant: str, x: Tensor, starts: Tensor) -> Steps:
    bounds = list(zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True))
    out = torch.zeros(len(bounds), x.shape[1])
    for row, (begin, end) in enumerate(bounds):
        if variant == "an empty segment takes a row":
            end = max(end, begin + 1)
        if variant == "stops at 256 rows":
            end = min(end, begin + 256)
        out[row] = in_order(x[begin:end].float())
    g = yield out.to(x.dtype)
    yield (g.repeat_interleave(starts.diff(), 0),)


def mlp(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return (x @ w + b).relu().amax(0)


OPERATORS = {
    "LayerNorm": Operator(
        "x: [N, D], w: [D], b: optional [D]",
        layer_norm,
        {
            "PyTorch": torch_layer_norm,
            **variants(layer_norm_steps, "fused"),
        },
        variants(layer_norm_steps, "variance in one pass", "unbiased variance of wide rows"),
    ),
    "GELU": Operator(
        "x: [N, D]",
        lambda x: F.gelu(x),
        {"PyTorch": lambda x: F.gelu(x), **variants(gelu_steps, "fused")},
        variants(gelu_steps, "tanh in its place", "a short constant"),
    ),
    "SwiGLU": Operator(
        "a: [N, D], b: [N, D]",
        lambda a, b: F.silu(a) * b,
        {"PyTorch": lambda a, b: F.silu(a) * b, **variants(swiglu_steps, "fused")},
        variants(swiglu_steps, "sigmoid overflows", "divides by the other factor"),
    ),
    "RoPE": Operator(
        "x: [B, N, 2 * H]",
        lambda x: rotated(x, angles_of(x, x.dtype)),
        {
            "unfused": lambda x: rotated(x, angles_of(x, torch.float32)),
            **variants(rope_steps, "fused"),
        },
        variants(rope_steps, "angles in the storage type", "backward turns the same way"),
    ),
    "embedding": Operator(
        "table: [V, D], ids: int64[N] in [0, V)",
        lambda table, ids: table[ids],
        variants(embedding_steps, "fused"),
        variants(embedding_steps, "repeats overwrite"),
    ),
    "segment sum": Operator(
        "x: [N, D], starts: offsets[S + 1] in [0, N], S <= 100",
        segment_sum,
        variants(segment_sum_steps, "fused"),
        variants(segment_sum_steps, "an empty segment takes a row", "stops at 256 rows"),
    ),
    "a layer with kinks": Operator(
        "x: [N, K], w: [K, D], b: [D], N >= 1",
        mlp,
        {"unfused": mlp, "fused": lambda x, w, b: mlp(x.float(), w.float(), b).to(x.dtype)},
        {"the slope below 0 is not 0": lambda x, w, b: F.leaky_relu(x @ w + b, 1e-4).amax(0)},
    ),
}
