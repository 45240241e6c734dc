"""The types that operands take under autocast, which leaves float64 and integers alone."""

from functools import reduce

import torch
from torch import Tensor


def _is_eligible(t: Tensor) -> bool:
    return bool(
        t.is_floating_point()
        and t.dtype != torch.float64
        and t.device.type in ("cpu", "cuda")
        and torch.is_autocast_enabled(t.device.type)
    )


def narrowed(*operands: Tensor) -> list[Tensor]:
    return [
        t.to(torch.get_autocast_dtype(t.device.type)) if _is_eligible(t) else t for t in operands
    ]


def in_float32(*operands: Tensor) -> list[Tensor]:
    return [t.float() if _is_eligible(t) else t for t in operands]


def promoted(*operands: Tensor) -> list[Tensor]:
    widest = reduce(torch.promote_types, [t.dtype for t in operands])
    return [t.to(widest) if _is_eligible(t) else t for t in operands]
