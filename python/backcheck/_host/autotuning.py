"""Finds the autotuned Triton kernels that a function launches, and makes one take a configuration.

Which one wins depends on the card and the shape, so a fault in any of them will be met by someone.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from backcheck._errors import Unsupported

CONFIGURATION = "Triton configuration"

# A race of more, for each new shape, would take most of a run.
_MOST_TO_RACE = 4


def is_in_use() -> bool:
    return "triton.runtime.autotuner" in sys.modules


def _label(tuner: Any, config: Any) -> str:
    return f"of {tuner.base_fn.__name__}: {config}"


def _compile_side_by_side(tuner: Any, configs: list[Any], args: Any, kwargs: Any) -> None:
    """Triton would compile each as it is first launched, which is most of a run."""
    import triton

    from backcheck import _native  # not on importing the package

    # The launch reports a configuration's error. Before 3.5 Triton has no such mode.
    with (
        suppress(Exception),
        ThreadPoolExecutor(_native.available_cores()) as pool,
        triton.AsyncCompileMode(pool, ignore_errors=True),
    ):
        for config in configs:
            tuner.fn.run(*args, **kwargs | config.all_kwargs() | {"warmup": True})


class Autotuners:
    def __init__(self) -> None:
        self.labels: dict[str, None] = {}  # of each configuration seen, in order
        self.has_forced = False  # in the last call
        self._compiled: set[Any] = set()  # at the one shape at which configurations are forced

    @contextmanager
    def watching(self, probe: str | None, is_training: bool) -> Iterator[None]:
        """A case of a training size gets the configuration that wins, as training does."""
        self.has_forced = False
        if not is_in_use():
            yield
            return
        from unittest.mock import patch  # a sixth of the package's import

        from triton.compiler.errors import CompileTimeAssertionFailure
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.errors import OutOfResources

        usual = Autotuner.run

        def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
            if len(tuner.configs) < 2:
                return usual(tuner, *args, **kwargs)
            self.labels |= {_label(tuner, config): None for config in tuner.configs}
            asked = [c for c in tuner.configs if probe == f"{CONFIGURATION} {_label(tuner, c)}"]
            tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
            is_raced = is_training or len(tuner.configs) <= _MOST_TO_RACE
            allowed = tuner.prune_configs(kwargs)
            is_forced = bool(asked) and asked[0] in allowed
            if is_raced or (is_forced and tuner not in self._compiled):
                _compile_side_by_side(tuner, allowed, args, kwargs)
            if is_forced:
                self._compiled.add(tuner)
            for config in asked[:1] if is_forced else [] if is_raced else allowed:
                try:
                    with patch.object(tuner, "configs", [config]):
                        self.has_forced |= is_forced
                        return usual(tuner, *args, **kwargs)
                except (OutOfResources, CompileTimeAssertionFailure) as error:
                    if is_forced:
                        raise Unsupported(f"the autotuner passes over this one: {error}") from None
            return usual(tuner, *args, **kwargs)

        with patch.object(Autotuner, "run", run):
            yield
