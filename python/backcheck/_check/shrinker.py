"""Makes a failing case smaller and plainer while it stays valid and fails the same check."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from backcheck._check import patterns
from backcheck._check.case import Case, cropped
from backcheck._check.formats import FORMATS, Arrays, Values
from backcheck._check.signature import Signature
from backcheck._check.sizes import solve
from backcheck._check.values import admit

_SECONDS = 20


def shrink(
    case: Case, signature: Signature, fails: Callable[[Case], bool], share: float
) -> list[Case]:
    """The cases that it passed through in a share of the usual time, from this to the smallest."""
    path, deadline = [case], time.monotonic() + share * _SECONDS
    tried: set[object] = {_identity(case)}
    while True:
        steps = len(path)
        for simplifications in (_plainer_conduct, _smaller_sizes, _fewer_entries, _plainer_values):
            candidates = simplifications(path[-1], signature)
            while (candidate := next(candidates, None)) and time.monotonic() < deadline:
                if (identity := _identity(candidate)) not in tried:
                    tried.add(identity)
                    if fails(candidate):
                        path.append(candidate)
                        candidates = simplifications(candidate, signature)
        if len(path) == steps:
            return path


def _identity(case: Case) -> object:
    arrays = (*case.arrays.items(), *case.cotangents.items())
    values = tuple((name, array.tobytes()) for name, array in arrays)
    return hash((str((case.scalars, case.layouts, case.probe, case.wanted)), values))


def _plainer_conduct(case: Case, signature: Signature) -> Iterator[Case]:
    yield replace(case, probe=None)
    yield replace(case, layouts={})
    for name in case.layouts:
        yield replace(case, layouts={k: v for k, v in case.layouts.items() if k != name})
    for tensor in signature.tensors:
        if "optional" in tensor.words and tensor.name not in case.aliases.values():
            arrays = {k: v for k, v in case.arrays.items() if k.partition(".")[0] != tensor.name}
            aliases = {k: v for k, v in case.aliases.items() if k in arrays}
            yield replace(
                case,
                arrays=arrays,
                aliases=aliases,
                wanted=tuple(k for k in case.wanted if k in arrays),
            )


def _smaller_sizes(case: Case, signature: Signature) -> Iterator[Case]:
    def weight(scalars: dict[str, Any]) -> tuple[int, int]:
        return signature.elements(scalars), sum(abs(scalars[name]) for name in signature.sizes)

    sizes = sorted(signature.sizes, key=lambda name: -case.scalars[name])
    for name in sizes:
        size = case.scalars[name]
        past_a_power = 2 ** (max(size - 2, 1).bit_length() - 1) + 1
        for aim in (1, 2, 3, size // 8, size // 2, past_a_power, size - size // 8, size - 1):
            order = [name, *(other for other in case.scalars if other != name)]
            scalars = (
                solve(signature, case.scalars | {name: aim}, order) if 0 < aim < size else None
            )
            if scalars and weight(scalars) < weight(case.scalars):
                scalars = {key: scalars[key] for key in case.scalars}
                yield _resized(case, signature, scalars, keep_end=False)
                yield _resized(case, signature, scalars, keep_end=True)


def _resized(case: Case, signature: Signature, scalars: dict[str, Any], keep_end: bool) -> Case:
    arrays: Arrays = {}
    for tensor in signature.tensors:
        if tensor.key not in case.arrays:
            continue
        shape, values = tensor.shape(scalars), case.arrays[tensor.key]
        if tensor.is_sparse:
            cut = np.subtract(tensor.shape(case.scalars), shape)[:, None] * keep_end
            positions = patterns.positions_of(tensor, case.arrays) - cut
            kept = ((positions >= 0) & (positions < np.array(shape)[:, None])).all(axis=0)
            values = admit(tensor, values[kept], scalars, case.dtype)
            arrays |= patterns.parts_of(tensor, shape, positions[:, kept], values)
        else:
            arrays[tensor.key] = admit(
                tensor, cropped(values, shape, keep_end), scalars, case.dtype
            )
    return replace(case, scalars=scalars, arrays=arrays, keeps_end=keep_end)


def _runs(length: int) -> Iterator[slice]:
    """Halves, quarters and eighths."""
    for parts in (2, 4, 8):
        step = -(-length // parts)
        yield from (slice(start, start + step) for start in range(0, length, step or 1))


def _fewer_entries(case: Case, signature: Signature) -> Iterator[Case]:
    for tensor in signature.tensors:
        if tensor.is_sparse and tensor.key in case.arrays:
            positions, values = patterns.positions_of(tensor, case.arrays), case.arrays[tensor.key]
            for run in _runs(values.size):
                kept = (np.delete(positions, run, axis=1), np.delete(values, run))
                parts = patterns.parts_of(tensor, tensor.shape(case.scalars), *kept)
                yield replace(case, arrays=case.arrays | parts)


def _plainer(values: Values) -> Iterator[Values]:
    """Each is a last stop or a step nearer to one, so that shrinking ends."""
    if not np.isin(values, (0, 1)).all():
        yield np.ones_like(values)
        if values.dtype.kind == "f":
            yield np.asarray(np.rint(values))
            fraction, exponent = np.frexp(values)
            yield np.asarray(np.ldexp(np.rint(fraction * 4) / 4, exponent))
    for run in _runs(values.size):
        zeroed = values.copy()
        zeroed.flat[run] = 0
        yield zeroed


def _plainer_values(case: Case, signature: Signature) -> Iterator[Case]:
    for name, cotangent in case.cotangents.items():
        for values in _plainer(cotangent):
            yield replace(
                case, cotangents=case.cotangents | {name: FORMATS[case.dtype].round(values)}
            )
    for tensor in signature.tensors:
        for values in _plainer(case.arrays[tensor.key]) if tensor.key in case.arrays else ():
            admitted = admit(tensor, values, case.scalars, case.dtype)
            yield replace(case, arrays=case.arrays | {tensor.key: admitted})
