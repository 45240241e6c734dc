"""Infers a signature from one example of the arguments, and from what the reference accepts."""

import contextlib
import copy
import inspect
import itertools
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from backcheck import _frameworks
from backcheck._calls import modules
from backcheck._calls.calling import name_of
from backcheck._calls.finding import traceback_of
from backcheck._calls.formats import FLOAT8, FORMATS, Arrays, Values

Axis = tuple[str, int]  # a tensor's name, and a position in its shape

_MOST_SUBSETS = 200
_ODD = (5, 7)  # lengths to try, in multiples


@dataclass(frozen=True)
class Example:
    signature: str
    dtype: str
    sizes: dict[str, int]
    arrays: Arrays
    device: str


@dataclass(frozen=True)
class _Index:
    """Integers that stay below the length of an axis; as offsets, they end at it."""

    axis: Axis
    is_offsets: bool = False
    is_settled: bool = False


def infer(reference: Callable[..., Any], example: Any) -> Example:
    return _Inference(reference, example).result()


def _by_name(reference: Callable[..., Any], example: Any) -> dict[str, Any]:
    if isinstance(example, Mapping):
        return dict(example)
    values = list(example) if isinstance(example, tuple | list) else [example]
    names: list[str] = []
    is_module = modules.module_of(reference) is reference
    with contextlib.suppress(TypeError, ValueError):
        parameters = inspect.signature(reference.forward if is_module else reference).parameters  # type: ignore[attr-defined]
        names = [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names += [f"x{i}" for i in range(len(names), len(values))]
    return dict(zip(names, values, strict=False))


def _literal(name: str, value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, bool | int | float):
        return repr(value)
    if isinstance(value, str) and re.fullmatch(r"[\w .+-]*", value, re.ASCII):
        return f'"{value}"'
    raise TypeError(
        f"example: {name} is a {type(value).__name__}; give arrays, numbers and words, and bind "
        "any other argument with functools.partial"
    )


class _Inference:
    def __init__(self, reference: Callable[..., Any], example: Any) -> None:
        self.is_by_name = isinstance(example, Mapping)
        self.given = _by_name(reference, example)
        homes = {name: _frameworks.name_of_framework(v) for name, v in self.given.items()}
        tensors = [n for n in self.given if homes[n] and not isinstance(self.given[n], np.generic)]
        self.literals = {n: _literal(n, v) for n, v in self.given.items() if n not in tensors}
        if not tensors:
            raise ValueError(
                "example: expected the arguments of one call, with an array among them"
            )
        home = _frameworks.load(homes[tensors[0]] or "numpy")
        self.framework = _frameworks.load("numpy") if home.name == "cupy" else home
        self.dtypes = {name: home.dtype_of(self.given[name]) for name in tensors}
        for name, dtype in self.dtypes.items():
            if dtype not in (*FORMATS, *FLOAT8, "int8", "int32", "int64", "bool"):
                raise TypeError(f"example: {name} is {dtype}; a signature has no such type")
        self.original = {name: home.to_numpy(self.given[name]) for name in tensors}
        self.device = home.device_of(self.given[tensors[0]])
        self.arrays = dict(self.original)  # cut down as axes turn out to be free
        self.indices: dict[str, _Index] = {}
        self.reference = reference
        if modules.module_of(reference) is reference:
            self.reference = copy.deepcopy(modules.module_of(reference)).cpu().float()

    def result(self) -> Example:
        try:
            self._call(self.arrays)
        except Exception as error:
            raise ValueError(
                f"example: {name_of(self.reference)} refuses it on the CPU; give the arguments of "
                f"a call that works, in order\n{traceback_of(error)}"
            ) from None
        self._find_indices()
        names, sizes, constraints = self._name_sizes()
        floats = [dtype for dtype in self.dtypes.values() if dtype in FORMATS]
        dtype = min(floats, key=lambda name: FORMATS[name].digits, default="float32")
        items = [
            f"{name} = {self.literals[name]}"
            if name in self.literals
            else self._describe(name, names, dtype)
            for name in self.given
        ]
        return Example(", ".join(items + constraints), dtype, sizes, self.original, self.device)

    def _call(self, arrays: Arrays) -> list[Values]:
        framework = self.framework
        arguments = self.given | {
            name: framework.from_numpy(values, "float32" if values.dtype.kind == "f" else None)
            for name, values in arrays.items()
        }
        with framework.scope(), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            call = self.reference
            returned = call(**arguments) if self.is_by_name else call(*arguments.values())
        if isinstance(returned, Mapping):
            returned = list(returned.values())
        outputs = returned if isinstance(returned, tuple | list) else [returned]
        return [framework.to_numpy(output) for output in outputs if framework.owns(output)]

    def _accepts(self, arrays: Arrays) -> bool:
        try:
            self._call(arrays)
        except Exception:
            return False
        return True

    def _gives_numbers(self, arrays: Arrays) -> bool:
        try:
            return not any(np.isnan(output).any() for output in self._call(arrays))
        except Exception:
            return False

    def _axes(self) -> Iterator[tuple[Axis, int]]:
        for name, values in self.original.items():
            yield from (((name, i), length) for i, length in enumerate(values.shape))

    def _find_indices(self) -> None:
        for name, values in self.original.items():
            if values.dtype.kind != "i" or values.dtype == np.int8 or not values.size:
                continue
            others = sorted((n, axis) for axis, n in self._axes() if axis[0] != name)
            rises = values.ndim == 1 and values[0] == 0 and (np.diff(values) >= 0).all()
            for length, axis in others:
                if rises and length == values[-1] > 1:
                    self.indices[name] = _Index(axis, is_offsets=True)
                    break
                if length > values.max() and self._is_bounded_by(name, length, self.arrays):
                    self.indices[name] = _Index(axis)
                    break

    def _resized(self, axes: tuple[Axis, ...], length: int) -> Arrays:
        arrays = dict(self.arrays)
        for name, i in axes:
            old = arrays[name].shape[i]
            arrays[name] = arrays[name].take(np.linspace(0, old - 1, length).round().astype(int), i)
        for name, index in self.indices.items():
            values = arrays[name]
            if index.is_offsets and index.axis in axes:
                arrays[name] = values * length // values[-1]
            elif not index.is_offsets and self._length(index.axis) == self._length(axes[0]):
                arrays[name] = np.where(values < 0, values, values % length)
        return arrays

    def _multiple_for(self, axes: tuple[Axis, ...], length: int) -> int | None:
        """Of what these axes may be any multiple, together; None if they cannot change."""
        for multiple in (m for m in range(1, length // 2 + 1) if length % m == 0):
            small = next(multiple * k for k in _ODD if multiple * k != length)
            for other in (small, length + multiple)[: 1 + (length < 256)]:
                if not self._accepts(arrays := self._resized(axes, other)):
                    continue
                # Of several axes of one length, only a change tells which bounds an index.
                for name, index in self.indices.items():
                    is_open = not (index.is_offsets or index.is_settled)
                    if is_open and self._is_bounded_by(name, other, arrays):
                        self.indices[name] = _Index(axes[0], is_settled=True)
                self.arrays = arrays if other < length else self.arrays
                return multiple
        return None

    def _is_bounded_by(self, name: str, length: int, arrays: Arrays) -> bool:
        last, past = ({name: np.full_like(arrays[name], value)} for value in (length - 1, length))
        return self._accepts(arrays | last) and not self._accepts(arrays | past)

    def _length(self, axis: Axis) -> int:
        return int(self.original[axis[0]].shape[axis[1]])

    def _free_groups(self) -> Iterator[tuple[tuple[Axis, ...], int, int]]:
        """The least sets of axes that can change together, with their length and its multiple."""
        # Tensors of one shape keep one shape, which most kernels count on.
        tied: dict[int, dict[Any, list[Axis]]] = defaultdict(lambda: defaultdict(list))
        for (name, i), length in self._axes():
            tied[length][self.original[name].shape, i].append((name, i))
        for length in sorted((n for n in tied if n > 1), reverse=True):
            left = list(tied[length].values())
            subsets = (s for k in range(1, len(left)) for s in itertools.combinations(left, k))
            for subset in [*itertools.islice(subsets, _MOST_SUBSETS), None]:
                chosen = left if subset is None else subset
                axes = tuple(axis for part in chosen for axis in part)
                is_new = axes and all(part in left for part in chosen)
                if is_new and (multiple := self._multiple_for(axes, length)):
                    yield axes, length, multiple
                    left = [part for part in left if part not in chosen]

    def _name_sizes(self) -> tuple[dict[Axis, str], dict[str, int], list[str]]:
        order = [axis for axis, _ in self._axes()]
        groups = sorted(self._free_groups(), key=lambda group: min(map(order.index, group[0])))
        spare = (f"S{i}" for i in itertools.count())
        names: dict[Axis, str] = {}
        sizes, constraints = {}, []
        for axes, length, multiple in groups:
            tensor, position = min(axes, key=order.index)
            rank = self.original[tensor].ndim
            usual = {1: "N", 2: "ND", 3: "BND", 4: "BHND"}.get(rank, "")[position : position + 1]
            choices = itertools.chain(usual, "MKLEFG", spare)
            name = next(n for n in choices if n not in sizes and n not in self.given)
            names |= dict.fromkeys(axes, name)
            sizes[name] = length
            constraints += [f"{name} % {multiple} == 0"] * (multiple > 1)
            is_offsets = any(self.indices[n].is_offsets for n, _ in axes if n in self.indices)
            constraints += [f"{name} >= 2"] * is_offsets
        return names, sizes, constraints

    def _describe(self, name: str, names: dict[Axis, str], dtype: str) -> str:
        def text(axis: Axis) -> str:
            return names.get(axis) or str(self._length(axis))

        values = self.original[name]
        shape = f"[{', '.join(text((name, i)) for i in range(values.ndim))}]"
        own = self.dtypes[name]
        if own in ("bool", "int8", *FLOAT8):
            return f"{name}: {own}{shape}"
        if own in FORMATS:
            tracks = {n: getattr(self.given[n], "requires_grad", False) for n in self.original}
            words = "nograd " * (any(tracks.values()) and not tracks[name]) + own * (own != dtype)
            return f"{name}: {words}{shape}{self._range_of(name)}"
        index = self.indices.get(name)
        if index and index.is_offsets:
            return f"{name}: offsets {own}{shape} in [0, {text(index.axis)}]"
        is_sorted = values.ndim == 1 and values.size > 4 and (np.diff(values) >= 0).all()
        start = f"{name}: {'sorted ' * bool(is_sorted)}{own}{shape}"
        if not index:
            return f"{start} in [{values.min(initial=0)}, {values.max(initial=0)}]"
        negatives = np.unique(values[values < 0])
        if len(negatives) > 1:
            return f"{start} in [-{text(index.axis)}, {text(index.axis)})"
        return f"{start} in [0, {text(index.axis)})" + "".join(f" or {n}" for n in negatives)

    def _range_of(self, name: str) -> str:
        """Only one outside of which the reference gives no numbers."""
        values, small = self.original[name], self.arrays[name]
        special = " or -inf" * bool((values == -math.inf).any())
        if special or not values.size or values.min() < 0 or not self._gives_numbers(self.arrays):
            return special
        if self._gives_numbers(self.arrays | {name: np.asarray(-1 - small)}):
            return ""
        low = "(0" if values.min() > 0 else "[0"
        if values.max() > 1 or self._gives_numbers(self.arrays | {name: np.asarray(small + 2)}):
            return f" in {low}, inf)"
        return f" in {low}, 1{')' if values.max() < 1 else ']'}"
