"""Finds a 16-bit result that is too large or too small throughout, by less than any one element
could show. Roundings average out over many elements, and a wrong factor does not."""

import contextlib
import statistics
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backcheck._calls.case import Case
from backcheck._calls.finding import Finding
from backcheck._calls.formats import FORMATS, Answer, Values
from backcheck._check.expectation import Expectation
from backcheck._check.oracle import TAPED

_SIMULATIONS = 48
_STEP = 2.0**-12
# In roundoffs: constants that a kernel keeps in 16 bits scale every element alike, in every case.
_CONSTANTS = 1.25
_SHUFFLES = 12
_MOST_COST_TO_SHUFFLE = 2**19
_MOST_SHUFFLED_CASES = 8


@dataclass(frozen=True)
class Share:
    """Of one result's residual, the part that lies along the exact result."""

    name: str
    case: Case
    expectation: Expectation
    got: Values
    chosen: Values
    exact: Values  # this and the next are of the chosen elements
    doubt: Values

    @cached_property
    def _weights(self) -> Values:
        # An allowance that is small by chance would let a few elements outweigh all others.
        relative = self.doubt / np.abs(self.exact)
        return np.asarray(1 / (self.exact * np.maximum(relative, np.median(relative)) ** 2))

    @cached_property
    def precision(self) -> float:
        return float(self._weights @ self.exact)

    @cached_property
    def found(self) -> float:
        return self.of(self.got)

    @property
    def unit(self) -> float:
        return FORMATS[self.case.dtype].unit

    def of(self, values: Values) -> float:
        """The kernel's lie within the allowance."""
        residual = np.clip(values[self.chosen] - self.exact, -self.doubt, self.doubt)
        return float(self._weights @ residual / self.precision)

    def under_a_scaled(self, key: str) -> float:
        """How often the result has this input as a factor."""
        case = self.case
        scaled = case.arrays | {key: np.asarray(case.arrays[key] * (1 - _STEP))}
        results = self.expectation.oracle.results(case, scaled, case.cotangents)
        return abs(self.of(results[self.name])) / _STEP


def share_of(name: str, answer: Answer, expectation: Expectation, case: Case) -> Share | None:
    is_taped = expectation.oracle.framework.name in TAPED
    if not (is_taped and case.dtype.endswith("16") and answer.dtype in FORMATS):
        return None
    exact = expectation.values[name]
    doubt = expectation.allowance(name) + FORMATS[answer.dtype].spacing(exact)
    # Those that the elementwise check has judged closely.
    chosen = (doubt < np.abs(exact) / 4) & (np.abs(answer.values - exact) <= doubt)
    if not chosen.any():
        return None
    return Share(name, case, expectation, answer.values, chosen, exact[chosen], doubt[chosen])


def check_bias(shares: Sequence[Share]) -> None:
    """Pools those of one result, over cases of one shape."""
    first, precisions = shares[0], [share.precision for share in shares]

    def pooled(values: Iterator[float]) -> float:
        return float(np.dot(list(values), precisions) / sum(precisions))

    found, allowed = pooled(share.found for share in shares), _CONSTANTS * first.unit
    if not abs(found) > allowed:
        return
    spread = 0.0
    for number in range(_SIMULATIONS):
        simulated = pooled(s.of(s.expectation.as_rounded(s.name, number)) for s in shares)
        spread = max(spread, abs(np.nan_to_num(simulated, nan=np.inf)))
        if abs(found) <= allowed + spread:
            return
    # A rounded factor of an input counts as often as the result has that input as a factor.
    for key in (key for key, values in first.case.arrays.items() if values.dtype.kind == "f"):
        with contextlib.suppress(Exception):  # it may insist on a range
            power = pooled(share.under_a_scaled(key) for share in shares)
            allowed = max(allowed, (_CONSTANTS - 1 + power) * first.unit)
    if abs(found) > (allowed := allowed + spread):
        among = f" in {len(shares)} shuffles of the inputs" * (len(shares) > 1)
        raise Finding(
            "values",
            f"{first.name} is {abs(found):.2%} too {'large' if found > 0 else 'small'}, taken over "
            f"{sum(s.exact.size for s in shares):,} of its elements{among}\n"
            f"rounding explains {allowed:.2%}",
            first.name,
            abs(found) / allowed,
        )


class Trend:
    """Says when a run's cases agree on a bias that none of them shows alone.

    One case is then pooled with shuffles of itself, so that the finding still replays from a file.
    """

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=64))
        self._shuffled: dict[tuple[str, str], int] = defaultdict(int)

    def suspects(self, share: Share, is_retry: bool) -> bool:
        key, allowed = (share.name, share.case.dtype), _CONSTANTS * share.unit
        if not abs(share.found) < np.inf:
            return False
        if not is_retry:
            self._found[key].append(share.found)
            usual = statistics.median(self._found[key])
            if abs(usual) <= allowed or self._shuffled[key] >= _MOST_SHUFFLED_CASES:
                return False
        is_suspect = abs(share.found) > allowed and share.expectation.cost < _MOST_COST_TO_SHUFFLE
        self._shuffled[key] += is_suspect and not is_retry
        return is_suspect


def shuffles(case: Case) -> Iterator[Case]:
    rng = np.random.default_rng(case.seed)
    for _ in range(_SHUFFLES - 1):
        floats = {key: values for key, values in case.arrays.items() if values.dtype.kind == "f"}
        shuffled = {k: rng.permutation(v.ravel()).reshape(v.shape) for k, v in floats.items()}
        yield replace(case, arrays=case.arrays | shuffled, probe=None)
