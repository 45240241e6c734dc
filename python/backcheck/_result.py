from __future__ import annotations

import json
import unittest
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from backcheck._arguments import keywords

if TYPE_CHECKING:
    from backcheck._kernel import Kernel
    from backcheck._native import Report


class Result:
    """What a run found. It is true if it passed, and prints as the command line would."""

    def __init__(self, report: Report, kernel: Kernel) -> None:
        #: passed, failed, flaky, inconclusive, unsupported, skipped or known failure
        self.verdict = report.verdict
        #: The result record, as `--json` writes it.
        self.record: dict[str, Any] = json.loads(report.json)
        self._text = report.text.rstrip()
        self._operator = kernel.operator
        self._framework = kernel.framework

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
        dtype = str(saved.get("dtype", "")) or None

        def part(name: str, values: Any) -> Any:
            if name.endswith(".shape") or name in self._operator.attributes:
                return values.tolist()
            is_value = values.dtype.kind == "f" and self._framework.has_dtype(dtype or "")
            return self._framework.from_numpy(values, dtype if is_value else None)

        names = (name for name in saved if name.partition(".")[0] in self._operator.arguments)
        return keywords(self._operator, {name: part(name, saved[name]) for name in names})

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._text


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
