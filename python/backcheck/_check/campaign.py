"""The run loop: generate, examine and count. It goes on past a finding, to report the others."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from backcheck._check import layouts
from backcheck._check.case import (
    COTANGENTS,
    FORWARD_MODE,
    PROBES,
    SECOND_ORDER,
    Case,
    gradient_name,
)
from backcheck._check.examiner import UNCHANGED, Examiner, Held, NoReference
from backcheck._check.failure import Findings
from backcheck._check.finding import Finding
from backcheck._check.generator import CASES_PER_BLOCK, Block, Generator
from backcheck._check.large import MOST_COST, Ladder, Large
from backcheck._check.oracle import TAPED, WITH_AUTOGRAD
from backcheck._check.randomness import UnknownDraws
from backcheck._check.result import Coverage
from backcheck._check.simulation import TooLarge
from backcheck._check.sizes import LARGEST_SIZE
from backcheck._check.values import STYLES
from backcheck._errors import Unsupported

_COMPILE_SECONDS = 30  # once new shapes have cost this much, only the early ones are still run
_USUAL_COST = 2**22
_SMALLER_ATTEMPTS = 3
_TRIES_FOR_EACH_CASE = 20
_EMPTY = "an empty tensor"


class Campaign:
    def __init__(
        self, examiner: Examiner, coverage: Coverage, findings: Findings, order: int
    ) -> None:
        self._examiner, self._coverage, self._findings = examiner, coverage, findings
        self._framework = examiner.oracle.framework.name
        self._derivatives = [SECOND_ORDER] * (order == 2)
        self._derivatives += [FORWARD_MODE] * (
            examiner.kernel.framework.name in TAPED and self._framework in TAPED
        )
        self._reached: set[str] = set()
        self._tried = self._left = 0  # cases, and what is left of the budget
        self._compile_seconds = 0.0
        self._seed = 0

    def replay(self, case: Case) -> None:
        for probe in (None, *PROBES) if not case.derivative else (None,):
            if not self._findings.found:
                self._try(replace(case, probe=probe), "the saved case")
        self._check_reference(case)

    def run(self, generator: Generator, cases: int) -> None:
        self._left, self._seed, skipped = cases, generator.seed, 0
        # The cost of a reference whose operations cannot be seen is not known.
        ceiling = math.inf if self._framework in TAPED else generator.ceiling
        compiled: list[Block] = []
        for item in self._order(generator, Ladder(generator, self._cost, ceiling)):
            if self._is_over(cases):
                break
            is_late = self._compile_seconds > _COMPILE_SECONDS
            if isinstance(item, Large):
                if is_late and not item.is_early:
                    skipped += 1
                else:
                    self._run_large(generator, item)
            elif is_late and compiled and item >= generator.first_blocks:
                skipped += 1
                self._run_block(generator, compiled[item % len(compiled)], item, math.inf)
            else:
                compiled += self._run_new_block(generator, item)
        self._coverage.unfilled = self._left
        if skipped:
            self._coverage.remarks.append(
                f"new shapes took {self._compile_seconds:.0f} s to compile, so {skipped} later "
                "ones were left out, and earlier ones were used again"
            )
        classes = [*STYLES, *generator.layouts, *[_EMPTY] * bool(generator.signature.may_be_empty)]
        self._coverage.not_reached = [name for name in classes if name not in self._reached]

    @staticmethod
    def _order(generator: Generator, ladder: Ladder) -> Iterator[int | Large]:
        """Small blocks of every type and attribute, by number; then large cases between others."""
        yield from range(generator.first_blocks)
        numbers = itertools.count(generator.first_blocks)
        for large in ladder:
            yield large
            yield next(numbers)
        yield from numbers

    def _is_over(self, cases: int) -> bool:
        """A case that is declined, or that the reference refuses, is replaced; but not for ever."""
        judged = cases - self._left
        most_tries = _TRIES_FOR_EACH_CASE * min(cases, judged + 10)
        return self._left <= 0 or self._tried >= most_tries or self._findings.are_enough

    def _cost(self, case: Case) -> float:
        try:
            return self._examiner.expect(case, MOST_COST).cost or 1
        except (TooLarge, NoReference, Unsupported, UnknownDraws):
            return math.inf

    def _run_new_block(self, generator: Generator, number: int) -> list[Block]:
        """Gives the block, if the kernel has run it."""
        for attempt in itertools.count():
            block = generator.block(number, attempt)
            try:
                limit = _USUAL_COST if attempt < _SMALLER_ATTEMPTS else math.inf
                seconds = self._run_block(generator, block, number, limit)
                break
            except TooLarge:
                continue
        if seconds:
            self._compile_seconds += seconds[0] - min(seconds)
        return [block] * bool(seconds)

    def _run_block(
        self, generator: Generator, block: Block, number: int, limit: float
    ) -> list[float]:
        """The kernel's time in each case that held."""
        seconds = []
        for position in range(CASES_PER_BLOCK):
            if self._left <= 0 or self._findings.are_enough:
                break
            case = generator.case(number * CASES_PER_BLOCK + position, block)
            held = self._try(case, self._origin(), limit if position == 0 else math.inf)
            if not held:
                continue
            seconds.append(held.kernel_seconds)
            # Two blocks in seven, which makes it every type's.
            if position == 0 and number % 7 < 2:
                self._check_reference(case)
            if position == number // len(generator.dtypes) % CASES_PER_BLOCK:
                self._try_derivative(case, held, SECOND_ORDER)
            if position == 0 and case.dtype == generator.widest and (number < 12 or number % 7 < 3):
                self._try_derivative(case, held, FORWARD_MODE)
        return seconds

    def _run_large(self, generator: Generator, large: Large) -> None:
        sizes = generator.signature.sizes
        for block in large.blocks():
            case = generator.case(self._tried, block)
            longest = max(sizes, key=block.scalars.__getitem__)
            declined = len(self._coverage.declined)
            try:
                held = self._try(case, self._origin(), 2 * MOST_COST, longest)
            except TooLarge:
                continue
            if held:
                self._compile_seconds += held.kernel_seconds
                self._try_derivative(case, held, SECOND_ORDER)
                if case.dtype == generator.widest:
                    self._try_derivative(case, held, FORWARD_MODE)
            if len(self._coverage.declined) == declined or block.scalars[longest] <= LARGEST_SIZE:
                return

    def _origin(self) -> str:
        return f"case {self._tried} of seed {self._seed}"

    def _try(
        self, case: Case, origin: str, limit: float = math.inf, longest: str = ""
    ) -> Held | None:
        """Raises TooLarge. Past the usual sizes, the kernel may refuse the size named `longest`."""
        coverage, held = self._coverage, None
        case = self._findings.without_known_causes(case)
        try:
            held = self._examiner.examine(case, most_cost=limit, known=self._findings.known)
        except Unsupported as error:
            coverage.declined.append(str(error) or "no reason given")
        except NoReference as error:
            coverage.without_reference.append(str(error).splitlines()[-1])
        except UnknownDraws:
            coverage.has_unknown_draws = True
            self._left -= 1
        except Finding as finding:
            if finding.is_refusal and longest and (size := case.scalars[longest]) > LARGEST_SIZE:
                coverage.declined.append(finding.message.splitlines()[-1])
                coverage.limits[longest] = min(size, coverage.limits.get(longest, size))
            else:
                self._findings.add(case, finding, origin)
                self._left -= 1
        else:
            self._count(case, held)
            self._left -= 1
        self._tried += 1
        return held

    def _try_derivative(self, case: Case, plain: Held, derivative: str) -> None:
        # It would only repeat what is known to be wrong in the function itself.
        if derivative not in self._derivatives or self._findings.has_wrong_values:
            return
        is_empty = any(values.size == 0 for values in case.arrays.values())
        if is_empty or not case.wanted or not case.cotangents or plain.expectation.draws:
            return
        case = replace(case, derivative=derivative, cotangents={}, probe=None, layouts={})
        try:
            held = self._examiner.examine(case, most_cost=2 * MOST_COST)
        except (TooLarge, Unsupported, UnknownDraws):
            return
        except NoReference as error:
            self._go_without(derivative, "the reference", str(error))
        except Finding as finding:
            if finding.check == "error":
                self._go_without(derivative, "the kernel", finding.message)
            elif finding.check != UNCHANGED:
                self._findings.add(case, finding, f"case {self._tried - 1} of seed {self._seed}")
                self._derivatives.remove(derivative)
        else:
            self._coverage.checks[derivative] += 1
            if derivative == SECOND_ORDER:
                self._coverage.tallies[case.dtype].add(case, held.answers, held.expectation)

    def _go_without(self, derivative: str, who: str, error: str) -> None:
        """An error is an honest way not to offer a derivative."""
        if not self._coverage.checks[derivative]:
            self._derivatives.remove(derivative)
            reason = error.splitlines()[-1][:100]
            self._coverage.not_run.append(f"{derivative}, for which {who} says {reason}")

    def _check_reference(self, case: Case) -> None:
        if not case.wanted or case.derivative or self._framework not in WITH_AUTOGRAD:
            return
        if (names := self._examiner.gradients_off_the_slope(case)) is not None:
            self._coverage.checks["finite differences"] += 1
            self._coverage.off_the_slope.update(names)

    def _count(self, case: Case, held: Held) -> None:
        coverage, tally = self._coverage, self._coverage.tallies[case.dtype]
        tally.add(case, held.answers, held.expectation)
        tally.reach({name: case.scalars[name] for name in self._examiner.kernel.signature.sizes})
        gradients = set(map(gradient_name, case.wanted)) if case.cotangents else set()
        coverage.never_given |= gradients - held.answers.keys()
        views = {case.layout_of(k, v) for k, v in case.arrays.items()} | {
            case.layouts.get(COTANGENTS)
        }
        coverage.checks.update(
            ["values", UNCHANGED] + ["gradients"] * bool(gradients & held.answers.keys())
        )
        coverage.checks.update([held.probe] if held.probe else [])
        coverage.checks["strided views"] += not views.isdisjoint(layouts.STRIDED)
        coverage.checks["one tensor as two arguments"] += bool(case.aliases)
        coverage.checks["randomness"] += bool(held.expectation.draws)
        self._reached |= {case.style, *filter(None, views)}
        self._reached |= {_EMPTY for values in case.arrays.values() if values.size == 0}
