"""The gradient of message passing in NumPy, for sums and means of added or multiplied features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import backcheck

Array = NDArray[Any]


def with_rank(array: Array, rank: int) -> Array:
    """Features broadcast from the right, and rows stay first."""
    return array.reshape(array.shape[:1] + (1,) * (rank - array.ndim) + array.shape[1:])


def summed_to(terms: Array, operand: Array) -> Array:
    """Sums over the axes along which the operand's features were stretched."""
    features = with_rank(operand, terms.ndim).shape[1:]
    axes = tuple(1 + axis for axis, size in enumerate(features) if size == 1)
    return np.asarray(terms.sum(axes)).reshape(terms.shape[:1] + operand.shape[1:])


def gradient(
    *,
    x: Array,
    y: Array,
    src_index: Array,
    dst_index: Array,
    out_grad: Array,
    dst_count: Array,
    message_op: str,
    reduce_op: str,
) -> dict[str, Array]:
    if message_op not in ("add", "mul") or reduce_op not in ("sum", "mean"):
        raise backcheck.Unsupported(f"{message_op} with {reduce_op}")
    rank = out_grad.ndim
    by_x = by_y = out_grad[dst_index]
    if reduce_op == "mean":
        by_x = by_y = by_x / with_rank(dst_count[dst_index], rank).astype(x.dtype)
    if message_op == "mul":
        by_x, by_y = by_x * with_rank(y, rank), by_y * with_rank(x[src_index], rank)
    x_grad = np.zeros_like(x)
    np.add.at(x_grad, src_index, summed_to(by_x, x))
    return {"x_grad": x_grad, "y_grad": summed_to(by_y, y)}


if __name__ == "__main__":
    result = backcheck.verify(
        "send_ue_recv_grad",
        gradient,
        dtypes=["float32", "float64"],
        where={"message_op": ["add", "mul"], "reduce_op": ["sum", "mean"]},
        cases=200,
        seed=1,
    )
    print(result)
    raise SystemExit(not result.passed)
