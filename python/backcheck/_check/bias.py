"""Finds a 16-bit result that is too large or too small throughout, by less than any one element
could show. Roundings average out over many elements, and a wrong factor does not."""

import contextlib

import numpy as np

from backcheck._check.case import Case
from backcheck._check.finding import Finding
from backcheck._check.formats import FORMATS, Values
from backcheck._check.kernel import Answer
from backcheck._check.oracle import TAPED, Expectation, Oracle

_SIMULATIONS = 48
_STEP = 2.0**-12
# In roundoffs: constants that a kernel keeps in 16 bits scale every element alike, in every case.
_CONSTANTS = 1.25


def check_bias(
    name: str, answer: Answer, expectation: Expectation, oracle: Oracle, case: Case
) -> None:
    if oracle.framework.name not in TAPED or not case.dtype.endswith("16"):
        return
    if answer.dtype not in FORMATS:
        return
    exact, unit = expectation.values[name], FORMATS[case.dtype].unit
    doubt = expectation.allowance(name) + FORMATS[answer.dtype].spacing(exact)
    # Those that the elementwise check has judged closely.
    chosen = (doubt < np.abs(exact) / 4) & (np.abs(answer.values - exact) <= doubt)
    if not chosen.any():
        return
    exact, doubt = exact[chosen], doubt[chosen]
    # An allowance that is small by chance would let a few elements outweigh all others.
    relative = doubt / np.abs(exact)
    weights = 1 / (exact * np.maximum(relative, np.median(relative)) ** 2)

    def share(values: Values) -> float:
        """Of the residual, along the exact result. The kernel's lie within the allowance."""
        return float(weights @ np.clip(values[chosen] - exact, -doubt, doubt) / (weights @ exact))

    found, allowed = share(answer.values), _CONSTANTS * unit
    if not abs(found) > allowed:
        return
    spread = 0.0
    for _ in range(_SIMULATIONS):
        spread = max(spread, abs(np.nan_to_num(share(expectation.as_rounded(name)), nan=np.inf)))
        if abs(found) <= allowed + spread:
            return
    # A rounded factor of an input counts as often as the result has that input as a factor.
    for key in (key for key, values in case.arrays.items() if values.dtype.kind == "f"):
        with contextlib.suppress(Exception):  # it may insist on a range
            scaled = case.arrays | {key: np.asarray(case.arrays[key] * (1 - _STEP))}
            power = abs(share(oracle.results(case, scaled, case.cotangents)[name])) / _STEP
            allowed = max(allowed, (_CONSTANTS - 1 + power) * unit)
    if abs(found) > (allowed := allowed + spread):
        raise Finding(
            "values",
            f"{name} is {abs(found):.2%} too {'large' if found > 0 else 'small'}, taken over "
            f"{weights.size:,} of its elements\nrounding explains {allowed:.2%}",
            name,
            abs(found) / allowed,
        )
