"""Each size past 65,536 and each pair past 256, as far as the reference's cost allows."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from backcheck._check.case import Case
from backcheck._check.generator import Block, Generator
from backcheck._check.sizes import scalars_near

# A little past each power of two; and 65,536 itself, which is the limit of many kernels.
_RUNGS = (35, 67, 131, 259, 515, 1031, 2053, 4099, 8209, 16411, 32771, 65536, 65603)
_PAIR_RUNGS = _RUNGS[:4]
MOST_COST = 2**23


@dataclass(frozen=True)
class Large:
    """Its blocks fall in size, for a kernel that refuses the first."""

    blocks: Callable[[], list[Block]]
    is_early: bool  # the first of its sizes, in any type


class Ladder:
    def __init__(self, generator: Generator, cost: Callable[[Case], float], ceiling: float) -> None:
        """`cost` is infinite for a case that costs far too much, or that the reference refuses."""
        self._generator, self._cost, self._ceiling = generator, cost, ceiling
        self._climb = cache(self._climb_afresh)

    def __iter__(self) -> Iterator[Large]:
        signature, dtypes = self._generator.signature, self._generator.dtypes
        sizes = [name for name in signature.sizes if name not in signature.arguments]
        singles = [(name,) for name in sizes]
        groups = [*singles, *itertools.combinations(sizes, 2)]
        for turn in range(len(dtypes)):
            for number, group in enumerate(groups):
                dtype = dtypes[(turn + number) % len(dtypes)]
                # A 16-bit sum of like signs stalls. In float32 random ones show more.
                is_like = len(group) == 1 and dtype.endswith("16")
                like = Block(dtype, {}, style="like signs" if is_like else "ordinary values")
                yield self._large(group, like, number + turn, is_early=turn == 0)
            absent = frozenset(t.name for t in signature.tensors if "optional" in t.words)
            for group in groups if turn == 0 and absent else ():
                like = Block(dtypes[0], {}, absent, "ordinary values")
                yield self._large(group, like, 0, is_early=False)
            if turn == 0 and any(tensor.can_mask for tensor in signature.tensors):
                for group, leads in itertools.product(singles, (True, False)):
                    like = Block(dtypes[0], {}, style="ordinary values", run_leads=leads)
                    yield self._large(group, like, 0, is_early=leads)

    def _large(self, group: tuple[str, ...], like: Block, turn: int, is_early: bool) -> Large:
        def blocks() -> list[Block]:
            # Faults hide where the other sizes are 1, so that is only for going further.
            others, rungs = 2, self._climb(group, 2)
            if rungs[-1:] != self._rungs(group)[-1:] and turn % 2 == 0:
                others, rungs = max((2, rungs), (1, self._climb(group, 1)), key=lambda c: len(c[1]))
            found = [self._block(group, rung, others, like, turn) for rung in reversed(rungs)]
            return [block for block in found if block]

        return Large(blocks, is_early)

    def _rungs(self, group: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(r for r in (_RUNGS if len(group) == 1 else _PAIR_RUNGS) if r <= self._ceiling)

    def _block(
        self, group: tuple[str, ...], rung: int, others: int, like: Block, turn: int
    ) -> Block | None:
        signature = self._generator.signature
        sizes = dict.fromkeys(signature.sizes, others) | dict.fromkeys(group, rung)
        rng = np.random.default_rng([self._generator.seed, 3, turn])
        scalars = scalars_near(signature, sizes, group, rng, turn)
        return replace(like, scalars=scalars) if scalars else None

    def _climb_afresh(self, group: tuple[str, ...], others: int) -> tuple[int, ...]:
        """The rungs that the reference can afford. A step's cost is foreseen from the last one's,
        so that nothing far too large is ever tried."""
        signature, rungs = self._generator.signature, self._rungs(group)
        like = Block(self._generator.dtypes[0], {}, style="ordinary values")
        reached, cost, power, last = 0, 0.0, 1.0, None
        for index, rung in enumerate(rungs):
            block = self._block(group, rung, others, like, 0)
            if not block or (last and any(block.scalars[n] < last.scalars[n] for n in group)):
                break
            growth = (rung / rungs[reached - 1]) if reached else 1
            if (
                signature.elements(block.scalars) > MOST_COST / 8
                or cost * growth**power > MOST_COST
            ):
                break
            if index == len(rungs) - 1 and growth < 1.1:
                return rungs
            if (measured := self._cost(self._generator.case(0, block))) > MOST_COST:
                break
            power = math.log(measured / cost, growth) if cost else 1
            reached, cost, last = index + 1, measured, block
        return rungs[:reached]
