"""Finds the draws under which a random reference must give what the kernel gave."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from backcheck._calls.case import Case
from backcheck._calls.finding import Finding
from backcheck._calls.formats import FORMATS, Values

if TYPE_CHECKING:
    from backcheck._calls.declarations import Arithmetic
    from backcheck._calls.formats import Answer
    from backcheck._check.expectation import Expectation
    from backcheck._check.oracle import Oracle

MASK = "mask"
RANDOMNESS = "randomness"

_SURPRISE = 25  # a right kernel is so unlikely once in e^25 cases


@dataclass(frozen=True)
class Draw:
    kind: str | None  # equal for draws from one distribution; None if that cannot be told
    values: Values
    kept: float = 0  # the rate of a mask's ones


class UnknownDraws(Exception):
    """The kernel's randomness cannot be tied to the reference's."""


def matched(ours: Sequence[Draw], theirs: Sequence[Draw]) -> tuple[Values, ...]:
    """The kernel's own draws, for the reference's."""
    kinds = [[(draw.kind, draw.values.size) for draw in side] for side in (ours, theirs)]
    if kinds[0] != kinds[1] or not all(draw.kind for draw in ours):
        raise UnknownDraws
    for got, expected in zip(ours, theirs, strict=True):
        if got.kind == MASK:
            check_rate(got.values, expected.kept)
    return tuple(a.values.reshape(b.values.shape) for a, b in zip(ours, theirs, strict=True))


def check_rate(mask: Values, kept: float) -> None:
    """By Chernoff's bound on the binomial tail."""
    ones = int(np.count_nonzero(mask))
    surprise = sum(
        count * math.log(count / (mask.size * rate)) if rate > 0 else math.inf
        for count, rate in ((ones, kept), (mask.size - ones, 1 - kept))
        if count
    )
    if surprise > _SURPRISE:
        share = f"{ones / mask.size:.1%} of {mask.size:,} elements"
        message = f"it kept {share}, and the reference keeps {kept:.1%}"
        raise Finding(RANDOMNESS, message, "rate", surprise / _SURPRISE)


def _are_the_same(first: Draw, second: Draw) -> bool:
    """Beyond chance. A mask has NaN where it is not known."""
    known = ~np.isnan(first.values + second.values)
    chance = first.kept**2 + (1 - first.kept) ** 2 if first.kind == MASK else 0.75
    is_telling = -known.sum() * math.log(chance) > _SURPRISE and np.ptp(first.values[known]) > 0
    return bool(is_telling and (first.values == second.values)[known].all())


def check_fresh(first: Sequence[Draw], second: Sequence[Draw]) -> None:
    if any(map(_are_the_same, first, second)):
        advice = "give each call a new seed, or declare it deterministic"
        raise Finding(RANDOMNESS, f"two calls drew the same mask or noise; {advice}", "repeat")


def _check_independent(mask: Draw) -> None:
    """A counter that leaves out a row or a block repeats after a power of two."""
    lines = {f"axis {axis}": mask.values.swapaxes(0, axis) for axis in range(mask.values.ndim)}
    for along, values in (lines | {"its elements": mask.values.ravel()}).items():
        for lag in (2**power for power in range(max(len(values) - 1, 0).bit_length())):
            firsts = np.flatnonzero(np.arange(len(values) - lag) & lag == 0)
            if _are_the_same(*(replace(mask, values=values[firsts + gap]) for gap in (0, lag))):
                message = f"its mask repeats along {along}, at a distance of {lag:,}"
                raise Finding(RANDOMNESS, message, "shared")


@dataclass(frozen=True)
class Dropout:
    """One mask, each of whose elements decides only the results in its own place."""

    kept: float
    names: list[str]  # of those results
    sides: "list[Expectation]"  # under a mask of zeros, and one of ones

    @staticmethod
    def of(
        oracle: "Oracle", case: Case, arithmetic: "Arithmetic", usual: "Expectation"
    ) -> "Dropout | None":
        draw, *others = usual.draws
        if others or draw.kind != MASK:
            return None
        masks = (np.full(draw.values.shape, value) for value in (0.0, 1.0))
        dropped, whole = sides = [
            oracle.expect(replace(case, draws=(m,)), arithmetic) for m in masks
        ]
        names = [
            name
            for name, values in usual.values.items()
            if values.shape == draw.values.shape
            and np.allclose(
                np.where(draw.values, whole.values[name], dropped.values[name]),
                values,
                rtol=1e-9,
                atol=0,
                equal_nan=True,
            )
        ]
        return Dropout(draw.kept, names, sides) if next(iter(usual.values)) in names else None

    def mask_of(self, answers: dict[str, "Answer"]) -> tuple[Values, Draw]:
        """The mask that best explains the answers, and a copy with NaN where it is in doubt."""
        shape = self.sides[0].values[self.names[0]].shape
        misfits, is_clear = np.zeros((2, *shape)), np.zeros(shape, bool)
        for name in (name for name in self.names if name in answers):
            form, doubts = FORMATS[answers[name].dtype], []
            for kept, side in enumerate(self.sides):
                side.simulate_at_least(4)
                values = form.round(side.values[name])
                doubts.append(side.allowance(name) + form.spacing(values))
                misfit = np.abs(answers[name].values - values) / doubts[-1]
                misfits[kept] += np.where(np.isnan(misfit), 0, np.minimum(misfit, 1e300))
            apart = np.abs(self.sides[1].values[name] - self.sides[0].values[name])
            is_clear |= apart > 4 * sum(doubts)
        mask = np.asarray(misfits[1] <= misfits[0], np.float64)
        check_rate(mask[is_clear], self.kept)
        known = Draw(MASK, np.where(is_clear, mask, np.nan), self.kept)
        _check_independent(known)
        return mask, known

    def excuse_doubts(
        self, oracle: "Oracle", case: Case, known: Draw, expectation: "Expectation"
    ) -> None:
        """A sum over elements whose mask could not be told is not judged."""
        others, in_doubt = expectation.values.keys() - self.names, np.isnan(known.values)
        if not others or not in_doubt.any():
            return
        for guess in (0.0, 1.0):
            guessed = replace(case, draws=(np.where(in_doubt, guess, known.values),))
            results = oracle.results(guessed, case.arrays, case.cotangents)
            for name in others:
                is_moved = ~np.isclose(results[name], expectation.values[name], rtol=1e-9, atol=0)
                expectation.add_floor(name, np.where(is_moved, np.inf, 0))
