"""What a kernel's author declares, in the words that `verify` takes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from backcheck._calls.formats import FORMATS, Format

_ARITHMETIC = ("rounded_intermediates", "tf32", "tensor_cores", "flush_to_zero")
_ACCUMULATORS = (*FORMATS, "storage")


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


@dataclass(frozen=True)
class Arithmetic:
    storage: str
    accumulator: str
    intermediates: str  # the type to which a value computed from the inputs may be rounded
    tf32: bool

    @staticmethod
    def declared(text: str, dtype: str) -> "Arithmetic":
        words = _words(text)
        accumulator = "float64" if dtype == "float64" else "float32"
        for word in words:
            key, _, value = word.partition("=")
            if key == "accumulator" and value in _ACCUMULATORS:
                accumulator = dtype if value == "storage" else value
            elif word not in _ARITHMETIC:
                known = ", ".join(_ARITHMETIC)
                raise ValueError(f"arithmetic: expected {known} or accumulator=TYPE, got {word!r}")
        narrower = min(accumulator, dtype, key=lambda name: FORMATS[name].digits)
        intermediates = narrower if "rounded_intermediates" in words else accumulator
        return Arithmetic(dtype, accumulator, intermediates, "tf32" in words and dtype == "float32")

    @property
    def wide(self) -> Format:
        return FORMATS[self.accumulator]

    @property
    def narrow(self) -> Format:
        return FORMATS[self.intermediates]

    def __str__(self) -> str:
        text = f"{self.accumulator} sums"
        if self.intermediates != self.accumulator:
            text += f", {self.intermediates} intermediates"
        return text + (", TF32 products" if self.tf32 else "")


@dataclass(frozen=True)
class Habits:
    contiguous: bool
    aligned: bool
    no_capture: bool

    @staticmethod
    def declared(text: str) -> "Habits":
        words = _words(text)
        for word in words:
            if not re.fullmatch(r"contiguous|alignment=\d+|no_capture|allocates", word):
                expected = "contiguous, alignment=BYTES or no_capture"
                raise ValueError(f"habits: expected {expected}, got {word!r}")
        aligned = any(word.startswith("alignment") for word in words)
        return Habits("contiguous" in words, aligned, bool({"no_capture", "allocates"} & {*words}))


def overwritten(
    names: str | Iterable[str], tensors: Iterable[str], outputs: Iterable[str]
) -> frozenset[str]:
    declared = frozenset(names.replace(",", " ").split() if isinstance(names, str) else names)
    known = [*tensors, *(f"cotangent.{name}" for name in sorted(outputs))]
    if unknown := sorted(map(str, declared - set(known))):
        raise ValueError(f"overwrites: expected some of {', '.join(known)}, got {unknown[0]!r}")
    return declared
