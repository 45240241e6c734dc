"""Random errors of the size that rounding makes, in NumPy's arrays or in PyTorch's."""

import enum
import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from backcheck._calls.formats import FORMATS, Format, Values

Array: TypeAlias = Any

# Errors are drawn this many times as large as rounding's, so that the largest of a few simulations
# lies beyond the tail of what kernels do.
MARGIN = 3

_POOL = 2**19
_OF_NUMPY = np.ndarray | np.generic


class Sharing(enum.Enum):
    """Which elements of an array get the same error in a simulation."""

    NONE = enum.auto()
    BY_VALUE = enum.auto()  # all that round to one value, so that their errors add up
    AS_ROUNDED = enum.auto()  # as in real rounding: those much closer than a unit in the last place


def library_of(array: Array) -> Any:
    return np if isinstance(array, _OF_NUMPY) else sys.modules["torch"]


def in_float64(array: Array) -> Array:
    xp = library_of(array)
    return xp.asarray(array, dtype=xp.float64)


def copy_of(array: Array) -> Array:
    return np.array(array) if library_of(array) is np else array.clone()


def on_host(array: Array) -> Values:
    return np.asarray(array if library_of(array) is np else array.numpy(force=True))


def finite_or_0(array: Array) -> Array:
    if library_of(array) is np:  # its nan_to_num is several times slower
        return np.where(np.isfinite(array), array, 0)
    return array.nan_to_num(0, 0, 0)


@cache
def _uniform_pool() -> Values:
    return np.random.default_rng(0).uniform(-1, 1, 2 * _POOL)


def _uniform(rng: np.random.Generator, like: Array) -> Array:
    if (xp := library_of(like)) is not np:
        generator = xp.Generator(like.device).manual_seed(int(rng.random() * 2**53))
        return xp.empty_like(like, dtype=xp.float32).uniform_(-1, 1, generator=generator)
    if (count := math.prod(like.shape)) > _POOL:
        return rng.uniform(-1, 1, like.shape)
    start = int(rng.random() * _POOL)
    return _uniform_pool()[start : start + count].reshape(like.shape)


class Error:
    """A random error for each element of an array, of a size fixed by its exact value."""

    def __init__(self, exact: Array, unit: float, form: Format, absolute: float = 0) -> None:
        self._exact, self._unit, self._form, self._absolute = exact, unit, form, absolute
        self._xp = library_of(exact)
        self._kept: dict[str, Array] = {}

    def _keeping(self, work: Callable[[], Array]) -> Array:
        if self._xp is not np:  # a device has the speed to spare, and not the memory
            return work()
        if work.__name__ not in self._kept:
            self._kept[work.__name__] = work()
        return self._kept[work.__name__]

    def _size(self) -> Array:
        exact, form = in_float64(self._exact), self._form
        # Accumulators may flush to zero. Other types underflow gradually.
        underflow = max(FORMATS["float32"].smallest_normal, form.smallest_normal * form.unit)
        underflow = form.smallest_normal if form.digits > 24 else underflow
        size = self._unit * exact + exact.clip(-underflow, underflow)
        if self._absolute:
            size = size + self._xp.copysign(self._xp.full_like(size, self._absolute), exact)
        return finite_or_0(MARGIN * size)

    def _rounded_bits(self) -> Array:
        xp, form = self._xp, self._form
        size = abs(in_float64(self._exact)).clip(form.smallest_normal * form.unit, None)
        return xp.asarray(xp.asarray(size).view(xp.int64) >> (53 - form.digits))

    def draw(self, rng: np.random.Generator, sharing: Sharing) -> Array:
        xp, exact = self._xp, self._exact
        if sharing is Sharing.AS_ROUNDED:
            # A kernel may hold any multiple of the value.
            places = xp.frexp(in_float64(exact) * rng.uniform(1, 2))[0] * 2.0**self._form.digits
            # But the 1 that leads each row of a softmax is exact in any kernel that holds it.
            shares = xp.where(abs(exact) == 1, 0, finite_or_0(2 * (abs(places) % 1) - 1))
        elif sharing is Sharing.BY_VALUE:
            salt = int(rng.random() * 2**53) << 10 | 0x2B5
            shares = (
                in_float64(self._keeping(self._rounded_bits) * (2 * salt - 2**63 + 1)) * 2.0**-63
            )
        else:
            shares = _uniform(rng, exact)
        return xp.asarray(shares * self._keeping(self._size))

    def add_to(self, values: Array, rng: np.random.Generator, sharing: Sharing) -> None:
        values += self.draw(rng, sharing)
        dropped = 53 - self._form.digits
        if sharing is not Sharing.NONE and values.dtype == self._xp.float64 and dropped:
            # Really rounded too, so that close values tie as they do in a kernel.
            bits = values.view(self._xp.int64)
            bits += 1 << dropped - 1
            bits &= -1 << dropped
