"""Real libraries' operators, as functions that `backcheck.verify` can judge.

Each module has a function for each operator, and `DECLARATIONS`: by operator, the keywords that
describe it. docs/libraries.md lists the faults that they found.
"""

import importlib
from typing import Any

from backcheck import _commands
from backcheck._result import Result

__all__ = ["verify"]

_LIBRARIES = ("torch", "pyg", "jax", "paddle", "mindspore")
# Atomic adds flush subnormals, and the vendor's 16-bit products run on tensor cores.
_ON_A_GPU = "flush_to_zero, tensor_cores"


def verify(library: str, op: str, **keywords: Any) -> Result:
    """`backcheck.verify` on a library's operator, in a worker, so that a crash is a finding."""
    if library not in _LIBRARIES:
        raise ValueError(f"library: expected one of {', '.join(_LIBRARIES)}, got {library!r}")
    module = importlib.import_module(f"{__name__}.{library}")
    if op not in module.DECLARATIONS:
        raise ValueError(f"op: {library} has {', '.join(module.DECLARATIONS)}, not {op!r}")
    declared = {"name": library} | module.DECLARATIONS[op]
    if str(keywords.get("device")).startswith("cuda"):
        declared |= getattr(module, "DECLARATIONS_ON_A_GPU", {}).get(op, {})
        declared["arithmetic"] = ", ".join(filter(None, [declared.get("arithmetic"), _ON_A_GPU]))
    return _commands.verify(op, f"{module.__name__}:{op}", **declared | keywords)
