"""Finds a 16-bit result that is too large or too small throughout, by less than any one element
could show. Roundings average out over many elements, and a wrong factor does not."""

import contextlib
import statistics
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from backcheck._calls.case import Case
from backcheck._calls.finding import Finding
from backcheck._calls.formats import FORMATS, Answer, Format, Values
from backcheck._check.expectation import Expectation
from backcheck._check.oracle import TAPED

_SIMULATIONS = 48
_STEP = 2.0**-12
# In roundoffs: constants that a kernel keeps in 16 bits scale every element alike, in every case.
_CONSTANTS = 1.25
_VARIATIONS = 24
_FEWEST_ELEMENTS_TO_VARY = 32
_MOST_COST_TO_VARY = 2**20  # of one case
_MOST_VARIED_COST = 2**23  # of a result's cases together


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


def _pooled(shares: Sequence[Share], values: Iterable[float]) -> float:
    precisions = [share.precision for share in shares]
    return float(np.dot(list(values), precisions) / sum(precisions))


def _by_constants(shares: Sequence[Share]) -> float:
    """A rounded factor of an input counts as often as the result has that input as a factor."""
    power = 1.0
    for key in (key for key, values in shares[0].case.arrays.items() if values.dtype.kind == "f"):
        with contextlib.suppress(Exception):  # it may insist on a range
            power = max(power, _pooled(shares, (share.under_a_scaled(key) for share in shares)))
    return (_CONSTANTS - 1 + power) * shares[0].unit


def check_bias(shares: Sequence[Share]) -> None:
    """Pools those of one result, over cases of one shape."""
    first, found = shares[0], _pooled(shares, (share.found for share in shares))
    if not abs(found) > _CONSTANTS * first.unit:
        return
    allowed, spread = _CONSTANTS * first.unit, 0.0
    for number in range(_SIMULATIONS):
        simulated = (s.of(s.expectation.as_rounded(s.name, number)) for s in shares)
        spread = max(spread, abs(np.nan_to_num(_pooled(shares, simulated), nan=np.inf)))
        if number == 2:  # most cases have passed by now
            allowed = _by_constants(shares)
        if abs(found) <= allowed + spread:
            return
    among = f" in {len(shares)} variations of the inputs" * (len(shares) > 1)
    raise Finding(
        "values",
        f"{first.name} is {abs(found):.2%} too {'large' if found > 0 else 'small'}, taken over "
        f"{sum(s.exact.size for s in shares):,} of its elements{among}\n"
        f"rounding explains {allowed + spread:.2%}",
        first.name,
        abs(found) / (allowed + spread),
    )


class Trend:
    """Says when a run's cases agree on a bias that none of them shows alone.

    One case is then pooled with variations of itself, so that the finding still replays.
    """

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=64))
        self._spent: dict[tuple[str, str], float] = defaultdict(float)

    def suspects(self, share: Share, is_retry: bool) -> bool:
        key, allowed = (share.name, share.case.dtype), _CONSTANTS * share.unit
        cost = share.expectation.cost
        if share.exact.size < _FEWEST_ELEMENTS_TO_VARY or not abs(share.found) < np.inf:
            return False
        if not is_retry:
            self._found[key].append(share.found)
            usual = statistics.median(self._found[key])
            if abs(usual) <= allowed or self._spent[key] + cost > _MOST_VARIED_COST:
                return False
        if cost > _MOST_COST_TO_VARY or abs(share.found) <= _by_constants([share]):
            return False
        self._spent[key] += 0 if is_retry else cost
        return True


def variations(case: Case) -> Iterator[Case]:
    """Its values shuffled, and where any will do also scaled, so that they round in other ways."""
    rng, signature = np.random.default_rng(case.seed), case.signature

    def varied(values: Values, form: Format | None) -> Values:
        shuffled = rng.permutation(values.ravel()).reshape(values.shape)
        return form.round(shuffled * rng.uniform(0.5, 1, values.shape)) if form else shuffled

    forms = {
        t.key: None if t.has_range else FORMATS.get(t.dtype or case.dtype)
        for t in signature.tensors
        if t.is_float and t.key in case.arrays and t.key not in signature.parameters
    }
    for _ in range(_VARIATIONS - 1):
        arrays = {key: varied(case.arrays[key], form) for key, form in forms.items()}
        cotangents = {n: varied(v, FORMATS[case.dtype]) for n, v in case.cotangents.items()}
        yield replace(
            case, arrays=case.arrays | arrays, cotangents=cotangents, probe=None, is_variation=True
        )
