from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from backcheck._frameworks._numpy import carrier_of, has_numpy_dtype, numpy_dtype, widened
from backcheck._frameworks.base import Array, Export, Framework


class Adapter(Framework):
    name = "cupy"
    has_own_bfloat16 = False
    joins_streams = True

    def why_unavailable(self) -> str | None:
        if cupy.cuda.is_available() and self.ordinal < cupy.cuda.runtime.getDeviceCount():
            return None
        return f"CuPy {cupy.__version__} has no device {self.device}"

    def scope(self) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = cupy.cuda.Device(self.ordinal)
        return device

    def owns(self, value: object) -> bool:
        return isinstance(value, cupy.ndarray)

    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        with self.scope():
            return cupy.array(np.asarray(values, numpy_dtype(dtype) if dtype else None), order="C")

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return widened(cupy.asnumpy(array))

    def view(self, export: Export, dtype: str) -> Array:
        return cupy.from_dlpack(export(carrier_of(dtype))).view(numpy_dtype(dtype))

    def has_dtype(self, dtype: str) -> bool:
        return has_numpy_dtype(dtype)

    def _borrowed(self, stream: int) -> Any:
        if not hasattr(cupy.cuda.Stream, "from_external"):  # before CuPy 14
            return cupy.cuda.ExternalStream(stream, self.ordinal)
        return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, stream)))

    @contextmanager
    def joined_to(self, stream: int) -> Iterator[None]:
        theirs = self._borrowed(stream)
        cupy.cuda.get_current_stream().wait_event(theirs.record())
        yield
        theirs.wait_event(cupy.cuda.get_current_stream().record())

    def wait(self, results: object) -> None:
        cupy.cuda.Device(self.ordinal).synchronize()

    def device_of(self, array: Array) -> str:
        return f"cuda:{array.device.id}"
