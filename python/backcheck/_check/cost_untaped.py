"""What a NumPy or Paddle function costs, without a clock. Its operations cannot be seen."""

import math
import re
import sys
import tracemalloc
from collections.abc import Callable, Collection
from typing import Any

_LINE = 500  # the elements that take as long as a line of Python, with its call of NumPy
_STEP = 2**12  # coarser than what the interpreter itself allocates
_PAIRS_FOR_AN_ELEMENT = 32


def cost_in_numpy(call: Callable[[], object]) -> float:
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


def cost_in_paddle(forward: Callable[[], Collection[Any]], inputs: Collection[Any]) -> float:
    """In elements: those that it holds at its peak, and the steps of its backward."""
    core = sys.modules["paddle"].base.core
    core.host_memory_stat_reset_peak_value("Allocated", 0)
    before = core.host_memory_stat_current_value("Allocated", 0)
    outputs = forward()
    elements: float = (core.host_memory_stat_peak_value("Allocated", 0) - before) / 8
    steps, pending = {}, [output.grad_fn for output in outputs]
    while pending:
        if (node := pending.pop()) is not None and node.node_ptr() not in steps:
            steps[node.node_ptr()] = node.name()
            pending += node.next_functions
    # The gradient of a maximum takes quadratic time, in linear memory.
    if any(re.match("(A?m|M)(ax|in)Grad", name) for name in steps.values()):
        pairs = max(math.prod(t.shape) * max(t.shape, default=1) for t in inputs)
        elements += pairs / _PAIRS_FOR_AN_ELEMENT
    return elements + _LINE * len(steps)
