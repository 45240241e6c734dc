"""Works out which framework's arrays a function takes, by trying it on small cases."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from backcheck import _frameworks
from backcheck._calls.calling import Function, likely_frameworks, name_of
from backcheck._calls.case import Case
from backcheck._calls.declarations import Arithmetic
from backcheck._calls.finding import traceback_of
from backcheck._calls.formats import largest_finite
from backcheck._calls.signature import Signature, SignatureError
from backcheck._check.oracle import Oracle
from backcheck._check.randomness import UnknownDraws
from backcheck._check.simulation import DependsOnType
from backcheck._errors import Unsupported
from backcheck._frameworks import Framework


def kernel_framework(
    function: Callable[..., Any],
    signature: Signature,
    case: Case | None,
    device: str | None,
    in_use: Sequence[str],
) -> str:
    """The first that it accepts, or else the likeliest: the run then reports what went wrong."""
    on_gpu = str(device or "cpu") != "cpu"
    names = [n for n in likely_frameworks(function, in_use) if not (on_gpu and n == "numpy")] or [
        "torch"
    ]
    if case is None or len(names) == 1:
        return names[0]
    for name in names:
        try:
            framework = _frameworks.load(name, device)
            with framework.scope():
                dtypes = {key: case.dtype_of(key) for key in case.arrays}
                tensors = {k: framework.from_numpy(v, dtypes[k]) for k, v in case.arrays.items()}
                Function(function, signature, framework).run(case, tensors, case.wanted)
        except Unsupported:
            return name
        except Exception:
            continue
        return name
    return names[0]


def oracle_for(
    reference: Callable[..., Any], signature: Signature, cases: Sequence[Case], names: Sequence[str]
) -> Oracle:
    """It runs on the CPU, in the first of these frameworks that it can."""
    problems: dict[str, str] = {}
    for name in (name for name in names if name != "cupy"):
        oracle = Oracle(Function(reference, signature, _frameworks.load(name)))
        for case in cases:
            try:
                oracle.expect(replace(case), Arithmetic.declared("", case.dtype))
            except (SignatureError, DependsOnType):
                raise
            except (Unsupported, UnknownDraws):
                pass
            except Exception as error:
                problems.setdefault(
                    name, f"with {name} arrays at {case.scalars}:\n{traceback_of(error)}"
                )
                continue
            return oracle
    raise ValueError(
        f"reference: {name_of(reference)} must take float64 arrays on the CPU, in the signature's "
        "shapes, and return arrays. Mend it, add a constraint, or name the framework. It failed "
        + next(iter(problems.values()))
    )


def device_oracle_for(
    oracle: Oracle, device: Framework, cases: Sequence[Case]
) -> tuple[Oracle | None, str]:
    """One that runs the reference beside the kernel, if it gives the same there; or why not."""
    reference = oracle.reference
    near = Oracle(Function(reference.function, reference.signature, device), on_device=True)
    for case in map(replace, cases):
        arithmetic = Arithmetic.declared("", case.dtype)
        try:
            expected = oracle.expect(case, arithmetic)
        except Exception:
            continue
        if expected.draws:
            return None, "it is random"
        try:
            found = near.expect(case, arithmetic)
            found.simulate_at_least(2)
        except Exception as error:
            return None, f"on {device.device} it says: {str(error).partition(chr(10))[0]:.100}"
        for name, values in expected.values.items():
            exact, got = values.astype(np.float64), found.values[name].astype(np.float64)
            # A reference may round to float32 itself.
            slack = 2.0**-16 * max(largest_finite(exact), 2.0**-20)
            if exact.shape != got.shape or not np.allclose(got, exact, 0, slack, equal_nan=True):
                return None, f"on {device.device} it gives another {name}"
    return near, ""
