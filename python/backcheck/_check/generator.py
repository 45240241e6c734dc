"""Draws cases. They come in blocks that share a type, sizes and attributes, and so one compile."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from backcheck._check import layouts, patterns
from backcheck._check.case import COTANGENTS, PROBES, Case
from backcheck._check.signature import Signature
from backcheck._check.sizes import draw_scalars, pick
from backcheck._check.values import STYLES, Rng, draw_floats, draw_integers

CASES_PER_BLOCK = 3

_EMPTY_EVERY = 23  # blocks; late, so that a fault in the values is met first
_ALL_AT_ONCE = ("like signs", "ties", "zeros")


@dataclass(frozen=True)
class Block:
    dtype: str
    scalars: dict[str, Any]
    absent: frozenset[str]


@dataclass(frozen=True)
class Generator:
    signature: Signature
    dtypes: tuple[str, ...]
    seed: int
    layouts: tuple[str, ...]
    ceiling: int  # of one size
    budget: int  # of input values

    def block(self, number: int, attempt: int) -> Block:
        """A later attempt is smaller. So are the first blocks, where a plain fault shows."""
        rng = np.random.default_rng([self.seed, 0, number, attempt])
        scalars = draw_scalars(
            self.signature,
            rng,
            ceiling=min(self.ceiling >> 2 * attempt, 20 + 20 * number**2) or 1,
            budget=self.budget >> (attempt + pick(rng, (0, 2, 3))),
            empty=number % _EMPTY_EVERY == _EMPTY_EVERY - 1,
        )
        optional = [t.name for t in self.signature.tensors if "optional" in t.words]
        absent = frozenset(name for name in optional if rng.random() < 0.4)
        return Block(self.dtypes[number % len(self.dtypes)], scalars, absent)

    def case(self, number: int, block: Block) -> Case:
        rng = np.random.default_rng([self.seed, 1, number])
        is_plain = number % CASES_PER_BLOCK == 0
        styles = list(STYLES)
        style = pick(rng, [styles[0], styles[0], styles[1]] if is_plain else styles[2:])
        tensors = [t for t in self.signature.tensors if t.name not in block.absent]
        floats = [t.name for t in tensors if t.is_float] or [""]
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
        if number >= CASES_PER_BLOCK:
            self._add_conduct(case, rng)
        return case

    def _add_conduct(self, case: Case, rng: Rng) -> None:
        if self.layouts and rng.random() < 0.3:
            dense = [t.name for t in self.signature.tensors if t.name in case.arrays]
            for name in (*dense, COTANGENTS):
                options = [o for o in self.layouts if o != layouts.EXPANDED or name == COTANGENTS]
                if rng.random() < 0.6:
                    case.layouts[name] = pick(rng, options)
        if rng.random() < 0.3:
            case.probe = pick(rng, PROBES)
        if len(case.wanted) > 1 and rng.random() < 0.15:
            kept = rng.permutation(len(case.wanted))[: rng.integers(1, len(case.wanted))]
            case.wanted = tuple(case.wanted[i] for i in sorted(kept))
