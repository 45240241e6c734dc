"""Times `backcheck inspect` beside scipy.io.mmread, for the figure in docs/limits.md.

Usage: time_loading.py BACKCHECK. It needs SciPy.
"""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

REPEATS = 11


def write_files(folder: Path, entries: int) -> list[Path]:
    random = np.random.default_rng(1)
    side = entries // 10
    ends = random.integers(side, size=(2, entries))
    matrix = scipy.sparse.coo_matrix((random.normal(size=entries), ends), shape=(side, side))
    real, pattern, packed, edges = (
        folder / name for name in ("real.mtx", "pattern.mtx", "real.mtx.gz", "edges.txt")
    )
    scipy.io.mmwrite(real, matrix, symmetry="general")
    scipy.io.mmwrite(pattern, matrix, symmetry="general", field="pattern")
    with real.open("rb") as plain, gzip.open(packed, "wb", compresslevel=1) as out:
        shutil.copyfileobj(plain, out)
    edges.write_bytes(pattern.read_bytes().split(b"\n", 3)[3])
    return [real, pattern, packed, edges]


def median_seconds(loads: list[Callable[[], object]]) -> list[float]:
    """The loads take turns, so that a machine's changing speed meets them alike."""
    marks = [time.perf_counter()]
    for load in loads * REPEATS:
        load()
        marks.append(time.perf_counter())
    return list(np.median(np.diff(marks).reshape(REPEATS, len(loads)), axis=0))


def peak_mebibytes(command: list[str]) -> int:
    """A small process starts it, since a child's peak counts its parent's size."""
    report = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-S", "-c", report, *command])) // 1024


def main(program: str) -> None:
    print(f"SciPy {scipy.__version__}, {len(os.sched_getaffinity(0))} cores")
    for entries in (10**6, 10**7):
        with tempfile.TemporaryDirectory() as folder:
            for path in write_files(Path(folder), entries):
                command = [program, "inspect", str(path)]
                loads: list[Callable[[], object]] = [
                    partial(subprocess.run, command, check=True, capture_output=True)
                ]
                if ".mtx" in path.name:
                    loads.append(partial(scipy.io.mmread, path))
                ours, *theirs = median_seconds(loads)
                line = (
                    f"{entries:,} entries, {path.name}: {ours:.2f} s, {peak_mebibytes(command)} MiB"
                )
                if theirs:
                    line += f"; mmread {theirs[0]:.2f} s"
                print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
