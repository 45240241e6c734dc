"""Finds the autotuned Triton kernels that a function launches, and makes one take a configuration.

Which one wins depends on the card and the shape, so a fault in any of them will be met by someone.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from backcheck._errors import Unsupported

CONFIGURATION = "Triton configuration"

# A race of more, for each new shape, would take most of a run.
_MOST_TO_RACE = 4


def is_in_use() -> bool:
    return "triton.runtime.autotuner" in sys.modules


def _label(tuner: Any, config: Any) -> str:
    return f"of {tuner.base_fn.__name__}: {config}"


class Autotuners:
    def __init__(self) -> None:
        self.labels: dict[str, None] = {}  # of each configuration seen, in order
        self.has_forced = False  # in the last call

    @contextmanager
    def watching(self, probe: str | None, is_large: bool) -> Iterator[None]:
        """A large case gets the configuration that wins, as training does."""
        self.has_forced = False
        if not is_in_use():
            yield
            return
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
            is_raced = is_large or len(tuner.configs) <= _MOST_TO_RACE
            if is_raced and not asked:
                return usual(tuner, *args, **kwargs)
            allowed = tuner.prune_configs(kwargs)
            is_forced = bool(asked) and asked[0] in allowed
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
