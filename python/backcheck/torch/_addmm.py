from collections.abc import Sequence
from typing import Any

from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._call import run
from backcheck.torch._operator import (
    Gradients,
    allocate_gradients,
    broadcast,
    constant,
    define,
    differentiate,
    named,
    only,
)
from backcheck.torch._second_derivatives import of_product, plus


def _allocate(input: Tensor, x: Tensor, y: Tensor, *_: float) -> Tensor:
    return x.new_empty([*broadcast(x.shape[:-2], y.shape[:-2]), *x.shape[-2:-1], *y.shape[-1:]])


def _fill(out: Tensor, input: Tensor, x: Tensor, y: Tensor, alpha: float, beta: float) -> None:
    run("addmm", {"x": x, "y": y, "input": input}, {"alpha": alpha, "beta": beta}, {"out": out})


def _fill_gradients(outputs: Gradients, *arguments: Any) -> None:
    input, x, y, out_grad, alpha, beta, wanted = arguments
    inputs = {"x": x, "y": y, "input": input, "out_grad": out_grad}
    gradients = named("input_grad x_grad y_grad", wanted, outputs)
    run("addmm_grad", inputs, {"alpha": alpha, "beta": beta}, gradients)


_forward = define(
    "addmm",
    "(Tensor input, Tensor x, Tensor y, float alpha, float beta) -> Tensor",
    _allocate,
    _fill,
)
_backward = define(
    "addmm_grad",
    "(Tensor input, Tensor x, Tensor y, Tensor out_grad, float alpha, float beta, bool[] wanted)"
    " -> (Tensor, Tensor, Tensor)",
    lambda *arguments: allocate_gradients(arguments[:3], wanted=arguments[-1]),
    _fill_gradients,
)


def _first(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Any:
    return _backward(*arguments[:3], *cotangents, *arguments[3:], list(needed[:3]))


def _second(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Gradients:
    input, x, y, out_grad, alpha, beta, wanted = arguments
    of_input, *of_factors = only(wanted, cotangents)
    by_x, by_y, by_out_grad = of_product(
        lambda a, b: _forward(input.detach(), a, b, alpha, 0.0),
        lambda a, b, which: _backward(input, a, b, out_grad, alpha, 0.0, [False, *which])[1:],
        (x, y),
        of_factors,
        needed[1:],
    )
    if of_input is not None and beta != 0:
        by_out_grad = plus(by_out_grad, (beta * of_input).expand_as(out_grad))
    return None, by_x, by_y, by_out_grad


differentiate(_forward, _first)
differentiate(_backward, _second)


def addmm(input: Tensor, x: Tensor, y: Tensor, *, alpha: float = 1, beta: float = 1) -> Tensor:
    """`beta * input + alpha * (x @ y)`, with broadcast batches."""
    scales = float(constant("alpha", alpha)), float(constant("beta", beta))
    return _forward(*_autocast.narrowed(input, x, y), *scales)
