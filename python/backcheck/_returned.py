"""Reads what a function returned, in any of the forms that people use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from backcheck import _frameworks
from backcheck._arguments import grouped
from backcheck._errors import WrongResult
from backcheck._sparse import Sparse

if TYPE_CHECKING:
    from backcheck._native import View

INDEX_FIELDS = ("row_offsets", "col_indices", "indices")


def by_name(returned: Any, order: Sequence[str]) -> dict[str, Any]:
    """`order` names the members of a tuple; a lone array is the first."""
    if hasattr(returned, "_asdict") and set(returned._fields) & set(order):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        is_lone_sparse = "values" in returned
        return {order[0]: returned} if is_lone_sparse else grouped(_with_text_keys(returned))
    members = returned if isinstance(returned, tuple | list) else [returned]
    if any(member is not None for member in members[len(order) :]):
        raise WrongResult(
            f"the function returned {len(members)} results: "
            f"return {', '.join(order)} in that order, or a dict of them"
        )
    return dict(zip(order, members, strict=False))


def _with_text_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in mapping.items()}


def as_sparse(value: Any) -> Sparse:
    """Takes our own fields, a SciPy or PyTorch sparse matrix, or the values alone."""
    if str(getattr(value, "layout", "")) == "torch.sparse_coo":
        value = value.detach()
        return Sparse(values=value._values(), indices=value._indices(), shape=value.shape)
    if str(getattr(value, "layout", "")) == "torch.sparse_csr":
        offsets, columns = value.crow_indices(), value.col_indices()
        return Sparse(
            values=value.values(), row_offsets=offsets, col_indices=columns, shape=value.shape
        )
    if type(value).__module__.startswith("scipy.sparse") and value.format == "csr":
        offsets, columns = value.indptr, value.indices
        return Sparse(
            values=value.data, row_offsets=offsets, col_indices=columns, shape=value.shape
        )
    if type(value).__module__.startswith("scipy.sparse") and value.format == "coo":
        return Sparse(values=value.data, indices=np.stack(value.coords), shape=value.shape)
    if isinstance(value, Mapping):
        return Sparse(**{field.name: value.get(field.name) for field in fields(Sparse)})
    if _frameworks.name_of_framework(value) or not hasattr(value, "values"):
        return Sparse(values=value)
    return Sparse(**{field.name: getattr(value, field.name, None) for field in fields(Sparse)})


def on_host(name: str, value: Any, device: str, wanted: View | None = None) -> NDArray[Any]:
    """The array's values, once its device, and its type and shape, are seen to be those wanted."""
    owner = _frameworks.name_of_framework(value)
    if owner is None:
        kind = "None" if value is None else f"of type {type(value).__name__}"
        raise WrongResult(f"{name} is {kind}: return an array")
    if "sparse" in str(getattr(value, "layout", "")):
        raise WrongResult(f"{name} is {value.layout}: return a dense array")
    framework = _frameworks.load(owner)
    if (found := framework.device_of(value)) != device:
        raise WrongResult(f"{name} is on {found}: return it on {device}, where the inputs are")
    if wanted and (dtype := framework.dtype_of(value)) != wanted.dtype:
        raise WrongResult(f"{name} is {dtype}: convert it to {wanted.dtype} before you return it")
    if wanted and list(value.shape) != wanted.shape:
        raise WrongResult(f"{name} has the shape {list(value.shape)}: it must be {wanted.shape}")
    return framework.to_numpy(value)


def require_structure(
    name: str, result: Sparse, views: Mapping[str, View], like: Sparse | None, device: str
) -> None:
    """What the judge cannot see: the shape, the count of entries, and indices that are implied."""
    shapes = [tuple(map(int, s.shape)) for s in (result, like) if s and s.shape is not None]
    if len(set(shapes)) > 1:
        raise WrongResult(f"{name}.shape is {list(shapes[0])}: it must be {list(shapes[1])}")

    is_full = len(views) > 1
    (entries,) = views["values"].shape
    found = list(getattr(result.values, "shape", [entries]))
    if missing := [field for field in views if getattr(result, field) is None]:
        raise WrongResult(
            f"{name} has no {' or '.join(missing)}: "
            f"return backcheck.Sparse({', '.join(f'{field}=...' for field in views)})"
        )
    if found != [entries]:
        rule = (
            "a full result has one entry wherever a term falls, even if the terms cancel"
            if is_full
            else "it has one value for each of its operand's entries, in their stored order"
        )
        raise WrongResult(f"{name}.values has the shape {found}: it must be [{entries}], as {rule}")

    for field in INDEX_FIELDS if like and not is_full else ():
        given, own = getattr(result, field), getattr(like, field)
        if given is None or own is None or given is own:
            continue
        part = f"{name}.{field}"
        if not np.array_equal(on_host(part, given, device), on_host(part, own, device)):
            raise WrongResult(
                f"{part} differs from its operand's: keep the entries in their stored order, "
                "with their repeats, or return the values alone"
            )
