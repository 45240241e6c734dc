from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from backcheck._frameworks.base import Array, Export, Framework


class Adapter(Framework):
    name = "torch"
    joins_streams = True
    has_guards = True

    def why_unavailable(self) -> str | None:
        if self.on_gpu and self.ordinal >= torch.cuda.device_count():
            return f"PyTorch {torch.__version__} has no device {self.device}"
        return None

    def scope(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.ordinal) if self.on_gpu else nullcontext()

    def no_grad(self) -> AbstractContextManager[object]:
        mode: AbstractContextManager[object] = torch.no_grad()
        return mode

    def owns(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        tensor = torch.from_numpy(np.array(values, order="C"))
        converted = tensor.to(getattr(torch, dtype)) if dtype else tensor
        # The driver stages pageable memory before it returns, so there is nothing to wait for.
        return converted.to(self.device, non_blocking=True)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        is_foreign = array.is_floating_point() and array.itemsize <= 2 and array.dtype != torch.half
        wide = array.detach().float() if is_foreign else array
        return np.asarray(wide.numpy(force=True))

    def view(self, export: Export, dtype: str) -> Array:
        return torch.from_dlpack(export(dtype))

    @contextmanager
    def joined_to(self, stream: int) -> Iterator[None]:
        theirs = torch.cuda.ExternalStream(stream, self.device)
        torch.cuda.current_stream().wait_stream(theirs)
        yield
        theirs.wait_stream(torch.cuda.current_stream())

    def wait(self, results: object) -> None:
        if self.on_gpu:
            torch.cuda.synchronize(self.device)

    def device_of(self, array: Array) -> str:
        return str(array.device)
