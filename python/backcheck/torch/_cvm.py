from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._call import run
from backcheck.torch._operator import Gradients, constant, define, differentiate
from backcheck.torch._second_derivatives import refused

_REST = "Tensor cvm, bool use_cvm, Tensor? lod"


def _widened(rows: Tensor, columns: int) -> Tensor:
    widths = [torch.sym_max(width + columns, 0) for width in rows.shape[1:]]
    return rows.new_empty([*rows.shape[:1], *widths])


def _fill(out: Tensor, x: Tensor, cvm: Tensor, use_cvm: bool, lod: Tensor | None) -> None:
    run("cvm", {"x": x}, {"use_cvm": int(use_cvm)}, {"out": out})


def _fill_gradient(
    x_grad: Tensor, out_grad: Tensor, cvm: Tensor, use_cvm: bool, lod: Tensor | None
) -> None:
    inputs = {"out_grad": out_grad, "cvm": cvm, "lod": lod}
    run("cvm_grad", inputs, {"use_cvm": int(use_cvm)}, {"x_grad": x_grad})


_forward = define(
    "cvm",
    f"(Tensor x, {_REST}) -> Tensor",
    lambda x, cvm, use_cvm, lod: _widened(x, 0 if use_cvm else -2),
    _fill,
)
_backward = define(
    "cvm_grad",
    f"(Tensor out_grad, {_REST}) -> Tensor",
    lambda out_grad, cvm, use_cvm, lod: _widened(out_grad, 0 if use_cvm else 2),
    _fill_gradient,
)


def _first(needed: Sequence[bool], cotangents: Gradients, x: Tensor, *rest: Any) -> Gradients:
    return [_backward(*cotangents, *rest)]


differentiate(_forward, _first)
differentiate(_backward, refused("cvm"))


def cvm(x: Tensor, cvm: Tensor, use_cvm: bool = True, lod: Tensor | None = None) -> Tensor:
    """Takes logarithms of the counts in columns 0 and 1 of `x`, or drops them.

    Only the backward reads `cvm` and `lod`. It puts `cvm`'s counts in those columns of `x`'s
    gradient, which are no derivative. On a GPU a bad `lod` fails an assertion on the device.
    """
    return _forward(*_autocast.in_float32(x, cvm), constant("use_cvm", use_cvm), lod)
