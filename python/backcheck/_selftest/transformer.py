"""RMSNorm, cross-entropy and attention: references, correct kernels that differ, and faults."""

import torch
import torch.nn.functional as F
from torch import Tensor

from backcheck._selftest.kernels import Operator, Steps, in_order, variants


def rms_norm(x: Tensor, w: Tensor, eps: float) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * w


def rms_norm_steps(variant: str, x: Tensor, w: Tensor, eps: float) -> Steps:
    dtype, shape, width = x.dtype, x.shape, x.shape[-1]
    x, w = x.float().reshape(-1, width), w.float()
    squares = (x * x).to(dtype).float() if variant == "squares in the storage type" else x * x
    mean = in_order(squares.T)[:, None] / width
    scale = 1 / (mean.sqrt() + eps) if variant == "eps outside the root" else (mean + eps).rsqrt()
    normed = x * scale
    g = (yield (normed * w).to(dtype).reshape(shape)).reshape(-1, width)
    if variant == "no eps in the backward":
        scale = mean.clamp(min=eps).rsqrt()
    projection = (g * w * normed).mean(-1, keepdim=True)
    if variant == "mean over the padded width" and width > 128:
        projection *= width / (-(-width // 128) * 128)
    terms = g * normed
    if variant == "last rows lost" and len(terms) > 64:
        terms = terms[: len(terms) // 64 * 64]
    w_grad = in_order(terms)
    if variant == "rows added in the storage type":
        w_grad = torch.zeros(1, width, dtype=dtype)
        for row in terms.to(dtype):
            w_grad += row
    yield ((g * w - normed * projection) * scale).reshape(shape), w_grad.reshape(width)


RMS_NORM = Operator(
    "x: [B, N, D], w: [D], eps: {1e-5, 1e-6}",
    rms_norm,
    {
        "PyTorch": lambda x, w, eps: F.rms_norm(x, w.shape, w, eps),
        "unfused": lambda x, w, eps: rms_norm(x.float(), 1, eps).to(x.dtype) * w,
        **variants(rms_norm_steps, "sequential"),
    },
    variants(
        rms_norm_steps,
        "eps outside the root",
        "no eps in the backward",
        "mean over the padded width",
        "last rows lost",
        "rows added in the storage type",
        "squares in the storage type",
    ),
)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    picked = logits.gather(1, target.clamp(min=0)[:, None])[:, 0]
    return torch.where(target == -100, 0, logits.logsumexp(1) - picked)


def cross_entropy_steps(variant: str, logits: Tensor, target: Tensor) -> Steps:
    x, counted = logits.float(), target != -100
    top = torch.full((len(x),), 0.0 if variant == "maximum starts from 0" else -torch.inf)
    total = torch.zeros(len(x))
    for number, block in enumerate(x.split(128, dim=1)):
        new_top = torch.maximum(top, block.amax(1))
        if not (variant == "no rescaling in the third block" and number == 2):
            total *= (top - new_top).exp()
        total, top = total + (block - new_top[:, None]).exp().sum(1), new_top
    log_sum = top + total.log()
    chosen = F.one_hot(target.clamp(min=0), x.shape[1]).bool()
    g = yield ((log_sum - torch.where(chosen, x, 0).sum(1)) * counted).to(logits.dtype)
    probabilities = torch.exp2(x * 1.4426950408889634 - log_sum[:, None] * 1.4426950408889634)
    if variant == "small probabilities dropped":
        probabilities[probabilities < 2**-14] = 0
    g = g if variant == "ignored rows get a gradient" else g * counted
    yield ((probabilities - chosen.float()) * g[:, None],)


CROSS_ENTROPY = Operator(
    "logits: [B, V], target: int64[B] in [0, V) or -100",
    cross_entropy,
    {
        "PyTorch": lambda logits, target: F.cross_entropy(logits, target, reduction="none"),
        "unfused": cross_entropy,
        **variants(cross_entropy_steps, "online"),
    },
    variants(
        cross_entropy_steps,
        "maximum starts from 0",
        "no rescaling in the third block",
        "small probabilities dropped",
        "ignored rows get a gradient",
    ),
)


def future(q: Tensor, k: Tensor) -> Tensor:
    return torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    scores = q @ k.mT / q.shape[-1] ** 0.5
    return (scores.masked_fill(future(q, k), -torch.inf) if causal else scores).softmax(-1) @ v


def attention_steps(variant: str, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Steps:
    """As FlashAttention: probabilities are rounded, and the backward starts from the output."""
    dtype, scale = q.dtype, q.shape[-1] ** -0.5
    rounding = torch.float16 if variant == "probabilities in float16" else dtype
    q, k, v = q.float(), k.float(), v.float()
    hidden = future(q, k) & causal
    if variant == "mask leaks at a tile's edge" and min(hidden.shape) > 32:
        hidden[31, 32] = False
    scores = (q @ k.mT * scale).masked_fill(hidden, -torch.inf)
    top = torch.full_like(q[..., :1], -torch.inf)
    total, out = torch.zeros_like(top), torch.zeros_like(top)
    for block, values in zip(scores.split(32, -1), v.split(32, -2), strict=True):
        new_top = torch.maximum(top, block.amax(-1, keepdim=True))
        decay, weights, top = (top - new_top).exp(), (block - new_top).exp(), new_top
        total = total * decay + weights.sum(-1, keepdim=True)
        out = out * decay + weights.to(rounding).float() @ values
    if variant == "padded keys count" and k.shape[-2] > 32:
        total = total + (-k.shape[-2] % 32) * (-top).exp()
    out = (out / total).to(dtype)
    g = yield out.clone()
    log_sum = top + total.log()
    if variant == "logsumexp saved in bfloat16":
        log_sum = log_sum.bfloat16().float()
    p = ((q * scale) @ k.mT - log_sum).masked_fill(hidden, -torch.inf).exp()
    scores_grad = p * (g @ v.mT - (g * out.float()).sum(-1, keepdim=True))
    scores_grad = scores_grad.to(dtype).float()
    yield scores_grad @ k * scale, scores_grad.mT @ q * scale, p.to(dtype).float().mT @ g


def torch_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
    # In 16 bits on the CPU it has a fault, which docs/libraries.md lists.
    given = (t if t.is_cuda or t.element_size() > 2 else t.float() for t in (q, k, v))
    return F.scaled_dot_product_attention(*given, is_causal=causal).to(q.dtype)


ATTENTION = Operator(
    "q: [B, H, N, D], k: [B, H, M, D], v: [B, H, M, D], causal: bool, M >= 1",
    attention,
    {
        "PyTorch": torch_attention,
        "unfused": attention,
        **variants(attention_steps, "online"),
    },
    variants(
        attention_steps,
        "probabilities in float16",
        "mask leaks at a tile's edge",
        "padded keys count",
        "logsumexp saved in bfloat16",
    ),
)

OPERATORS = {"RMSNorm": RMS_NORM, "cross-entropy": CROSS_ENTROPY, "attention": ATTENTION}
