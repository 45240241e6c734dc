"""Sparse arguments, as the arrays of a case file."""

import numpy as np

from backcheck._check.formats import Arrays, Values
from backcheck._check.signature import Tensor
from backcheck._check.sizes import pick
from backcheck._check.values import Rng, Shape, draw_indices

_MOST_ENTRIES = 4100


def draw_positions(tensor: Tensor, shape: Shape, rng: Rng) -> Values:
    """[2, entries]: the rows, then the columns."""
    rows, cols = shape
    count = min(pick(rng, (0, 1, rows, 3 * rows, rows * cols // 2, 2 * rows * cols)), _MOST_ENTRIES)
    if rows * cols == 0:
        return np.zeros((2, 0), np.int64)
    positions = np.stack([draw_indices(size, (count,), rng) for size in shape])
    if "unique" in tensor.words:
        positions = rng.permutation(np.unique(positions, axis=1), axis=1)
    if "sorted" in tensor.words:
        return positions[:, np.lexsort(positions[::-1])]
    return (
        positions[:, np.argsort(positions[0], kind="stable")]
        if "csr" in tensor.words
        else positions
    )


def parts_of(tensor: Tensor, shape: Shape, positions: Values, values: Values) -> Arrays:
    parts = {"values": values, "shape": np.array(shape, np.int64)}
    if "csr" in tensor.words:
        parts["row_offsets"] = np.searchsorted(positions[0], np.arange(shape[0] + 1))
        parts["col_indices"] = positions[1]
    else:
        parts["indices"] = positions
    return {f"{tensor.name}.{part}": array for part, array in parts.items()}


def positions_of(tensor: Tensor, arrays: Arrays) -> Values:
    if "coo" in tensor.words:
        return arrays[f"{tensor.name}.indices"]
    lengths = np.diff(arrays[f"{tensor.name}.row_offsets"])
    rows = np.repeat(np.arange(lengths.size), lengths)
    return np.stack([rows, arrays[f"{tensor.name}.col_indices"]])
