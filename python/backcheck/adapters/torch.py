"""PyTorch: index_add and scatter_reduce, torch.sparse, and addmm."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from backcheck._errors import Unsupported
from backcheck._sparse import Sparse
from backcheck.adapters import _messages
from backcheck.adapters._special_values import require_finite, require_finite_beside_zero

_PLAIN = {"framework": "torch"}
_UNFUSED = _PLAIN | {"arithmetic": "rounded_intermediates, accumulator=storage"}
_MOST_DENSE = 2**24
_MOST_COLUMN_TILES = 65_535

DECLARATIONS: dict[str, dict[str, Any]] = {
    "send_ue_recv": _UNFUSED,
    "send_ue_recv_grad": _UNFUSED,
    "matmul_coo_dense": _UNFUSED,
    "matmul_coo_dense_grad": _UNFUSED,
    "matmul_csr_dense": _UNFUSED,
    "matmul_csr_dense_grad": _UNFUSED,
    "addmm": _PLAIN,
    "addmm_grad": _UNFUSED,
}
# cuBLAS may round the product, and the parts of a split sum, before it adds them.
DECLARATIONS_ON_A_GPU = {"addmm": _UNFUSED}


@contextmanager
def _where_implemented() -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise Unsupported(str(error).splitlines()[0]) from None


def gradients(forward: Callable[..., Tensor], out_grad: Tensor, **inputs: Any) -> dict[str, Tensor]:
    """By autograd, for the inputs that are present."""
    leaves = {name: t.detach().requires_grad_() for name, t in inputs.items() if t is not None}
    with torch.enable_grad(), _where_implemented():
        out = forward(**inputs | leaves)
        found = torch.autograd.grad(out, list(leaves.values()), out_grad, materialize_grads=True)
    return {f"{name}_grad": gradient for name, gradient in zip(leaves, found, strict=True)}


def require_countable(x: Tensor, dst_index: Tensor, reduce_op: str) -> None:
    is_counted = reduce_op == "mean" and x.is_cuda and x.element_size() == 2 and len(dst_index)
    if is_counted and dst_index.bincount().max() > 2 / torch.finfo(x.dtype).eps:
        raise Unsupported("it counts a mean's messages in 16 bits")


def _scatter(
    x: Tensor,
    y: Tensor | None,
    *,
    start: float,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str,
    reduce_op: str,
    out_size: int | None,
    **_: Any,
) -> Tensor:
    messages = _messages.message(message_op, x.index_select(0, src_index), y)
    out = messages.new_zeros(len(x) if out_size is None else out_size, *messages.shape[1:])
    if reduce_op == "sum":
        return out.index_add(0, dst_index, messages)
    if reduce_op == "mean" and not x.is_floating_point():
        raise Unsupported("its integer mean rounds down")
    require_countable(x, dst_index, reduce_op)
    index = dst_index.long().view(-1, *[1] * (out.ndim - 1)).expand_as(messages)
    reduce = {"mean": "mean", "min": "amin", "max": "amax"}[reduce_op]
    return (out + start).scatter_reduce(0, index, messages, reduce, include_self=False)


def send_ue_recv(**arguments: Any) -> dict[str, Tensor]:
    out = _scatter(start=0, **arguments)
    return {"out": out, "dst_count": arguments["dst_index"].bincount(minlength=len(out)).int()}


def send_ue_recv_grad(
    *, x: Tensor, y: Tensor | None, out_grad: Tensor, start: float = math.nan, **rest: Any
) -> dict[str, Tensor]:
    """A `start` of 0, as most code has it, is counted among the ties."""
    _messages.require_gradient(x, rest["reduce_op"], rest["ties"], "split")
    _messages.require_plain_losers(x, y, out_grad, rest)
    return gradients(partial(_scatter, start=start, **rest), out_grad, x=x, y=y)


def _positions(x: Sparse) -> Tensor:
    """The rows and columns, with a batch laid along the diagonal of one matrix."""
    assert x.shape
    rows, cols = x.shape[-2:]
    if x.indices is None:
        row = torch.repeat_interleave(x.row_offsets.diff().long())
        return torch.stack([row, x.col_indices + row // max(rows, 1) * cols])
    member = x.indices[0].long() if len(x.shape) == 3 else 0
    return torch.stack([x.indices[-2] + member * rows, x.indices[-1] + member * cols]).long()


def _product(pattern: Sparse, x: Tensor, y: Tensor) -> Tensor:
    assert pattern.shape
    *batch, rows, cols = pattern.shape
    members, width = math.prod(batch), y.shape[-1]
    size = (members * rows, members * cols)
    matrix = torch.sparse_coo_tensor(_positions(pattern), x, size, check_invariants=True)
    if pattern.indices is None:
        # Its CSR must be sorted and have no repeats.
        matrix = matrix.coalesce().to_sparse_csr()
    stacked = y.expand(*batch, cols, width).reshape(size[1], width)
    with _where_implemented():
        return torch.sparse.mm(matrix, stacked).reshape(*batch, rows, width)


def _require_sound_on_gpu(x: Sparse, *dense: Tensor) -> None:
    if x.values.is_cuda and x.indices is not None:
        require_finite("its COO product multiplies a row that no entry names by 0", *dense)
    tile = 16 if x.indices is not None else 64 if x.values.element_size() == 8 else 128
    if x.values.is_cuda and dense[0].shape[-1] > _MOST_COLUMN_TILES * tile:
        raise Unsupported(f"its product is wrong past 65,535 tiles of {tile} dense columns")


def matmul_coo_dense(*, x: Sparse, y: Tensor) -> Tensor:
    _require_sound_on_gpu(x, y)
    return _product(x, x.values, y)


def matmul_coo_dense_grad(*, x: Sparse, y: Tensor, out_grad: Tensor) -> dict[str, Tensor]:
    assert x.shape
    _require_sound_on_gpu(x, y, out_grad)
    if x.indices is None and y.element_size() == 2:
        raise Unsupported("its CSR gradient has no 16-bit kernel")
    if x.indices is not None and math.prod(x.shape) * math.prod(x.shape[:-2]) > _MOST_DENSE:
        raise Unsupported("it forms a COO matrix's gradient densely, which would fill the memory")
    return gradients(partial(_product, x), out_grad, x=x.values, y=y)


matmul_csr_dense = matmul_coo_dense
matmul_csr_dense_grad = matmul_coo_dense_grad


def _require_finite_bfloat16(*factors: Tensor) -> None:
    if factors[0].dtype == torch.bfloat16 and factors[0].is_cpu:
        require_finite("on some processors bfloat16 turns infinity into NaN", *factors)


def addmm(*, input: Tensor, x: Tensor, y: Tensor, alpha: float, beta: float) -> Tensor:
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    if alpha == 0 and batch and x.dtype == torch.bfloat16 and x.is_cpu:
        raise Unsupported("on some processors a bfloat16 batch with an alpha of 0 is never written")
    if alpha == 0 and (batch or x.element_size() == 2 or x.is_cuda):
        require_finite_beside_zero(x, y)
    if x.shape[-1] == 0 and x.element_size() == 2 and x.new_tensor(beta).item() != beta:
        raise Unsupported("with an empty product it rounds beta to 16 bits")
    _require_finite_bfloat16(x, y)
    if not batch:
        return torch.addmm(input, x, y, alpha=alpha, beta=beta)
    shape = (x.shape[-2], y.shape[-1])
    members = (
        t.expand(*batch, *sides).reshape(math.prod(batch), *sides)
        for t, sides in ((input, shape), (x, x.shape[-2:]), (y, y.shape[-2:]))
    )
    return torch.baddbmm(*members, alpha=alpha, beta=beta).reshape(*batch, *shape)


def addmm_grad(
    *, out_grad: Tensor, alpha: float, beta: float, **inputs: Tensor
) -> dict[str, Tensor]:
    if alpha == 0 or beta == 0:
        require_finite_beside_zero(out_grad, *inputs.values())
    _require_finite_bfloat16(out_grad)
    return gradients(partial(addmm, alpha=alpha, beta=beta), out_grad, **inputs)
