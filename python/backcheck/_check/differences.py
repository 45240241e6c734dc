"""Finite differences of the float64 reference, against the case's cotangents."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from backcheck._calls.formats import FORMATS, Arrays, Values, typical

Evaluate: TypeAlias = Callable[[Arrays], Arrays]

_MOST_COORDINATES = 24
_ROUNDINGS = 8  # that the reference is taken to make in one output


def _slope(
    outputs: tuple[Arrays, Arrays, Arrays], cotangents: Arrays, unit: float
) -> tuple[float, float]:
    """Half the change from behind to ahead, and how far that may be from the first-order change.

    The second difference covers the curvature, and at a kink it reaches either side's slope.
    """
    change = doubt = 0.0
    for name, cotangent in cotangents.items():
        behind, here, ahead = (values[name] for values in outputs)
        moved = (ahead != here) | (behind != here)
        change += np.sum(cotangent * (ahead - behind), where=moved) / 2
        rounding = _ROUNDINGS * unit * (np.abs(here) + typical(here))
        doubt += np.sum(
            np.abs(cotangent) * (np.abs(ahead + behind - 2 * here) + rounding), where=moved
        )
    return float(change), float(doubt)


def coordinates_of(values: Values, rng: np.random.Generator) -> Values:
    """All of a small array's. Of a larger one's, both ends and a sample."""
    if values.size <= _MOST_COORDINATES:
        return np.arange(values.size)
    sample = rng.choice(values.size, _MOST_COORDINATES - 2, replace=False)
    return np.unique([0, values.size - 1, *sample])


def partial_derivatives(
    forward: Evaluate, arrays: Arrays, cotangents: Arrays, key: str, coordinates: Values
) -> tuple[Values, Values]:
    """The gradient, which is NaN off the coordinates, and its uncertainty."""
    here, values = forward(arrays), arrays[key]
    gradient, doubts = np.full(values.shape, np.nan), np.zeros(values.shape)
    scale = typical(values) or 1.0
    for at in coordinates:
        step = 2.0 ** (np.frexp(max(abs(values.flat[at]), scale))[1] - 23)
        behind, ahead = values.copy(), values.copy()
        behind.flat[at] -= step
        ahead.flat[at] += step
        outputs = (forward(arrays | {key: behind}), here, forward(arrays | {key: ahead}))
        change, doubt = _slope(outputs, cotangents, FORMATS["float64"].unit)
        gradient.flat[at], doubts.flat[at] = change / step, doubt / step
    return gradient, doubts


def disagrees(
    forward: Evaluate,
    arrays: Arrays,
    cotangents: Arrays,
    key: str,
    gradient: Values,
    rng: np.random.Generator,
) -> bool:
    """Whether the gradient's slope in a random direction differs from the measured one.

    The long step serves a reference that works partly in float32, and the short one a curved one.
    """
    here, values = forward(arrays), arrays[key]
    direction = np.where(np.isfinite(values), values, 0) * rng.uniform(-1, 1, values.shape)
    claimed = float(np.sum(gradient * direction))
    for step, dtype in ((2.0**-10, "float32"), (2.0**-20, "float64")):
        behind, ahead = (forward(arrays | {key: values + s * direction}) for s in (-step, step))
        unit = FORMATS[dtype].unit
        change, doubt = _slope((behind, here, ahead), cotangents, unit)
        # A change that is too small to move an output.
        doubt += sum(
            _ROUNDINGS * unit * np.sum(np.abs(g * here[n]), where=np.isfinite(here[n]))
            for n, g in cotangents.items()
        )
        if not abs(change - step * claimed) > doubt + step**2 * np.sum(
            np.abs(gradient * direction)
        ):
            return False
    return True
