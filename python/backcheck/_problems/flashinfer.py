"""FlashInfer-Bench's form: a definition and a solution, each in JSON."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from backcheck._calls.formats import FORMATS
from backcheck._problems.problem import Problem, defined_in, module_from

Fields = dict[str, Any]


def _read(file: Path) -> Fields:
    try:
        fields = json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file}: it is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{file}: expected a definition or a solution, which is an object")
    return fields


@contextmanager
def _fields_of(file: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{file}: it lacks {error}") from None
    except (AttributeError, TypeError) as error:
        raise ValueError(f"{file}: a field is of the wrong kind: {error}") from None


def roles(files: list[Path]) -> tuple[Path, list[Path]]:
    solutions = [file for file in files if _read(file).keys() & {"spec", "sources"}]
    definitions = [file for file in files if file not in solutions]
    if len(definitions) != 1 or not solutions:
        raise ValueError(
            f"expected a definition and solutions, got {len(definitions)} and {len(solutions)}"
        )
    return definitions[0], solutions


def _written(folder: Path, path: str, content: str, file: Path) -> Path:
    """Triton reads a kernel's source from its file."""
    target = (folder / path).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise ValueError(
            f"{file}: the source {path} lies outside the solution; use a relative path"
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(content, "utf-8")
    return target


def _dtype_of(definition: Fields) -> str:
    tensors = (t for t in definition["inputs"].values() if t["shape"] is not None)
    floats = [t["dtype"] for t in tensors if t["dtype"] in FORMATS]
    return min(floats, key=lambda name: FORMATS[name].digits, default="float32")


def _signature_of(definition: Fields, file: Path) -> str:
    constants = {n: a["value"] for n, a in definition["axes"].items() if a["type"] == "const"}
    items = []
    for name, tensor in definition["inputs"].items():
        dtype, shape = tensor["dtype"], tensor["shape"]
        if dtype not in (*FORMATS, "bool"):
            advice = "a signature has no such type"
            if dtype in ("int32", "int64"):
                advice = "the definition does not give its range; say it with --signature"
            raise ValueError(f"{file}: {name} is {dtype}, and {advice}")
        if shape is None:
            scale = "{1e-6, 1e-5}" if "eps" in name else "float in [0.05, 1]"
            items.append(f"{name}: {'bool' if dtype == 'bool' else scale}")
        else:
            axes = (str(constants.get(axis, axis)) for axis in shape)
            items.append(f"{name}: {dtype * (dtype != _dtype_of(definition))}[{', '.join(axes)}]")
    for rule in definition.get("constraints") or ():
        items.append(re.sub(r"\w+", lambda word: str(constants.get(word[0], word[0])), rule))
    return ", ".join(items)


def _with_outputs(run: Callable[..., Any], definition: Fields) -> Callable[..., Any]:
    """For a solution that writes to its last arguments."""
    declared = _dtype_of(definition)

    def solution(*inputs: Any) -> tuple[Any, ...]:
        sizes = {name: axis.get("value") for name, axis in definition["axes"].items()}
        dtypes: Fields = {}
        for value, tensor in zip(inputs, definition["inputs"].values(), strict=True):
            if tensor["shape"] is not None:
                sizes |= zip(tensor["shape"], value.shape, strict=True)
                dtypes |= {declared: value.dtype} if tensor["dtype"] == declared else {}
                device = value.device
        outputs = []
        for tensor in definition["outputs"].values():
            dtype = dtypes.get(tensor["dtype"]) or getattr(torch, tensor["dtype"])
            shape = [sizes[axis] for axis in tensor["shape"] or ()]
            poison = math.nan if dtype.is_floating_point else -1
            outputs.append(torch.full(shape, poison, dtype=dtype, device=device))
        run(*inputs, *outputs)
        return tuple(outputs)

    return solution


def load(problem: Path, solution: Path, folder: Path) -> Problem:
    definition, ours = _read(problem), _read(solution)
    with _fields_of(problem):
        name, dtype = definition["name"], _dtype_of(definition)
        file = _written(folder, "reference/reference.py", definition["reference"], problem)
    reference = defined_in(module_from(file, problem), "run", problem)
    with _fields_of(solution):
        spec = ours["spec"]
        if ours["definition"] != name:
            raise ValueError(f"{solution} solves {ours['definition']}, but {problem} is {name}")
        if spec["language"].lower() not in ("python", "triton"):
            raise ValueError(
                f"{solution}: only Python and Triton are loaded, not {spec['language']}; build it, "
                "and give its function to backcheck.check"
            )
        files = {
            source["path"]: _written(
                folder / "solution", source["path"], source["content"], solution
            )
            for source in ours["sources"]
        }
        path, _, function = spec["entry_point"].partition("::")
        run = defined_in(module_from(files[path], solution), function, solution)
    if spec.get("destination_passing_style", True):
        run = _with_outputs(run, definition)

    def describe() -> tuple[str, dict[str, int]]:
        with _fields_of(problem):
            return _signature_of(definition, problem), {}

    return Problem(reference, run, False, lambda: dtype, describe)
