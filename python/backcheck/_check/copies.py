"""Whether a case's results tell those of many copies of its rows.

They do where the rows are independent: a result that has the rows' axis is copied with them, and
any other is a sum or a mean over them. The reference then runs on the few rows alone.
"""

from dataclasses import replace

import numpy as np

from backcheck._calls.case import Case, Copies, gradient_name
from backcheck._calls.formats import Arrays, Values, largest_finite
from backcheck._check.oracle import Oracle

COPIED_ROWS = "copied rows"


class NotIndependent(Exception):
    def __str__(self) -> str:
        return "its rows are not independent"


def copies_of(oracle: Oracle, case: Case, count: int, size: str) -> Copies:
    """Raises NotIndependent."""
    rows = case.scalars[size]
    if rows < 3:
        raise NotIndependent
    tensors = case.signature.tensors
    inputs = {t.key: t.axes.index(size) for t in tensors if size in t.axes and t.key in case.arrays}
    # Neither the first row nor the last keeps its place.
    order = np.concatenate([np.roll(np.arange(rows), shift) for shift in (1, 2)])
    doubled = _taken(case.arrays, inputs, order)

    outputs = oracle.forward(case, case.arrays)
    case.settle_cotangents(outputs)
    axes = inputs | {gradient_name(key): axis for key, axis in inputs.items()}
    sums = {gradient_name(key) for key in case.wanted if key not in inputs}
    means: set[str] = set()
    output_axes = {}
    for name, twice in oracle.forward(case, doubled).items():
        once = outputs[name]
        if twice.shape != once.shape:
            output_axes[name] = _doubled_axis(once, twice, rows)
        elif once.dtype.kind != "f":
            raise NotIndependent
        else:
            (means if _agree(twice, once) else sums).add(name)
    copies = Copies(rows, 2, axes, output_axes, frozenset(sums), frozenset(means))

    foreseen = oracle.results(replace(case, copies=copies), case.arrays, case.cotangents)
    found = oracle.results(case, doubled, _taken(case.cotangents, output_axes, order))
    carried = {name: axis for name, axis in (axes | output_axes).items() if name in found}
    if not all(_agree(found[n], values) for n, values in _taken(foreseen, carried, order).items()):
        raise NotIndependent
    # Batch statistics and a maximum get this far, but there one row sees the others.
    floats = {key: axis for key, axis in inputs.items() if case.arrays[key].dtype.kind == "f"}
    plain = oracle.results(case, case.arrays, case.cotangents)
    for row in (0, 1):
        alone = oracle.results(
            case, _taken(case.arrays, floats, np.full(rows, row)), case.cotangents
        )
        if not all(
            _agree(alone[n].take(row, a), plain[n].take(row, a)) for n, a in carried.items()
        ):
            raise NotIndependent
    return replace(copies, count=count)


def _taken(arrays: Arrays, axes: dict[str, int], order: Values) -> Arrays:
    return {n: v.take(order, axes[n]) if n in axes else v for n, v in arrays.items()}


def _doubled_axis(once: Values, twice: Values, rows: int) -> int:
    for axis, length in enumerate(once.shape):
        if length == rows and twice.shape == (
            *once.shape[:axis],
            2 * rows,
            *once.shape[axis + 1 :],
        ):
            return axis
    raise NotIndependent


def _agree(a: Values, b: Values) -> bool:
    """But for rounding, where a reference may round to float32 itself."""
    if a.dtype.kind != "f":
        return np.array_equal(a, b)
    return np.allclose(a, b, 0, 2.0**-16 * largest_finite(b), equal_nan=True)
