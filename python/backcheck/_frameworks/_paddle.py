from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from backcheck._frameworks.base import Array, Export, Framework


class Adapter(Framework):
    name = "paddle"

    def _place(self) -> str:
        return self.device.replace("cuda", "gpu")

    def why_unavailable(self) -> str | None:
        if self.on_gpu and self.ordinal >= paddle.device.cuda.device_count():
            return f"Paddle {paddle.__version__} has no device {self.device}"
        return None

    @contextmanager
    def scope(self) -> Iterator[None]:
        before = paddle.device.get_device()
        paddle.device.set_device(self._place())
        try:
            yield
        finally:
            paddle.device.set_device(before)

    def no_grad(self) -> AbstractContextManager[object]:
        mode: AbstractContextManager[object] = paddle.no_grad()
        return mode

    def owns(self, value: object) -> bool:
        return isinstance(value, paddle.Tensor)

    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        tensor = paddle.to_tensor(np.array(values, order="C"), place=self._place())
        return tensor.astype(dtype) if dtype else tensor

    def to_numpy(self, array: Array) -> NDArray[Any]:
        values = np.asarray(array.numpy())
        if self.dtype_of(array) != "bfloat16":
            return values
        # Paddle hands bfloat16 over as its bits.
        return np.asarray(values.astype(np.uint32) << np.uint32(16)).view(np.float32)

    def view(self, export: Export, dtype: str) -> Array:
        return paddle.utils.dlpack.from_dlpack(export(dtype))

    def wait(self, results: object) -> None:
        if self.on_gpu:
            paddle.device.synchronize(self._place())

    def device_of(self, array: Array) -> str:
        return f"cuda:{array.place.gpu_device_id()}" if array.place.is_gpu_place() else "cpu"
