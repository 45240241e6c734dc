"""Strided and misaligned views. NaN fills what lies between their elements."""

import math
from typing import TypeAlias

import numpy as np

from backcheck._calls.declarations import Habits
from backcheck._calls.formats import Values
from backcheck._frameworks import Array

STRIDED = ("transposed", "permuted", "padded", "stepped")
CHANNELS_LAST = "channels last"
MISALIGNED = "misaligned"
EXPANDED = "expanded"  # one value with strides of 0, which is the cotangent that a sum gives
BROADCAST = "broadcast"  # strides of 0 along each axis on which the values do not change
FRAMEWORKS_WITH_VIEWS = ("torch", "numpy", "cupy")

# A name, or else the shape that is broadcast to the whole.
Layout: TypeAlias = str | tuple[int, ...] | None

_REORDERED = ("transposed", "permuted", CHANNELS_LAST)


def views_for(framework: str, habits: Habits, rank: int) -> tuple[list[str], list[str]]:
    """The layouts that a kernel is to get, and a phrase for each kind that it is not."""
    if framework not in FRAMEWORKS_WITH_VIEWS:
        return [], [f"strided and misaligned views, which are not made for {framework}"]
    not_run = ["strided views, since it is declared contiguous"] * habits.contiguous
    not_run += ["misaligned views, since it declares an alignment"] * habits.aligned
    strided = [*STRIDED, *[CHANNELS_LAST] * (rank >= 4), EXPANDED, BROADCAST]
    return strided * (not habits.contiguous) + [MISALIGNED] * (not habits.aligned), not_run


def layout_for(values: Values, name: str | None) -> Layout:
    def is_constant(axis: int) -> bool:
        first = np.broadcast_to(values.take([0], axis), values.shape)
        return first.tobytes() == values.tobytes()

    if name == EXPANDED:
        return (1,) * values.ndim
    if name != BROADCAST:
        return name
    return tuple(1 if is_constant(axis) else size for axis, size in enumerate(values.shape))


def _reordered(array: Array, layout: str, back: bool = False) -> Array:
    swaps = {"transposed": [-2], "permuted": [-3]}.get(layout, range(1, array.ndim - 1))
    for axis in reversed(swaps) if back else swaps:
        array = array.swapaxes(axis, axis + 1)
    return array


def storage_shape(shape: tuple[int, ...], layout: Layout) -> tuple[int, ...]:
    if layout is None:
        return shape
    # A broadcast tensor has room for a kernel to misread it as contiguous.
    if isinstance(layout, tuple) or layout == MISALIGNED:
        return (math.prod(shape) + 2 * (layout == MISALIGNED),)
    if layout in _REORDERED:
        return tuple(_reordered(np.broadcast_to(0, shape), layout).shape)
    return (*shape[:-1], shape[-1] + 3 if layout == "padded" else 2 * shape[-1])


def storage_for(values: Values, layout: Layout) -> Values:
    """The contiguous array of which `view_of` shows these values."""
    if layout is None:
        return values
    if layout in _REORDERED:
        return np.asarray(_reordered(values, layout))
    shape = storage_shape(values.shape, layout)
    storage = np.full(shape, np.nan if values.dtype.kind == "f" else 0, values.dtype)
    if isinstance(layout, tuple):
        storage[: math.prod(layout)] = values[tuple(map(slice, layout))].ravel()
    else:
        view_of(storage, values.shape, layout)[...] = values
    return storage


def view_of(storage: Array, shape: tuple[int, ...], layout: Layout) -> Array:
    if layout is None:
        return storage
    if isinstance(layout, tuple):
        first = storage[: math.prod(layout)].reshape(layout)
        return first.expand(shape) if hasattr(first, "expand") else np.broadcast_to(first, shape)
    if layout in _REORDERED:
        return _reordered(storage, layout, back=True)
    if layout == MISALIGNED:
        return storage[1:-1].reshape(shape)
    return storage[..., : shape[-1]] if layout == "padded" else storage[..., ::2]
