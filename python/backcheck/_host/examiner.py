"""Puts one case through the reference, the kernel and the judge."""

import math
import time
from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from backcheck._calls.calling import Function
from backcheck._calls.case import (
    BUSY_STREAM,
    CAPTURE,
    GUARDED,
    INFERENCE,
    REPEAT,
    SECOND_BACKWARD,
    Case,
    gradient_name,
)
from backcheck._calls.declarations import Arithmetic
from backcheck._calls.finding import Finding, traceback_of
from backcheck._calls.formats import Answer
from backcheck._calls.signature import SignatureError
from backcheck._check import bias, differences, randomness
from backcheck._check.expectation import Expectation
from backcheck._check.judge import FEWEST_SIMULATIONS, MOST_SIMULATIONS, judge
from backcheck._check.oracle import Oracle
from backcheck._check.randomness import Dropout, UnknownDraws
from backcheck._check.simulation import OutOfMemoryError, TooLarge
from backcheck._errors import Unsupported
from backcheck._host.kernel import OUT_OF_MEMORY, Outcome, Run, is_out_of_memory, run_kernel
from backcheck._host.layouts import BROADCAST

UNCHANGED = "unchanged inputs"
NO_LIMIT = 1e300  # JSON has no infinity

# Below these the CPU is the quicker.
_DEVICE_SIZE, _DEVICE_ELEMENTS = 256, 2**18
_MOST_COST_OF_A_FALLBACK = 2**24


class NoReference(Exception):
    """The reference raised an exception, so nothing can be expected of this case."""


@dataclass(frozen=True)
class Held:
    answers: dict[str, Answer]
    expectation: Expectation
    kernel_seconds: float
    probe: str | None  # the case's, if the kernel took it


@dataclass(frozen=True)
class Trial:
    case: Case  # with the kernel's draws, if it made any
    outcome: Outcome
    expectation: Expectation
    seconds: float
    draws: list[randomness.Draw]  # as far as they are known


