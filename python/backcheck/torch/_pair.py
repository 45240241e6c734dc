"""A kernel and its gradient as a pair of operators, with autograd.

    forward(*operands, *others) -> out, or a tuple whose first alone has a gradient
    backward(*operands, out_grad, *others, *results, wanted) -> each operand's gradient

`results` is what the backward needs of the forward's outputs.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from backcheck._native import kernels
from backcheck.torch._operator import Gradients, Operator, as_tuple, only, plus
from backcheck.torch._transforms import transformable

# Takes which of the operands and out_grad need a gradient, the cotangents of the operands'
# gradients, and the backward's arguments. Returns those gradients, or None if it has no formula.
SecondDerivative: TypeAlias = Callable[..., Gradients | None]

_keep, _kept = kernels.keep, kernels.kept


def _stand_ins(operands: Sequence[Any], like: Tensor) -> list[Any]:
    """An operator takes no shape in place of a tensor, so it gets one element, expanded."""
    return [like.new_empty(()).expand(t) if isinstance(t, tuple) else t for t in operands]


def _returned(outputs: Gradients) -> Any:
    """A schema has no tuple of one."""
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


class Pair:
    """`operands`, `others`, `returns` and `results` are parts of schemas.

    `reads(wanted, *others)` says which operands the backward reads. Only the shapes of the rest are
    saved. `pick(output, *arguments)` gives `results`.
    """

    def __init__(
        self,
        name: str,
        operands: Sequence[str],
        others: str,
        *,
        fake: Callable[..., Any],
        reads: Callable[..., Sequence[bool]],
        second: SecondDerivative | None = None,
        returns: str = "Tensor",
        results: str = "",
        pick: Callable[..., Sequence[Any]] | None = None,
    ) -> None:
        self._count, self._reads, self._pick = len(operands), reads, pick
        self._second_derivative = second
        self._gradient_kernel = getattr(kernels, f"{name}_grad")
        tensors = ", ".join(operands)
        self.forward = Operator(
            name, f"({tensors}, {others}) -> {returns}", getattr(kernels, name), fake
        )
        self._arity = len(self.forward.names)
        self.backward = Operator(
            f"{name}_grad",
            f"({tensors}, Tensor out_grad, {others}, {results and results + ', '}bool[] wanted)"
            f" -> ({', '.join(['Tensor'] * self._count)})",
            self._run_backward,
            self._fake_backward,
        )
        self.forward.with_autograd = self._eager_apply()
        for op, save, formula, tangents in (
            (self.forward, self._save, self._first, self._out_tangent),
            (self.backward, self._save_whole, self._second, self._gradient_tangents),
        ):
            op.register_autograd(save, formula)
            op.with_transforms = transformable(op, save, formula, tangents)

    def _eager_apply(self) -> Callable[..., Any]:
        count = self._count
        forward = partial(
            kernels.eager_forward, self.forward.kernel, count, self._reads, self._pick
        )
        kernel, dispatched = self._gradient_kernel, self._gradients

        # Compiled autograd warns of a partial.
        def backward(ctx: Any, out_grad: Tensor | None) -> Any:
            return kernels.eager_backward(kernel, count, dispatched, ctx, out_grad)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(self.forward.name, (torch.autograd.Function,), methods)
        # Function.apply itself only looks for transforms, as the route has.
        base: Any = super(torch.autograd.Function, function)
        return partial(kernels.apply_eagerly, base.apply)

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        if self._pick is not None:
            ctx.mark_non_differentiable(*[t for t in output[1:] if t is not None])
        kernels.save(self._count, self._reads, self._pick, ctx, tuple(inputs), output)

    def _gradients(self, *arguments: Any) -> Gradients:
        """As the gradient's kernel, through its operator."""
        count, wanted = self._count, list(arguments[-1])
        operands = _stand_ins(arguments[:count], arguments[count])
        return as_tuple(self.backward(*operands, *arguments[count:-1], wanted))

    def _first(self, ctx: Any, out_grad: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
        count = self._count
        if out_grad is None:
            return (None,) * self._arity
        kept = _kept(ctx)
        wanted = ctx.needs_input_grad[:count]
        found = self._gradients(*kept[:count], out_grad, *kept[count:], wanted)
        return (*found, *(None,) * (self._arity - count))

    def _run_backward(self, *arguments: Any) -> Any:
        count = self._count
        is_read = self._reads(arguments[-1], *arguments[count + 1 : self._arity + 1])
        pairs = zip(arguments, is_read, strict=False)
        operands = [t if read or t is None else t.shape for t, read in pairs]
        return _returned(self._gradient_kernel(*operands, *arguments[count:]))

    def _fake_backward(self, *arguments: Any) -> Any:
        pairs = zip(arguments, arguments[-1], strict=False)
        return _returned([t.new_empty(t.shape) if is_wanted else None for t, is_wanted in pairs])

    @staticmethod
    def _save_whole(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        _keep(ctx, inputs, ())

    def _differentiate(self, what: str, needed: Sequence[bool], *arguments: Any) -> Gradients:
        found = self._second_derivative(needed, *arguments) if self._second_derivative else None
        if found is None:
            raise NotImplementedError(f"backcheck.torch has no {what} of this {self.forward.name}")
        return only(needed, found)

    def _second(self, ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        arguments = _kept(ctx)
        needed = ctx.needs_input_grad[: self._count + 1]
        weights = only(arguments[-1], cotangents)
        found = self._differentiate("second derivative", needed, weights, *arguments)
        return (*found, *(None,) * (len(arguments) - len(found)))

    def _out_tangent(self, inputs: Sequence[Any], output: Any, tangents: Gradients) -> Any:
        """The backward is linear in out_grad, so its own gradient by that is the tangent."""
        count, (out, *rest) = self._count, as_tuple(output)
        results = self._pick(output, *inputs) if self._pick else ()
        wanted = [t is not None for t in tangents[:count]]
        arguments = (*inputs[:count], out.detach(), *inputs[count:], *results, wanted)
        needed = [False] * count + [True]
        found = self._differentiate("forward mode", needed, tangents[:count], *arguments)[-1]
        tangent = torch.zeros_like(out) if found is None else found
        return (tangent, *[None] * len(rest)) if rest else tangent

    def _gradient_tangents(self, inputs: Sequence[Any], output: Any, tangents: Gradients) -> Any:
        """By the operands the gradients' Jacobian is a Hessian, which is its own transpose."""
        count, wanted = self._count, inputs[-1]
        found = self._differentiate("forward mode", [*wanted, False], tangents[:count], *inputs)
        if tangents[count] is not None:
            linear = as_tuple(self.backward(*inputs[:count], tangents[count], *inputs[count + 1 :]))
            found = list(map(plus, found, linear))
        pairs = zip(found, as_tuple(output), strict=False)
        return _returned(
            [torch.zeros_like(like) if t is None and like is not None else t for t, like in pairs]
        )
