from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._call import run
from backcheck.torch._operator import Gradients, constant
from backcheck.torch._product import define_product

_FACTORS = ("matrix_a", "gradient", "matrix_g")


def _fill(out: Tensor, a: Tensor, gradient: Tensor, g: Tensor, split_dim: int) -> None:
    inputs = dict(zip(_FACTORS, (a, gradient, g), strict=True))
    run("update_thor_gradient", inputs, {"split_dim": split_dim}, {"out": out})


def _fill_gradients(
    gradients: Gradients, out_grad: Tensor, a: Tensor, gradient: Tensor, g: Tensor, split_dim: int
) -> None:
    inputs = dict(zip(_FACTORS, (a, gradient, g), strict=True), out_grad=out_grad)
    outputs = {f"{name}_grad": t for name, t in zip(_FACTORS, gradients, strict=True)}
    run("update_thor_gradient_grad", inputs, {"split_dim": split_dim}, outputs)


_forward = define_product(
    "update_thor_gradient",
    _FACTORS,
    "int split_dim",
    out_shape=lambda a, gradient, *_: gradient.shape,
    fill=_fill,
    fill_gradients=_fill_gradients,
)


def update_thor_gradient(
    matrix_a: Tensor, gradient: Tensor, matrix_g: Tensor, split_dim: int = 128
) -> Tensor:
    """Block (i, j) of the result is `matrix_a[i] @ gradient(i, j) @ matrix_g[i, j]`."""
    factors = _autocast.narrowed(matrix_a, gradient, matrix_g)
    return _forward(*factors, constant("split_dim", split_dim))
