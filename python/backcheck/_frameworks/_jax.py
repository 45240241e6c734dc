from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any

import jax
import jax.experimental
import numpy as np
from numpy.typing import NDArray

from backcheck._frameworks._numpy import numpy_dtype, widened
from backcheck._frameworks.base import Array, Export, Framework

# It left `experimental` in JAX 0.8.
_enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


class Adapter(Framework):
    name = "jax"
    has_strides = False
    needs_alignment_on_gpu = True
    writes_in_place = False

    def _device(self) -> Any:
        return jax.devices("cuda" if self.on_gpu else "cpu")[self.ordinal]

    def why_unavailable(self) -> str | None:
        try:
            self._device()
        except (RuntimeError, IndexError):
            return f"JAX {jax.__version__} has no device {self.device}"
        return None

    @contextmanager
    def scope(self) -> Iterator[None]:
        # Otherwise JAX narrows float64 and int64 without a word.
        with _enable_x64(True), jax.default_device(self._device()):
            yield

    def owns(self, value: object) -> bool:
        return isinstance(value, jax.Array)

    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        copy = np.array(values, dtype=numpy_dtype(dtype) if dtype else None, order="C")
        with self.scope():
            return jax.device_put(copy, self._device())

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return widened(np.asarray(array))

    def view(self, export: Export, dtype: str) -> Array:
        return jax.dlpack.from_dlpack(export(dtype))

    def wait(self, results: object) -> None:
        # A sparse result is no tree to JAX, so its fields are looked at too.
        leaves = jax.tree.leaves(results)
        jax.block_until_ready([leaves, [vars(leaf) for leaf in leaves if is_dataclass(leaf)]])

    def device_of(self, array: Array) -> str:
        device = next(iter(array.devices()))
        return "cpu" if device.platform == "cpu" else f"cuda:{device.local_hardware_id}"
