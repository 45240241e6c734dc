from __future__ import annotations

import json
import unittest
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from backcheck import _session
from backcheck._arguments import keywords
from backcheck._calls.case import Case

if TYPE_CHECKING:
    from backcheck._kernel import Kernel
    from backcheck._native import Report
    from backcheck._operator import OwnKernel


class Result:
    """What a run found. It is true if it passed, and prints as the command line would."""

    def __init__(self, report: Report, kernel: Kernel | OwnKernel) -> None:
        #: passed, failed, flaky, inconclusive, unsupported, skipped or known failure
        self.verdict = report.verdict
        #: The result record, as `--json` writes it.
        self.record: dict[str, Any] = json.loads(report.json)
        self._text = report.text.rstrip()
        self._kernel: Any = kernel
        for listener in _session.listeners:
            listener(self.record)

    @property
    def passed(self) -> bool:
        """Whether something was judged, and all of it held."""
        return self.verdict == "passed"

    @property
    def failure(self) -> dict[str, Any] | None:
        """The record's `failure`, if `verify` or `replay` found one."""
        return next((found["failure"] for found in self.record["verifications"]), None)

    @cached_property
    def case(self) -> dict[str, Any] | None:
        """The smallest failing case, as the keywords that the function is called with."""
        if not self.failure or not self.failure["case_file"]:
            return None
        with np.load(self.failure["case_file"]) as file:
            saved = dict(file)
        operator, framework = self._kernel.operator, self._kernel.framework
        dtype = str(saved.get("dtype", "")) or None

        def part(name: str, values: Any) -> Any:
            if name.endswith(".shape") or name in operator.attributes:
                return values.tolist()
            is_value = values.dtype.kind == "f" and framework.has_dtype(dtype or "")
            return framework.from_numpy(values, dtype if is_value else None)

        names = (name for name in saved if name.partition(".")[0] in operator.arguments)
        return keywords(operator, {name: part(name, saved[name]) for name in names})

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._text


class CheckResult(Result):
    """What `check` found, or `verify` or `replay` on an Operator."""

    def __init__(self, report: Report, kernel: OwnKernel) -> None:
        super().__init__(report, kernel)
        (found,) = self.record["verifications"]
        tallies = (found["dtypes"] or {}).values()
        self.seed: int = found["seed"]
        #: How many cases were judged.
        self.cases: int = sum(tally["cases"] for tally in tallies)
        self.declined: int = sum(tally["unsupported"] for tally in tallies)
        #: Each distinct one, the worst first.
        self.failures = tuple(filter(None, [found["failure"], *found["further_failures"]]))
        self.case = self._read_case()
        del self._kernel  # so that it can be pickled, and keeps no function alive

    def _read_case(self) -> dict[str, Any] | None:
        """The worst one's smallest: its scalars and NumPy arrays."""
        from backcheck import _native

        if not self.failure or not self.failure["case_file"]:
            return None
        message = _native.read_own_case(self.failure["case_file"], self._kernel.signature)
        case = Case.of(message, self._kernel.parsed)
        return case.scalars | case.arrays


class Judged(Protocol):
    @property
    def verdict(self) -> str: ...


def assert_passed(result: Judged) -> None:
    """For pytest and unittest: fails with the whole report, or skips if nothing could run here.

    Failures that a file of known failures lists do not fail the test.
    """
    __tracebackhide__ = True
    if result.verdict == "skipped":
        raise unittest.SkipTest(str(result))
    if result.verdict not in ("passed", "known failure"):
        raise AssertionError(str(result))
