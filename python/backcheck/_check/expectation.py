"""What the reference gives for a case, and how far from that a correct kernel may be."""

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from backcheck._calls.formats import Arrays, Values, largest_finite
from backcheck._check.errors import (
    Array,
    Sharing,
    copy_of,
    finite_or_0,
    in_float64,
    library_of,
    on_host,
)
from backcheck._check.randomness import Draw

if TYPE_CHECKING:
    from backcheck._check.oracle import Oracle

Simulate: TypeAlias = Callable[[np.random.Generator, Sharing], dict[str, Array]]

# A simulation that falls on the other side of a kink is rounded too, and may stop just short.
_REACH = 1 + 2.0**-14
# After this many simulations, only a jump makes an element stray so many times further than before.
_LATE, _JUMP = 64, 8
_BEFORE_BRANCHING = 4  # most cases have passed by then


class Expectation:
    """An allowance is the furthest that any simulation has strayed so far, plus a floor."""

    def __init__(
        self, oracle: "Oracle", results: dict[str, Array], simulate: Simulate, seed: int
    ) -> None:
        self.oracle = oracle
        self._exact = {name: copy_of(values) for name, values in results.items()}
        self.values = {name: on_host(values) for name, values in self._exact.items()}
        self._floors: Arrays = {}
        self._shared_floors: dict[str, Arrays] = {}
        self._strays = {
            name: in_float64(library_of(values).zeros_like(values))
            for name, values in results.items()
        }
        self._allowances: Arrays = {}
        self._simulate, self._seed, self._rng = simulate, seed, np.random.default_rng(seed)
        self.branching: Simulate | None = None  # slower, but follows sizes and branches
        self.simulations = 0
        self.late_jumps = dict.fromkeys(results, 0.0)  # their largest sum in one simulation
        self.underflow = 0.0  # the least allowance of an element that is not exact
        self.cost = 0.0  # of the reference, as a tape counts it
        self.may_overflow = False  # in 16 bits, where a kernel is excused for that
        self.factors_a_matrix = False  # in the reference, so a singular one excuses elements
        self.draws: list[Draw] = []

    def allowance(self, name: str) -> Values:
        if name not in self._allowances:
            strays = on_host(_REACH * self._strays[name])
            if self.underflow:
                strays = np.where(strays > 0, np.maximum(strays, self.underflow), 0)
            for other, weights in self._shared_floors.get(name, {}).items():
                strays = np.maximum(strays, largest_finite(on_host(self._strays[other]) * weights))
            floor = self._floors.get(name)
            self._allowances[name] = strays if floor is None else np.asarray(strays + floor)
        return self._allowances[name]

    def add_floor(self, name: str, floor: Values | float) -> None:
        self._floors[name] = self._floors.get(name, np.zeros(())) + floor
        self._allowances.clear()

    def add_shared_floor(self, name: str, weights: Arrays) -> None:
        """Each of its elements may stray as far as any of these results', times its weight."""
        self._shared_floors[name] = weights
        self._allowances.clear()

    def as_rounded(self, name: str, number: int) -> Values:
        """One simulation whose errors are shared as real ones are. It widens no allowance."""
        rng = np.random.default_rng([self._seed, number])
        branched = self.branching(rng, Sharing.AS_ROUNDED) if self.branching and number % 2 else {}
        return on_host((branched or self._simulate(rng, Sharing.AS_ROUNDED))[name])

    def take(self, names: Iterable[str], other: "Expectation") -> None:
        """These results are to have another's simulations."""
        own = self._simulate

        def simulate(rng: np.random.Generator, sharing: Sharing) -> dict[str, Array]:
            theirs = other._simulate(rng, sharing)
            return own(rng, sharing) | {name: theirs[name] for name in names}

        self._simulate = simulate

    def simulate_at_least(self, count: int) -> None:
        while self.simulations < count:
            self.simulate()

    def simulate(self) -> None:
        sharing = Sharing.BY_VALUE if self.simulations % 2 else Sharing.NONE
        self._widen_to(self._simulate(self._rng, sharing))
        if self.branching and self.simulations >= _BEFORE_BRANCHING:
            self._widen_to(self.branching(self._rng, sharing))
        self._allowances.clear()
        self.simulations += 1

    def _widen_to(self, results: dict[str, Array]) -> None:
        for name, values in results.items():
            exact, xp = self._exact[name], library_of(values)
            stray = abs(in_float64(values) - in_float64(exact))
            stray = xp.where(values == exact, 0, xp.where(xp.isnan(stray), math.inf, stray))
            if self.simulations >= _LATE:
                jumps = xp.where(stray > _JUMP * self._strays[name], finite_or_0(stray), 0)
                self.late_jumps[name] = max(self.late_jumps[name], float(jumps.sum()))
            self._strays[name] = xp.maximum(self._strays[name], stray)
