"""A Python function as a kernel: arrays on the harness's own memory in, results copied out."""

from __future__ import annotations

import copy
import traceback
from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backcheck import _returned
from backcheck._arguments import OUTPUTS, grouped, keywords, names_taken
from backcheck._errors import Unsupported, WrongResult, encodable
from backcheck._frameworks import Array, Framework
from backcheck._sparse import Sparse

if TYPE_CHECKING:
    from backcheck._native import Call, Complaint, Operator, View

Results: TypeAlias = dict[str, NDArray[Any]]  # on the host, by the names of a call's outputs


class Function:
    def __init__(
        self,
        op: Operator,
        function: Callable[..., object],
        framework: Framework,
        dtypes: Collection[str] = (),
    ) -> None:
        """It declines value types that are not among `dtypes`, if any are named."""
        self._op = op
        self._function = function
        self._framework = framework
        self._dtypes = dtypes
        self._names = names_taken(op, function)
        # If so, a call that is launched again does nothing but call the function.
        self.repeats_are_timed = False

    def prepare(self, call: Call) -> Callable[[], Complaint | None]:
        arguments: dict[str, Any] = {}

        def launch() -> Complaint | None:
            try:
                # Overflow and NaN are in the cases on purpose.
                with self._framework.scope(), np.errstate(all="ignore"):
                    is_timed = self.repeats_are_timed and bool(arguments)
                    if not is_timed:
                        arguments.update(self._arguments(call))
                    self._run(call, arguments, is_timed)
            except Unsupported as refusal:
                return "declined", encodable(str(refusal)) or "the function raised Unsupported"
            except WrongResult as wrong:
                return "failed", str(wrong)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                return "failed", encodable(_describe(error))
            return None

        return launch

    def _arguments(self, call: Call) -> dict[str, Any]:
        dtype = call.inputs[self._op.first_input].dtype
        if self._dtypes and dtype not in self._dtypes:
            raise Unsupported(f"it takes only {', '.join(self._dtypes)}")
        if not self._framework.has_dtype(dtype):
            raise Unsupported(f"{dtype} needs the package ml_dtypes")
        if not self._framework.joins_streams:
            call.wait()
        tensors = {name: self._view(view) for name, view in call.inputs.items()}
        arguments = keywords(self._op, tensors | call.attributes)
        if OUTPUTS in self._names:
            arguments[OUTPUTS] = grouped({n: self._view(v) for n, v in call.outputs.items()})
        return arguments

    def _view(self, view: View) -> Array:
        return self._framework.view(view.export, view.dtype)

    def _run(self, call: Call, arguments: dict[str, Any], is_timed: bool) -> None:
        if is_timed:
            self._call(call, arguments, is_timed)
            return
        with self._framework.poisoning():
            returned = self._call(call, arguments, is_timed)
        results = self._read(call, arguments, returned)
        for part, values in results.items():
            _write(call.outputs[part], values)
        # A second call would hide what the first left in `outputs`.
        if self._framework.has_guards and OUTPUTS not in self._names:
            self._run_guarded(call, arguments, results)

    def _call(self, call: Call, arguments: dict[str, Any], is_timed: bool) -> object:
        taken = {name: arguments[name] for name in self._names}
        joins = self._framework.on_gpu and self._framework.joins_streams
        if not joins:
            call.wait()
        try:
            with self._framework.joined_to(call.stream) if joins else nullcontext():
                returned = self._function(**taken)
        except BaseException:
            self._framework.wait(None)  # The memory is about to be used again.
            raise
        if not (joins and is_timed):
            self._framework.wait(returned)
        return returned

    def _run_guarded(self, call: Call, arguments: dict[str, Any], plain: Results) -> None:
        """A result in which the poison shows takes the place of the plain one."""
        from backcheck._frameworks.guards_torch import guarded

        holes = {part: _count_poison(values) for part, values in plain.items()}
        copies = copy.deepcopy(arguments)  # a second change to an input could undo the first
        try:
            with guarded() as allocator:
                returned = self._call(call, copies, is_timed=False)
        except Exception:
            return  # Not all code can run under a dispatch mode.
        if message := allocator.stray_write():
            raise WrongResult(message)
        for part, values in self._read(call, arguments, returned).items():
            if _count_poison(values) > holes[part]:
                _write(call.outputs[part], values)

    def _read(self, call: Call, arguments: dict[str, Any], returned: object) -> Results:
        views: dict[str, dict[str, View]] = {}
        for part, view in call.outputs.items():
            name, _, field = part.partition(".")
            views.setdefault(name, {})[field] = view
        results = _returned.by_name(returned, self._order(views, returned))

        device, read = self._framework.device, {}
        for name, parts in views.items():
            result = results.get(name)
            if result is None:
                self._account_for_missing(name, results)
            elif "" in parts:
                read[name] = _returned.on_host(name, result, device, parts[""])
            else:
                sparse = _returned.as_sparse(result)
                _returned.require_structure(name, sparse, parts, _like(name, arguments), device)
                for field, view in parts.items():
                    part = f"{name}.{field}"
                    read[part] = _returned.on_host(part, getattr(sparse, field), device, view)
        return read

    def _order(self, asked: Collection[str], returned: object) -> list[str]:
        """A function that is told what is asked for may return just that."""
        count = len(returned) if isinstance(returned, tuple | list) else 1
        if OUTPUTS in self._names and count == len(asked) and not isinstance(returned, dict):
            return [name for name in self._op.outputs if name in asked]
        return self._op.outputs

    def _account_for_missing(self, name: str, results: dict[str, Any]) -> None:
        if OUTPUTS in self._names and self._framework.writes_in_place:
            return  # If it was not written, the judge finds the poison.
        if not name.endswith("_grad") and name != self._op.outputs[0]:
            raise Unsupported(f"the function does not return {name}")
        present = ", ".join(key for key, value in results.items() if value is not None)
        raise WrongResult(
            f"{name} was asked for, but the function returned {present or 'nothing'}: "
            f"return {name} too, or raise backcheck.Unsupported"
        )


def _like(output: str, arguments: dict[str, Any]) -> Sparse | None:
    """The operand whose shape a sparse output has: a gradient's own, or a forward's mask."""
    sparse = {name: a for name, a in arguments.items() if isinstance(a, Sparse)}
    masks = (a for a in sparse.values() if a.values is None)
    return sparse.get(output.removesuffix("_grad")) or next(masks, None)


def _count_poison(values: NDArray[Any]) -> int:
    return int(np.count_nonzero(np.isnan(values) if values.dtype.kind == "f" else values == -1))


def _write(view: View, values: NDArray[Any]) -> None:
    flat = np.ascontiguousarray(values, values.dtype.newbyteorder("=")).reshape(-1)
    if view.dtype == "bfloat16":
        flat = (flat.view(np.uint32) >> 16).astype(np.uint16)
    view.write(flat.view(np.uint8))


def _describe(error: BaseException) -> str:
    """The traceback, from the function's own frame on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    return f"the function raised {type(error).__name__}\n{''.join(lines).rstrip()}"