@dataclass(frozen=True)
class Examiner:
    kernel: Function
    oracle: Oracle
    device_oracle: Oracle | None
    arithmetic: str
    deterministic: bool
    overwrites: frozenset[str]
    small_case: Case | None  # the same in every run, so that what follows it replays
    trend: bias.Trend = field(default_factory=bias.Trend)
    failed_captures: list[Finding] = field(default_factory=list)

    def oracle_of(self, case: Case) -> Oracle:
        sizes = (size for values in case.arrays.values() for size in values.shape)
        elements = sum(values.size for values in case.arrays.values())
        is_large = max(sizes, default=0) > _DEVICE_SIZE or elements > _DEVICE_ELEMENTS
        return self.device_oracle if is_large and self.device_oracle else self.oracle

    def expect(self, case: Case, most_cost: float = math.inf) -> Expectation:
        arithmetic = Arithmetic.declared(self.arithmetic, case.dtype)
        try:
            if (oracle := self.oracle_of(case)) is not self.oracle:
                try:
                    return oracle.expect(case, arithmetic, most_cost)
                except Exception as error:  # the device's operations have limits of their own
                    is_too_large = isinstance(error, TooLarge) or is_out_of_memory(error)
                    # With no limit on the cost, it is the card that is full.
                    if is_too_large and (most_cost < NO_LIMIT or case.copies):
                        raise OutOfMemoryError if is_out_of_memory(error) else TooLarge from None
                most_cost = min(most_cost, _MOST_COST_OF_A_FALLBACK)
            return self.oracle.expect(case, arithmetic, most_cost)
        except (Unsupported, SignatureError, TooLarge, UnknownDraws):
            raise
        except Exception as error:
            raise NoReference(traceback_of(error)) from error

    def examine(
        self,
        case: Case,
        *,
        most_simulations: int = MOST_SIMULATIONS,
        most_cost: float = math.inf,
        known: Container[tuple[str, str]] = (),
        only: str | None = None,
    ) -> Held:
        """Raises a Finding, Unsupported, NoReference, UnknownDraws or TooLarge.

        It passes over results and inputs with a finding that is `known` by its check and subject,
        and over all results but `only`, if that is given.
        """
        expectation = self.expect(case, most_cost)
        passed_over = {
            n for n in expectation.values if ("values", n) in known or only not in (None, n)
        }

        def judged(trial: Trial) -> dict[str, bias.Share]:
            return judge(
                trial.outcome.answers,
                trial.expectation,
                trial.case,
                most_simulations=most_simulations,
                known=passed_over,
            )

        probe = case.probe
        runs_again = probe in (SECOND_BACKWARD, INFERENCE, GUARDED, BUSY_STREAM, CAPTURE)
        once = replace(case, probe=None) if runs_again else case
        self._spare_written_inputs(case, expectation)
        first = self.run(once, expectation)
        if not first.outcome.changed.isdisjoint(case.aliases.values()):
            case.aliases = once.aliases = {}  # no caller passes twice what is written to
            case.source.drop_aliases()
            first = self.run(once, expectation := self.expect(case))
        for share in judged(first).values():
            is_plain = not (case.copies or expectation.draws)
            if is_plain and self.trend.suspects(share, is_retry=only is not None):
                self._pool_with_variations(share)
        for name in first.outcome.overwritten:
            if name not in self.overwrites and (UNCHANGED, name) not in known:
                advice = f'if it means to, declare overwrites=["{name}"]'
                raise Finding(UNCHANGED, f"it wrote to {name}; {advice}", name)
        if probe == REPEAT:
            judged(second := self.run(case, expectation))
            self._compare(first, second)
        elif runs_again and (again := self._run_again(case, first)) is None:
            probe = None
        elif runs_again and again and probe != GUARDED:
            judged(again)
        return Held(first.outcome.answers, first.expectation, first.seconds, probe)

    def _spare_written_inputs(self, case: Case, expectation: Expectation) -> None:
        """No caller broadcasts what is written to. A call with no views shows which those are."""
        if broadcast := {key for key in case.arrays if case.layout_of(key) == BROADCAST}:
            plain = self.run(replace(case, probe=None, is_variation=True), expectation).outcome
            for key in broadcast & {*plain.changed, *plain.dirty, *self.overwrites}:
                case.source.drop_layout(key)

    def _pool_with_variations(self, first: bias.Share) -> None:
        shares, name = [first], first.name
        for case in bias.variations(first.case):
            with suppress(NoReference, Unsupported):
                trial = self.run(case, self.expect(case))
                trial.expectation.simulate_at_least(FEWEST_SIMULATIONS)
                share = bias.share_of(name, trial.outcome.answers[name], trial.expectation, case)
                shares += [share] if share else []
        bias.check_bias(shares)

    def _run_again(self, case: Case, first: Trial) -> Trial | None:
        """Under the case's probe. None if the kernel cannot take that, or says so with an error."""
        try:
            if case.probe == SECOND_BACKWARD:
                uses_inputs_up = any(name in case.arrays for name in first.outcome.overwritten)
                return None if uses_inputs_up else self.run(case, first.expectation)
            if case.probe == INFERENCE:
                return self.run(case, first.expectation)
            if first.expectation.draws or (case.probe == CAPTURE and self.failed_captures):
                return None
            from backcheck._host import probes_torch

            run = probes_torch.run_for(self.kernel, case, first.expectation.values, first.outcome)
            return replace(first, outcome=run_kernel(run, nullcontext()))
        except Finding as finding:
            if finding.check != "error":
                raise
            self.failed_captures.extend([finding] * (case.probe == CAPTURE))
            return None

    def run(self, case: Case, expectation: Expectation) -> Trial:
        arithmetic = Arithmetic.declared(self.arithmetic, case.dtype)
        dropout = (
            Dropout.of(self.oracle, case, arithmetic, expectation) if expectation.draws else None
        )
        log: list[randomness.Draw] = []
        watching: AbstractContextManager[object] = nullcontext()
        if expectation.draws and not dropout:
            # While its operations are watched, a compiled function would not run compiled.
            is_compiled = hasattr(self.kernel.function, "_torchdynamo_orig_callable")
            if self.kernel.framework.name != "torch" or is_compiled:
                raise UnknownDraws
            from backcheck._check import draws_torch

            watching = draws_torch.logging(log)
        if case.copies:
            from backcheck._host.copies_torch import CopiedRun

            run: Run = CopiedRun(self.kernel, case, expectation.values, case.copies)
        else:
            run = Run(self.kernel, case, expectation.values, self.small_case)
        start = time.perf_counter()
        try:
            outcome = run_kernel(run, watching)
        except Finding as finding:
            if finding.subject == OUT_OF_MEMORY and expectation.oracle.on_device:
                raise OutOfMemoryError from None  # the tape may have taken it
            raise
        seconds = time.perf_counter() - start
        if dropout:
            mask, known = dropout.mask_of(outcome.answers)
            case, log = replace(case, draws=(mask,)), [known]
            dropout.excuse_doubts(self.oracle, case, known, expectation := self.expect(case))
        elif expectation.draws:
            case = replace(case, draws=randomness.matched(log, expectation.draws))
            expectation = self.expect(case)
        return Trial(case, outcome, expectation, seconds, log)

    def _compare(self, first: Trial, second: Trial) -> None:
        if self.deterministic:
            for name, answer in first.outcome.answers.items():
                if answer.values.tobytes() != second.outcome.answers[name].values.tobytes():
                    message = f"{name} differs between two runs, but is declared deterministic"
                    raise Finding("repeat", message, name)
        else:
            randomness.check_fresh(first.draws, second.draws)

    def gradients_off_the_slope(self, case: Case) -> list[str] | None:
        """Those of the reference's own that are not the slope of its forward; None if unknown."""
        rng = np.random.default_rng(case.seed)
        # Off the ties and kinks on which rounded values often sit.
        arrays = case.arrays | {
            key: np.asarray(case.arrays[key] * rng.uniform(1 - 2**-8, 1, case.arrays[key].shape))
            for key in case.wanted
        }
        oracle = self.oracle_of(case)
        forward = partial(oracle.forward, case)
        try:
            case.settle_cotangents(forward(case.arrays))
            results = oracle.results(case, arrays, case.cotangents)
            return [
                gradient_name(key)
                for key in case.wanted
                if differences.disagrees(
                    forward, arrays, case.cotangents, key, results[gradient_name(key)], rng
                )
            ]
        except Exception:  # it may insist on a range that the steps have left
            return None
