"""Runs the reference in float64, and makes the expectation of a case from it."""

import importlib
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from types import ModuleType

import numpy as np

from backcheck._calls.calling import Function, Tensors
from backcheck._calls.case import Case, gradient_name
from backcheck._calls.declarations import Arithmetic
from backcheck._calls.formats import FORMATS, Arrays, Format, Values, largest_finite, typical
from backcheck._calls.signature import Tensor
from backcheck._check import differences
from backcheck._check.cost_untaped import cost_in_numpy, cost_in_paddle
from backcheck._check.errors import MARGIN, Error, Sharing
from backcheck._check.expectation import Expectation
from backcheck._check.randomness import Draw, UnknownDraws
from backcheck._check.recurrence import allow_for_cancelling
from backcheck._check.simulation import CPU_COSTS, GPU_COSTS, Tape, error_of_sum
from backcheck._errors import WrongResult

TAPED = ("torch", "jax")
WITH_AUTOGRAD = (*TAPED, "paddle")
WITH_A_COST = (*WITH_AUTOGRAD, "numpy")

_COTANGENT = "cotangent of "
_COST_OF_DIFFERENCES = 4  # of one input, in forwards on a tape
_BYTES_FOR_AN_ELEMENT = 24  # that a tape on a GPU takes, with the room that a simulation needs


def _underflow(case: Case, form: Format) -> float:
    """In another order than the reference's, a partial product is subnormal and then multiplied."""
    arrays = (*case.arrays.values(), *case.cotangents.values())
    factor = max([1, *(largest_finite(values) for values in arrays if values.dtype.kind == "f")])
    return form.smallest_normal * min(1, MARGIN * 2 * form.unit * factor)


