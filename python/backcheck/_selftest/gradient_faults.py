"""Faults that can be planted in the first gradient of any operator's correct kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from backcheck._selftest.kernels import Function, function_of


def loses_the_tail(g: Tensor) -> None:
    if g.shape[-1] > 32:
        g[..., g.shape[-1] // 32 * 32 :] = 0


def stops_past_4096(g: Tensor) -> None:
    for axis, size in enumerate(g.shape):
        if size > 4096:
            g.narrow(axis, 4096, size - 4096).zero_()


def loses_the_far_tile(g: Tensor) -> None:
    g[..., 128:, 128:] = 0


def scales_by_1_percent_in_bfloat16(g: Tensor) -> None:
    if g.dtype == torch.bfloat16:
        g.copy_(g.float() * 1.01)


def rounds_float32_to_11_bits(g: Tensor) -> None:
    if g.dtype == torch.float32:
        g.view(torch.int32).bitwise_and_(-8192)


FAULTS = (
    loses_the_tail,
    stops_past_4096,
    loses_the_far_tile,
    scales_by_1_percent_in_bfloat16,
    rounds_float32_to_11_bits,
)


def planted(kernel: Function, fault: Callable[[Tensor], None]) -> Function:
    def backward(_: object, gradient: Tensor) -> Tensor:
        fault(gradient := gradient.clone(memory_format=torch.contiguous_format))
        return gradient

    tampered = function_of(lambda _, x: x.clone(), backward)
    return lambda first, *others: kernel(tampered(first), *others)
