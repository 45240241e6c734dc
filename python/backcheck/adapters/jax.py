"""JAX: the segment reductions of jax.ops."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from backcheck._errors import Unsupported
from backcheck._frameworks import Array
from backcheck.adapters import _messages

_DECLARED = {
    "framework": "jax",
    "arithmetic": "rounded_intermediates, accumulator=storage, flush_to_zero",
}
DECLARATIONS = {"send_ue_recv": _DECLARED, "send_ue_recv_grad": _DECLARED}


def _segments(
    x: Array,
    y: Array,
    *,
    src_index: Array,
    dst_index: Array,
    message_op: str,
    reduce_op: str,
    out_size: int | None,
    **_: Any,
) -> tuple[Array, Array]:
    if reduce_op == "mean" and _messages.is_integer(x):
        raise Unsupported("it has no mean of integers")
    rows = len(x) if out_size is None else out_size
    messages = _messages.message(message_op, x[src_index] if len(x) else x[:0], y)
    reduce = {"min": jax.ops.segment_min, "max": jax.ops.segment_max}
    out = reduce.get(reduce_op, jax.ops.segment_sum)(messages, dst_index, rows)
    count = jax.ops.segment_sum(jnp.ones(len(dst_index), jnp.int32), dst_index, rows)
    counts = count.reshape(rows, *[1] * (out.ndim - 1))
    if reduce_op == "mean":
        wide = jnp.promote_types(out.dtype, jnp.float32)
        out = (out.astype(wide) / jnp.maximum(counts, 1).astype(wide)).astype(out.dtype)
    # An empty segment holds the reduction's start value.
    return jnp.where(counts > 0, out, 0), count


def send_ue_recv(*, x: Array, y: Array, **rest: Any) -> tuple[Array, Array]:
    _messages.require_unflushed_winners(x, y, rest)
    return _segments(x, y, **rest)


def send_ue_recv_grad(*, x: Array, y: Array, out_grad: Array, **rest: Any) -> tuple[Array, Array]:
    _messages.require_gradient(x, rest["reduce_op"], rest["ties"], "split")
    _messages.require_unflushed_winners(x, y, rest)
    _messages.require_plain_losers(x, y, out_grad, rest)
    x_grad, y_grad = jax.vjp(partial(_segments, **rest), x, y, has_aux=True)[1](out_grad)
    return x_grad, y_grad
