"""Sees whether floats decide a size or a branch in a reference, as in a router of experts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_TAGS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_PAST_THE_DISPATCHER = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)


@cache
def _may_branch(operation: Any) -> bool:
    return not _TAGS.isdisjoint(operation.tags)


def _is_discrete(tensor: Any) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


class Branches(TorchFunctionMode):
    def __init__(self, home_of: Callable[[Any], int]) -> None:
        super().__init__()
        self.are_found = False
        self._home_of = home_of
        self._decisions: set[int] = set()  # masks and indices that come from floats

    def _follows_floats(self, tensor: Any) -> bool:
        return not _is_discrete(tensor) or self._home_of(tensor) in self._decisions

    def follow(self, operation: Any, inputs: list[Any], outputs: list[Any]) -> None:
        if _may_branch(operation):
            is_index = operation is torch.ops.aten.index.Tensor  # only a mask decides its size
            masks = (tensor for tensor in inputs[1:] if tensor.dtype == torch.bool)
            self.are_found |= any(map(self._follows_floats, masks if is_index else inputs))
        discrete = list(filter(_is_discrete, outputs))
        if discrete and any(map(self._follows_floats, inputs)):
            self._decisions.update(map(self._home_of, discrete))

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _PAST_THE_DISPATCHER:
            self.are_found |= self._follows_floats(args[0])
        return function(*args, **(kwargs or {}))
