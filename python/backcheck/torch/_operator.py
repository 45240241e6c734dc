"""How a kernel and its gradient become a pair of PyTorch operators."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from backcheck.torch._call import device_of

Gradients: TypeAlias = Sequence[Tensor | None]
# Takes which operands need a gradient, the outputs' cotangents, and the operator's arguments.
Formula: TypeAlias = Callable[..., Gradients]


def _refuse_tangent(name: str, tensor: Tensor) -> None:
    """It would be dropped, and read as 0."""
    if forward_ad.unpack_dual(tensor).tangent is not None:
        raise NotImplementedError(f"{name}: backcheck.torch has no forward-mode derivatives")


def constant(name: str, value: Any) -> Any:
    """An attribute, which has no gradient. A tensor that needs none gives its one value."""
    if not isinstance(value, Tensor):
        return value
    _refuse_tangent(name, value)
    if value.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name}: expected a constant, got a tensor that requires a gradient, and {name} has"
            " none; detach it, or to learn a scale, multiply an operand by it"
        )
    if value.numel() != 1:
        raise ValueError(f"{name}: expected one value, got a tensor of shape {list(value.shape)}")
    return value.item()


class Operator:
    """A custom operator, behind checks of what PyTorch would let pass with a wrong result."""

    def __init__(
        self, name: str, schema: str, run: Callable[..., Any], fake: Callable[..., Any]
    ) -> None:
        self.definition = torch.library.custom_op(
            f"backcheck::{name}", run, mutates_args=(), schema=schema
        )
        self.definition.register_fake(fake)
        self._names = re.findall(r"(\w+)[,)]", schema.split("->")[0])

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(self._names, arguments, strict=True)
        tensors = {name: item for name, item in pairs if isinstance(item, Tensor)}
        for name, tensor in tensors.items():
            if tensor.layout != torch.strided:
                raise ValueError(f"{name}: expected a dense tensor, got {tensor.layout}")
            _refuse_tangent(name, tensor)
        # One meta tensor would send the whole call to `fake`, which fills nothing.
        device_of(tensors)
        return self.definition(*arguments)


def define(
    name: str, schema: str, allocate: Callable[..., Any], fill: Callable[..., None]
) -> Operator:
    """`allocate` must not raise for wrong shapes, which `fill` refuses with better words."""

    def run(*arguments: Any) -> Any:
        outputs = allocate(*arguments)
        fill(outputs, *arguments)
        return outputs

    return Operator(name, schema, run, fake=allocate)


def differentiate(
    op: Operator, formula: Formula, results: Callable[..., Gradients] = lambda *_: ()
) -> None:
    """`results` picks from the output and the arguments what else `formula` is to be given."""

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        kept = [*inputs, *results(output, *inputs)]
        ctx.others = [None if isinstance(item, Tensor) else item for item in kept]
        ctx.save_for_backward(*(item if isinstance(item, Tensor) else None for item in kept))

    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        kept = [other if tensor is None else tensor for tensor, other in pairs]
        needed = ctx.needs_input_grad
        found = [*formula(needed, cotangents, *kept), *[None] * len(needed)]
        return tuple(found[i] if is_needed else None for i, is_needed in enumerate(needed))

    op.definition.register_autograd(backward, setup_context=save)


def allocate_gradients(operands: Gradients, wanted: Sequence[bool]) -> tuple[Tensor, ...]:
    """An operator returns no None, so an empty tensor stands for a gradient that is not wanted."""
    first: Tensor = operands[0]
    return tuple(
        first.new_empty(operand.shape if is_wanted and operand is not None else (0,))
        for operand, is_wanted in zip(operands, wanted, strict=True)
    )


def only(wanted: Sequence[bool], tensors: Gradients) -> list[Tensor | None]:
    return [t if is_wanted else None for t, is_wanted in zip(tensors, wanted, strict=True)]


def named(names: str, wanted: Sequence[bool], outputs: Gradients) -> dict[str, Tensor | None]:
    return dict(zip(names.split(), only(wanted, outputs), strict=True))


def broadcast(a: Sequence[int], b: Sequence[int]) -> list[int]:
    """Shapes that do not broadcast give some shape, and no error."""
    rank = max(len(a), len(b))
    padded = ([1] * (rank - len(shape)) + list(shape) for shape in (a, b))
    return [m if n == 1 else n for m, n in zip(*padded, strict=True)]
