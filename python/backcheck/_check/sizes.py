"""Draws the sizes and attributes of a case, within the signature's constraints."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from backcheck._check.expression import Scalars, SignatureError
from backcheck._check.signature import Signature

_SMALL = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8)
_PRIMES = (11, 13, 17, 37, 61, 97, 131, 251, 389, 521, 769, 1031, 2053, 4099)
_ROUND = (6, 12, 24, 48, 80, 96, 100, 192, 320, 768, 1000, 1536, 3000)
_REACH = 1100  # how far from its aim a size is looked for
_ATTEMPTS = 60

LARGEST_SIZE = 4100
_SECOND_CEILING = 260


def pick(rng: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[int(rng.integers(len(options)))]


def solve(signature: Signature, aims: Scalars, order: Sequence[str]) -> dict[str, Any] | None:
    """Gives each scalar in turn the value nearest its aim that the constraints so far allow."""
    scalars: dict[str, Any] = {}
    waiting = list(order)
    if not all(rule.holds({}) for rule in signature.constraints if not rule.names):
        return None
    while waiting:
        name = next((n for n in waiting if signature.needs(n) <= scalars.keys()), None)
        if name is None:
            raise SignatureError(", ".join(waiting), "these are defined by each other")
        waiting.remove(name)
        known = {*scalars, name}
        rules = [r for r in signature.constraints if name in r.names and r.names <= known]
        try:
            for candidate in _candidates(signature, name, aims[name], scalars):
                scalars[name] = candidate
                if all(rule.holds(scalars) for rule in rules):
                    break
            else:
                return None
        except SignatureError:
            raise
        except (ArithmeticError, ValueError):  # such as `D ** -0.5` at 0
            return None
    return scalars


def _candidates(signature: Signature, name: str, aim: Any, scalars: Scalars) -> Iterator[Any]:
    if name in signature.choices:
        values = [choice(scalars) for choice in signature.choices[name]]
        yield from sorted(values, key=lambda value: value != aim)
    elif name in signature.reals:
        low, high = signature.reals[name].reals(scalars)
        yield from [min(max(aim, low), high), low, high] if low <= high else []
    else:
        least = -math.inf if name in signature.arguments else 1
        yield aim
        for centre in (aim, *sorted(_named_sizes(signature, name))):
            for distance in range(_REACH if centre == aim else _REACH // 8):
                yield from (n for n in (centre - distance, centre + distance) if n >= least)


def _named_sizes(signature: Signature, name: str) -> set[int]:
    return {n for rule in signature.constraints if name in rule.names for n in rule.integers}


def _aimed_size(rng: np.random.Generator, ceiling: int) -> int:
    if rng.random() < 0.6:
        size = 2 ** int(rng.integers(3, 13)) + pick(rng, (-1, 0, 1))
    else:
        size = pick(rng, pick(rng, (_PRIMES, _ROUND)))
    return int(size) if size <= ceiling else _aimed_size(rng, max(ceiling, 9))


def _aim(signature: Signature, name: str, rng: np.random.Generator, ceiling: int | None) -> int:
    """`ceiling` is given for the sizes that are to be large."""
    rules = [rule for rule in signature.constraints if rule.names == {name}]
    named = sorted(
        n for rule in rules for n in rule.integers if all(r.holds({name: n}) for r in rules)
    )
    if any("{" in rule.text for rule in rules) and (positive := [n for n in named if n > 0]):
        return int(pick(rng, positive))
    if name in signature.arguments and rng.random() < 0.5:
        allowed = [n for n in range(-8, 9) if all(rule.holds({name: n}) for rule in rules)]
        if allowed and name in signature.may_be_empty:
            return int(pick(rng, allowed))
    size = _aimed_size(rng, ceiling) if ceiling else int(pick(rng, _SMALL))
    # Otherwise every case would sit at a lower limit.
    least = min((n for n in named if n > 0), default=0)
    return size + least if size < least and rng.random() < 0.7 else size


def _draw_attributes(
    signature: Signature, rng: np.random.Generator, scalars: Scalars, turn: int | None
) -> Scalars:
    drawn = {
        name: (pick(rng, values) if turn is None else values[turn % len(values)])(scalars)
        for name, values in signature.choices.items()
    }
    for name, interval in signature.reals.items():
        low, high = interval.reals(scalars)
        if rng.random() < 0.2 and not (interval.open_low or interval.open_high):
            drawn[name] = pick(rng, (low, high))
        elif low > 0 and not interval.open_low:
            drawn[name] = float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")
        else:
            drawn[name] = float(f"{rng.uniform(low, high):.3g}")
    return drawn


def _draw_ceilings(signature: Signature, rng: np.random.Generator, ceiling: int) -> dict[str, int]:
    """For one to three sizes, which are to be large. Leading axes are chosen less often."""
    inner = {name for t in signature.tensors for axis in t.axes[-2:] for name in axis.names}
    ranked = sorted(signature.sizes, key=lambda name: rng.random() * (1 if name in inner else 3))
    others = [min(ceiling, _SECOND_CEILING)] * pick(rng, (0, 1, 1, 2))
    return dict(zip(ranked, [ceiling, *others], strict=False))


def scalars_near(
    signature: Signature,
    sizes: Scalars,
    order: Sequence[str],
    rng: np.random.Generator,
    turn: int | None,
) -> dict[str, Any] | None:
    """Sizes as near these as the constraints allow, and attributes to go with them."""
    names = [*signature.sizes, *signature.choices, *signature.reals]
    aims = {**dict.fromkeys(names, 1), **sizes}
    order = [*order, *(name for name in names if name not in order)]
    if (scalars := solve(signature, aims, order)) is None:
        return None
    drawn = _draw_attributes(signature, rng, scalars, turn)
    scalars = solve(signature, {**aims, **drawn}, order) or scalars
    return {name: scalars[name] for name in names}


def draw_scalars(
    signature: Signature,
    rng: np.random.Generator,
    *,
    ceiling: int,
    budget: int,
    empty: bool,
    turn: int | None = None,
) -> dict[str, Any]:
    """A few sizes are large and the others small, with `budget` input values at most if it can.

    With a `turn`, attributes take their values in turn.
    """
    names = [*signature.sizes, *signature.choices, *signature.reals]
    smallest = None
    for attempt in range(_ATTEMPTS):
        if attempt % 6 == 0:
            ceilings = _draw_ceilings(signature, rng, ceiling)
        aims = {name: _aim(signature, name, rng, ceilings.get(name)) for name in signature.sizes}
        if len(ceilings) > 1 and rng.random() < 0.15:  # squares have paths of their own
            first, second, *_ = ceilings
            aims[first] = aims[second]
        if empty and attempt < _ATTEMPTS // 2 and (able := sorted(signature.may_be_empty)):
            aims[pick(rng, able)] = 0
        order = [str(name) for name in rng.permutation(names)]
        scalars = scalars_near(signature, aims, order, rng, turn)
        if scalars is None:
            continue
        if signature.elements(scalars) <= budget:
            return scalars
        if smallest is None or signature.elements(scalars) < signature.elements(smallest):
            smallest = scalars
    if smallest is None:
        raise SignatureError(signature.text, "found no sizes that meet the constraints; relax them")
    return smallest
