from dataclasses import dataclass

from backcheck._frameworks import Array


@dataclass(kw_only=True, eq=False)
class Sparse:
    """A sparse matrix or a batch, in the fields of a case file. The other format's are None."""

    values: Array = None  # None for a mask
    shape: tuple[int, ...] | None = None
    row_offsets: Array = None  # CSR
    col_indices: Array = None  # CSR
    indices: Array = None  # COO
