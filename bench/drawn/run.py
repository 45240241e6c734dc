"""Races backcheck.torch against PyTorch on rows drawn from a seed, forward and backward."""

import argparse
import itertools
import json
import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from rows import ROUNDS, Row, drawn_rows
from timing import Race


def start_worker(rows: int) -> None:
    warnings.simplefilter("ignore")
    torch._dynamo.config.recompile_limit = rows
    # Or each worker would start a pool of its own.
    torch._inductor.config.compile_threads = 1


def compile_peer(row: Row) -> None:
    """The worker keeps the compiled code, and not the row's tensors."""
    Race(row, "cuda").compiled()
    torch.cuda.empty_cache()


def measure(row: Row, with_peers: bool) -> dict[str, Any]:
    try:
        race = Race(row, "cuda")
        if not race.is_right():
            return {"row": row, "failure": "our result is wrong"}
        return {"row": row, "times": race.times(with_peers)}
    except RuntimeError as error:
        return {"row": row, "failure": str(error).splitlines()[0]}


def line_of(result: dict[str, Any]) -> str:
    row = " ".join(f"{name}={value}" for name, value in result["row"].items())
    if "failure" in result:
        return f"{row}\n  NOT TIMED: {result['failure']}"
    times = (
        f"{name} {time['wall_us']:.0f} ({time['device_us']:.0f})"
        if "wall_us" in time
        else name + " -"
        for name, time in result["times"].items()
    )
    return f"{row}\n  {', '.join(times)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of 25 rows each")
    parser.add_argument("--json", type=Path, help="written after each row")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--jobs", type=int, default=8, help="processes that compile at once")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")

    rows = drawn_rows(options.seed, options.rounds)
    spawn = multiprocessing.get_context("spawn")
    jobs = options.jobs if options.peers else 1
    workers = [ProcessPoolExecutor(1, spawn, start_worker, (len(rows),)) for _ in range(jobs)]
    assigned = list(zip(itertools.cycle(workers), rows))
    if options.peers:
        # A row that fails here is compiled again when it is measured.
        compiling = [worker.submit(compile_peer, row) for worker, row in assigned]
        for count, _ in enumerate(as_completed(compiling), 1):
            print(f"compiled {count} of {len(rows)}", file=sys.stderr, flush=True)
    machine = {"card": torch.cuda.get_device_name(), "torch": torch.__version__}
    results = []
    print("Microseconds by the wall clock, and (on the device).")
    for worker, row in assigned:
        results.append(worker.submit(measure, row, options.peers).result())
        worker.submit(torch.cuda.empty_cache).result()
        print(line_of(results[-1]), flush=True)
        if options.json:
            options.json.write_text(json.dumps({"seed": options.seed, **machine, "drawn": results}))
    return 1 if any("failure" in result for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
