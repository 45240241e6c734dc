"""From tensors to the native kernels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from backcheck import _native

Tensors: TypeAlias = Mapping[str, Tensor | None]


class Memory:
    """Gives the native side memory from PyTorch's allocator, and holds it."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._blocks: list[Tensor] = []

    def __call__(self, size: int) -> int:
        self._blocks.append(torch.empty(size, dtype=torch.uint8, device=self._device))
        return int(self._blocks[-1].data_ptr())

    def hold_for_current_stream(self) -> None:
        """Once freed, it is not given out again while this stream may be reading it."""
        for block in self._blocks:
            block.record_stream(torch.cuda.current_stream(self._device))


@dataclass(frozen=True)
class Plan:
    kept: _native.Kept
    storage: Memory


def _buffers(tensors: Tensors) -> dict[str, tuple[int, str, tuple[int, ...]]]:
    return {
        name: (t.data_ptr(), str(t.dtype).removeprefix("torch."), tuple(t.shape))
        for name, t in tensors.items()
        if t is not None
    }


def device_of(tensors: Tensors) -> torch.device:
    (first, device), *others = ((name, t.device) for name, t in tensors.items() if t is not None)
    for name, other in others:
        if other != device:
            raise ValueError(f"{name}: expected a tensor on {device}, as {first} is, got {other}")
    return device


@contextmanager
def native_call(inputs: Tensors, attributes: Mapping[str, Any]) -> Iterator[_native.DirectCall]:
    """On the inputs' device, and its current stream."""
    device = device_of(inputs)
    if device.type not in ("cpu", "cuda"):
        raise ValueError(f"expected tensors on the CPU or a CUDA device, got {device}")
    on_gpu = device.type == "cuda"
    row_major = {name: t.contiguous() for name, t in inputs.items() if t is not None}
    with torch.cuda.device(device) if on_gpu else nullcontext():
        yield _native.DirectCall(
            _buffers(row_major),
            {name: value for name, value in attributes.items() if value is not None},
            device.index if on_gpu else None,
            torch.cuda.current_stream(device).cuda_stream if on_gpu else 0,
        )


def run(
    op: str,
    inputs: Tensors,
    attributes: Mapping[str, Any],
    outputs: Tensors,
    plan: Plan | None = None,
) -> None:
    with native_call(inputs, attributes) as call:
        device = device_of(inputs)
        if plan is not None:
            plan.storage.hold_for_current_stream()
        call.run(op, _buffers(outputs), plan.kept if plan else None, Memory(device))
