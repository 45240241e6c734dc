"""Checks a library's kernels on a GPU, each against a plain reference."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import backcheck


@dataclass(frozen=True)
class Kernel:
    signature: str
    function: Callable[..., Any]
    reference: Callable[..., Any]
    overwrites: str = ""
    dtypes: list[str] | None = None

    def check(self, name: str, **keywords: Any) -> Any:
        return backcheck.check(
            self.function,
            self.reference,
            self.signature,
            name=name,
            device="cuda",
            overwrites=self.overwrites,
            dtypes=self.dtypes,
            **keywords,
        )


def main(kernels: dict[str, Kernel]) -> None:
    """Checks those that the command line names, or else all."""
    if unknown := set(sys.argv[1:]) - kernels.keys():
        sys.exit(f"expected some of {', '.join(kernels)}, got {min(unknown)}")
    passed = True
    for name in sys.argv[1:] or kernels:
        print(result := kernels[name].check(name), end="\n\n", flush=True)
        passed &= result.passed
    sys.exit(not passed)
