"""Declines the cases on which a library treats special values otherwise than the contract."""

from typing import Any

import numpy as np

from backcheck import _frameworks
from backcheck._errors import Unsupported
from backcheck._frameworks import Array


def on_host(array: Array) -> Any:
    return _frameworks.load(_frameworks.name_of_framework(array) or "numpy").to_numpy(array)


def require_finite(reason: str, *arrays: Array) -> None:
    if not all(np.isfinite(on_host(array)).all() for array in arrays if array is not None):
        raise Unsupported(reason)


def require_normal(reason: str, *arrays: Array) -> None:
    for values in (on_host(array) for array in arrays if array is not None):
        # Libraries compute the 16-bit types in float32, where float16 has no subnormals.
        least = np.finfo(np.promote_types(values.dtype, np.float32)).smallest_normal
        if ((values != 0) & (np.abs(values) < least)).any():
            raise Unsupported(reason)


def require_finite_beside_zero(*factors: Array) -> None:
    """For a library that multiplies by a scalar of 0. Squares, since a product may overflow."""
    require_finite("a scalar of 0 lets NaN through", *(factor * factor for factor in factors))
