"""Draws cases. They come in blocks that share a type, sizes and attributes, and so one compile."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from backcheck._check import layouts, patterns
from backcheck._check.case import COTANGENTS, PROBES, Case
from backcheck._check.formats import FORMATS
from backcheck._check.signature import Signature
from backcheck._check.sizes import draw_scalars, pick
from backcheck._check.values import STYLES, Rng, draw_floats, draw_integers, with_long_run

CASES_PER_BLOCK = 3

_EMPTY_EVERY = 23  # blocks; late, so that a fault in the values is met first
_ALL_AT_ONCE = ("like signs", "ties", "zeros")


@dataclass(frozen=True)
class Block:
    dtype: str
    scalars: dict[str, Any]
    absent: frozenset[str] = frozenset()
    style: str | None = None  # of a block of large sizes, which has one case
    run_leads: bool | None = None  # whether its long masked run, if any, comes first


@dataclass(frozen=True)
class Generator:
    signature: Signature
    dtypes: tuple[str, ...]
    seed: int
    layouts: tuple[str, ...]
    ceiling: int  # of one size
    budget: int  # of input values

    @property
    def first_blocks(self) -> int:
        """These have every type, and every value of each attribute."""
        return max(2, len(self.dtypes), *map(len, self.signature.choices.values()))

    @property
    def widest(self) -> str:
        """The type for forward mode, whose rules in the frameworks overflow in 16 bits."""
        return max(self.dtypes, key=lambda dtype: FORMATS[dtype].digits)

    def block(self, number: int, attempt: int) -> Block:
        """A later attempt is smaller. So are the first blocks, where a plain fault shows."""
        rng = np.random.default_rng([self.seed, 0, number, attempt])
        turn = number if number < self.first_blocks else None
        scalars = draw_scalars(
            self.signature,
            rng,
            ceiling=min(self.ceiling >> 2 * attempt, 20 + 20 * number**2) or 1,
            budget=self.budget >> (attempt + pick(rng, (0, 2, 3))),
            empty=number % _EMPTY_EVERY == _EMPTY_EVERY - 1,
            turn=turn,
        )
        optional = [t.name for t in self.signature.tensors if "optional" in t.words]
        absent = frozenset(
            name for name in optional if (rng.random() < 0.4 if turn is None else turn % 2)
        )
        return Block(self.dtypes[number % len(self.dtypes)], scalars, absent)

    def case(self, number: int, block: Block) -> Case:
        rng = np.random.default_rng([self.seed, 2 if block.style else 1, number])
        is_plain = number % CASES_PER_BLOCK == 0
        styles = list(STYLES)
        style = block.style or pick(
            rng, [styles[0], styles[0], styles[1]] if is_plain else styles[2:]
        )
        tensors = [t for t in self.signature.tensors if t.name not in block.absent]
        floats = [t.name for t in tensors if t.is_float and t.initial is None] or [""]
        # Extremes go to one tensor, and most often to the first, which tends to be the data.
        styled = floats if style in _ALL_AT_ONCE else [pick(rng, floats[:1] + floats)]
        wanted = tuple(t.key for t in tensors if t.has_gradient)
        case = Case(block.dtype, block.scalars, {}, wanted, int(rng.integers(2**32)), style)
        for tensor in tensors:
            shape = tensor.shape(block.scalars)
            drawn = (block.scalars, block.dtype, style if tensor.name in styled else styles[0], rng)
            if tensor.is_sparse:
                positions = patterns.draw_positions(tensor, shape, rng)
                values = draw_floats(tensor, positions.shape[1:], *drawn)
                case.arrays |= patterns.parts_of(tensor, shape, positions, values)
            elif tensor.is_float:
                case.arrays[tensor.name] = draw_floats(tensor, shape, *drawn)
            else:
                case.arrays[tensor.name] = draw_integers(tensor, shape, block.scalars, rng)
            if block.run_leads is not None and tensor.can_mask and shape:
                values, axis = case.arrays[tensor.key], int(np.argmax(shape))
                case.arrays[tensor.key] = with_long_run(
                    tensor, values, block.scalars, block.dtype, axis, block.run_leads
                )
        if number >= CASES_PER_BLOCK and not block.style:
            self._add_conduct(case, rng)
        return case

    def _add_alias(self, case: Case, rng: Rng) -> None:
        """One tensor as two arguments, where the signature says the same of both."""
        dense = [t for t in self.signature.tensors if t.name in case.arrays and t.initial is None]
        pairs = [(a, b) for a, b in itertools.combinations(dense, 2) if a.is_like(b)]
        if pairs:
            first, second = pick(rng, pairs)
            case.aliases = {second.name: first.name}
            case.wanted = tuple(key for key in case.wanted if key != second.name)

    def _add_conduct(self, case: Case, rng: Rng) -> None:
        if self.layouts and rng.random() < 0.3:
            dense = [t.name for t in self.signature.tensors if t.name in case.arrays]
            for name in (*dense, COTANGENTS):
                options = [o for o in self.layouts if o != layouts.EXPANDED or name == COTANGENTS]
                if rng.random() < 0.6:
                    case.layouts[name] = pick(rng, options)
        if rng.random() < 0.3:
            case.probe = pick(rng, PROBES)
        if rng.random() < 0.06:
            self._add_alias(case, rng)
        if len(case.wanted) > 1 and rng.random() < 0.15:
            kept = rng.permutation(len(case.wanted))[: rng.integers(1, len(case.wanted))]
            case.wanted = tuple(case.wanted[i] for i in sorted(kept))
