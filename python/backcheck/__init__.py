"""Tells you whether a gradient kernel is right, how accurate it is, and how fast.

Importing this package loads no framework, and no native code: both are loaded on first use.
"""

from backcheck._check import CheckResult, check
from backcheck._commands import audit, bench, replay, verify
from backcheck._errors import Unsupported
from backcheck._result import Result, assert_passed
from backcheck._sparse import Sparse

__version__ = "0.1.0"

__all__ = [
    "CheckResult",
    "Result",
    "Sparse",
    "Unsupported",
    "assert_passed",
    "audit",
    "bench",
    "check",
    "replay",
    "verify",
]
