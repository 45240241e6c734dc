"""A native kernel as a PyTorch operator.

A plain eager call goes straight to the kernel, since PyTorch's dispatcher and an operator in Python
cost several times what a small kernel does. Anything that traces or transforms a call gets the
operator. Compiled code has its backward already, so it calls a twin that skips autograd.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from backcheck._native import kernels
from backcheck.torch._arguments import refuse_tangent, require_dense_on_one_device

Gradients: TypeAlias = Sequence[Tensor | None]

_route_of, _DIRECT, _AUTOGRAD = kernels.route_of, kernels.DIRECT, kernels.AUTOGRAD
_is_compiling = torch.compiler.is_compiling
_library = torch.library.Library("backcheck", "FRAGMENT")


def _define(name: str, schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    _library.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
    for device in ("CPU", "CUDA"):
        _library.impl(name, kernel, device)
    torch.library.register_fake(f"backcheck::{name}", fake, lib=_library)
    return getattr(torch.ops.backcheck, name).default


class Operator:
    """`fake` must not raise for wrong shapes, which `kernel` refuses with better words."""

    def __init__(
        self, name: str, schema: str, kernel: Callable[..., Any], fake: Callable[..., Any]
    ) -> None:
        self.name, self.kernel = name, kernel
        self.names = re.findall(r"(\w+)[,)]", schema.split("->")[0])
        self.definition = _define(name, schema, kernel, fake)
        self._twin = _define(f"{name}_compiled", schema, kernel, fake)
        _library.impl(f"{name}_compiled", torch.library.fallthrough_kernel, "Autograd")
        self.with_autograd: Callable[..., Any] = self.definition
        self.with_transforms: Callable[..., Any] = self.definition

    def register_autograd(self, save: Callable[..., None], formula: Callable[..., Any]) -> None:
        def forward(ctx: Any, *arguments: Any) -> Any:
            output = self._below_autograd(*arguments)
            save(ctx, arguments, output)
            return output

        methods = {"forward": staticmethod(forward), "backward": staticmethod(formula)}
        function: Any = type(self.name, (torch.autograd.Function,), methods)

        def apply(*arguments: Any) -> Any:
            if torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments):
                return function.apply(*arguments)
            return self._below_autograd(*arguments)

        _library.impl(self.name, apply, "Autograd")

    def _below_autograd(self, *arguments: Any) -> Any:
        # A graph that is exported or traced in another way may yet be differentiated.
        if torch._guards.CompileContext.try_get() is not None:
            return self._twin(*arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return self.definition(*arguments)

    def __call__(self, *arguments: Any) -> Any:
        if not _is_compiling():
            route = _route_of(arguments)
            if route == _AUTOGRAD:
                return self.with_autograd(*arguments)
            if route == _DIRECT:
                return self.kernel(*arguments)
        return self.dispatch(*arguments)

    def dispatch(self, *arguments: Any) -> Any:
        pairs = zip(self.names, arguments, strict=True)
        tensors = {name: item for name, item in pairs if isinstance(item, Tensor)}
        require_dense_on_one_device(tensors)
        if _is_compiling():
            for name, tensor in tensors.items():
                refuse_tangent(name, tensor)
        elif torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return self.with_transforms(*arguments)
        return self.definition(*arguments)


def only(wanted: Sequence[bool], tensors: Gradients) -> list[Tensor | None]:
    return [t if is_wanted else None for t, is_wanted in zip(tensors, wanted, strict=True)]


def plus(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a + b


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)
