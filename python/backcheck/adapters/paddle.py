"""Paddle: paddle.geometric and addmm. Its sparse products have no kernels for the CPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle import Tensor

from backcheck._errors import Unsupported
from backcheck.adapters import _messages
from backcheck.adapters._special_values import require_finite, require_finite_beside_zero

_DECLARED = {"framework": "paddle"}
DECLARATIONS = dict.fromkeys(
    ("send_ue_recv", "send_ue_recv_grad", "addmm", "addmm_grad"), _DECLARED
)


def _require_kernel(x: Tensor) -> None:
    if x.place.is_cpu_place() and x.dtype in (paddle.float16, paddle.bfloat16):
        raise Unsupported("it has no 16-bit kernel for the CPU")


def _gradients(
    forward: Callable[..., Tensor], out_grad: Tensor, **inputs: Any
) -> dict[str, Tensor]:
    leaves = {name: t.detach() for name, t in inputs.items() if t is not None}
    for leaf in leaves.values():
        leaf.stop_gradient = False
    found = paddle.grad(forward(**inputs | leaves), list(leaves.values()), out_grad)
    return {f"{name}_grad": gradient for name, gradient in zip(leaves, found, strict=True)}


def _send(
    x: Tensor,
    y: Tensor | None,
    *,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str,
    reduce_op: str,
    out_size: int | None,
    **_: Any,
) -> Tensor:
    _require_kernel(x)
    if out_size == 0 and x.shape[0] > 0:
        raise Unsupported("it takes an out_size of 0 for none")
    if y is None and (0 in x.shape or 0 in src_index.shape):
        raise Unsupported("with an empty operand its copy has the wrong shape")
    if message_op == "div":
        raise Unsupported("its div multiplies by 1 / (y + 1e-12)")
    if reduce_op in _messages.SELECTING:
        require_finite("under min and max, NaN depends on the edges' order", x, y)
    if y is None:
        return paddle.geometric.send_u_recv(x, src_index, dst_index, reduce_op, out_size)
    out = paddle.geometric.send_ue_recv(x, y, src_index, dst_index, message_op, reduce_op, out_size)
    return out.reshape(out.shape[:1]) if x.ndim == y.ndim == 1 else out


def send_ue_recv(**arguments: Any) -> dict[str, Tensor]:
    out = _send(**arguments)
    counts = np.bincount(arguments["dst_index"].numpy(), minlength=out.shape[0])
    return {"out": out, "dst_count": paddle.to_tensor(counts.astype(np.int32))}


def send_ue_recv_grad(
    *, x: Tensor, y: Tensor | None, out_grad: Tensor, **rest: Any
) -> dict[str, Tensor]:
    _require_kernel(x)
    _messages.require_gradient(x, rest["reduce_op"], rest["ties"], "all")
    _messages.require_plain_losers(x, y, out_grad, rest)
    is_stretched = math.prod(x.shape[1:]) != math.prod(out_grad.shape[1:])
    if is_stretched and x.shape[0] != out_grad.shape[0]:
        raise Unsupported("it writes outside the gradient of a stretched x if out_size is not N")
    return _gradients(partial(_send, **rest), out_grad, x=x, y=y)


def addmm(*, input: Tensor, x: Tensor, y: Tensor, alpha: float, beta: float) -> Tensor:
    _require_kernel(x)
    if x.ndim > 2 or y.ndim > 2:
        raise Unsupported("its addmm takes no batch")
    if x.dtype == paddle.float64 and any(float(np.float32(s)) != s for s in (alpha, beta)):
        raise Unsupported("it rounds alpha and beta to float32")
    if alpha == 0:
        require_finite_beside_zero(x, y)
    if beta == 0 and x.shape[1] == 0:
        require_finite_beside_zero(input)
    matrix = input.reshape([1] * (2 - input.ndim) + list(input.shape))
    return paddle.addmm(matrix, x, y, beta=beta, alpha=alpha)


def addmm_grad(
    *, out_grad: Tensor, alpha: float, beta: float, **inputs: Tensor
) -> dict[str, Tensor]:
    _require_kernel(out_grad)
    if alpha == 0 or beta == 0:
        require_finite_beside_zero(out_grad, *inputs.values())
    return _gradients(partial(addmm, alpha=alpha, beta=beta), out_grad, **inputs)
