"""Counts the false alarms of `check` on a GPU, for docs/new-operators.md.

Usage: measure_check_on_gpu.py attention|rms_norm CASES SEED...
"""

import sys
import time

import conftest  # noqa: F401 (puts the examples on the path)
import triton_rms_norm

import backcheck
from backcheck._selftest.transformer import ATTENTION

SUBJECTS = {
    "attention": (
        ATTENTION.correct["PyTorch"],
        ATTENTION.reference,
        f"{ATTENTION.signature}, 1 <= H <= 65535, B <= 65535",
    ),
    "rms_norm": (
        triton_rms_norm.RmsNorm.apply,
        triton_rms_norm.reference,
        triton_rms_norm.SIGNATURE,
    ),
}
# PyTorch's attention crashes on a view that is off alignment, on no heads and on very many
# (docs/libraries.md).
HABITS = {"attention": "contiguous, alignment=16"}

if __name__ == "__main__":
    name, cases = sys.argv[1], int(sys.argv[2])
    verdicts = []
    for seed in map(int, sys.argv[3:]):
        start = time.perf_counter()
        keywords = {"habits": HABITS.get(name, ""), "cases": cases, "seed": seed}
        result = backcheck.check(*SUBJECTS[name], device="cuda", **keywords)
        print(f"{result}\n{name}, seed {seed}: {time.perf_counter() - start:.1f} s", flush=True)
        verdicts.append(result.passed)
    sys.exit(not all(verdicts))
