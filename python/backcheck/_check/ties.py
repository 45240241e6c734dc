"""At a tie or a kink there is more than one right answer. This finds where a case has them."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from backcheck._calls.case import Case, gradient_name
from backcheck._calls.formats import FORMATS, Answer, Arrays, Values, typical
from backcheck._check.expectation import Expectation
from backcheck._check.oracle import WITH_AUTOGRAD

_NUDGE = 2.0**-30  # of each input: enough to break a tie, and too little for anything else to show
_JUMP = 2.0**-14  # of a result
_PAST_A_LIMIT = 16  # roundoffs


class Ties:
    def __init__(self, case: Case, answers: dict[str, Answer], expectation: Expectation) -> None:
        self._oracle, self._case = expectation.oracle, case
        self._answers, self._expectation = answers, expectation

    def excused(self, name: str) -> Values:
        """The elements of a result that another choice among ties, or another side, explains."""
        keys = [key for key in self._case.wanted if gradient_name(key) in self._answers]
        if name in map(gradient_name, keys):
            is_excused = self._shared_out(keys)[name] | self._past_a_rounded_limit(name)
            return np.asarray(is_excused & np.isfinite(self._answers[name].values))
        # An output may follow the order of equal inputs, but which side of a step they are on is
        # part of its definition.
        got, exact = self._answers[name].values, self._expectation.values
        sides = [exact, *self._nudged] if self._case.derivative else self._nudged[::2] or [exact]
        jumps, seen = self._jumps(name, sides[0], sides), np.stack([side[name] for side in sides])
        if exact[name].dtype.kind != "f":
            return np.asarray(jumps & (seen == got).any(0) | self._points_alike(got, exact[name]))
        slack = self._expectation.allowance(name) + FORMATS[self._answers[name].dtype].spacing(got)
        slack += _JUMP * np.abs(got)
        is_between = jumps & (seen.min(0) - slack <= got) & (got <= seen.max(0) + slack)
        return np.asarray(
            is_between | (bool(self._case.derivative) and self._past_a_rounded_limit(name))
        )

    def _past_a_rounded_limit(self, name: str) -> Values:
        """A kink such as a clamp's at 0.8 lies, in the kernel's type, on a value next to it."""
        case, got, exact = self._case, self._answers[name].values, self._expectation.values[name]
        unit, excused = FORMATS[case.dtype].unit, np.zeros(got.shape, bool)
        for factor in (1 - unit, 1 + unit) if self._oracle.framework.name in WITH_AUTOGRAD else ():
            with contextlib.suppress(Exception):  # it may insist on a range
                moved = {key: np.asarray(case.arrays[key] * factor) for key in case.wanted}
                side = self._oracle.results(case, case.arrays | moved, case.cotangents)[name]
                jumps = np.abs(side - exact) > (np.abs(side) + np.abs(exact)) / 4
                excused |= jumps & (np.abs(got - side) <= _PAST_A_LIMIT * unit * np.abs(side))
        return excused

    def _points_alike(self, got: Values, exact: Values) -> Values:
        """Where both are indices of equal values along an axis of some input, and none repeats."""
        alike = np.zeros(got.shape, bool)
        for values in self._case.arrays.values() if exact.dtype.kind == "i" else ():
            for axis, size in enumerate(values.shape):
                shape = (*values.shape[:axis], -1, *values.shape[axis + 1 :])
                if got.ndim == values.ndim:
                    fits = np.array_equal(np.delete(got.shape, axis), np.delete(values.shape, axis))
                else:
                    fits = got.shape == (*values.shape[:axis], *values.shape[axis + 1 :])
                if not fits or not all(((i >= 0) & (i < size)).all() for i in (got, exact)):
                    continue
                ours, theirs = (i.astype(np.int64).reshape(shape) for i in (got, exact))
                is_distinct = np.diff(np.sort(ours, axis), axis=axis).all(axis, keepdims=True)
                picked = [np.take_along_axis(values, i, axis) for i in (ours, theirs)]
                alike |= ((picked[0] == picked[1]) & is_distinct).reshape(got.shape)
        return alike

    def _shared_out(self, keys: list[str]) -> Arrays:
        """Equal inputs may share their gradient in any way, so only its total is judged."""
        expectation, names = self._expectation, list(map(gradient_name, keys))
        inputs = np.concatenate([self._case.arrays[key].ravel() for key in keys])
        groups = np.unique(inputs, return_inverse=True)[1]

        def totals(arrays: Arrays) -> Values:
            return np.bincount(groups, np.concatenate([arrays[name].ravel() for name in names]))

        got = {name: self._answers[name].values for name in names}
        spacings = {name: FORMATS[self._answers[name].dtype].spacing(got[name]) for name in names}
        exact = totals(expectation.values)
        allowed = totals({name: expectation.allowance(name) + spacings[name] for name in names})
        # At a kink the total itself depends on the side.
        shifts = np.nan_to_num([totals(results) - exact for results in self._nudged] + [0 * exact])
        error = totals(got) - exact
        holds = ~((error < shifts.min(0) - allowed) | (error > shifts.max(0) + allowed))
        jumps = totals({n: self._jumps(n, expectation.values, self._nudged) for n in names}) > 0
        ends = np.cumsum([got[name].size for name in names])[:-1]
        # No share is larger than all of them together.
        every = [expectation.values, *self._nudged]
        most = np.fmax.reduce([totals({n: np.abs(each[n]) for n in names}) for each in every])
        is_share = ~(
            np.abs(np.concatenate([got[n].ravel() for n in names])) > (most + allowed)[groups]
        )
        parts = np.split((holds & jumps)[groups] & is_share, ends)
        return {
            name: part.reshape(got[name].shape) for name, part in zip(names, parts, strict=True)
        }

    def _jumps(self, name: str, first: Arrays, others: list[Arrays]) -> Values:
        values = first[name].astype(np.float64)
        least = _JUMP * (np.abs(values) + typical(values)) * (first[name].dtype.kind == "f")
        jumps = np.zeros(values.shape, bool)
        for results in others:
            jumps |= np.abs(results[name] - values) > least
        return jumps

    @cached_property
    def _nudged(self) -> list[Arrays]:
        """The reference's results with every input nudged, up and down in turn."""
        case, oracle, found = self._case, self._oracle, []
        if oracle.framework.name not in WITH_AUTOGRAD:
            return []
        with contextlib.suppress(Exception):  # it may insist on a range that the nudges have left
            for steps in self._steps():
                pair = [
                    oracle.results(
                        case,
                        case.arrays
                        | {k: np.asarray(case.arrays[k] + sign * v) for k, v in steps.items()},
                        case.cotangents,
                    )
                    for sign in (1, -1)
                ]
                shapes = {name: values.shape for name, values in self._expectation.values.items()}
                if all(results[name].shape == shapes[name] for results in pair for name in shapes):
                    found += pair
        return found

    def _steps(self) -> Iterator[Arrays]:
        """They favour the last of equal inputs, then the first, then any."""
        floats = {k: v for k, v in self._case.arrays.items() if v.dtype.kind == "f"}
        sizes = {
            k: _NUDGE * (np.abs(np.nan_to_num(v, posinf=0, neginf=0)) + 2.0**-40)
            for k, v in floats.items()
        }
        count, rng = sum(v.size for v in floats.values()), np.random.default_rng(self._case.seed)
        ends = np.cumsum([v.size for v in floats.values()])[:-1]
        ramp = np.linspace(1, 2, count)
        for weights in (ramp, ramp[::-1], rng.permutation(ramp), rng.permutation(ramp)):
            parts = zip(sizes.items(), np.split(weights, ends), strict=False)
            yield {key: size * part.reshape(size.shape) for (key, size), part in parts}
