"""The part of `backcheck selftest` that needs PyTorch.

cli/src/selftest_in_python.cpp gives the flags as JSON, and reads the messages.
"""

import json
import math
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import islice
from typing import Any

import torch

import backcheck
from backcheck import _commands
from backcheck._selftest.catalog import ENTRIES, OPERATORS, Entry

Fields = dict[str, Any]

_CHANNEL = 3
_KIND = 71  # as docs/selftest.md numbers them


def _send(message: Fields) -> None:
    data = json.dumps(message).encode()
    with open(_CHANNEL, "wb", closefd=False) as channel:
        channel.write(len(data).to_bytes(8, "little") + data)


def _say(line: str) -> None:
    _send({"text": line + "\n"})


def _run(name: str, seed: int, cases: int) -> tuple[Fields, str]:
    _commands._SHRINK_SECONDS, _commands._MOST_FINDINGS = 0, 1
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    entry = ENTRIES[name]
    op = OPERATORS[entry.op]
    with tempfile.TemporaryDirectory() as folder:
        result = backcheck.check(
            entry.kernel,
            op.reference,
            op.signature,
            framework="torch",
            order=op.order,
            cases=cases,
            seed=seed,
            case_dir=folder,
        )
    run = {"seed": seed, "verdict": result.verdict, "cases": result.cases}
    return run | ({"check": result.failure["check"]} if result.failure else {}), str(result)


def _runs_of_each(
    pool: Executor, entries: list[Entry], seeds: range, cases: int
) -> Iterator[tuple[Entry, list[tuple[Fields, str]]]]:
    runs = iter([pool.submit(_run, entry.name, seed, cases) for entry in entries for seed in seeds])
    return ((entry, [run.result() for run in islice(runs, len(seeds))]) for entry in entries)


def _label(entry: Entry) -> str:
    return f"{entry.name:<63}"


def _hunt(pool: Executor, faults: list[Entry], flags: Fields, rows: dict[str, Fields]) -> int:
    seeds, budget = range(flags["seed"], flags["seed"] + flags["seeds"]), flags["cases"]
    missed = 0
    for entry, runs in _runs_of_each(pool, faults, seeds, budget):
        found = rows[entry.name]["runs"] = [run for run, _ in runs]
        if unlucky := [str(run["seed"]) for run in found if "check" not in run]:
            missed += 1
            _say(f"{_label(entry)} MISSED on seed {', '.join(unlucky)}")
        else:
            most = max(run["cases"] for run in found)
            _say(f"{_label(entry)} {found[0]['check']:<21} {most:>5}")
    _say(
        f"\n{len(faults) - missed} of {len(faults)} nonlinear faults caught within "
        f"{budget} cases, on each of seeds {seeds[0]} to {seeds[-1]}"
    )
    return missed


def _try_correct(
    pool: Executor, kernels: list[Entry], flags: Fields, rows: dict[str, Fields]
) -> int:
    """In runs of the usual length, each with a seed of its own."""
    each, usual = math.ceil(flags["correct_cases"] / len(kernels)), flags["usual_cases"]
    seeds = range(flags["seed"], flags["seed"] + math.ceil(each / usual))
    alarms = cases = 0
    for entry, runs in _runs_of_each(pool, kernels, seeds, min(each, usual)):
        rows[entry.name]["runs"] = [run for run, _ in runs]
        for run, text in runs:
            cases += run["cases"]
            if "check" in run:
                alarms += 1
                _say(f"FALSE ALARM: {entry.name}\n{text}")
    _say(f"{alarms} false alarms in {cases:,} cases of {len(kernels)} nonlinear kernels")
    return alarms


def _row(entry: Entry) -> Fields:
    row: Fields = {"op": entry.op, "implementation": entry.name, "runs": []}
    fault = {"kind": _KIND, "summary": entry.summary, "value_fault": True, "not_hunted": None}
    return row | (fault if entry.is_fault else {})


def main(flags: Fields) -> None:
    if unknown := [word for word in flags["only"] if not any(n.startswith(word) for n in ENTRIES)]:
        return _send({"unknown": unknown[0]})
    starts = tuple(flags["only"]) or ""
    entries = [entry for name, entry in ENTRIES.items() if name.startswith(starts)]
    rows = {entry.name: _row(entry) for entry in entries}
    faults, correct = ([e for e in entries if e.is_fault == wanted] for wanted in (True, False))
    wrong = 0
    if flags["list"]:
        for entry in entries:
            _say(f"{_label(entry)} {entry.summary if entry.is_fault else 'correct'}")
    else:
        # No tensor has been worked on yet, so no thread of PyTorch's is lost in the fork.
        with ProcessPoolExecutor(flags["jobs"], multiprocessing.get_context("fork")) as pool:
            wrong += _hunt(pool, faults, flags, rows) if faults else 0
            wrong += _try_correct(pool, correct, flags, rows) if correct else 0
    parts = {"faults": faults, "correct": correct}
    record = {part: [rows[e.name] for e in members] for part, members in parts.items()}
    _send(record | {"is_wrong": wrong > 0})


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
