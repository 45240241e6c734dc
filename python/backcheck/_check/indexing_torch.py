"""Keeps a reference on a GPU from ruining the context.

There an index out of range, or a probability past 1, is a device assertion. The operations that
can meet one run on the CPU, where it is an exception.
"""

import re
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

_ASSERTING = re.compile(
    "index|gather|scatter|embedding|take|put|nll_loss|margin_loss|ctc|binary_cross|assert|unpool"
    "|multinomial|one_hot|repeat_interleave|bincount|sparse|segment"
)


@cache
def _may_assert(operation: Any) -> bool:
    return bool(_ASSERTING.search(operation.overloadpacket.__name__))


def checked(operation: Any, args: Any, kwargs: Any) -> Any:
    tensors = tree_leaves((args, kwargs)) if _may_assert(operation) else ()
    device = next((t.device for t in tensors if getattr(t, "is_cuda", False)), None)
    if device is None:
        return operation(*args, **kwargs)
    near_args, near_kwargs = tree_map_only(torch.Tensor, torch.Tensor.cpu, (args, kwargs))
    result = operation(*near_args, **near_kwargs)
    if operation._schema.is_mutable:
        return kwargs.get("out", args[0]).copy_(result)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), result)


class CheckedIndices(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return checked(operation, args, kwargs or {})
