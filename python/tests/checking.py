"""What the tests of `check`'s verdicts share."""

import pytest

import backcheck
from backcheck import _commands

torch = pytest.importorskip("torch")

from backcheck._selftest.kernels import function_of  # noqa: E402

NORM = "x: [N, D], w: [D]"


def check(kernel, reference, signature, **keywords):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_commands, "_SHRINK_SECONDS", 0)
        keywords = {"seed": 1, "cases": 60, "framework": "torch"} | keywords
        return backcheck.check(kernel, reference, signature, **keywords)


def text_of(result):
    return " ".join(str(result).split())


def wide(t):
    return t.to(torch.promote_types(t.dtype, torch.float32))


def rms_norm(x, w):
    scale = torch.rsqrt(wide(x).square().mean(-1, keepdim=True) + 1e-5)
    return (wide(x) * scale * wide(w)).to(x.dtype)


def with_gradient(change):
    """The identity, whose backward applies `change`."""
    return function_of(lambda _, x: x.clone(), lambda _, g: change(g))
