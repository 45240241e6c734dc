"""MindSpore: the segment reductions, sparse times dense, and addmm. It gets copies of arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor, ops
from mindspore.ops.operations import sparse_ops

from backcheck._errors import Unsupported
from backcheck._frameworks import Array
from backcheck._sparse import Sparse
from backcheck.adapters import _messages
from backcheck.adapters._special_values import require_finite, require_finite_beside_zero

_DECLARED = {
    "framework": "numpy",
    "arithmetic": "rounded_intermediates, accumulator=storage, flush_to_zero",
}
DECLARATIONS = dict.fromkeys(
    (
        "send_ue_recv",
        "send_ue_recv_grad",
        "matmul_coo_dense",
        "matmul_coo_dense_grad",
        "matmul_csr_dense",
        "addmm",
        "addmm_grad",
    ),
    _DECLARED,
)


def _tensor(array: Array) -> Tensor | None:
    if array is None:
        return None
    if array.size == 0:
        raise Unsupported("it refuses an empty operand, or leaves its result unwritten")
    return Tensor(np.array(array, order="C"))


def _value(forward: Callable[..., Tensor], **inputs: Array) -> Array:
    return forward(**{name: _tensor(array) for name, array in inputs.items()}).asnumpy().copy()


def _gradients(
    forward: Callable[..., Tensor], out_grad: Array, **inputs: Array
) -> dict[str, Array]:
    given = {name: _tensor(array) for name, array in inputs.items() if array is not None}
    cotangent = _tensor(out_grad)

    def by_position(*tensors: Tensor) -> Tensor:
        return forward(**inputs | dict(zip(given, tensors, strict=True)))

    found = mindspore.vjp(by_position, *given.values())[1](cotangent)
    return {f"{name}_grad": g.asnumpy().copy() for name, g in zip(given, found, strict=True)}


def _counts(x: Array, *, dst_index: Array, out_size: int | None, **_: Any) -> Array:
    return np.bincount(dst_index, minlength=x.shape[0] if out_size is None else out_size)


def _segments(
    x: Tensor,
    y: Tensor | None,
    *,
    counts: Array,
    src_index: Array,
    dst_index: Array,
    message_op: str,
    reduce_op: str,
    **_: Any,
) -> Tensor:
    if reduce_op == "mean" and _messages.is_integer(x):
        raise Unsupported("it has no mean of integers")
    messages = _messages.message(message_op, ops.gather(x, _tensor(src_index), 0), y)
    reduce = {"min": ops.unsorted_segment_min, "max": ops.unsorted_segment_max}
    out = reduce.get(reduce_op, ops.unsorted_segment_sum)(messages, _tensor(dst_index), len(counts))
    by_row = counts.reshape(-1, *[1] * (out.ndim - 1))
    if reduce_op == "mean":
        wide = mindspore.float32 if out.dtype == mindspore.float16 else out.dtype
        return (out.astype(wide) / Tensor(np.maximum(by_row, 1), wide)).astype(out.dtype)
    # An empty segment holds the reduction's start value.
    return ops.where(Tensor(by_row > 0), out, ops.zeros_like(out))


def _require_ordinary_messages(x: Array, y: Array, arguments: dict[str, Any]) -> None:
    _messages.require_unflushed_winners(x, y, arguments)
    if arguments["reduce_op"] in _messages.SELECTING:
        messages = _messages.messages_on_host(x, y, arguments)
        require_finite("min and max start from the largest finite number, and drop NaN", messages)
    if arguments["message_op"] == "div" and not y.all():
        raise Unsupported("its division by 0 looks only at the dividend's sign")


def send_ue_recv(*, x: Array, y: Array, **rest: Any) -> tuple[Array, Array]:
    _require_ordinary_messages(x, y, rest)
    counts = _counts(x, **rest)
    return _value(partial(_segments, counts=counts, **rest), x=x, y=y), counts.astype(np.int32)


def send_ue_recv_grad(*, x: Array, y: Array, out_grad: Array, **rest: Any) -> dict[str, Array]:
    _messages.require_gradient(x, rest["reduce_op"], rest["ties"], "split")
    _require_ordinary_messages(x, y, rest)
    _messages.require_plain_losers(x, y, out_grad, rest)
    return _gradients(partial(_segments, counts=_counts(x, **rest), **rest), out_grad, x=x, y=y)


def _coo_product(pattern: Sparse, x: Tensor, y: Tensor) -> Tensor:
    assert pattern.shape
    if len(pattern.shape) > 2:
        raise Unsupported("its COO product takes no batch")
    return ops.SparseTensorDenseMatmul()(_tensor(pattern.indices.T), x, tuple(pattern.shape), y)


def matmul_coo_dense(*, x: Sparse, y: Array) -> Array:
    return _value(partial(_coo_product, x), x=x.values, y=y)


def matmul_coo_dense_grad(*, x: Sparse, y: Array, out_grad: Array) -> dict[str, Array]:
    return _gradients(partial(_coo_product, x), out_grad, x=x.values, y=y)


def matmul_csr_dense(*, x: Sparse, y: Array) -> Array:
    assert x.shape
    if y.dtype == np.float16:
        raise Unsupported("its CSR product has no 16-bit kernel")
    *batch, rows, _ = x.shape
    members, offsets = batch[0] if batch else 1, x.row_offsets
    # Each member has rows + 1 offsets, which restart at 0.
    starts = offsets[np.arange(members + 1) * rows]
    by_member = offsets[np.arange(members)[:, None] * rows + np.arange(rows + 1)]
    restarted = (by_member - starts[:-1, None]).ravel()
    parts = (np.array(x.shape, offsets.dtype), starts, restarted, x.col_indices, x.values)
    stacked = np.broadcast_to(y, (*batch, *y.shape[-2:]))
    return sparse_ops.SparseMatrixMatMul()(*map(_tensor, (*parts, stacked))).asnumpy().copy()


def _addmm(input: Tensor, x: Tensor, y: Tensor, *, alpha: float, beta: float) -> Tensor:
    if x.ndim > 2 or y.ndim > 2:
        raise Unsupported("its addmm takes no batch")
    if x.dtype == mindspore.float64 and any(float(np.float32(s)) != s for s in (alpha, beta)):
        raise Unsupported("it rounds alpha and beta to float32")
    return ops.addmm(input, x, y, alpha=alpha, beta=beta)


def addmm(*, alpha: float, beta: float, **inputs: Array) -> Array:
    if alpha == 0 or beta == 0:
        require_finite_beside_zero(*inputs.values())
    return _value(partial(_addmm, alpha=alpha, beta=beta), **inputs)


def addmm_grad(*, out_grad: Array, alpha: float, beta: float, **inputs: Array) -> dict[str, Array]:
    if alpha == 0 or beta == 0:
        require_finite_beside_zero(out_grad, *inputs.values())
    return _gradients(partial(_addmm, alpha=alpha, beta=beta), out_grad, **inputs)
