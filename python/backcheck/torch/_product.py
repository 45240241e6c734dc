"""Operators that are linear in each of their factors, which gives derivatives of any order."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from backcheck.torch._operator import (
    Gradients,
    Operator,
    allocate_gradients,
    define,
    differentiate,
    only,
)
from backcheck.torch._second_derivatives import of_product


def define_product(
    name: str,
    factors: Sequence[str],
    others: str,
    *,
    out_shape: Callable[..., Sequence[int]],
    fill: Callable[..., None],
    fill_gradients: Callable[..., None],
) -> Operator:
    """`others` is the schema of the arguments that follow the factors.

    `fill` takes the output and the arguments. `fill_gradients` takes the gradients, with None for
    one that is not wanted, `out_grad` and the arguments.
    """
    count = len(factors)
    tensors = ", ".join(f"Tensor {factor}" for factor in factors)

    def fill_wanted(outputs: Gradients, *arguments: Any) -> None:
        out_grad, *rest, wanted = arguments[count:]
        fill_gradients(only(wanted, outputs), out_grad, *arguments[:count], *rest)

    forward = define(
        name,
        f"({tensors}, {others}) -> Tensor",
        lambda *arguments: arguments[0].new_empty(out_shape(*arguments)),
        fill,
    )
    gradients = ", ".join(["Tensor"] * count)
    backward = define(
        f"{name}_grad",
        f"({tensors}, Tensor out_grad, {others}, bool[] wanted) -> ({gradients})",
        lambda *arguments: allocate_gradients(arguments[:count], wanted=arguments[-1]),
        fill_wanted,
    )

    def first(needed: Sequence[bool], cotangents: Sequence[Tensor], *arguments: Any) -> Any:
        return backward(*arguments[:count], *cotangents, *arguments[count:], list(needed[:count]))

    def second(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Gradients:
        out_grad, *rest, wanted = arguments[count:]
        return of_product(
            lambda *swapped: forward(*swapped, *rest),
            lambda *swapped: backward(*swapped[:count], out_grad, *rest, swapped[count]),
            arguments[:count],
            only(wanted, cotangents),
            needed,
        )

    differentiate(forward, first)
    differentiate(backward, second)
    return forward
