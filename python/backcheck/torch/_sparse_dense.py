"""Sparse times dense, and its mirror, the masked product."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from backcheck._sparse import Sparse
from backcheck.torch import _autocast
from backcheck.torch._call import Tensors, run
from backcheck.torch._operator import Gradients, Operator
from backcheck.torch._patterns import Pattern, as_sparse, parts, pattern_of, schema
from backcheck.torch._plans import pattern_plan
from backcheck.torch._product import define_product


def _launch(op: str, values: Tensors, name: str, rest: Sequence[Any], outputs: Tensors) -> None:
    pattern = Pattern(*rest)
    inputs = {**values, **pattern.tensors(name)}
    run(op, inputs, pattern.attributes(name), outputs, pattern_plan(name, pattern))


def _define_sparse_dense(op: str) -> Operator:
    def fill(out: Tensor, x: Tensor, y: Tensor, *pattern: Any) -> None:
        _launch(op, {"x.values": x, "y": y}, "x", pattern, {"out": out})

    def fill_gradients(
        gradients: Gradients, out_grad: Tensor, x: Tensor, y: Tensor, *pattern: Any
    ) -> None:
        outputs = {"x_grad.values": gradients[0], "y_grad": gradients[1]}
        _launch(f"{op}_grad", {"x.values": x, "y": y, "out_grad": out_grad}, "x", pattern, outputs)

    return define_product(
        op,
        ("x_values", "y"),
        schema("x"),
        out_shape=lambda x, y, *pattern: [*Pattern(*pattern).shape[:-1], *y.shape[-1:]],
        fill=fill,
        fill_gradients=fill_gradients,
    )


def _fill_masked(out: Tensor, x: Tensor, y: Tensor, *mask: Any) -> None:
    _launch("masked_matmul_csr", {"x": x, "y": y}, "mask", mask, {"out.values": out})


def _fill_masked_gradients(
    gradients: Gradients, out_grad: Tensor, x: Tensor, y: Tensor, *mask: Any
) -> None:
    values = {"x": x, "y": y, "out_grad.values": out_grad}
    outputs = {"x_grad": gradients[0], "y_grad": gradients[1]}
    _launch("masked_matmul_csr_grad", values, "out_grad", mask, outputs)


_csr_dense = _define_sparse_dense("matmul_csr_dense")
_coo_dense = _define_sparse_dense("matmul_coo_dense")
_masked = define_product(
    "masked_matmul_csr",
    ("x", "y"),
    schema("mask"),
    out_shape=lambda x, y, *mask: Pattern(*mask).indices.shape[-1:],
    fill=_fill_masked,
    fill_gradients=_fill_masked_gradients,
)


def matmul_csr_dense(x: Sparse | Tensor, y: Tensor) -> Tensor:
    """CSR `x` times dense `y`. With no plan, a bad index on a GPU fails an assertion there."""
    values, pattern = parts("x", x, "csr")
    return _csr_dense(*_autocast.narrowed(values, y), *pattern)


def matmul_coo_dense(x: Sparse | Tensor, y: Tensor) -> Tensor:
    """COO `x` times dense `y`. With no plan, a bad index on a GPU fails an assertion there."""
    values, pattern = parts("x", x, "coo")
    return _coo_dense(*_autocast.narrowed(values, y), *pattern)


def masked_matmul_csr(x: Tensor, y: Tensor, mask: Sparse | Tensor) -> Sparse:
    """Dense `x` times dense `y` at the entries of `mask`, whose indices and plan the result shares.

    With no plan, a bad index on a GPU fails an assertion there.
    """
    pattern = pattern_of("mask", as_sparse("mask", mask), "csr")
    return pattern.holding(_masked(*_autocast.narrowed(x, y), *pattern))
