from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from backcheck._kernel import Kernel
from backcheck._operator import OwnKernel

_T = TypeVar("_T")

Complaint: TypeAlias = tuple[Literal["declined", "failed", "interrupted"], str]

class View:
    dtype: str
    shape: list[int]
    def export(self, seen_as: str, /) -> Any: ...
    def write(self, data: NDArray[np.uint8], /) -> None: ...

class Call:
    inputs: dict[str, View]
    outputs: dict[str, View]
    attributes: dict[str, Any]
    stream: int
    def wait(self) -> None: ...

# The kernels on PyTorch's tensors. Each takes the arguments of its operator's schema.
kernels: Any

class Operator:
    name: str
    outputs: list[str]
    first_input: str
    arguments: list[str]
    attributes: list[str]
    flags: list[str]
    kernels: list[str]

def find_operator(name: str, /) -> Operator: ...
def origin_of_case(file: str, /) -> tuple[str, str]: ...

_Operand: TypeAlias = tuple[str, str | None, bool, bool, bool, bool, tuple[str, ...]]

class Signature:
    text: str
    arguments: list[str]
    inputs: list[_Operand]
    outputs: list[_Operand]
    sizes: list[str]
    turns: int
    def __init__(self, text: str, /) -> None: ...
    def draw_case(self, sizes: dict[str, int], turn: int, dtype: str, seed: int, /) -> Message: ...

class Message:
    json: str
    dtype: str
    outputs: list[str]
    seed: int
    probe: str
    derivative: str
    aliases: dict[str, str]
    @property
    def copies(self) -> tuple[int, str] | None: ...
    def drop_aliases(self) -> None: ...
    def drop_layout(self, name: str, /) -> None: ...
    def layout_of(self, name: str, /) -> str: ...
    def describe(self, signature: Signature, /) -> str: ...
    def tensors(self, prefix: str, /) -> list[tuple[str, str, list[int], bytes]]: ...
    def scalars(self, signature: Signature, /) -> dict[str, Any]: ...
    def put(self, name: str, dtype: str, shape: Sequence[int], doubles: bytes, /) -> None: ...
    def settle_cotangents(
        self, signature: Signature, outputs: Sequence[tuple[str, Sequence[int], bool]], /
    ) -> None: ...

def read_own_case(file: str, signature: str, /) -> Message: ...
def available_cores() -> int: ...
def available_memory() -> int: ...
def serve_as_host(answer: Callable[[Message], Message], /) -> NoReturn: ...
def join_records(records: list[str], gaps: list[str], file: str, /) -> None: ...

class Plan:
    seed: int
    cases: int
    seconds: float
    shapes: int
    longest_sum: int
    repeats: int
    jobs: int
    dtypes: list[str]
    dtypes_are_named: bool
    where: list[str]
    input: str
    case_file: str
    case_dir: str
    known_failures: str
    workloads: str
    peers_python: str
    title: str
    shrink_seconds: int | None
    most_findings: int

class Report:
    verdict: str
    text: str
    json: str

class Subject:
    def __init__(self, kernel: Kernel | OwnKernel, /) -> None: ...
    def verify(self, plan: Plan, /) -> Report: ...
    def replay(self, plan: Plan, /) -> Report: ...
    def audit(self, plan: Plan, /) -> Report: ...
    def bench(self, plan: Plan, on_timing: Callable[[bool], None], /) -> Report: ...
    def serve(self, arguments: list[str], /) -> None: ...
    def stop(self) -> None: ...

class FloatMode: ...

def swap_float_mode(mode: FloatMode | None, /) -> FloatMode: ...
def with_crash_note(text: str, work: Callable[[], _T], /) -> _T: ...