class Oracle:
    def __init__(self, reference: Function, on_device: bool = False) -> None:
        """`on_device` keeps the simulations in PyTorch's tensors, where the reference runs."""
        self.reference, self.framework = reference, reference.framework
        self.on_device = on_device
        self.outputs: set[str] = set()  # the names seen so far
        self.differentiable: set[str] = set()  # those of them that have had a cotangent

    def expect(
        self, case: Case, arithmetic: Arithmetic, most_cost: float = math.inf
    ) -> Expectation:
        """Settles the case's cotangents too. Raises what the reference raises."""
        if self.framework.name in TAPED:
            expectation = self._from_tape(case, partial(self._tape, arithmetic, most_cost))
            if (copies := case.copies) and (reduced := copies.sums | copies.means):
                # All axes but the last may be summed with the rows.
                rows = max(
                    math.prod(values.shape[: max(axis + 1, values.ndim - 1)])
                    for key, values in case.arrays.items()
                    if (axis := copies.axes.get(key)) is not None
                )
                long = partial(self._tape, arithmetic, most_cost, rows * copies.count)
                expectation.take(reduced, self._from_tape(case, long))
            allow_for_cancelling(case, expectation)
        else:
            expectation = self._from_conditioning(case, arithmetic)
        if arithmetic.intermediates == "float16":
            expectation.underflow = _underflow(case, arithmetic.narrow)
        # A backward may start from the saved outputs.
        outputs = (expectation.values[name] for name in case.cotangents)
        if any(largest_finite(output) > FORMATS[case.dtype].largest for output in outputs):
            expectation.may_overflow = True
            for key in case.wanted:
                expectation.add_floor(gradient_name(key), np.inf)
        return expectation

    def _tape(self, arithmetic: Arithmetic, most_cost: float, least_terms: int = 1) -> Tape:
        costs = GPU_COSTS if self.framework.on_gpu else CPU_COSTS
        return Tape(arithmetic, most_cost, costs, least_terms, self._room())

    def _room(self) -> float:
        if not self.framework.on_gpu:
            return math.inf
        cuda, device = sys.modules["torch"].cuda, self.framework.device
        cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
        elements = (cuda.mem_get_info(device)[0] + cached) / _BYTES_FOR_AN_ELEMENT
        return float(elements * GPU_COSTS.element)

    def forward(self, case: Case, arrays: Arrays) -> Arrays:
        with self._scope(), self._watching(case):
            return self._run(
                lambda t: self.reference.run(case, t, ()).outputs, self._tensors(arrays)
            )

    def results(self, case: Case, arrays: Arrays, cotangents: Arrays) -> Arrays:
        """The outputs, and the gradients by autograd."""
        with self._scope(), self._watching(case):
            return self._run(partial(self._evaluate, case), self._tensors(arrays, cotangents))

    def in_own_type(self, case: Case) -> dict[str, tuple[Values, str]]:
        """The same, with the inputs in the types that the kernel gets. Each comes with its type."""
        framework, convert = self.framework, self.framework.from_numpy
        with self._scope(), self._watching(case):
            tensors = {k: convert(v, case.dtype_of(k)) for k, v in case.arrays.items()}
            tensors |= {_COTANGENT + k: convert(v, case.dtype) for k, v in case.cotangents.items()}
            results = self._evaluate(case, tensors)
            return {
                n: (framework.to_numpy(v).astype(np.float64), framework.dtype_of(v))
                for n, v in results.items()
            }

    @contextmanager
    def _watching(self, case: Case, log: list[Draw] | None = None) -> Iterator[None]:
        mode: AbstractContextManager[object] = nullcontext()
        device: AbstractContextManager[object] = nullcontext()
        if self.on_device:
            from backcheck._check.indexing_torch import CheckedIndices

            mode, device = CheckedIndices(), sys.modules["torch"].device(self.framework.device)
        elif self.framework.name == "torch":
            from backcheck._check import draws_torch

            mode = draws_torch.replaying(log, case.draws, case.seed)
        with device, mode:
            yield

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """Without the warnings that empty and disturbed inputs bring."""
        with self.framework.scope(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield

    def _tensors(self, arrays: Arrays, cotangents: Arrays | None = None) -> Tensors:
        arrays = arrays | {_COTANGENT + name: values for name, values in (cotangents or {}).items()}
        return {key: self.framework.from_numpy(values) for key, values in arrays.items()}

    def _run(self, evaluate: Callable[[Tensors], Tensors], inputs: Tensors) -> Arrays:
        if self.framework.name == "jax":
            from backcheck._check import tape_jax

            return tape_jax.record(None, evaluate, inputs, ())
        return {name: self.framework.to_numpy(value) for name, value in evaluate(inputs).items()}

    def untaped_cost(self, case: Case) -> float:
        """As a tape would count it."""
        tensors, run = self._tensors(case.arrays), self.reference.run
        with self._scope():
            if self.framework.name == "paddle":
                return cost_in_paddle(
                    lambda: run(case, tensors, case.wanted).outputs.values(), tensors.values()
                )
            call = self.reference.prepare(case, tensors)
            call()  # the first may fill caches
            # Each simulation takes all the finite differences again.
            return cost_in_numpy(call) * (1 + _COST_OF_DIFFERENCES * len(case.wanted))

    def _floats(self, case: Case) -> list[Tensor]:
        return [t for t in self.reference.signature.tensors if t.is_float and t.key in case.arrays]

    def _evaluate(self, case: Case, tensors: Tensors) -> Tensors:
        forward = self.reference.run(case, tensors, case.wanted)
        if all(self.framework.dtype_of(tensors[t.key]) == "float64" for t in self._floats(case)):
            returned = {name: self.framework.dtype_of(y) for name, y in forward.outputs.items()}
            self.reference.signature.returned_dtypes |= returned
        gradients: Tensors = dict.fromkeys(case.wanted)
        if forward.pullback and case.wanted and case.cotangents:
            cotangents = {name: tensors[_COTANGENT + name] for name in case.cotangents}
            for name, output in forward.outputs.items():
                dtype = self.framework.dtype_of(output)
                if name in cotangents and dtype != "float64" and self.framework.name != "torch":
                    cotangents[name] = cotangents[name].astype(dtype)
            if case.copies:
                cotangents |= {
                    n: cotangents[n] / case.copies.count
                    for n in case.copies.means & cotangents.keys()
                }
            gradients = forward.pullback(cotangents)
        zeros = {
            k: self.framework.from_numpy(np.zeros(case.arrays[k].shape))
            for k, g in gradients.items()
            if g is None
        }
        results = forward.outputs | {gradient_name(k): g for k, g in (gradients | zeros).items()}
        if case.copies:
            results |= {name: results[name] * case.copies.count for name in case.copies.sums}
        return results

    def _settle(self, case: Case, outputs: Arrays) -> None:
        if not case.derivative:
            self.outputs |= outputs.keys()
            if clashes := outputs.keys() & set(map(gradient_name, case.wanted)):
                raise WrongResult(f"an output has a gradient's name, {min(clashes)}; rename it")
        case.settle_cotangents(outputs)
        if not case.derivative:
            self.differentiable |= case.cotangents.keys()

    @property
    def _recorder(self) -> ModuleType:
        return importlib.import_module(f"backcheck._check.tape_{self.framework.name}")

    def record_forward(self, case: Case, tape: Tape, traced: list[str]) -> None:
        def forward(tensors: Tensors) -> Tensors:
            return self.reference.run(case, tensors, ()).outputs

        with self._scope(), self._watching(case):
            self._recorder.record(tape, forward, self._tensors(case.arrays), traced)

    def _from_tape(self, case: Case, new_tape: Callable[[], Tape]) -> Expectation:
        tape = new_tape()
        draws: list[Draw] = []
        self._settle(case, self.forward(case, case.arrays))
        results = self._record(case, tape, draws)

        def simulate(rng: np.random.Generator, sharing: Sharing) -> Arrays:
            with self._scope(), self._recorder.simulating():
                tape.simulate(rng, sharing)
            return results

        def branching(rng: np.random.Generator, sharing: Sharing) -> Arrays:
            with suppress(Exception):  # the errors may lead it where it cannot go
                own = new_tape()
                after_each = partial(own.simulate_last, rng, sharing)
                found = self._record(case, own, None, after_each=after_each)
                if all(found[name].shape == values.shape for name, values in results.items()):
                    return found
            return {}

        expectation = Expectation(self, results, simulate, case.seed)
        expectation.branching = branching if tape.branches else None
        expectation.cost, expectation.may_overflow = tape.cost, tape.may_overflow
        expectation.factors_a_matrix = tape.factors_a_matrix
        expectation.draws = draws if any(draw.values.size for draw in draws) else []
        return expectation

    def _record(
        self, case: Case, tape: Tape, draws: list[Draw] | None, **options: object
    ) -> Arrays:
        tape.is_recurrence = bool(case.signature.gates)
        options |= {"keeps_tensors": True} if self.on_device else {}
        narrow = [
            t.key
            for t in self.reference.signature.tensors
            if t.dtype in (None, case.dtype) and t.key in case.arrays
        ]
        narrow += [_COTANGENT + name for name in case.cotangents]
        with self._scope(), self._watching(case, draws):
            inputs = self._tensors(case.arrays, case.cotangents)
            evaluate = partial(self._evaluate, case)
            results: Arrays = self._recorder.record(tape, evaluate, inputs, narrow, **options)
        return results

    def _from_conditioning(self, case: Case, arithmetic: Arithmetic) -> Expectation:
        """For a reference whose operations cannot be seen: its inputs and results get errors."""
        outputs, again = self.forward(case, case.arrays), self.forward(case, case.arrays)
        if not all(np.allclose(outputs[n], again[n], 1e-6, 1e-9, equal_nan=True) for n in outputs):
            raise UnknownDraws
        self._settle(case, outputs)
        rng = np.random.default_rng(case.seed)
        coordinates = {
            key: differences.coordinates_of(case.arrays[key], rng) for key in case.wanted
        }

        def evaluate(arrays: Arrays, cotangents: Arrays) -> tuple[Arrays, Arrays]:
            if self.framework.name in WITH_AUTOGRAD:
                return self.results(case, arrays, cotangents), {}
            results, doubts = self.forward(case, arrays), {}
            for key, chosen in coordinates.items():
                results[gradient_name(key)], doubts[gradient_name(key)] = (
                    differences.partial_derivatives(
                        partial(self.forward, case), arrays, cotangents, key, chosen
                    )
                )
            return results, doubts

        inputs = [values for values in case.arrays.values() if values.dtype.kind == "f"]
        terms = max(values.size for values in case.arrays.values()) if case.arrays else 1
        summing = error_of_sum(max(terms, 1), arithmetic)[1]
        rounding = 2.0**-10 if arithmetic.tf32 else arithmetic.narrow.unit

        def disturbed(arrays: Arrays, rng: np.random.Generator, sharing: Sharing) -> Arrays:
            return {
                key: np.asarray(
                    v + Error(v, rounding + summing, arithmetic.narrow).draw(rng, sharing)
                )
                if v.dtype.kind == "f"
                else v
                for key, v in arrays.items()
            }

        def simulate(rng: np.random.Generator, sharing: Sharing) -> Arrays:
            given = (disturbed(arrays, rng, sharing) for arrays in (case.arrays, case.cotangents))
            return disturbed(evaluate(*given)[0], rng, sharing)

        results, doubts = evaluate(case.arrays, case.cotangents)
        expectation = Expectation(self, results, simulate, case.seed)
        # What cancels inside cannot be seen, so its terms are taken to be as large as a product of
        # the inputs, or as the result's largest element.
        usual = math.prod(max(1.0, typical(values)) for values in inputs)
        extreme = math.prod(max(1.0, largest_finite(values)) for values in inputs)
        for name, values in results.items():
            if values.dtype.kind == "f":
                largest = largest_finite(values)
                floor = rounding * max(largest, usual) + summing * extreme * max(1.0, largest)
                expectation.add_floor(name, MARGIN * floor + doubts.get(name, 0))
        return expectation
