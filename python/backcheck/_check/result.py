"""The verdict of a check, and its text."""

import textwrap
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, TypedDict

from backcheck._check.judge import Tally


class Failure(TypedDict):
    """The keys are those of a result record's `failure`."""

    check: str
    message: str
    origin: str
    shrink_steps: int
    smallest_case: str
    diagnosis: list[str]
    case_file: str
    replay_command: str


@dataclass
class Coverage:
    tallies: dict[str, Tally] = field(default_factory=dict)  # by type
    arithmetic: dict[str, str] = field(default_factory=dict)
    checks: Counter[str] = field(default_factory=Counter)
    not_run: list[str] = field(default_factory=list)
    not_reached: list[str] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)
    without_reference: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unfilled: int = 0  # of the budget
    limits: dict[str, int] = field(default_factory=dict)  # the least of each size that was refused
    never_given: set[str] = field(default_factory=set)  # gradients
    off_the_slope: set[str] = field(default_factory=set)  # gradients of the reference
    has_unknown_draws: bool = False


@dataclass(frozen=True, repr=False)
class CheckResult:
    """What `check` found. It is true if it passed, and prints as a verdict."""

    verdict: str  # passed, failed, flaky, inconclusive, unsupported or skipped
    seed: int
    _title: str
    _coverage: Coverage
    _seconds: float = 0
    _reason: str = ""
    failures: tuple[Failure, ...] = ()  # each distinct one, the worst first
    case: dict[str, Any] | None = None  # the worst one's smallest: its scalars and NumPy arrays

    @property
    def failure(self) -> Failure | None:
        return self.failures[0] if self.failures else None

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def cases(self) -> int:
        """How many were judged and held."""
        return sum(tally.cases for tally in self._coverage.tallies.values())

    @property
    def declined(self) -> int:
        return len(self._coverage.declined)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        word = "FAILED ONCE, DID NOT REPEAT" if self.verdict == "flaky" else self.verdict.upper()
        headline = f"{self._title}: {word}"
        if self.failures:
            headline += f", with {len(self.failures)} findings" * (len(self.failures) > 1)
            return (
                headline + "\n" + "\n\n".join("\n".join(_failure_lines(f)) for f in self.failures)
            )
        if self._reason:
            return f"{headline} ({self._reason})"
        headline += f", {_count(self.cases, 'case')} in {self._seconds:.1f} s, seed {self.seed}"
        return "\n".join([headline, *_coverage_lines(self._coverage)])


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    ")


def _failure_lines(failure: Failure) -> list[str]:
    steps, replay = failure["shrink_steps"], failure["replay_command"]
    shrunk = f", shrunk in {_count(steps, 'step')} to" if steps else ""
    return [
        textwrap.indent(f"{failure['check']}: {failure['message']}", "  "),
        f"  {failure['origin']}{shrunk}:",
        textwrap.indent(failure["smallest_case"], "    "),
        *map(_wrapped, failure["diagnosis"]),
        *([f"  replay: {replay}"] if replay else []),
    ]


def _coverage_lines(coverage: Coverage) -> list[str]:
    row = "  {:<9} {:>8} {:>14} {:>7} {:>7}  {}".format
    lines = [row("type", "cases", "elements", "exact", "weak", "arithmetic")]
    for dtype, tally in coverage.tallies.items():
        total = tally.elements.total()
        parts = (tally.exact, total - tally.strong.total())
        shares = [f"{part / total:.1%}" if total else "-" for part in parts]
        lines.append(
            row(dtype, f"{tally.cases:,}", f"{total:,}", *shares, coverage.arithmetic[dtype])
        )
    lines += map(_wrapped, coverage.remarks)
    for dtype, tally in coverage.tallies.items():
        ranges = [f"{name} {least:,} to {most:,}" for name, (least, most) in tally.sizes.items()]
        lines += [_wrapped(f"sizes in {dtype}: {'; '.join(ranges)}")] if ranges else []
    checks = [f"{name} {count:,}" for name, count in coverage.checks.items() if count]
    lists = {"checks": checks, "not run": coverage.not_run, "not reached": coverage.not_reached}
    lines += [_wrapped(f"{label}: {'; '.join(items)}") for label, items in lists.items() if items]
    left_out = {"declined": coverage.declined, "the reference refused": coverage.without_reference}
    for label, reasons in left_out.items():
        if reasons:
            lines.append(_wrapped(f"{label} {_count(len(reasons), 'case')}, such as: {reasons[0]}"))
    return lines
