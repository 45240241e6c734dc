"""Logs the random numbers that PyTorch's operations draw, and can put others in their place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from backcheck._calls.formats import Values
from backcheck._check.randomness import MASK, Draw, UnknownDraws

# Their result is the draw itself, from a distribution that no tensor has a say in.
_PLAIN = "cauchy exponential geometric log_normal normal rand randint randn random randperm uniform"


@cache
def is_random(operation: Any) -> bool:
    # Fused attention has the tag even with no dropout.
    is_seeded = torch.Tag.nondeterministic_seeded in operation.tags
    return is_seeded and not any(word in operation.__name__ for word in ("attention", "rnn"))


def _draw_of(operation: Any, args: Any, result: Any) -> Draw:
    name = operation.overloadpacket.__name__.removesuffix("_").removesuffix("_like")
    defaults = [argument.default_value for argument in operation._schema.arguments[len(args) :]]
    numbers = tuple(arg for arg in (*args, *defaults) if type(arg) in (int, float))
    drawn = result[-1] if isinstance(result, tuple) else result
    values = drawn.detach().double().numpy(force=True).copy()
    if name in ("bernoulli", "native_dropout") and numbers:
        return Draw(MASK, values, numbers[0] if name == "bernoulli" else 1 - numbers[0])
    is_plain = name in _PLAIN.split() and "Tensor" not in operation.__name__
    return Draw(f"{name}{numbers}" if is_plain else None, values)


class _Logger(TorchDispatchMode):
    def __init__(self, log: list[Draw], given: Sequence[Values] | None) -> None:
        super().__init__()
        self._log, self._given = log, given

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if is_random(operation):
            if self._given is not None:
                if isinstance(result, tuple):
                    raise UnknownDraws
                result.copy_(torch.from_numpy(self._given[len(self._log)]))
            self._log.append(_draw_of(operation, args, result))
        return result


def logging(log: list[Draw]) -> TorchDispatchMode:
    return _Logger(log, None)


@contextmanager
def replaying(log: list[Draw] | None, given: Sequence[Values] | None, seed: int) -> Iterator[None]:
    """With none given the draws follow from the seed. The user's generator is left as it was."""
    is_unwatched = log is None and given is None
    logger = nullcontext() if is_unwatched else _Logger([] if log is None else log, given)
    with torch.random.fork_rng(devices=[]), logger:
        torch.default_generator.manual_seed(seed)
        yield
