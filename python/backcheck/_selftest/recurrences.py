"""Stepwise references, against the parallel and chunked forms that kernels take."""

from functools import partial

import torch
from torch import Tensor

from backcheck._selftest.kernels import Operator, function_of

_CHUNK = 4


def _wide(*tensors: Tensor) -> list[Tensor]:
    return [t.to(torch.promote_types(t.dtype, torch.float32)) for t in tensors]


def stepwise(a: Tensor, b: Tensor) -> Tensor:
    states = [b[:, 0]]
    for t in range(1, a.shape[1]):
        states.append(a[:, t] * states[-1] + b[:, t])
    return torch.stack(states, 1)


def parallel(a: Tensor, b: Tensor) -> Tensor:
    dtype, (a, b), step = a.dtype, _wide(a, b), 1
    while step < a.shape[1]:
        b = torch.cat([b[:, :step], a[:, step:] * b[:, :-step] + b[:, step:]], 1)
        a, step = torch.cat([a[:, :step], a[:, step:] * a[:, :-step]], 1), 2 * step
    return b.to(dtype)


def stepwise_attention(q: Tensor, k: Tensor, v: Tensor, g: Tensor) -> Tensor:
    state, outputs = q.new_zeros(q.shape[1], v.shape[1]), []
    for t in range(len(q)):
        state = g[t].exp() * state + k[t, :, None] * v[t]
        outputs.append(q[t] @ state)
    return torch.stack(outputs)


def chunked_attention(q: Tensor, k: Tensor, v: Tensor, g: Tensor, decays: bool = True) -> Tensor:
    state, outputs = _wide(q)[0].new_zeros(q.shape[1], v.shape[1]), []
    for qs, ks, vs, gs in zip(*(t.split(_CHUNK) for t in _wide(q, k, v, g)), strict=True):
        sums, steps = gs.cumsum(0)[:, None], torch.arange(len(gs))
        within = (sums - sums.T).masked_fill(steps[:, None] < steps, -torch.inf).exp()
        outputs.append((qs @ ks.T * within) @ vs + sums.exp() * qs @ state)
        state = (sums[-1].exp() if decays else 1) * state + (ks * (sums[-1] - sums).exp()).T @ vs
    return torch.cat(outputs).to(q.dtype)


def _off_by(share: float, dtype: torch.dtype, tensor: Tensor) -> Tensor:
    """The same values, whose gradient is too large in this type."""
    factor = 1 + share * (tensor.dtype == dtype)
    return function_of(lambda _, x: x.clone(), lambda _, g: g * factor)(tensor)


OPERATORS = {
    "linear recurrence": Operator(
        "a: [B, T] in [0, 1], b: [B, T], T <= 100",
        stepwise,
        {"a parallel scan": parallel},
        {
            "the gates' gradient off in float32": lambda a, b: parallel(
                _off_by(0.001, torch.float32, a), b
            ),
            "the gates' gradient off in bfloat16": lambda a, b: parallel(
                _off_by(0.05, torch.bfloat16, a), b
            ),
        },
    ),
    "gated linear attention": Operator(
        "q: [T, K], k: [T, K], v: [T, V], g: [T] in [-4, 0], 1 <= T <= 24",
        stepwise_attention,
        {"in chunks": chunked_attention},
        {
            "no decay between chunks": partial(chunked_attention, decays=False),
            "queries rounded to float16": lambda q, *rest: chunked_attention(
                q.half().to(q.dtype), *rest
            ),
            "the values' gradient off in bfloat16": lambda q, k, v, g: chunked_attention(
                q, k, _off_by(0.02, torch.bfloat16, v), g
            ),
        },
    ),
}
