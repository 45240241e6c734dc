import hashlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from backcheck._calls.finding import traceback_of


@dataclass(frozen=True)
class Problem:
    reference: Callable[..., Any]
    solution: Callable[..., Any]
    has_backward: bool
    # A worker needs neither of these.
    dtype: Callable[[], str]
    describe: Callable[
        [], tuple[str, dict[str, int]]
    ]  # the signature, and the sizes that are fixed


def module_from(file: Path, shown_as: Path | None = None) -> ModuleType:
    """Runs the file, once."""
    name = "problem_" + hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        if not (spec and spec.loader):
            raise ValueError(f"{shown_as or file}: expected a .py or a .json file")
        sys.path.append(str(file.resolve().parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            raise ValueError(f"{shown_as or file} cannot be run:\n{traceback_of(error)}") from None
    return sys.modules[name]


def defined_in(module: ModuleType, name: str, file: Path) -> Any:
    if not callable(getattr(module, name, None)):
        raise ValueError(f"{file} defines no {name}; add it, or give the file that has it")
    return getattr(module, name)
