"""Serves a function to the harness: `python -m backcheck._worker SPEC WORKER_ARGUMENTS...`.

SPEC is a JSON object with `operator`, `name` and `function`, and perhaps `path`, `framework`,
`device`, `dtypes` and `habits`. With a `reference` and a `signature` it is of the user's own
operator, and may have any field of `Declared`.
"""

import gc
import json
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import dropwhile
from pathlib import Path
from typing import Any, NoReturn

from backcheck import _native
from backcheck._errors import encodable
from backcheck._host.host import Declared, Host
from backcheck._kernel import Declarations, Kernel
from backcheck._operator import function_of


@contextmanager
def _loading() -> Iterator[None]:
    """A framework's import makes a million objects that last, and that no collection need visit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _describe(error: Exception) -> str:
    """With the frames of the function's module, if it raised while it was imported."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = list(dropwhile(lambda frame: frame.name != "<module>", frames))
    return "".join(traceback.format_exception_only(error) + traceback.format_list(theirs))


@_loading()
def _host_of(spec: dict[str, Any]) -> Host:
    functions = []
    for role in ("function", "reference"):
        try:
            functions.append(function_of(role, spec[role]))
        except Exception as error:
            advice = f"mend its name, or put its module in {spec['path']}"
            message = f"its {role} {spec[role]} cannot be imported; {advice}\n{_describe(error)}"
            raise ValueError(message.rstrip()) from None
    names = (field.name for field in fields(Declared))
    declared = {name: spec[name] for name in names if spec.get(name) not in (None, "", [])}
    example = pickle.loads(Path(spec["example"]).read_bytes()) if spec.get("example") else None
    kernel, reference = functions
    notes, in_use = spec.get("notes", ()), spec.get("imports", ())
    return Host(kernel, reference, spec["signature"], Declared(**declared), example, notes, in_use)


def _serve_as_host(spec: dict[str, Any]) -> NoReturn:
    hosts: list[Host] = []

    def answer(message: _native.Message) -> _native.Message:
        try:
            if not hosts:
                hosts.append(_host_of(spec))
            return hosts[0].answer(message)
        except (ValueError, TypeError, ImportError) as error:
            outcome, text = "bad input", str(error)
        except Exception:
            outcome, text = "machine fault", traceback.format_exc()
        finally:
            if "paddle" in sys.modules:
                sys.modules["paddle"].disable_signal_handler()
        text = encodable(f"{spec['operator']}: {text}")
        message.json = json.dumps({"outcome": outcome, "message": text})
        return message

    _native.serve_as_host(answer)


def main() -> int:
    spec = json.loads(sys.argv[1])
    sys.path[:0] = filter(None, [spec.get("path"), spec.get("reference_path")])
    # A worker is ended from outside, and what the function has printed should not be lost then.
    sys.stdout = sys.stderr
    # JAX would take three quarters of a GPU at once, and leave too little for large cases.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "reference" in spec:
        _serve_as_host(spec)
    declared: Declarations = {"name": spec["name"], "habits": spec.get("habits") or ""}
    declared["framework"] = spec.get("framework") or "numpy"
    if spec.get("device"):
        declared["device"] = spec["device"]
    try:
        with _loading():
            kernel = Kernel(spec["operator"], spec["function"], declared, spec.get("dtypes") or ())
    except Exception as error:
        print(f"{spec['function']}: {_describe(error)}", end="")
        return 2
    if kernel.obstacle:
        print(f"{spec['function']}: {kernel.obstacle}")
        return 3
    if "paddle" in sys.modules:
        # Its handler allocates, so after an abort inside malloc a crash would become a hang.
        sys.modules["paddle"].disable_signal_handler()
    if kernel.function:
        # A worker launches a call a second time only to time it.
        kernel.function.repeats_are_timed = True
    _native.Subject(kernel).serve(sys.argv)
    print("backcheck starts this module itself, with a worker's arguments")
    return 2


if __name__ == "__main__":
    sys.exit(main())
