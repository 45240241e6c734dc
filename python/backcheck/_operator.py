"""An operator that backcheck does not know, and a kernel of it."""

from __future__ import annotations

import inspect
import json
import pickle
import re
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from backcheck import _frameworks, _naming
from backcheck._calls.calling import likely_frameworks, name_of
from backcheck._calls.signature import Signature
from backcheck._handover import Handover
from backcheck._host.host import USUAL_ARITHMETIC, Declared, Host
from backcheck._host.inference import Example
from backcheck._kernel import PATIENCE_SECONDS, Declarations, joined
from backcheck._plan import seconds
from backcheck._program import PROGRAM

if TYPE_CHECKING:
    from backcheck._native import Message

Named = Callable[..., Any] | str


@dataclass(frozen=True)
class Operator:
    """Your own operator, for `verify`, `replay`, `audit` and `bench`.

    `reference` is a plain function, or its name as "module:function". It and the kernels take the
    arguments of `signature`, such as `"x: [N, D], w: [D], D % 8 == 0"`.
    """

    name: str
    reference: Named
    signature: str

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(r"\w[\w.-]*", self.name, re.ASCII):
            raise ValueError(f"name: expected letters, digits, '_', '.' and '-', got {self.name!r}")
        function_of("reference", self.reference)
        Signature(self.signature)


def function_of(role: str, given: Named) -> Callable[..., Any]:
    """An autograd.Function stands for its `apply`."""
    function: Any = _naming.load(given) if isinstance(given, str) else given
    if not callable(function):
        raise TypeError(f"{role}: expected a function, got {type(function).__name__}")
    return getattr(function, "apply", function) if inspect.isclass(function) else function


def _target_of(given: Named) -> str | None:
    if isinstance(given, str):
        return given
    is_apply = getattr(given, "__name__", "") == "apply"
    return _naming.target_of(getattr(given, "__self__", given) if is_apply else given)


def _callers_scopes() -> Iterator[Mapping[str, Any]]:
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__package__") != __package__:
            yield {**frame.f_globals, **frame.f_locals}
        frame = frame.f_back


def _source_of(given: Named) -> str | None:
    """What the caller's code would write for it, if that can be told."""
    if isinstance(given, str):
        return repr(given)
    own, is_apply = name_of(given), getattr(given, "__name__", "") == "apply"
    meant = getattr(given, "__self__", given) if is_apply else given
    named = [pair for scope in _callers_scopes() for pair in scope.items()]
    names = [name for name, value in named if value is meant or value is given]
    if own in names:
        return own
    homes = (name for name, v in named if inspect.ismodule(v) and vars(v).get(own) is meant)
    in_a_module = next((f"{name}.{own}" for name in homes if name.isidentifier()), None)
    return next((name for name in reversed(names) if name.isidentifier()), in_a_module)


class OwnKernel:
    """What the native module needs of a kernel of an Operator."""

    program = str(PROGRAM)

    def __init__(
        self,
        op: Operator,
        kernel: Named,
        declared: Declarations,
        example: Example | None = None,
        is_inferred: bool = False,
    ) -> None:
        if unknown := sorted(
            declared.keys() - (Declarations.__annotations__.keys() - {"tile_sizes"})
        ):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
        function, reference = function_of("fn", kernel), function_of("reference", op.reference)
        overwrites = declared.get("overwrites", ())
        device = declared.get("device")
        self._declared = Declared(
            declared.get("framework"),
            None if device is None else str(device),
            arithmetic=joined(declared.get("arithmetic", USUAL_ARITHMETIC)),
            habits=joined(declared.get("habits", "")),
            deterministic=bool(declared.get("deterministic")),
            overwrites=overwrites.replace(",", " ").split()
            if isinstance(overwrites, str)
            else list(overwrites),
            order=declared.get("order", 1),
            large=declared.get("large"),
        )
        self._example, self._notes = example, [f"signature: {op.signature}"] * is_inferred
        self._host = Host(function, reference, op.signature, self._declared, example, self._notes)
        self.replay_command = ""  # in place of the usual one, up to its flag
        self._given = (kernel, op.reference)
        self._targets = [_target_of(given) for given in self._given]
        self.parsed = self._host.signature
        self.op, self.signature, self.reference = op.name, op.signature, name_of(reference)
        self.own_name = declared.get("name") or name_of(function)
        self.title = f"{self.own_name} against {self.reference}"
        self.name = f"python-{self.own_name}" if self.own_name == "reference" else self.own_name
        usual_device = "cuda" if self._declared.framework == "cupy" else "cpu"
        self.on_gpu, self.ordinal = _frameworks.place_of(device or usual_device)
        self.patience = seconds("patience", declared.get("patience", PATIENCE_SECONDS))
        self.handover = Handover()  # so that Ctrl-C ends a wait for a worker
        self.flags = self._flags() if all(self._targets) else []
        self.worker_command = self._worker_command() if isinstance(kernel, str) else []

    def answer(self, message: Message) -> Message:
        return self._host.answer(message)

    def _worker_command(self) -> list[str]:
        kernel, reference = self._targets
        if not (kernel and reference):
            raise ValueError(
                f"reference: a worker cannot import {self.reference}; move it to a module, or "
                "give the kernel as a function"
            )
        spec: dict[str, Any] = {"operator": self.op, "function": kernel, "reference": reference}
        spec |= {"signature": self.signature, **asdict(self._declared)}
        spec["arithmetic"] = spec["arithmetic"] or " "  # an empty text stands for the usual
        spec["imports"] = likely_frameworks(function_of("fn", kernel))
        spec["path"] = _naming.folder_of(kernel)
        spec["reference_path"] = _naming.folder_of(reference)
        spec["notes"] = self._notes
        if self._example:
            self._example_file = tempfile.NamedTemporaryFile(buffering=0)  # noqa: SIM115
            pickle.dump(self._example, self._example_file)
            spec["example"] = self._example_file.name
        return [sys.executable, "-m", "backcheck._worker", json.dumps(spec)]

    def _flags(self) -> list[str]:
        """Those that make the command line know both functions."""
        (kernel, reference), declared = self._targets, self._declared
        flags = {
            "--operator": f"{self.op}={reference}",
            "--signature": self.parsed.text,
            "--function": f"{self.op}={kernel}",
            "--device": self.on_gpu and declared.device,
            "--arithmetic": declared.arithmetic != USUAL_ARITHMETIC
            and (declared.arithmetic or " "),
            "--habits": declared.habits,
            "--overwrites": ",".join(declared.overwrites),
        }
        words = [word for flag, value in flags.items() if value for word in (flag, value)]
        return words + ["--deterministic"] * declared.deterministic

    def reword_replay(self, command: str, case_file: str) -> str:
        """For a fresh shell if both functions can be imported, or else a line of Python."""
        if self.replay_command:
            return f"{self.replay_command} --replay {shlex.quote(case_file)}"
        if command:
            start = _naming.command_line(*self._targets)
            return f"{start}{command.removeprefix('backcheck')} --framework {self._host.framework}"
        kernel, reference = map(_source_of, self._given)
        # A name would send the kernel to a worker, and changes nothing for the reference.
        reference = reference or (self._targets[1] and repr(self._targets[1]))
        if not (kernel and reference):
            return ""
        usual = asdict(
            Declared(overwrites=[], order=self._declared.order, large=self._declared.large)
        )
        keywords = [f"{k}={v!r}, " for k, v in asdict(self._declared).items() if v != usual[k]]
        arguments = f"{kernel}, {reference}, {self.parsed.text!r}, {''.join(keywords)}"
        return f"backcheck.check({arguments}replay={case_file!r})"
