"""Times the forward and the backward of a kernel and of its reference, on one case."""

import ctypes
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from backcheck._calls.calling import Function
from backcheck._calls.case import Case
from backcheck._errors import Unsupported
from backcheck._frameworks import Framework
from backcheck._host.examiner import Examiner
from backcheck._host.kernel import as_findings

Work = Callable[[], object]

_LEAST_SECONDS = 1e-3  # of a sample, so that waiting for the device is a small part of it
_MOST_CALLS = 50


def _resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0


def _peak_bytes(framework: Framework, work: Work) -> int | None:
    """What the work takes beyond what was held. None where that cannot be told."""
    if framework.on_gpu:
        if framework.name != "torch":
            return None
        cuda = sys.modules["torch"].cuda
        cuda.reset_peak_memory_stats()
        before = cuda.memory_allocated()
        framework.wait(work())
        return int(cuda.max_memory_allocated() - before)
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be used again unseen
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    before = _resident_bytes("VmRSS")
    framework.wait(work())
    return max(_resident_bytes("VmHWM") - before, 0)


class Stopwatch:
    def __init__(self, examiner: Examiner, case: Case) -> None:
        self._case, self._framework = case, examiner.kernel.framework
        self._reference = examiner.oracle.reference
        self._functions = {"kernel": examiner.kernel}
        self._calls: dict[tuple[str, str], int] = {}  # in a sample
        self._cotangents: dict[str, dict[str, object]] = {}
        with self._framework.scope():
            convert = self._framework.from_numpy
            self._tensors = {k: convert(v, case.dtype_of(k)) for k, v in case.arrays.items()}

    def sample(self, who: str, which: str) -> tuple[float, int | None]:
        """The seconds of one call, and the first time its peak of memory."""
        with as_findings(self._framework), self._framework.scope():
            peak = None
            if (who, which) not in self._calls:
                self._seconds(who, which, 2)  # it may compile and tune
                calls = int(_LEAST_SECONDS / self._seconds(who, which, 1))
                self._calls[who, which] = min(1 + calls, _MOST_CALLS)
                peak = _peak_bytes(self._framework, self._work(who, which))
            return self._seconds(who, which, self._calls[who, which]), peak

    def _seconds(self, who: str, which: str, calls: int) -> float:
        works = [self._work(who, which) for _ in range(calls)]
        start = time.perf_counter()
        results = [work() for work in works]
        self._framework.wait(results)
        return (time.perf_counter() - start) / calls

    def _work(self, who: str, which: str) -> Work:
        """Ready to be called once, with nothing left to wait for."""
        function, case = self._function(who), self._case
        if which == "forward":
            work = function.prepare(case, self._tensors)
            self._framework.wait(self._tensors)
            return work
        forward = function.run(case, self._tensors, case.wanted)
        if (pullback := forward.pullback) is None:
            raise Unsupported("it has no backward")
        if who not in self._cotangents:
            rng, framework = np.random.default_rng(case.seed), self._framework
            self._cotangents[who] = {
                name: framework.from_numpy(
                    rng.standard_normal(tuple(y.shape), np.float32), framework.dtype_of(y)
                )
                for name, y in function.differentiable(forward.outputs).items()
            }
        self._framework.wait([forward.outputs, self._cotangents[who]])
        return lambda: pullback(self._cotangents[who])

    def _function(self, who: str) -> Function:
        if who in self._functions:
            return self._functions[who]
        name, reference = self._framework.name, self._reference.function
        if self._reference.framework.name != name:
            raise Unsupported(f"it is not written in {name}")
        signature = self._reference.signature
        if who != "reference" and name == "torch":
            reference = sys.modules["torch"].compile(reference, dynamic=False)
        elif who != "reference" and name == "jax":
            attributes = set(signature.arguments) - {tensor.name for tensor in signature.tensors}
            reference = sys.modules["jax"].jit(reference, static_argnames=sorted(attributes))
        elif who != "reference":
            raise Unsupported(f"{name} has no compiler")
        return self._functions.setdefault(who, Function(reference, signature, self._framework))
