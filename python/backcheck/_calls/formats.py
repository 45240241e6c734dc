"""The floating-point types, and rounding to them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Values]


@dataclass(frozen=True)
class Format:
    digits: int
    max_exponent: int

    @property
    def unit(self) -> float:
        """The unit roundoff."""
        return 2.0**-self.digits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.max_exponent)

    @property
    def largest(self) -> float:
        return (2 - 2 * self.unit) * 2.0**self.max_exponent

    def spacing(self, values: Values) -> Values:
        exponents = np.frexp(np.maximum(np.abs(values), self.smallest_normal))[1]
        return np.asarray(np.ldexp(1.0, exponents - self.digits))

    def round(self, values: Values) -> Values:
        """To nearest, as float64."""
        spacing = self.spacing(values)
        rounded = np.rint(values / spacing) * spacing
        return np.where(np.abs(rounded) > self.largest, np.copysign(np.inf, values), rounded)


@dataclass(frozen=True)
class Answer:
    """One result of a kernel."""

    values: Values
    dtype: str


FORMATS = {
    "float64": Format(53, 1023),
    "float32": Format(24, 127),
    "float16": Format(11, 15),
    "bfloat16": Format(8, 127),
}
# Inputs and outputs may have these types, and neither has a gradient then.
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")


def largest_finite(values: Values) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def typical(values: Values) -> float:
    """The root mean square of the finite values."""
    finite = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(np.square(finite)))) if finite.size else 0.0
