"""What a NumPy function costs, without a clock, although its operations cannot be seen."""

import math
import sys
import tracemalloc
from collections.abc import Callable
from typing import Any

_LINE = 500  # the elements that take as long as a line of Python, with its call of NumPy
_STEP = 2**12  # coarser than what the interpreter itself allocates


def cost_of(call: Callable[[], object]) -> float:
    """In elements: those that it holds at its peak, and its lines of Python."""
    lines = 0

    def count(*_: object) -> Any:
        nonlocal lines
        lines += 1
        return count

    was_tracing, tracer = tracemalloc.is_tracing(), sys.gettrace()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    sys.settrace(count)
    try:
        call()
    finally:
        sys.settrace(tracer)
        elements = (tracemalloc.get_traced_memory()[1] - before) / 8
        if not was_tracing:
            tracemalloc.stop()
    return math.ceil(elements / _STEP) * _STEP + _LINE * lines
