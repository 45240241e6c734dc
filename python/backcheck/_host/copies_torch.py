"""Runs a kernel on shuffled copies of a case's rows, which are made and compared on its device."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager

import torch

from backcheck import _native
from backcheck._calls.calling import Function
from backcheck._calls.case import COTANGENT, Case, Copies, gradient_name
from backcheck._calls.formats import Arrays, Values
from backcheck._check.simulation import OutOfMemoryError
from backcheck._frameworks import Array
from backcheck._host import layouts
from backcheck._host.kernel import Outcome, Run

_CHUNK = 2**24  # elements that are moved at a time
_HEADROOM = 1.5  # for what the kernel allocates beside its results


def free_bytes(device: str) -> int:
    if device == "cpu":
        return _native.available_memory()
    torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info(device)[0])


def require_memory(device: str, elements: int, dtype: str) -> None:
    if _HEADROOM * elements * getattr(torch, dtype).itemsize > free_bytes(device):
        raise OutOfMemoryError


def _wide(tensor: Array) -> Array:
    return tensor.detach().double()


class CopiedRun(Run):
    def __init__(self, kernel: Function, case: Case, expected: Arrays, copies: Copies) -> None:
        super().__init__(kernel, case, expected)
        self.copies, self.device = copies, torch.device(self.framework.device)
        self.placed: dict[str, tuple[Array, Array, int | None]] = {}
        self._require_memory()
        # Each copy is turned by a random number of rows, so that a wrong offset shows.
        generator = torch.Generator(self.device).manual_seed(case.seed)
        self.turns = torch.randint(
            copies.rows,
            (copies.count, 1),
            generator=generator,
            device=self.device,
            dtype=torch.int32,
        )

    def outcome(self, watching: AbstractContextManager[object]) -> Outcome:
        try:
            return self._outcome()
        except torch.cuda.OutOfMemoryError:
            raise OutOfMemoryError from None
        finally:
            self.placed.clear()
            torch.cuda.empty_cache()

    def _outcome(self) -> Outcome:
        case, axes = self.case, self.copies.axes
        inputs = {
            key: self._place(key, values, case.dtype_of(key), axes.get(key))
            for key, values in case.arrays.items()
        }
        gradients = [gradient_name(key) for key in case.wanted]
        self._poison([name for name in self.expected if name not in gradients])
        forward = self.kernel.run(case, inputs, case.wanted)
        answers = self.read_outputs(forward.outputs)
        if forward.pullback and case.wanted and case.cotangents:
            cotangents = {
                name: self._place(
                    COTANGENT + name,
                    self.in_type_of(answers[name], values),
                    answers[name].dtype,
                    self._axis(name),
                )
                for name, values in case.cotangents.items()
            }
            self._poison(gradients)
            answers |= self.read_gradients(forward.pullback(cotangents))
        changed = {
            name
            for name, (tensor, few, axis) in self.placed.items()
            if not torch.allclose(self._worst(tensor, few, axis), _wide(few), 0, 0, equal_nan=True)
        }
        return Outcome(answers, changed, sorted(changed - forward.dirty))

    def values_of(self, name: str, array: Array) -> Values:
        expected = self.framework.from_numpy(self.expected[name])
        return self.framework.to_numpy(self._worst(array, expected, self._axis(name)))

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self._whole(self.expected[name], self._axis(name))

    def _axis(self, result: str) -> int | None:
        is_gradient = result in map(gradient_name, self.case.wanted)
        return (self.copies.axes if is_gradient else self.copies.output_axes).get(result)

    def _whole(self, values: Values, axis: int | None) -> tuple[int, ...]:
        return tuple(n * self.copies.count if i == axis else n for i, n in enumerate(values.shape))

    def _require_memory(self) -> None:
        case, copies = self.case, self.copies
        elements = sum(
            math.prod(self._whole(v, copies.axes.get(k))) for k, v in case.arrays.items()
        )
        elements += sum(math.prod(self.shape_of(n)) for n in (*self.expected, *case.cotangents))
        require_memory(str(self.device), elements + 2 * copies.count, case.dtype)

    def _chunks(self, tensor: Array, axis: int) -> Iterator[tuple[Array, Array]]:
        """Parts with the rows' axis first, each with its copies' turns."""
        rows, step = self.copies.rows, max(1, _CHUNK * self.copies.count // max(1, tensor.numel()))
        return zip(tensor.movedim(axis, 0).split(step * rows), self.turns.split(step), strict=True)

    def _place(self, name: str, values: Values, dtype: str, axis: int | None) -> Array:
        few = self.framework.from_numpy(values, dtype)
        shape, layout = self._whole(values, axis), self.case.layout_of(name)
        if layout == layouts.EXPANDED:
            tensor = few.flatten()[0].expand(shape)
        else:
            storage = few.new_empty(layouts.storage_shape(shape, layout))
            if layout:
                storage.fill_(math.nan if few.is_floating_point() else 0)
            tensor = layouts.view_of(storage, shape, layout)
            if axis is None:
                tensor.copy_(few)
            else:
                rows = torch.arange(self.copies.rows, device=self.device)
                for part, turns in self._chunks(tensor, axis):
                    part.copy_(few.movedim(axis, 0)[((rows + turns) % len(rows)).flatten()])
        self.placed[name] = (tensor, few, axis)
        return tensor

    def _poison(self, results: list[str]) -> None:
        """The allocator hands these out again."""
        dtype = getattr(torch, self.case.dtype)
        [
            torch.full(self.shape_of(n), math.nan, dtype=dtype, device=self.device) for n in results
        ].clear()

    def _worst(self, tensor: Array, expected: Array, axis: int | None) -> Array:
        """Of each element's copies, the one that is furthest from what is expected."""
        if axis is None or not tensor.numel():
            return _wide(tensor).reshape(expected.shape)
        rows = torch.arange(self.copies.rows, device=self.device)
        ends = []
        for part, turns in self._chunks(tensor.detach(), axis):
            copy = torch.arange(len(turns), device=self.device)[:, None]
            aligned = part[copy * len(rows) + (rows - turns) % len(rows)]
            aligned = aligned.float() if aligned.itemsize == 1 else aligned  # float8 has no amin
            ends += [aligned.amin(0), aligned.amax(0)]
            ends = [torch.stack(ends).amin(0), torch.stack(ends).amax(0)]
        low, high, expected = map(_wide, (*(end.movedim(0, axis) for end in ends), expected))

        def distance(values: Array) -> Array:
            apart = (values - expected).abs().nan_to_num(math.inf, math.inf)
            return apart.where(values != expected, 0)

        return low.where(distance(low) > distance(high), high).contiguous()
