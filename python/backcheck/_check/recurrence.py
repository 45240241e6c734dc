"""Finds the gates of a recurrence, whose parallel and chunked forms cancel where it does not.

A gate is an input that multiplies the state at each step, so its degree grows with the length.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from backcheck._calls.case import Case, gradient_name
from backcheck._calls.declarations import Arithmetic
from backcheck._calls.formats import Values
from backcheck._check.errors import Array
from backcheck._check.expectation import Expectation
from backcheck._check.simulation import CPU_COSTS, Cell, Kind, Tape

if TYPE_CHECKING:
    from backcheck._check.oracle import Oracle

_MOST_COST = 2**26


class Degrees(Tape):
    """Counts how often each input is a factor of a value. It cannot simulate."""

    def __init__(self, keys: Sequence[str]) -> None:
        super().__init__(Arithmetic.declared("", "float64"), _MOST_COST, CPU_COSTS)
        self.highest: Counter[str] = Counter()
        self._keys = iter(keys)
        self._degrees: dict[Hashable, Counter[str]] = {}
        self._summed: dict[Hashable, int] = {}  # the size of a running sum that it comes from
        self._kept: list[object] = []  # a freed array's home would be used again

    def add_input(self, home: Hashable) -> None:
        self._degrees[home] = Counter([next(self._keys)])

    def add(
        self,
        kind: Kind,
        run: Callable[[Sequence[Array] | None], None],
        operands: Sequence[Cell],
        outputs: Sequence[Cell],
        name: str = "",
    ) -> None:
        cells = (*operands, *outputs)  # an output that is known is written in place
        self._spend_on(cells)
        self._kept.append(cells)
        degrees: Counter[str] = Counter()
        for cell in cells:
            own = self._degrees.get(cell.home, Counter())
            degrees = degrees + own if kind is Kind.PRODUCT or name == "mul" else degrees | own
        # Whichever axis a running sum takes, its elements grow with that.
        elements = max((cell.size for cell in outputs), default=1)
        summed = max((self._summed.get(cell.home, 1) for cell in cells), default=1)
        if name in ("cumsum", "cumprod"):
            summed = elements
        if name in ("cumprod", "exp", "exp2"):
            degrees, summed = Counter({key: n * summed for key, n in degrees.items()}), 1
        self.highest |= degrees
        for output in outputs:
            self._degrees[output.home], self._summed[output.home] = degrees, summed


def _halved(case: Case, length: int) -> Case:
    def halve(values: Values) -> Values:
        return np.array(values[tuple(slice(n // 2 if n == length else n) for n in values.shape)])

    return replace(case, arrays={key: halve(values) for key, values in case.arrays.items()})


def _degrees_in(oracle: "Oracle", case: Case) -> Counter[str] | None:
    keys = [key for key, values in case.arrays.items() if values.dtype.kind == "f"]
    try:
        oracle.record_forward(case, degrees := Degrees(keys), keys)
    except Exception:  # it may refuse these sizes
        return None
    return degrees.highest


def gates_of(oracle: "Oracle", cases: Sequence[Case]) -> set[str]:
    """Each case but the first has one size twice as large."""
    if not cases or (first := _degrees_in(oracle, cases[0])) is None:
        return set()
    growths = [(_degrees_in(oracle, case) or first) - first for case in cases[1:]]
    # The signature may hold a length constant.
    for length in {n for values in cases[0].arrays.values() for n in values.shape if n >= 4}:
        growths.append(first - (_degrees_in(oracle, _halved(cases[0], length)) or first))
    return {key for growth in growths for key in growth}


def allow_for_cancelling(case: Case, expectation: Expectation) -> None:
    """A chunked kernel sums a gate's gradient from terms of the loss that it adds and takes away.

    So any element, such as the first step's 0, may be off by as much as the worst of those.
    """
    for key in case.signature.gates.intersection(case.wanted):
        name, size = gradient_name(key), max(case.arrays[key].size, 1)
        weights = {
            output: np.abs(values) * math.sqrt(max(values.size / size, 1))
            for output, values in case.cotangents.items()
        }
        expectation.add_shared_floor(name, weights | {name: np.ones(())})
        if (slope := name.removesuffix("grad") + "slope") in expectation.values:
            expectation.add_shared_floor(slope, dict.fromkeys(case.cotangents, np.ones(())))
