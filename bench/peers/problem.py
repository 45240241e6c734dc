"""A problem as `backcheck bench` writes it, rebuilt on the device."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Problem:
    attributes: dict[str, Any]
    values: Tensors
    index_sets: list[Tensors]
    sampled_runs: dict[str, tuple[int, torch.Tensor]]  # by output: their length, and which

    @property
    def is_training_step(self) -> bool:
        return len(self.index_sets) > 1


@dataclass(frozen=True)
class Variant:
    """One way to compute a problem. `prepare` is not timed; what it returns is."""

    peers: tuple[str, ...]  # each peer is timed by its fastest variant
    name: str
    prepare: Callable[[], Callable[[], Tensors]]
    why_not_judged: str = ""


def load_indices(file: str, device: torch.device) -> Tensors:
    with np.load(file) as arrays:
        return {name: torch.from_numpy(arrays[name]).to(device) for name in arrays}


def load_problem(file: Path, index_sets: list[Tensors], device: torch.device) -> Problem:
    with np.load(file) as arrays:

        def group(prefix: str) -> dict[str, Any]:
            return {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}

        dtype = getattr(torch, str(arrays["dtype"]))
        values = {}
        for name, numbers in group("pool.").items():
            shape = arrays["shape." + name].tolist()
            pool = torch.from_numpy(numbers).to(device, dtype)
            count = math.prod(shape)
            values[name] = pool.repeat(math.ceil(count / len(pool)))[:count].view(shape).detach()
        return Problem(
            {name: value.tolist() for name, value in group("attribute.").items()},
            values,
            index_sets,
            {
                name: (int(arrays["run." + name]), torch.from_numpy(runs).to(device))
                for name, runs in group("runs.").items()
            },
        )
