"""Guard bands and poison for the arrays that a PyTorch kernel makes."""

import math
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

POISON = 0xFF  # NaN in every float type, and -1 in integers

_UNSET = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_SET = ("zeros", "zeros_like", "new_zeros", "full", "full_like", "new_full", "ones", "ones_like")
_ALIGNMENT, _WIDEST_BAND, _MOST_GUARDED = 512, 2**20, 2**30  # in bytes


class _Allocator(TorchDispatchMode):
    """Gives each array that is asked for a band on both sides, and fills it if it is unset."""

    def __init__(self, fill: int) -> None:
        super().__init__()
        self._fill, self._bytes = fill, 0
        self._bands: list[tuple[str, Any, Any]] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        made = operation(*args, **(kwargs or {}))
        name = operation.overloadpacket.__name__
        if name not in _UNSET + _SET or operation._schema.is_mutable:
            return made
        size = made.untyped_storage().nbytes() if made.layout == torch.strided else 0
        if not size or made.is_meta or made.is_pinned() or self._bytes + size > _MOST_GUARDED:
            return made
        band = min(math.ceil(size / _ALIGNMENT) * _ALIGNMENT, _WIDEST_BAND)
        whole = torch.full((band + size + band,), POISON, dtype=torch.uint8, device=made.device)
        whole[band : band + size] = self._fill
        self._bytes += len(whole)
        label = f"the {list(made.shape)} array that it made with {name}"
        self._bands.append((label, whole[:band], whole[band + size :]))
        inner = whole.untyped_storage()[band : band + size]
        guarded = made.new_empty(0).set_(inner, 0, made.shape, made.stride())
        return guarded if name in _UNSET else guarded.copy_(made)

    def stray_write(self) -> str | None:
        for label, *bands in self._bands:
            for side, band in zip(("before", "past"), bands, strict=True):
                if (band != POISON).any():
                    return f"it wrote {side} {label}"
        return None


def _uncompiled() -> AbstractContextManager[object]:
    """A function that Dynamo first meets under a dispatch mode is never compiled again."""
    is_in_use = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if is_in_use else nullcontext()


@contextmanager
def guarded(fill: int = POISON) -> Iterator[_Allocator]:
    with _uncompiled(), _Allocator(fill) as allocator:
        yield allocator
