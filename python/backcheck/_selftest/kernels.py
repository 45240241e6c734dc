"""The form of the self-test's operators.

A fused kernel works in float32 with a backward of its own, and takes the name of its fault.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

Function: TypeAlias = Callable[..., Any]
# Yields the output, is sent the cotangent, and yields the gradients.
Steps: TypeAlias = Generator[Any, Tensor, None]


@dataclass(frozen=True)
class Operator:
    signature: str
    reference: Function
    correct: dict[str, Function]
    faults: dict[str, Function]
    order: int = field(default=1, kw_only=True)


def function_of(forward: Function, backward: Function, **others: Function) -> Function:
    methods = {"forward": forward, "backward": backward} | others
    static = {name: staticmethod(method) for name, method in methods.items()}
    return type("Kernel", (torch.autograd.Function,), static).apply  # type: ignore[attr-defined, no-any-return]


def kernel_of(steps: Callable[..., Steps]) -> Function:
    def forward(ctx: Any, *inputs: Any) -> Any:
        ctx.steps = steps(*inputs)
        return next(ctx.steps)

    def backward(ctx: Any, cotangent: Tensor) -> Any:
        gradients = ctx.steps.send(cotangent.float())
        return *gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients))

    return function_of(forward, backward)


def variants(steps: Callable[..., Steps], *names: str) -> dict[str, Function]:
    return {name: kernel_of(partial(steps, name)) for name in names}


def operator(
    signature: str, reference: Function, steps: Callable[..., Steps], *faults: str
) -> Operator:
    return Operator(signature, reference, variants(steps, "fused"), variants(steps, *faults))


def in_order(terms: Tensor) -> Tensor:
    """The sum along the first axis, one term at a time in float32."""
    return torch.from_numpy(terms.numpy().cumsum(0)[-1]) if len(terms) else terms.sum(0)
