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


def is_in_use() -> bool:
    return "triton.runtime.autotuner" in sys.modules


def _label(tuner: Any, config: Any) -> str:
    return f"of {tuner.base_fn.__name__}: {config}"


class Autotuners:
    def __init__(self) -> None:
        self.labels: dict[str, None] = {}  # of each configuration seen, in order
        self.has_forced = False  # in the last call

    @contextmanager
    def watching(self, probe: str | None) -> Iterator[None]:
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
            if not asked or asked[0] not in tuner.prune_configs(kwargs):
                return usual(tuner, *args, **kwargs)
            try:
                with patch.object(tuner, "configs", asked[:1]):
                    self.has_forced = True
                    return usual(tuner, *args, **kwargs)
            except (OutOfResources, CompileTimeAssertionFailure) as error:
                raise Unsupported(f"the autotuner passes over this one: {error}") from None

        with patch.object(Autotuner, "run", run):
            yield
