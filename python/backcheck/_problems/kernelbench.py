"""KernelBench's form: `Model`, `get_inputs` and `get_init_inputs`, and a solution's `ModelNew`."""

import functools
import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from backcheck._calls.finding import traceback_of
from backcheck._host.inference import infer
from backcheck._problems.problem import Problem, defined_in, module_from


def roles(files: list[Path]) -> tuple[Path, list[Path]]:
    """The problem's file, and the solutions'. A solution may repeat the problem."""
    solutions = [file for file in files if hasattr(module_from(file), "ModelNew")]
    problems = [file for file in files if file not in solutions] or solutions[:1]
    if not solutions:
        raise ValueError(f"{files[-1]} defines no ModelNew; add it, or give the file that has it")
    if len(problems) > 1:
        raise ValueError(f"{problems[1]} defines no ModelNew; give one problem at a time")
    return problems[0], solutions


def load(problem: Path, solution: Path, device: str) -> Problem:
    theirs, ours = module_from(problem), module_from(solution)
    model, get_inputs, get_init_inputs = (
        defined_in(theirs, name, problem) for name in ("Model", "get_inputs", "get_init_inputs")
    )

    def built(kind: Any, file: Path) -> Any:
        torch.manual_seed(0)
        try:
            return kind(*get_init_inputs())
        except Exception as error:
            message = f"{file}: {kind.__name__}(*get_init_inputs()) fails:\n{traceback_of(error)}"
            raise ValueError(message) from None

    reference = built(model, problem).cpu()

    example = functools.cache(lambda: replace(infer(reference, get_inputs()), arrays={}))

    has_backward = b"register_autograd" in solution.read_bytes() or any(
        inspect.isclass(value)
        and issubclass(value, torch.autograd.Function)
        and getattr(value, "backward", None) is not torch.autograd.Function.backward
        for value in vars(ours).values()
    )
    return Problem(
        reference,
        built(ours.ModelNew, solution).to(device),
        has_backward,
        lambda: example().dtype,
        lambda: (example().signature, example().sizes),
    )
