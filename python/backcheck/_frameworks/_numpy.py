from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backcheck._frameworks.base import Array, Export, Framework

_FROM_ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name not in _FROM_ML_DTYPES:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ModuleNotFoundError:
        message = f"NumPy has no {name} of its own: pip install ml_dtypes"
        raise ModuleNotFoundError(message, name="ml_dtypes") from None
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def has_numpy_dtype(name: str) -> bool:
    return name != "bfloat16" or find_spec("ml_dtypes") is not None


def carrier_of(dtype: str) -> str:
    """A type of the same size that NumPy and CuPy take through DLPack."""
    return "float16" if dtype == "bfloat16" else dtype


def widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float32) if array.dtype.name in _FROM_ML_DTYPES else array


def _writable(array: NDArray[Any]) -> NDArray[Any]:
    """The same memory. Before 2.2.5, NumPy makes whatever comes by DLPack read-only."""
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


class Adapter(Framework):
    name = "numpy"
    has_own_bfloat16 = False

    def owns(self, value: object) -> bool:
        return isinstance(value, np.ndarray | np.generic)

    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        return np.array(values, dtype=numpy_dtype(dtype) if dtype else None, order="C")

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return widened(np.asarray(array))

    def view(self, export: Export, dtype: str) -> Array:
        return _writable(np.from_dlpack(export(carrier_of(dtype)))).view(numpy_dtype(dtype))

    def has_dtype(self, dtype: str) -> bool:
        return has_numpy_dtype(dtype)

    def wait(self, results: object) -> None:
        """NumPy has finished when it returns."""

    def dtype_of(self, array: Array) -> str:
        return str(array.dtype.name)

    def device_of(self, array: Array) -> str:
        return "cpu"
