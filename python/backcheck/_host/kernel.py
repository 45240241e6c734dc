"""Runs the function under test on a case, and watches its conduct."""

import textwrap
from collections.abc import Container, Iterator, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace

import numpy as np

from backcheck._calls.calling import Forward, Function, Tensors, name_of
from backcheck._calls.case import (
    COTANGENT,
    INFERENCE,
    INTERLEAVED,
    SAME_ADDRESSES,
    SECOND_BACKWARD,
    Case,
    gradient_name,
)
from backcheck._calls.finding import Finding, is_refusal, traceback_of
from backcheck._calls.formats import FORMATS, Answer, Arrays, Values
from backcheck._check.simulation import TooLarge
from backcheck._errors import Unsupported, WrongResult
from backcheck._frameworks import Array, Framework
from backcheck._host import layouts

RUINED = "ruined context"
OUT_OF_MEMORY = "OutOfMemoryError"  # PyTorch's, on a GPU


@dataclass(frozen=True)
class Buffer:
    given: Values
    storage: Array
    view: Array
    gaps: Values  # the part of the storage that the view does not show


@dataclass(frozen=True)
class Outcome:
    answers: dict[str, Answer]  # the outputs and gradients
    changed: set[str]  # inputs and cotangents
    overwritten: list[str]  # those of which autograd was not told
    dirty: Set[str] = frozenset()  # inputs that it writes in place, even if no value changed


def run_kernel(run: "Run", watching: AbstractContextManager[object]) -> Outcome:
    """Raises a Finding, or Unsupported. The forward that is judged runs inside `watching`."""
    from backcheck import _native  # not on importing the package

    described = textwrap.indent(run.case.describe(), "  ")
    note = f"backcheck: {name_of(run.kernel.function)} crashed on this case:\n{described}"
    with as_findings(run.framework), run.framework.scope(), run.framework.poisoning():
        return _native.with_crash_note(note, lambda: run.outcome(watching))


def is_out_of_memory(error: Exception) -> bool:
    return type(error).__name__ == OUT_OF_MEMORY


@contextmanager
def as_findings(framework: Framework) -> Iterator[None]:
    """What a kernel raises inside, unless it declines."""
    try:
        yield
    except (Unsupported, Finding, TooLarge):
        raise
    except WrongResult as error:
        raise Finding("result", str(error)) from None
    except Exception as error:
        if reason := framework.why_ruined():
            raise Finding(RUINED, reason) from None
        message = f"it raised an exception\n{traceback_of(error)}"
        raise Finding(
            "error", message, type(error).__name__, is_refusal=is_refusal(error)
        ) from None


