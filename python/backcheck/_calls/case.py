"""One call of an operator, as the harness sent it, in NumPy's arrays."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from backcheck._calls.formats import FORMATS, Arrays, Values
from backcheck._calls.signature import Signature, SignatureError

if TYPE_CHECKING:
    from backcheck._native import Message

REPEAT = "repeat"
SAME_ADDRESSES = "new data at the same addresses"
INTERLEAVED = "another call between forward and backward"
SECOND_BACKWARD = "a second backward through one graph"
GUARDED = "guarded allocations"
BUSY_STREAM = "busy stream"
CAPTURE = "graph capture"
INFERENCE = "gradients turned off"
ONE_COTANGENT = "a cotangent for one output alone"

FORWARD_MODE = "forward mode"
SECOND_ORDER = "second derivatives"

COTANGENT = "cotangent."


def gradient_name(name: str) -> str:
    return name.removesuffix(".values") + "_grad"


def arrays_of(message: Message, prefix: str = "") -> Arrays:
    """Those whose names start so, without that. Floats come as float64, and integers as int64."""
    arrays = {}
    for name, dtype, shape, data in message.tensors(prefix):
        if dtype == "bfloat16":
            values = (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
        else:
            values = np.frombuffer(data, dtype)
        wide = values.astype(np.float64 if dtype in FORMATS else np.int64)
        arrays[name.removeprefix(prefix)] = wide.reshape(shape)
    return arrays


def put(message: Message, name: str, values: Values, dtype: str = "float64") -> None:
    message.put(name, dtype, values.shape, np.asarray(values, np.float64).tobytes())


@dataclass(frozen=True)
class Copies:
    """The kernel gets `count` copies of the case's rows. copies.py works this out."""

    rows: int
    count: int
    axes: dict[str, int]  # of the rows, in the inputs and gradients that have them
    output_axes: dict[str, int]
    sums: frozenset[str]  # results that are sums over the rows
    means: frozenset[str]


@dataclass
class Case:
    source: Message
    signature: Signature
    dtype: str
    scalars: dict[str, Any]
    arrays: Arrays  # an absent optional tensor has no entry
    wanted: tuple[str, ...]  # the arrays whose gradients are asked for
    seed: int
    probe: str | None
    aliases: dict[str, str]  # arguments that are another's tensor
    derivative: str | None  # judged in place of the function itself
    cotangents: Arrays = field(default_factory=dict)  # by output
    draws: tuple[Values, ...] | None = None  # in place of the reference's own random ones
    copies: Copies | None = None
    is_variation: bool = False  # its values are not those of its source, and it has no views

    @staticmethod
    def of(message: Message, signature: Signature) -> Case:
        sent = {k: v for k, v in arrays_of(message).items() if not k.startswith(COTANGENT)}
        arrays = {
            key: values != 0 if tensor.dtype == "bool" else values
            for tensor in signature.tensors
            for key, values in sent.items()
            if key.partition(".")[0] == tensor.name
        }
        asked = message.outputs
        return Case(
            message,
            signature,
            message.dtype,
            message.scalars(signature.native),
            arrays,
            tuple(
                t.key
                for t in signature.tensors
                if gradient_name(t.key) in asked and t.key in arrays and t.has_gradient
            ),
            message.seed,
            message.probe or None,
            message.aliases,
            message.derivative or None,
        )

    def settle_cotangents(self, outputs: Arrays) -> None:
        """Only the reference knows the outputs' shapes."""
        if self.is_variation:
            return
        returned = {name: v for name, v in outputs.items() if name not in self.signature.updated}
        forms = [(name, v.shape, v.dtype.kind == "f") for name, v in returned.items()]
        try:
            self.source.settle_cotangents(self.signature.native, forms)
        except ValueError as error:
            raise SignatureError(error) from None
        settled = arrays_of(self.source, COTANGENT)
        self.cotangents = {name: settled[name] for name in outputs if name in settled}

    def layout_of(self, key: str) -> str | None:
        return None if self.is_variation else self.source.layout_of(key) or None

    def dtype_of(self, key: str) -> str:
        tensors = self.signature.tensors
        return next((t.dtype or self.dtype for t in tensors if t.key == key), "int64")

    def describe(self) -> str:
        return self.source.describe(self.signature.native)


def number(value: Any, dtype: str) -> str:
    if dtype not in FORMATS:
        return str(int(value))
    shortest = np.float64(value) if dtype == "float64" else np.float32(value)
    return str(shortest).removesuffix(".0")
