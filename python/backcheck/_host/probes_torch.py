"""Further runs of a PyTorch kernel on a case that it has passed."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any

import numpy as np
import torch

from backcheck._calls.calling import Function
from backcheck._calls.case import BUSY_STREAM, CAPTURE, GUARDED, Case
from backcheck._calls.finding import Finding
from backcheck._calls.formats import Arrays
from backcheck._frameworks.guards_torch import POISON, guarded
from backcheck._host.kernel import Outcome, Run

_BUSY_CYCLES = 40_000_000  # about 20 ms, in which Python gets to a kernel's launches
_RELAXED_CAPTURE = 2  # the backward runs on another thread


class _Guarded(Run):
    first: Outcome

    def outcome(self, watching: AbstractContextManager[object]) -> Outcome:
        poisoned = self._filled_with(POISON)
        for name, answer in poisoned.answers.items():
            if (suspects := self._poison_in(poisoned, name)).any():
                # What does not follow the filling has another cause.
                suspects &= ~self._poison_in(self._filled_with(0), name)
            if suspects.any():
                index = [int(i) for i in np.argwhere(suspects)[0]] or ""
                count = f"{suspects.sum():,} of {answer.values.size:,} in {name}"
                message = f"{count} come from memory that it never set, such as {name}{index}"
                raise Finding("values", message, name)
        return poisoned

    def _filled_with(self, fill: int) -> Outcome:
        with guarded(fill) as allocator:
            outcome = super().outcome(nullcontext())
        if message := allocator.stray_write():
            raise Finding("guard bands", message)
        return outcome

    def _poison_in(self, outcome: Outcome, name: str) -> Any:
        got, plain = outcome.answers[name].values, self.first.answers[name].values
        if self.expected[name].dtype.kind == "f":
            return np.asarray(np.isnan(got) & ~np.isnan(plain) & ~np.isnan(self.expected[name]))
        return np.asarray((got != plain) & np.isin(got, (-1, POISON)))


@cache
def _side_stream(device: str) -> Any:
    return torch.cuda.Stream(device)


class _OnASideStream(Run):
    first: Outcome

    def outcome(self, watching: AbstractContextManager[object]) -> Outcome:
        torch.cuda.synchronize()
        with torch.cuda.stream(_side_stream(self.framework.device)):
            return self.work()

    def work(self) -> Outcome:
        return super().outcome(nullcontext())

    def blank(self, buffers: list[str]) -> Callable[[], None]:
        """Fills their floats with NaN. Returns what puts the values back, in the stream's order."""
        floats = [s for name in buffers if (s := self.buffers[name].storage).is_floating_point()]
        kept = [storage.clone() for storage in floats]
        for storage in floats:
            storage.fill_(math.nan)
        torch.cuda.synchronize()

        def restore() -> None:
            for storage, values in zip(floats, kept, strict=True):
                storage.copy_(values)

        return restore


class _OnABusyStream(_OnASideStream):
    """A launch on any other stream does not wait, and reads NaN."""

    def before_reading(self, buffers: list[str]) -> None:
        restore = self.blank(buffers)
        torch.cuda._sleep(_BUSY_CYCLES)
        restore()


def _driver(function: str, *arguments: Any) -> None:
    if status := getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments):
        raise RuntimeError(f"{function} gave CUDA error {status}")


@contextmanager
def _captured_and_then_launched(between: Callable[[], None]) -> Iterator[None]:
    """By the driver, since a capture that fails in PyTorch's own leaves its generators broken."""
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    graph, runnable = ctypes.c_void_p(), ctypes.c_void_p()
    _driver("cuStreamBeginCapture_v2", stream, _RELAXED_CAPTURE)
    try:
        try:
            yield
        except BaseException:
            with suppress(RuntimeError):
                _driver("cuStreamEndCapture", stream, ctypes.byref(graph))
            raise
        _driver("cuStreamEndCapture", stream, ctypes.byref(graph))
        _driver("cuGraphInstantiateWithFlags", ctypes.byref(runnable), graph, ctypes.c_ulonglong())
        between()
        _driver("cuGraphLaunch", runnable, stream)
        torch.cuda.synchronize()
    finally:
        for function, handle in (("cuGraphExecDestroy", runnable), ("cuGraphDestroy", graph)):
            if handle:
                _driver(function, handle)


class _Captured(_OnASideStream):
    """The inputs hold NaN while it is captured, so work that escapes the graph shows."""

    def work(self) -> Outcome:
        super().work()  # libraries make their workspaces for each stream
        case, gradients = self.case, {}
        inputs, cotangents = self.place_inputs(), self.place_cotangents(self.first.answers)
        try:
            with _captured_and_then_launched(self.blank(list(self.buffers))):
                forward = self.kernel.run(case, inputs, case.wanted)
                outputs = {name: y.detach().clone() for name, y in forward.outputs.items()}
                if forward.pullback and case.wanted and cotangents:
                    gradients = forward.pullback(cotangents)
        except Exception:
            self._clear_errors()
            raise
        return Outcome(self.read_outputs(outputs) | self.read_gradients(gradients), set(), [])

    def _clear_errors(self) -> None:
        """One that the kernel did not fetch would be raised by the next launch on its thread."""
        for _ in range(2):
            with suppress(RuntimeError):
                torch.ones(1, device=self.framework.device, requires_grad=True).sin().backward()


def run_for(kernel: Function, case: Case, expected: Arrays, first: Outcome) -> Run:
    kinds: dict[str | None, type[_Guarded | _OnASideStream]]
    kinds = {GUARDED: _Guarded, BUSY_STREAM: _OnABusyStream, CAPTURE: _Captured}
    run = kinds[case.probe](kernel, case, expected)
    run.first = first
    return run
