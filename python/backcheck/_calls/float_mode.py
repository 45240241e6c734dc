"""The judge keeps subnormals, even where its caller has told the CPU to flush them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backcheck._native import FloatMode


@contextmanager
def in_float_mode(mode: "FloatMode | None" = None) -> Iterator["FloatMode"]:
    """Sets this thread's mode, by default to IEEE 754's own, and gives the one that it had."""
    from backcheck import _native  # not on importing the package

    outer = _native.swap_float_mode(mode)
    try:
        yield outer
    finally:
        _native.swap_float_mode(outer)
