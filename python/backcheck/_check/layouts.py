"""Strided and misaligned views. NaN fills what lies between their elements."""

import numpy as np

from backcheck._check.formats import Values
from backcheck._frameworks import Array

STRIDED = ("transposed", "permuted", "padded", "stepped")
MISALIGNED = "misaligned"
EXPANDED = "expanded"  # one value with strides of 0, which is the cotangent that a sum gives
FRAMEWORKS_WITH_VIEWS = ("torch", "numpy", "cupy")

_LEAST_RANK = {"transposed": 2, "permuted": 3, "padded": 1, "stepped": 1, EXPANDED: 1}
_SWAPPED = {"transposed": (-1, -2), "permuted": (-2, -3)}


def applies(layout: str, values: Values) -> bool:
    return values.size > 0 and values.ndim >= _LEAST_RANK.get(layout, 0)


def storage_for(values: Values, layout: str | None) -> Values:
    """The contiguous array of which `view_of` shows these values."""
    if layout is None:
        return values
    if layout in _SWAPPED:
        return values.swapaxes(*_SWAPPED[layout])
    if layout == EXPANDED:
        shape: tuple[int, ...] = (values.size,)
    elif layout == MISALIGNED:
        shape = (values.size + 2,)
    else:
        width = values.shape[-1]
        shape = (*values.shape[:-1], width + 3 if layout == "padded" else 2 * width)
    storage = np.full(shape, np.nan if values.dtype.kind == "f" else 0, values.dtype)
    if layout == EXPANDED:
        storage[0] = values.flat[0]
    else:
        view_of(storage, values.shape, layout)[...] = values
    return storage


def view_of(storage: Array, shape: tuple[int, ...], layout: str | None) -> Array:
    if layout is None:
        return storage
    if layout in _SWAPPED:
        return storage.swapaxes(*_SWAPPED[layout])
    if layout == EXPANDED:
        first = storage[:1]
        return first.expand(shape) if hasattr(first, "expand") else np.broadcast_to(first, shape)
    if layout == MISALIGNED:
        return storage[1:-1].reshape(shape)
    return storage[..., : shape[-1]] if layout == "padded" else storage[..., ::2]
