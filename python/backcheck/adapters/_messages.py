"""What message passing needs in every library."""

import operator
from typing import Any

import numpy as np

from backcheck._errors import Unsupported
from backcheck._frameworks import Array
from backcheck.adapters._special_values import on_host, require_finite, require_normal

_COMBINE = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}

SELECTING = ("min", "max")


def aligned(x: Array, y: Array) -> tuple[Array, Array]:
    """With equal ranks: features broadcast from the right, behind the first axis."""
    rank = max(x.ndim, y.ndim)
    x, y = (a.reshape([a.shape[0], *[1] * (rank - a.ndim), *a.shape[1:]]) for a in (x, y))
    return x, y


def message(message_op: str, x_j: Array, y: Array) -> Array:
    return x_j if y is None else _COMBINE[message_op](*aligned(x_j, y))


def is_integer(array: Array) -> bool:
    return "int" in str(array.dtype).lower()


def require_gradient(x: Array, reduce_op: str, ties: str, own_ties: str) -> None:
    if is_integer(x):
        raise Unsupported("integers have no gradient")
    if reduce_op in SELECTING and ties != own_ties:
        raise Unsupported(f"its rule for ties is {own_ties}")


def messages_on_host(x: Array, y: Array, arguments: dict[str, Any]) -> Array:
    x_j = on_host(x)[on_host(arguments["src_index"])]
    with np.errstate(all="ignore"):
        return message(arguments["message_op"], x_j, None if y is None else on_host(y))


def require_unflushed_winners(x: Array, y: Array, arguments: dict[str, Any]) -> None:
    """`flush_to_zero` covers sums and products, and not what min and max compare."""
    if arguments["reduce_op"] in SELECTING:
        reason = "it flushes subnormals before min and max compare them"
        require_normal(reason, x, y, messages_on_host(x, y, arguments))


def require_plain_losers(x: Array, y: Array, out_grad: Array, arguments: dict[str, Any]) -> None:
    """Autograd multiplies a losing edge's factors by 0, where the contract selects."""
    if arguments["reduce_op"] in SELECTING:
        reason = "a losing edge gets 0 times NaN or infinity"
        require_finite(reason, x, y, out_grad, arguments["out"])
        if arguments["message_op"] == "div":
            require_finite(reason, 1 / y, message("div", x[arguments["src_index"]], y * y))
