"""What the reference expects of a case, and how far from that a correct kernel may be."""

import importlib
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from backcheck._check import differences
from backcheck._check.calling import Function, Tensors, WrongResult
from backcheck._check.case import Case, gradient_name
from backcheck._check.declarations import Arithmetic
from backcheck._check.expression import SignatureError
from backcheck._check.formats import FORMATS, Arrays, Values, largest_finite, typical
from backcheck._check.simulation import MARGIN, Error, Tape, error_of_sum

TAPED = ("torch", "jax")
WITH_AUTOGRAD = (*TAPED, "paddle")

_COTANGENT = "cotangent of "


class Expectation:
    """An allowance is the furthest that any simulation has strayed so far, plus a floor."""

    def __init__(
        self, results: Arrays, simulate: Callable[[np.random.Generator, bool], Arrays], seed: int
    ) -> None:
        self.values = {name: values.copy() for name, values in results.items()}
        self.floors = {name: np.zeros(values.shape) for name, values in results.items()}
        self._strays = {name: np.zeros(values.shape) for name, values in results.items()}
        self._simulate, self._rng = simulate, np.random.default_rng(seed)
        self.simulations = 0

    def allowance(self, name: str) -> Values:
        return np.asarray(self._strays[name] + self.floors[name])

    def simulate(self) -> None:
        for name, values in self._simulate(self._rng, self.simulations % 2 == 1).items():
            exact = self.values[name]
            stray = np.abs(np.subtract(values, exact, dtype=np.float64))
            stray = np.where(values == exact, 0, np.where(np.isnan(stray), np.inf, stray))
            np.maximum(self._strays[name], stray, out=self._strays[name])
        self.simulations += 1


class Oracle:
    def __init__(self, reference: Function) -> None:
        self.reference, self.framework = reference, reference.framework

    def expect(
        self, case: Case, arithmetic: Arithmetic, most_elements: float = math.inf
    ) -> Expectation:
        """Settles the case's cotangents too. Raises what the reference raises."""
        if self.framework.name in TAPED:
            expectation = self._from_tape(case, Tape(arithmetic, most_elements))
        else:
            expectation = self._from_conditioning(case, arithmetic)
        # A backward may start from the saved outputs.
        outputs = (expectation.values[name] for name in case.cotangents)
        if any(largest_finite(output) > FORMATS[case.dtype].largest for output in outputs):
            for key in case.wanted:
                expectation.floors[gradient_name(key)][...] = np.inf
        return expectation

    def forward(self, case: Case, arrays: Arrays) -> Arrays:
        with self._scope():
            return self._run(
                lambda t: self.reference.run(case, t, ()).outputs, self._tensors(arrays)
            )

    def results(self, case: Case, arrays: Arrays, cotangents: Arrays) -> Arrays:
        """The outputs, and the gradients by autograd."""
        with self._scope():
            return self._run(partial(self._evaluate, case), self._tensors(arrays, cotangents))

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

    def _evaluate(self, case: Case, tensors: Tensors) -> Tensors:
        forward = self.reference.run(case, tensors, case.wanted)
        gradients: Tensors = dict.fromkeys(case.wanted)
        if forward.pullback and case.wanted and case.cotangents:
            cotangents = {name: tensors[_COTANGENT + name] for name in case.cotangents}
            for name, output in forward.outputs.items():
                dtype = self.framework.dtype_of(output)
                if name in cotangents and dtype != "float64" and self.framework.name != "torch":
                    cotangents[name] = cotangents[name].astype(dtype)
            gradients = forward.pullback(cotangents)
        zeros = {
            k: self.framework.from_numpy(np.zeros(case.arrays[k].shape))
            for k, g in gradients.items()
            if g is None
        }
        return forward.outputs | {gradient_name(k): g for k, g in (gradients | zeros).items()}

    def _settle(self, case: Case, outputs: Arrays) -> None:
        signature = self.reference.signature
        shapes = {
            name: values.shape for name, values in outputs.items() if values.dtype.kind == "f"
        }
        for position, declared in enumerate(signature.outputs):
            name = declared.name or list(outputs)[position]
            if outputs[name].shape != declared.shape(case.scalars):
                axes = ", ".join(axis.text for axis in declared.axes)
                problem = f"the reference's is {list(outputs[name].shape)} at {case.scalars}"
                raise SignatureError(f"{name}: [{axes}]", problem)
            if "nograd" in declared.words:
                shapes.pop(name, None)
        if clashes := outputs.keys() & set(map(gradient_name, case.wanted)):
            raise WrongResult(f"an output has a gradient's name, {min(clashes)}; rename it")
        case.settle_cotangents(shapes)

    def _from_tape(self, case: Case, tape: Tape) -> Expectation:
        self._settle(case, self.forward(case, case.arrays))
        recorder = importlib.import_module(f"backcheck._check.tape_{self.framework.name}")
        narrow = [
            t.key
            for t in self.reference.signature.tensors
            if t.dtype in (None, case.dtype) and t.key in case.arrays
        ]
        narrow += [_COTANGENT + name for name in case.cotangents]
        with self._scope():
            inputs = self._tensors(case.arrays, case.cotangents)
            results: Arrays = recorder.record(tape, partial(self._evaluate, case), inputs, narrow)

        def simulate(rng: np.random.Generator, coherent: bool) -> Arrays:
            with self._scope():
                tape.simulate(rng, coherent)
            return results

        return Expectation(results, simulate, case.seed)

    def _from_conditioning(self, case: Case, arithmetic: Arithmetic) -> Expectation:
        """For a reference whose operations cannot be seen: its inputs and results get errors."""
        self._settle(case, self.forward(case, case.arrays))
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

        def disturbed(arrays: Arrays, rng: np.random.Generator, coherent: bool) -> Arrays:
            return {
                key: np.asarray(
                    v + Error(v, rounding + summing, arithmetic.narrow).draw(rng, coherent)
                )
                if v.dtype.kind == "f"
                else v
                for key, v in arrays.items()
            }

        def simulate(rng: np.random.Generator, coherent: bool) -> Arrays:
            given = (disturbed(arrays, rng, coherent) for arrays in (case.arrays, case.cotangents))
            return disturbed(evaluate(*given)[0], rng, coherent)

        results, doubts = evaluate(case.arrays, case.cotangents)
        expectation = Expectation(results, simulate, case.seed)
        # What cancels inside cannot be seen, so its terms are taken to be as large as a product of
        # the inputs, or as the result's largest element.
        usual = math.prod(max(1.0, typical(values)) for values in inputs)
        extreme = math.prod(max(1.0, largest_finite(values)) for values in inputs)
        for name, values in results.items():
            if values.dtype.kind == "f":
                largest = largest_finite(values)
                floor = rounding * max(largest, usual) + summing * extreme * max(1.0, largest)
                expectation.floors[name] += MARGIN * floor + doubts.get(name, 0)
        return expectation
