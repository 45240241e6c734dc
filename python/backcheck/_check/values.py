"""Draws the values of tensors, in styles that aim where kernels break."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from backcheck._check.expression import Scalars, SignatureError
from backcheck._check.formats import FORMATS, Values
from backcheck._check.signature import Tensor
from backcheck._check.sizes import pick

Shape: TypeAlias = tuple[int, ...]
Rng: TypeAlias = np.random.Generator


def _rows(shape: Shape) -> Shape:
    return (*shape[:-1], 1) if shape else ()


def _like_signs(rng: Rng, shape: Shape) -> Values:
    """Each line along the longest axis has its own mean, so that its sum rounds in its own way."""
    lines = tuple(1 if size == max(shape) else size for size in shape)
    return np.asarray(rng.uniform(0.25, 1.25, shape) * rng.uniform(0.5, 1.25, lines))


def _ties(rng: Rng, shape: Shape) -> Values:
    if rng.random() < 0.25:
        return np.zeros(shape) + rng.standard_normal(_rows(shape))
    return np.asarray(rng.integers(-3, 4, shape) * pick(rng, (1.0, 0.5)))


def _wide(rng: Rng, shape: Shape) -> Values:
    exponents = rng.integers(-12, 5, pick(rng, (shape, _rows(shape))))
    return np.asarray(rng.standard_normal(shape) * 2.0**exponents)


def _zeros(rng: Rng, shape: Shape) -> Values:
    return np.asarray(
        rng.standard_normal(shape) * (rng.random(pick(rng, (shape, _rows(shape)))) < 0.6)
    )


def _outliers(rng: Rng, shape: Shape) -> Values:
    rare = rng.random(shape) < 1 / max(shape[-1] if shape else 1, 4)
    return np.asarray(rng.standard_normal(shape) * np.where(rare, pick(rng, (10, 100)), 1))


STYLES: dict[str, Callable[[Rng, Shape], Values]] = {
    "ordinary values": lambda rng, shape: rng.standard_normal(shape),
    "like signs": _like_signs,
    "ties": _ties,
    "wide ranges": _wide,
    "large values": lambda rng, shape: rng.standard_normal(shape) * pick(rng, (4, 12, 50, 150)),
    "a large offset": lambda rng, shape: (
        rng.standard_normal(shape) + pick(rng, (-1000, -120, -20, 20, 120, 1000))
    ),
    "tiny norms": lambda rng, shape: rng.standard_normal(shape) * 10.0 ** -rng.integers(1, 7),
    "zeros": _zeros,
    "outliers": _outliers,
}
_CROWDED = ("a large offset", "outliers")


def draw_floats(
    tensor: Tensor, shape: Shape, scalars: Scalars, dtype: str, style: str, rng: Rng
) -> Values:
    if tensor.initial is not None:
        # Near the module's own, which it may need, but not the ones and zeros that hide faults.
        noise = rng.uniform(-0.5, 0.5, shape)
        return admit(
            tensor, np.where(tensor.initial, tensor.initial * (1 + noise), noise), scalars, dtype
        )
    values = np.asarray(STYLES[style](rng, shape))
    if tensor.interval:
        low, high = tensor.interval.reals(scalars)
        if math.isinf(high - low):
            inside = low + np.abs(values) if math.isfinite(low) else high - np.abs(values)
        elif style in _CROWDED:  # near one end, as a strong decay is
            reach = (high - low) * pick(rng, (0.1, 0.001)) * rng.random(shape)
            inside = pick(rng, (low + reach, high - reach))
        elif low > 0 and not tensor.interval.open_low and rng.random() < 0.5:
            inside = np.exp(rng.uniform(math.log(low), math.log(high), shape))
        elif style == "ties":
            inside = low + (high - low) * rng.integers(0, 5, shape) / 4
        else:
            inside = rng.uniform(low, high, shape)
        is_redrawn = style == "large values" or (style in _CROWDED and math.isfinite(high - low))
        keep = (low <= values) & (values <= high) & (not is_redrawn)
        values = np.where(keep | (low == -high == -math.inf), values, inside)
    return _with_special(tensor, admit(tensor, values, scalars, dtype), scalars, rng)


def draw_integers(tensor: Tensor, shape: Shape, scalars: Scalars, rng: Rng) -> Values:
    if tensor.dtype == "bool":
        return np.asarray(rng.random(shape) < pick(rng, (0.1, 0.5, 0.5, 0.9, 1)))
    assert tensor.interval
    low, high = tensor.interval.integers(scalars)
    values = low + draw_indices(max(high - low + 1, 1), shape, rng)
    return _with_special(tensor, admit(tensor, values, scalars, "int64"), scalars, rng)


def draw_indices(count: int, shape: Shape, rng: Rng) -> Values:
    """Uniform, or skewed, or mostly one index, or only the two ends."""
    uniform = rng.integers(count, size=shape)
    match pick(rng, ("uniform", "uniform", "skewed", "hub", "ends")):
        case "skewed":
            return np.asarray(count * rng.random(shape) ** 4).astype(np.int64)
        case "hub":
            return np.where(rng.random(shape) < 0.9, rng.integers(count), uniform)
        case "ends":
            return np.asarray(uniform % 2 * (count - 1))
    return np.asarray(uniform)


def _with_special(tensor: Tensor, values: Values, scalars: Scalars, rng: Rng) -> Values:
    if not tensor.special or rng.random() < 0.4:
        return values
    chosen = rng.random(values.shape) < pick(rng, (0.2, 0.2, 0.6, 0.6, 1))
    if values.ndim and rng.random() < 0.5:  # a run at one end, as padding makes
        length = values.shape[-1]
        chosen = np.arange(length) < rng.integers(max(length, 1), size=_rows(values.shape))
        chosen = chosen[..., :: pick(rng, (1, -1))]
    return np.where(chosen, tensor.special(scalars), values)


def with_long_run(
    tensor: Tensor, values: Values, scalars: Scalars, dtype: str, axis: int, leads: bool
) -> Values:
    """All but a few elements along the axis are masked: the last few, or else the first."""
    length = values.shape[axis]
    masked = np.arange(length) < length - 3 if leads else np.arange(length) >= 3
    masked = masked.reshape(-1, *[1] * (values.ndim - 1 - axis))
    if tensor.special:
        plain = np.where(values == tensor.special(scalars), 0, values)
        return np.where(masked, tensor.special(scalars), admit(tensor, plain, scalars, dtype))
    # Either value of a flag may be the one that masks.
    return np.broadcast_to(masked == values.flat[0], values.shape).copy()


def admit(tensor: Tensor, values: Values, scalars: Scalars, dtype: str) -> Values:
    """The nearest values that the tensor's type, range and order allow."""
    if tensor.dtype == "bool" or values.size == 0:
        return values
    if tensor.is_float:
        admitted = _admit_floats(tensor, values, scalars, tensor.dtype or dtype)
    else:
        admitted = _admit_integers(tensor, values, scalars)
    if tensor.special:
        return np.where(values == tensor.special(scalars), values, admitted)
    return np.asarray(admitted)


