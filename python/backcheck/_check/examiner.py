"""Puts one case through the reference, the kernel and the judge."""

import math
import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from backcheck._check import differences
from backcheck._check.calling import Function
from backcheck._check.case import REPEAT, Case, gradient_name
from backcheck._check.declarations import Arithmetic
from backcheck._check.expression import SignatureError
from backcheck._check.finding import Finding, traceback_of
from backcheck._check.judge import MOST_SIMULATIONS, judge
from backcheck._check.kernel import Answer, run_kernel
from backcheck._check.oracle import Expectation, Oracle
from backcheck._check.simulation import TooLarge
from backcheck._errors import Unsupported

DIFFERENCES = "finite differences"


class NoReference(Exception):
    """The reference raised an exception, so nothing can be expected of this case."""


@dataclass(frozen=True)
class Held:
    answers: dict[str, Answer]
    expectation: Expectation
    kernel_seconds: float


@dataclass(frozen=True)
class Examiner:
    kernel: Function
    oracle: Oracle
    arithmetic: str
    deterministic: bool

    def examine(
        self,
        case: Case,
        *,
        most_simulations: int = MOST_SIMULATIONS,
        most_elements: float = math.inf,
    ) -> Held:
        """Raises a Finding, Unsupported, NoReference or TooLarge."""
        arithmetic = Arithmetic.declared(self.arithmetic, case.dtype)
        try:
            expectation = self.oracle.expect(case, arithmetic, most_elements)
        except (Unsupported, SignatureError, TooLarge):
            raise
        except Exception as error:
            raise NoReference(traceback_of(error)) from error
        start = time.perf_counter()
        answers = run_kernel(self.kernel, case, expectation.values)
        seconds = time.perf_counter() - start
        judge(answers, expectation, most_simulations)
        if case.probe == REPEAT:
            again = run_kernel(self.kernel, case, expectation.values)
            judge(again, expectation, most_simulations)
            for name, answer in answers.items() if self.deterministic else ():
                if answer.values.tobytes() != again[name].values.tobytes():
                    message = f"{name} differs between two runs, but is declared deterministic"
                    raise Finding("repeat", message, name)
        return Held(answers, expectation, seconds)

    def check_reference(self, case: Case) -> bool:
        """Raises a Finding if autograd's gradient is not the reference's slope; says if it ran."""
        rng = np.random.default_rng(case.seed)
        # Off the ties and kinks on which rounded values often sit.
        arrays = case.arrays | {
            key: np.asarray(case.arrays[key] * rng.uniform(1 - 2**-8, 1, case.arrays[key].shape))
            for key in case.wanted
        }
        forward = partial(self.oracle.forward, case)
        try:
            results = self.oracle.results(case, arrays, case.cotangents)
            slopes = {
                key: differences.disagreement(
                    forward, arrays, case.cotangents, key, results[gradient_name(key)], rng
                )
                for key in case.wanted
            }
        except Exception:  # it may insist on a range that the steps have left
            return False
        for key, pair in slopes.items():
            if pair:
                raise Finding(
                    DIFFERENCES,
                    f"the reference's own {gradient_name(key)} is not the slope of its forward\n"
                    f"in one direction autograd gives {pair[0]:.6g}, differences {pair[1]:.6g}\n"
                    f"look in it for a detach or a custom backward, or mark {key} nograd",
                    key,
                )
        return True
