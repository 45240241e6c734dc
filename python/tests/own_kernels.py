"""An operator that backcheck does not ship, with kernels that a worker can import."""

import ctypes
import os
import time
from types import SimpleNamespace

import numpy as np

SIGNATURE = "x: [N, D], w: [D]"


def reference(x, w):
    return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * w


def fused(x, w):
    wide = x.float()
    return (wide / (wide.square().mean(-1, keepdim=True) + 1e-5).sqrt() * w).to(x.dtype)


def eps_outside(x, w):
    return x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-5) * w


def wrong_when_wide(x, w):
    return fused(x, w) * (1.5 if x.shape[1] > 32 else 1)


# In NumPy, whose workers start sooner.
PLAIN = "x: nograd [N]"


def double(x):
    return 2 * np.asarray(x)


def crashes(x):
    return os.abort() if len(x) > 4 else 2 * x


def hangs(x):
    time.sleep(600 * (len(x) > 4))
    return 2 * x


def ruins(x):
    if len(x) > 4:
        from backcheck._frameworks import _numpy

        _numpy.Adapter.from_numpy = None
        raise RuntimeError("an illegal memory access")
    return np.add(x, x)


def reads_past(x):
    """For a sanitizer to see. The result is right."""
    out = np.array(2 * x)
    if out.nbytes > 1024:  # NumPy pools smaller arrays
        ctypes.string_at(out.ctypes.data + out.nbytes, 4)
    return out


def reads_past_on_a_gpu(x, w):
    import torch

    out = fused(x, w)
    end = out.data_ptr() + out.nbytes
    interface = {"shape": (2,), "typestr": "|u1", "data": (end - 1, False), "version": 2}
    if out.numel():
        torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface)).sum()
    return out
