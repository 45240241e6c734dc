from typing import Any

import torch
from torch import Tensor

from backcheck._sparse import Sparse
from backcheck.torch import _autocast
from backcheck.torch._operator import Gradients
from backcheck.torch._pair import Pair
from backcheck.torch._patterns import Pattern, parts, schema


def _fake(x_values: Tensor, y_values: Tensor, *patterns: Any) -> Gradients:
    """Values, row offsets and indices."""
    x, entries = Pattern(*patterns[:3]), torch.library.get_ctx().new_dynamic_size()
    values = x_values.new_empty([entries])
    if x.row_offsets is None:
        return values, None, x.indices.new_empty([len(x.shape), entries])
    return values, x.indices.new_empty(x.row_offsets.shape), x.indices.new_empty([entries])


def _out_pattern(output: Gradients, x_values: Tensor, y_values: Tensor, *patterns: Any) -> Pattern:
    x, y = Pattern(*patterns[:3]), Pattern(*patterns[3:])
    shape = [*x.shape[:-1], *y.shape[-1:]]
    return Pattern(output[1], output[2], shape)


_FORWARDS = {
    form: Pair(
        f"matmul_{form}_{form}",
        ("Tensor x_values", "Tensor y_values"),
        f"{schema('x')}, {schema('y')}",
        fake=_fake,
        reads=lambda *_: (True, True),
        returns="(Tensor, Tensor, Tensor)",
        results=schema("out_grad"),
        pick=_out_pattern,
    ).forward
    for form in ("csr", "coo")
}


def _multiply(x: Sparse | Tensor, y: Sparse | Tensor, form: str) -> Sparse:
    (x_values, x_pattern), (y_values, y_pattern) = parts("x", x, form), parts("y", y, form)
    arguments = (*_autocast.in_float32(x_values, y_values), *x_pattern, *y_pattern)
    output = _FORWARDS[form](*arguments)
    return _out_pattern(output, *arguments).holding(output[0])


def matmul_csr_csr(x: Sparse | Tensor, y: Sparse | Tensor) -> Sparse:
    """CSR `x` times CSR `y`. It checks the indices, and waits for the stream to size its result."""
    return _multiply(x, y, "csr")


def matmul_coo_coo(x: Sparse | Tensor, y: Sparse | Tensor) -> Sparse:
    """COO `x` times COO `y`. It checks the indices, and waits for the stream to size its result."""
    return _multiply(x, y, "coo")
