"""Faults that can be planted in the first gradient of any operator's correct kernel."""

import torch


def loses_the_tail(g):
    if g.shape[-1] > 32:
        g[..., g.shape[-1] // 32 * 32 :] = 0


def stops_past_4096(g):
    for axis, size in enumerate(g.shape):
        if size > 4096:
            g.narrow(axis, 4096, size - 4096).zero_()


def loses_the_far_tile(g):
    g[..., 128:, 128:] = 0


def scales_by_1_percent_in_bfloat16(g):
    if g.dtype == torch.bfloat16:
        g.copy_(g.float() * 1.01)


def rounds_float32_to_11_bits(g):
    if g.dtype == torch.float32:
        g.view(torch.int32).bitwise_and_(-8192)


FAULTS = (
    loses_the_tail,
    stops_past_4096,
    loses_the_far_tile,
    scales_by_1_percent_in_bfloat16,
    rounds_float32_to_11_bits,
)


def planted(kernel, fault):
    class Tampered(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())

        @staticmethod
        def backward(_, gradient):
            gradient = gradient.clone(memory_format=torch.contiguous_format)
            fault(gradient)
            return gradient

    return lambda first, *others: kernel(Tampered.apply(first), *others)
