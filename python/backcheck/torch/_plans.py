"""Plans, which the operators find by the address of the indices that they are given.

Only copies that are made here have plans. A cache of the caller's own tensors could go stale
unseen, since compiled code, CUDA graphs and NumPy refill a tensor without counting a version.
"""

import weakref
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from backcheck._sparse import Sparse
from backcheck.torch._call import Memory, Plan, device_of, native_call
from backcheck.torch._operator import constant
from backcheck.torch._patterns import Pattern, as_sparse, pattern_of


@dataclass(frozen=True)
class _Entry:
    plan: Plan
    sizes: tuple[int, ...]
    witnesses: list[tuple[Tensor, int]]


_entries: dict[Hashable, _Entry] = {}


def _key(kind: str, indices: Sequence[Tensor]) -> Hashable:
    return kind, *((t.device, t.data_ptr(), t.dtype, t.shape, t.stride()) for t in indices)


def _witness(tensor: Tensor) -> tuple[Tensor, int]:
    """It shares the tensor's count of changes, and does not keep its memory alive."""
    witness = tensor.detach()
    witness.data = tensor.new_empty(0)
    return witness, witness._version


def _keep(kind: str, indices: Sequence[Tensor], sizes: Sequence[int], plan: Plan) -> None:
    # Empty tensors all have the same address.
    if any(t.numel() == 0 for t in indices):
        return
    key = _key(kind, indices)
    _entries[key] = _Entry(plan, tuple(sizes), [_witness(t) for t in indices])
    for t in indices:
        weakref.finalize(t.untyped_storage(), _entries.pop, key, None)


def _find(kind: str, indices: Sequence[Tensor], sizes: Sequence[int], what: str) -> Plan | None:
    entry = _entries.get(_key(kind, indices))
    if entry is None:
        return None
    if any(witness._version != version for witness, version in entry.witnesses):
        raise ValueError(f"the indices from plan_{kind} have been changed in place; plan again")
    if entry.sizes != tuple(sizes):
        raise ValueError(f"{what}: expected {list(entry.sizes)}, as planned, got {list(sizes)}")
    return entry.plan


def graph_plan(src_index: Tensor, dst_index: Tensor, rows: Sequence[int]) -> Plan | None:
    return _find("graph", [src_index, dst_index], rows, "the rows of x and out")


def pattern_plan(name: str, pattern: Pattern) -> Plan | None:
    return _find("pattern", list(pattern.tensors(name).values()), pattern.shape, f"{name}.shape")


def plan_graph(
    src_index: Tensor, dst_index: Tensor, src_rows: int, dst_rows: int | None = None
) -> Tensor:
    """Checks and plans a graph. Returns a copy of its edges, [2, E], that carries the plan.

    `src_rows` is the rows of `x`, and `dst_rows` those of `out`, by default as many.
    """
    edges = {"src_index": src_index, "dst_index": dst_index}
    rows = {"src_rows": src_rows, "dst_rows": src_rows if dst_rows is None else dst_rows}
    rows = {name: constant(name, count) for name, count in rows.items()}
    storage, scratch = Memory(device_of(edges)), Memory(device_of(edges))
    # A tensor that is made in inference mode counts no changes, and cannot be used in training.
    with torch.inference_mode(False):
        # The copy comes first, so that the plan's wait for the stream covers it.
        is_alike = src_index.shape == dst_index.shape and src_index.dtype == dst_index.dtype
        planned = torch.stack([src_index, dst_index]) if is_alike else None
        with native_call(edges, rows) as call:
            plan = Plan(call.plan_graph(storage, scratch), storage)
        assert planned is not None
        _keep("graph", planned.unbind(), list(rows.values()), plan)
    return planned


def plan_pattern(pattern: Sparse | Tensor) -> Sparse:
    """Checks and plans a matrix. Returns it with copies of its indices that carry the plan."""
    sparse = as_sparse("pattern", pattern)
    given = pattern_of("pattern", sparse, "csr" if sparse.indices is None else "coo")
    with torch.inference_mode(False):
        row_offsets, indices = (
            t if t is None else t.clone(memory_format=torch.contiguous_format) for t in given[:2]
        )
        planned = Pattern(row_offsets, indices, given.shape)
        tensors = planned.tensors("pattern")
        storage, scratch = Memory(device_of(tensors)), Memory(device_of(tensors))
        with native_call(tensors, planned.attributes("pattern")) as call:
            plan = Plan(call.plan_pattern(storage, scratch), storage)
        _keep("pattern", list(tensors.values()), planned.shape, plan)
    return planned.holding(sparse.values)
