"""One call of an operator: its inputs, its cotangents, and how the kernel is to be run."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from backcheck._check import layouts
from backcheck._check.formats import FORMATS, Arrays, Values
from backcheck._check.signature import Signature
from backcheck._check.values import STYLES, Shape

REPEAT = "repeat"
SAME_ADDRESSES = "new data at the same addresses"
INTERLEAVED = "another call between forward and backward"
SECOND_BACKWARD = "a second backward through one graph"
PROBES = (REPEAT, SAME_ADDRESSES, INTERLEAVED, SECOND_BACKWARD)

FORWARD_MODE = "forward mode"
SECOND_ORDER = "second derivatives"

COTANGENTS = "cotangents"  # stands for them all in `Case.layouts`


def gradient_name(name: str) -> str:
    return name.removesuffix(".values") + "_grad"


def cropped(values: Values, shape: Shape, keep_end: bool) -> Values:
    """The first or last elements along each axis, repeated if there are too few."""
    if values.ndim != len(shape) or values.size == 0:
        return np.resize(values, shape)
    for axis, (old, new) in enumerate(zip(values.shape, shape, strict=True)):
        values = values.take(np.arange(new) + (old - new) * keep_end, axis, mode="wrap")
    return values


@dataclass
class Case:
    dtype: str
    scalars: dict[str, Any]
    arrays: Arrays  # floats as float64; an absent optional tensor has no entry
    wanted: tuple[str, ...]  # the arrays whose gradients are asked for
    seed: int
    style: str = "ordinary values"
    layouts: dict[str, str] = field(default_factory=dict)
    probe: str | None = None
    cotangents: Arrays = field(default_factory=dict)  # by output
    keeps_end: bool = False  # how `cotangents` are to be cut, once the sizes have shrunk
    aliases: dict[str, str] = field(default_factory=dict)  # arguments that are another's tensor
    derivative: str | None = None  # judged in place of the function itself
    draws: tuple[Values, ...] | None = None  # in place of the reference's own random ones

    def settle_cotangents(self, shapes: dict[str, Shape]) -> None:
        """Only the reference knows the outputs' shapes, so these are drawn or cut last."""
        rng = np.random.default_rng(self.seed)
        style = self.style if self.style in ("like signs", "ties", "zeros") else "ordinary values"
        settled = {}
        for name, shape in shapes.items():
            if name in self.cotangents:
                values = cropped(self.cotangents[name], shape, self.keeps_end)
            else:
                values = FORMATS[self.dtype].round(np.asarray(STYLES[style](rng, shape)))
            if self.layout_of(COTANGENTS, values) == layouts.EXPANDED:
                values = np.full(shape, values.flat[0])
            settled[name] = values
        self.cotangents = settled

    def layout_of(self, name: str, values: Values) -> str | None:
        layout = self.layouts.get(name)
        return layout if layout and layouts.applies(layout, values) else None

    def dtype_of(self, key: str, signature: Signature) -> str:
        declared = next((t.dtype or self.dtype for t in signature.tensors if t.key == key), None)
        return declared or "int64"

    def describe(self, signature: Signature) -> str:
        scalars = [f"{name}={value}" for name, value in self.scalars.items()]
        lines = [" ".join([*scalars, "gradients=" + (",".join(self.wanted) or "none")])]
        lines += [f"{t.name}: None" for t in signature.tensors if t.key not in self.arrays]
        rows = [(key, key, self.dtype_of(key, signature), v) for key, v in self.arrays.items()]
        rows += [(gradient_name(k), COTANGENTS, self.dtype, v) for k, v in self.cotangents.items()]
        rows = [row for row in rows if row[0] not in self.aliases]
        for name, key, dtype, values in rows:
            layout = self.layout_of(key, values)
            view = f", {layout}" if layout else ""
            lines.append(f"{name}: {dtype} {list(values.shape)}{view} = {_listed(values, dtype)}")
        lines += [f"{name}: the same tensor as {other}" for name, other in self.aliases.items()]
        return "\n".join(lines + [f"with {it}" for it in (self.probe, self.derivative) if it])


def number(value: Any, dtype: str) -> str:
    if dtype not in FORMATS:
        return str(int(value))
    shortest = np.float64(value) if dtype == "float64" else np.float32(value)
    return str(shortest).removesuffix(".0")


def _listed(values: Values, dtype: str, room: int = 16) -> str:
    if values.ndim == 0:
        return number(values, dtype)
    shown = values[: max(1, room // max(1, values[:1].size))]
    items = [_listed(np.asarray(item), dtype, room) for item in shown]
    return "[" + ", ".join(items + ["..."] * (len(shown) < len(values))) + "]"
