"""Each configuration of an autotuned Triton kernel is judged, whichever wins."""

import os
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

SCRIPT = """
import sys
import torch, triton, triton.language as tl
import backcheck

WRONG_AT = tl.constexpr(int(sys.argv[2]))

# The first always wins.
@triton.autotune([triton.Config({"BLOCK": n}) for n in (64, 128, 256, 32, 512)], key=[],
                 do_bench=lambda *_, **__: [1.0, 1.0, 1.0])
@triton.jit
def double(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n)
    right = 128 if BLOCK == WRONG_AT else 600
    tl.store(y + i, tl.where(i > right, values, values * 2), i < n)

def kernel(x):
    y = torch.empty_like(x)
    double[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, len(x))
    return y

print(backcheck.check(kernel, lambda x: x + x, "x: [N], 1 <= N <= 600", order=0, dtypes="float32",
                      habits="contiguous", cases=12, time=600, seed=1, device=sys.argv[1],
                      large=False))
"""


@pytest.mark.parametrize("wrong_at", [0, 256])
def test_a_configuration_that_never_wins_is_judged(wrong_at, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    on_gpu = torch.cuda.is_available()
    done = subprocess.run(
        [sys.executable, "script.py", "cuda" if on_gpu else "cpu", str(wrong_at)],
        cwd=tmp_path,
        env=os.environ | {"TRITON_INTERPRET": str(int(not on_gpu))},
        capture_output=True,
        text=True,
        check=True,
    )
    if wrong_at:
        assert "with Triton configuration of double: BLOCK: 256" in done.stdout
    else:
        assert "passed" in done.stdout.lower()
        assert "Triton configuration" in done.stdout
        assert "Triton configurations" not in done.stdout  # none is left out
