import re
from dataclasses import dataclass

from backcheck._selftest import (
    conduct,
    fast_paths,
    gradient_faults,
    layers,
    recurrences,
    training,
    transformer,
)
from backcheck._selftest.kernels import Function, Operator

# Deterministic functions of their arguments, whose faults show in one forward and backward.
PLAIN = transformer.OPERATORS | layers.OPERATORS | training.OPERATORS
OPERATORS = PLAIN | conduct.OPERATORS | fast_paths.OPERATORS | recurrences.OPERATORS


@dataclass(frozen=True)
class Entry:
    op: str
    summary: str
    kernel: Function
    is_fault: bool

    @property
    def name(self) -> str:
        words = f"check {'fault' if self.is_fault else 'variant'} {self.op} {self.summary}"
        return "-".join(re.findall(r"[a-z0-9]+", words.lower().replace(",", "")))


def faults_of(op: Operator) -> dict[str, Function]:
    """Its own, and those that fit any first gradient."""
    right = list(op.correct.values())[-1]
    general = gradient_faults.FAULTS if op in PLAIN.values() else ()
    return op.faults | {
        fault.__name__.replace("_", " "): gradient_faults.planted(right, fault) for fault in general
    }


ENTRIES = {
    entry.name: entry
    for is_fault in (True, False)
    for name, op in OPERATORS.items()
    for summary, kernel in (faults_of(op) if is_fault else op.correct).items()
    if (entry := Entry(name, summary, kernel, is_fault))
}
