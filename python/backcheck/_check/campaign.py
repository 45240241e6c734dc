"""The run loop: generate, examine and count, until a case fails."""

import itertools
import math
from dataclasses import replace

from backcheck._check import layouts
from backcheck._check.case import COTANGENTS, PROBES, Case, gradient_name
from backcheck._check.declarations import Arithmetic
from backcheck._check.examiner import DIFFERENCES, Examiner, NoReference
from backcheck._check.generator import CASES_PER_BLOCK, Block, Generator
from backcheck._check.judge import Tally
from backcheck._check.oracle import TAPED, WITH_AUTOGRAD
from backcheck._check.result import Coverage
from backcheck._check.simulation import TooLarge
from backcheck._check.values import STYLES
from backcheck._errors import Unsupported

_COMPILE_SECONDS = 30  # once new shapes have cost this much, the old ones are used again
_MOST_ELEMENTS = 2**17  # in one intermediate of the reference
_SMALLER_ATTEMPTS = 3
_EMPTY = "an empty tensor"


class Campaign:
    """Its methods raise the first Finding, and leave its case in `case`."""

    def __init__(self, examiner: Examiner, dtypes: tuple[str, ...]) -> None:
        self._examiner = examiner
        self._framework = examiner.oracle.framework.name
        self._reached: set[str] = set()
        self._has_gradients = False
        self.coverage = Coverage(
            {dtype: Tally() for dtype in dtypes},
            {dtype: str(Arithmetic.declared(examiner.arithmetic, dtype)) for dtype in dtypes},
        )
        self.case: Case | None = None
        self.number = 0

    def replay(self, case: Case) -> None:
        for probe in (None, *PROBES):
            self._examine(replace(case, probe=probe), with_differences=probe is None)

    def run(self, generator: Generator, cases: int) -> None:
        compiled: list[Block] = []
        compile_seconds = 0.0
        for index, first in enumerate(range(0, cases, CASES_PER_BLOCK)):
            numbers = range(first, min(first + CASES_PER_BLOCK, cases))
            if compile_seconds > _COMPILE_SECONDS:
                self._run_block(generator, compiled[index % len(compiled)], numbers, math.inf)
                continue
            for attempt in itertools.count():
                block = generator.block(index, attempt)
                try:
                    limit = _MOST_ELEMENTS if attempt < _SMALLER_ATTEMPTS else math.inf
                    seconds = self._run_block(generator, block, numbers, limit)
                    break
                except TooLarge:
                    continue
            if seconds:
                compiled.append(block)
                compile_seconds += seconds[0] - min(seconds)
            if compile_seconds > _COMPILE_SECONDS:
                self.coverage.remarks.append(
                    f"new shapes took {compile_seconds:.0f} s to compile, "
                    f"so the first {len(compiled)} were used again"
                )
        classes = [*STYLES, *generator.layouts, *[_EMPTY] * bool(generator.signature.may_be_empty)]
        self.coverage.not_reached = [name for name in classes if name not in self._reached]

    def _run_block(
        self, generator: Generator, block: Block, numbers: range, limit: float
    ) -> list[float]:
        """The kernel's time in each case that held."""
        seconds = []
        for self.number in numbers:
            case, is_first = generator.case(self.number, block), self.number == numbers[0]
            # Two blocks in seven, which makes it every type's.
            with_differences = is_first and self.number % 7 < 2
            seconds += self._examine(case, with_differences, limit if is_first else math.inf)
        return seconds

    def _examine(self, case: Case, with_differences: bool, limit: float = math.inf) -> list[float]:
        self.case, coverage = case, self.coverage
        try:
            held = self._examiner.examine(case, most_elements=limit)
        except Unsupported as error:
            coverage.declined.append(str(error) or "no reason given")
            return []
        except NoReference as error:
            coverage.without_reference.append(str(error).splitlines()[-1])
            return []
        if with_differences and case.wanted and self._framework in WITH_AUTOGRAD:
            coverage.checks[DIFFERENCES] += self._examiner.check_reference(case)
        coverage.tallies[case.dtype].add(held.answers, held.expectation)
        has_gradients = any(gradient_name(key) in held.answers for key in case.wanted)
        self._has_gradients |= has_gradients
        views = {case.layout_of(k, v) for k, v in case.arrays.items()} | {
            case.layouts.get(COTANGENTS)
        }
        coverage.checks.update(["values", "unchanged inputs"] + ["gradients"] * has_gradients)
        coverage.checks.update([case.probe] if case.probe else [])
        coverage.checks["strided views"] += not views.isdisjoint(layouts.STRIDED)
        self._reached |= {case.style, *filter(None, views)}
        self._reached |= {_EMPTY for values in case.arrays.values() if values.size == 0}
        return [held.kernel_seconds]

    def conclude(self) -> str:
        """Adds what qualifies the verdict of a run in which nothing failed, and returns it."""
        coverage, tallies = self.coverage, self.coverage.tallies.values()
        coverage.remarks.insert(
            0,
            "allowance: an estimate, "
            + (
                "from the reference's own rounding and conditioning"
                if self._framework in TAPED
                else "from conditioning alone; a reference in PyTorch or JAX gives a closer one"
            ),
        )
        if not self._has_gradients:
            coverage.not_run.append("gradients, since the function gave none")
        elif self._framework not in WITH_AUTOGRAD:
            coverage.remarks.append(
                "gradients: by finite differences at a sample; other elements count as weak"
            )
        names = dict.fromkeys(name for tally in tallies for name in +tally.elements)
        weak = [name for name in names if not any(tally.strong[name] for tally in tallies)]
        if weak:
            coverage.remarks.append(f"never judged strongly: {', '.join(weak)}")
        if not any(tally.cases for tally in tallies) and coverage.declined:
            return "unsupported"
        return "passed" if len(weak) < len(names) else "inconclusive"