class Run:
    def __init__(
        self, kernel: Function, case: Case, expected: Arrays, small_case: Case | None = None
    ) -> None:
        self.kernel, self.case, self.expected = kernel, case, expected
        self._small_case = small_case
        self.framework = kernel.framework
        self.buffers: dict[str, Buffer] = {}

    def outcome(self, watching: AbstractContextManager[object]) -> Outcome:
        case = self.case
        inputs, earlier = self.place_inputs(), None
        if case.probe == SAME_ADDRESSES:
            earlier, inputs = self._call_with_other_data(), _views(self.buffers)
        self.before_reading(list(inputs))
        wanted = () if case.probe == INFERENCE else case.wanted
        with watching, self.framework.no_grad() if case.probe == INFERENCE else nullcontext():
            forward = self.kernel.run(case, inputs, wanted, earlier)
        answers, other = self.read_outputs(forward.outputs), None
        if case.probe == INTERLEAVED:
            if self._has_memory:
                self.kernel.run(case, _views(self._decoys()), wanted, forward)
            other = self.kernel.run(case, _views(self._decoys()), wanted)
            self._require_kept(answers, self.read_outputs(forward.outputs))
        if forward.pullback and wanted and case.cotangents:
            if case.probe == SECOND_BACKWARD:
                forward.pullback(self.place_cotangents(answers))
            cotangents = self.place_cotangents(answers)
            self.before_reading([COTANGENT + name for name in cotangents])
            answers |= self.read_gradients(gradients := forward.pullback(cotangents))
            if other:
                self._pull_back_decoys(other)
                self._require_kept(answers, self.read_gradients(gradients))
        changed = set()
        for name, buffer in self.buffers.items():
            stored = self.framework.to_numpy(buffer.storage)
            if not _same(stored[buffer.gaps], buffer.given[buffer.gaps]):
                raise Finding("guard bands", f"it wrote between the elements of {name}", name)
            if not _same(stored, buffer.given):
                changed.add(name)
        return Outcome(answers, changed, sorted(changed - forward.dirty), forward.dirty)

    @property
    def _has_memory(self) -> bool:
        """A module whose reference remembers its calls too is judged only when both are new."""
        return self.kernel.signature.buffers is not None and not self.kernel.signature.remembers

    def _call_at_other_sizes(self, decoys: Tensors) -> Forward | None:
        if not (self._has_memory and (small := self._small_case)):
            return None
        small, convert = replace(small, dtype=self.case.dtype), self.framework.from_numpy
        tensors = {
            key: convert(values, small.dtype_of(key)) for key, values in small.arrays.items()
        }
        tensors |= {key: decoys[key] for key in self.kernel.signature.parameters}
        wanted = tuple(key for key in self.case.wanted if key in tensors)
        with suppress(Exception):  # the cases of that size say why
            return self.kernel.run(small, tensors, wanted)
        return None

    def _call_with_other_data(self) -> Forward | None:
        """The inputs then move to that call's addresses. Returns it, if a module is to go on."""
        case, signature = self.case, self.kernel.signature
        constant = {t.key for t in signature.tensors if not t.has_gradient}
        decoys = self._decoys(but=constant & signature.parameters.keys())  # those may be cached
        views = _views(decoys)
        forward = self.kernel.run(case, views, case.wanted, self._call_at_other_sizes(views))
        if self._has_memory and case.wanted and case.cotangents:
            self._pull_back_decoys(forward)
        if self.framework.name in layouts.FRAMEWORKS_WITH_VIEWS:
            for key, decoy in decoys.items():
                decoy.storage[...] = self.buffers[key].storage
                self.buffers[key] = replace(decoy, given=self.buffers[key].given)
        return forward if self._has_memory else None

    def _pull_back_decoys(self, forward: Forward) -> None:
        cotangents = {}
        for name, values in self.case.cotangents.items():
            output = forward.outputs[name]  # its shape may follow the data
            others = np.resize(np.roll(-values, 1), tuple(output.shape))
            cotangents[name] = self.framework.from_numpy(others, self.framework.dtype_of(output))
        if forward.pullback:
            forward.pullback(cotangents)

    @staticmethod
    def _require_kept(before: dict[str, Answer], now: dict[str, Answer]) -> None:
        for name, answer in now.items():
            if not _same(answer.values, before[name].values):
                raise Finding("repeat", f"the next call overwrote {name}", name)

    def read_outputs(self, outputs: Tensors) -> dict[str, Answer]:
        names = [name for name in self.expected if name not in map(gradient_name, self.case.wanted)]
        if set(outputs) != set(names):
            returned = ", ".join(outputs)
            raise WrongResult(f"it returned {returned}, and the reference {', '.join(names)}")
        return {name: self._read(name, outputs[name]) for name in names}

    def read_gradients(self, gradients: Tensors) -> dict[str, Answer]:
        answers = {}
        for key, gradient in gradients.items():
            zeros = Answer(np.zeros(self.case.arrays[key].shape), self.case.dtype)
            name = gradient_name(key)
            answers[name] = zeros if gradient is None else self._read(name, gradient)
        return answers

    def in_type_of(self, output: Answer, cotangent: Values) -> Values:
        form = FORMATS[output.dtype]
        return cotangent if output.dtype == self.case.dtype else np.asarray(form.round(cotangent))

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self.expected[name].shape

    def values_of(self, name: str, array: Array) -> Values:
        return self.framework.to_numpy(array).astype(np.float64)

    def _buffer(self, values: Values, dtype: str, layout: layouts.Layout) -> Buffer:
        given = layouts.storage_for(values, layout)
        storage = self.framework.from_numpy(given, dtype)
        gaps = np.isnan(layouts.storage_for(np.zeros(values.shape, np.float16), layout))
        return Buffer(given, storage, layouts.view_of(storage, values.shape, layout), gaps)

    def _inputs(self, arrays: Arrays) -> dict[str, Buffer]:
        case = self.case
        return {
            key: self._buffer(
                values,
                case.dtype_of(key),
                layouts.layout_for(case.arrays[key], case.layout_of(key)),
            )
            for key, values in arrays.items()
        }

    def _decoys(self, but: Container[str] = ()) -> dict[str, Buffer]:
        """Other valid inputs of the same shapes."""
        arrays = dict(self.case.arrays)
        for tensor in self.kernel.signature.tensors:
            if tensor.is_float and tensor.key in arrays and tensor.key not in but:
                values = np.roll(arrays[tensor.key], 1)
                form = None if tensor.has_range else FORMATS.get(tensor.dtype or self.case.dtype)
                arrays[tensor.key] = form.round(values / 2 + 0.25) if form else values
        return self._inputs(arrays)

    def place_inputs(self) -> Tensors:
        self.buffers = self._inputs(self.case.arrays)
        return _views(self.buffers)

    def place_cotangents(self, outputs: dict[str, Answer]) -> Tensors:
        placed = {
            name: self._buffer(
                self.in_type_of(outputs[name], values),
                outputs[name].dtype,
                layouts.layout_for(values, self.case.layout_of(COTANGENT + name)),
            )
            for name, values in self.case.cotangents.items()
        }
        self.buffers |= {COTANGENT + name: buffer for name, buffer in placed.items()}
        return _views(placed)

    def before_reading(self, buffers: list[str]) -> None:
        """Allocators hand out what was freed last, so an element left unwritten tends to be NaN."""
        poisons = [np.full(values.shape, np.nan, np.float32) for values in self.expected.values()]
        [self.framework.from_numpy(poison, self.case.dtype) for poison in poisons].clear()

    def _read(self, name: str, array: Array) -> Answer:
        framework, expected = self.framework, self.expected[name]
        if not framework.owns(array):
            raise WrongResult(
                f"{name} is a {type(array).__name__}; return a {framework.name} array"
            )
        if (device := framework.device_of(array)) != framework.device:
            raise WrongResult(f"{name} is on {device}; return it on {framework.device}")
        if tuple(array.shape) != (shape := self.shape_of(name)):
            raise WrongResult(f"{name} is {list(array.shape)}; the reference's is {list(shape)}")
        dtype = framework.dtype_of(array)
        if expected.dtype.kind != "f":
            if dtype in FORMATS:
                raise WrongResult(
                    f"{name} is {dtype}; return {expected.dtype}, as the reference does"
                )
        elif dtype not in FORMATS or FORMATS[dtype].digits < self._least_digits(name):
            raise WrongResult(f"{name} is {dtype}; return {self.case.dtype} or a wider type")
        return Answer(self.values_of(name, array), dtype)

    def _least_digits(self, name: str) -> int:
        signature = self.kernel.signature
        declared = [tensor.dtype for tensor in (*signature.tensors, *signature.outputs)]
        declared.append(signature.returned_dtypes.get(name))
        return min(FORMATS[d].digits for d in (self.case.dtype, *declared) if d in FORMATS)


def _views(buffers: dict[str, Buffer]) -> Tensors:
    return {name: buffer.view for name, buffer in buffers.items()}


def _same(a: Values, b: Values) -> bool:
    return np.array_equal(a, b, equal_nan=True)
