"""Measures `check` for docs/new-operators.md. Usage: measure_check.py faults|correct SEED..."""

import sys
import tempfile
import time

from nonlinear_operators import OPERATORS

import backcheck
from backcheck._check import shrinker

if __name__ == "__main__":
    shrinker._SECONDS = 0
    for seed in map(int, sys.argv[2:]):
        for name, op in OPERATORS.items():
            kernels = op.faults if sys.argv[1] == "faults" else {"PyTorch": op.correct["PyTorch"]}
            for variant, kernel in kernels.items():
                start = time.process_time()
                with tempfile.TemporaryDirectory() as folder:
                    result = backcheck.check(
                        kernel, op.reference, op.signature, seed=seed, case_dir=folder
                    )
                cost = f"{result.cases} cases, {time.process_time() - start:.1f} s"
                print(f"seed {seed}, {name}, {variant}: {result.verdict} after {cost}", flush=True)
                if sys.argv[1] == "correct":
                    print(result, flush=True)