def _admit_floats(tensor: Tensor, values: Values, scalars: Scalars, dtype: str) -> Values:
    form = FORMATS[dtype]
    low, high = tensor.interval.reals(scalars) if tensor.interval else (-math.inf, math.inf)
    ends = np.clip([low, high], -form.largest, form.largest)
    # A value just beside an open 0 would be subnormal, which some devices read as 0.
    ends = np.where(np.abs(ends) == math.ulp(0), np.sign(ends) * form.smallest_normal, ends)
    spacing = form.spacing(ends)
    least, greatest = (
        np.ceil(ends[0] / spacing[0]) * spacing[0],
        np.floor(ends[1] / spacing[1]) * spacing[1],
    )
    if not low <= least <= greatest <= high:
        raise SignatureError(tensor.name, f"its range holds no {dtype}; widen it, or set `dtypes`")
    return np.clip(form.round(values), least, greatest)


def _admit_integers(tensor: Tensor, values: Values, scalars: Scalars) -> Values:
    assert tensor.interval
    low, high = tensor.interval.integers(scalars)
    values = np.array(np.clip(values, low, high), np.int64)
    if "unique" in tensor.words:
        for row in values.reshape(-1, values.shape[-1]):
            repeats = np.setdiff1d(np.arange(row.size), np.unique(row, return_index=True)[1])
            row[repeats] = np.setdiff1d(low + np.arange(row.size), row)[: repeats.size]
    if tensor.words & {"sorted", "offsets"}:
        values.sort()
    if "offsets" in tensor.words:
        values[0], values[-1] = low, high
    return values
