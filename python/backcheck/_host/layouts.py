"""Strided and misaligned views. NaN fills what lies between their elements."""

import math

import numpy as np

from backcheck._calls.declarations import Habits
from backcheck._calls.formats import Values
from backcheck._frameworks import Array

STRIDED = ("transposed", "permuted", "padded", "stepped")
CHANNELS_LAST = "channels last"
MISALIGNED = "misaligned"
EXPANDED = "expanded"  # one value with strides of 0, which is the cotangent that a sum gives
FRAMEWORKS_WITH_VIEWS = ("torch", "numpy", "cupy")

_REORDERED = ("transposed", "permuted", CHANNELS_LAST)


def views_for(framework: str, habits: Habits, rank: int) -> tuple[list[str], list[str]]:
    """The layouts that a kernel is to get, and a phrase for each kind that it is not."""
    if framework not in FRAMEWORKS_WITH_VIEWS:
        return [], [f"strided and misaligned views, which are not made for {framework}"]
    not_run = ["strided views, since it is declared contiguous"] * habits.contiguous
    not_run += ["misaligned views, since it declares an alignment"] * habits.aligned
    strided = [] if habits.contiguous else [*STRIDED, *[CHANNELS_LAST] * (rank >= 4), EXPANDED]
    return strided + [MISALIGNED] * (not habits.aligned), not_run


def _reordered(array: Array, layout: str, back: bool = False) -> Array:
    swaps = {"transposed": [-2], "permuted": [-3]}.get(layout, range(1, array.ndim - 1))
    for axis in reversed(swaps) if back else swaps:
        array = array.swapaxes(axis, axis + 1)
    return array


def storage_shape(shape: tuple[int, ...], layout: str | None) -> tuple[int, ...]:
    if layout is None:
        return shape
    if layout in _REORDERED:
        return tuple(_reordered(np.broadcast_to(0, shape), layout).shape)
    if layout in (EXPANDED, MISALIGNED):
        return (math.prod(shape) + 2 * (layout == MISALIGNED),)
    return (*shape[:-1], shape[-1] + 3 if layout == "padded" else 2 * shape[-1])


def storage_for(values: Values, layout: str | None) -> Values:
    """The contiguous array of which `view_of` shows these values."""
    if layout is None:
        return values
    if layout in _REORDERED:
        return np.asarray(_reordered(values, layout))
    shape = storage_shape(values.shape, layout)
    storage = np.full(shape, np.nan if values.dtype.kind == "f" else 0, values.dtype)
    if layout == EXPANDED:
        storage[0] = values.flat[0]
    else:
        view_of(storage, values.shape, layout)[...] = values
    return storage


def view_of(storage: Array, shape: tuple[int, ...], layout: str | None) -> Array:
    if layout is None:
        return storage
    if layout in _REORDERED:
        return _reordered(storage, layout, back=True)
    if layout == EXPANDED:
        first = storage[:1]
        return first.expand(shape) if hasattr(first, "expand") else np.broadcast_to(first, shape)
    if layout == MISALIGNED:
        return storage[1:-1].reshape(shape)
    return storage[..., : shape[-1]] if layout == "padded" else storage[..., ::2]
