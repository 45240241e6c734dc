"""Puts the planted value faults through torch.testing.assert_close and torch.autograd.gradcheck.

Usage: usual_practice.py BACKCHECK [FAULT...]. It prints a row for each fault, and the totals that
docs/selftest.md gives.

Both checks get more than most test suites give them: a tiny, a round and an odd shape, every
attribute, and for assert_close every float type at its default tolerances. A test that rejects the
correct kernel is left out, as its author would have to.
"""

import itertools
import json
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

Case = dict[str, Any]

CORRECT = "cpu"
FLOATS = ("float64", "float32", "float16", "bfloat16")
# Rows, inner size, columns and batch: a tiny shape, a round one, and an odd one.
SHAPES = ((4, 3, 5, 0), (64, 128, 32, 0), (33, 67, 19, 3))
# gradcheck's fast mode needs fewer runs than this. After a mismatch it goes on to whole Jacobians.
MOST_RUNS = 12


class RunFailed(Exception):
    pass


def normal(*shape: int) -> Any:
    return torch.randn(shape, dtype=torch.float64).numpy()


def sparse(name: str, form: str, *shape: int) -> Case:
    """As `to_sparse` leaves a matrix of which three entries in ten are kept."""
    indices = np.array(np.nonzero(torch.rand(shape).numpy() < 0.3))
    parts = {"shape": np.array(shape), "values": normal(indices.shape[1]), "indices": indices}
    if form == "csr":
        rows = np.ravel_multi_index(tuple(parts.pop("indices")[:-1]), shape[:-1])
        parts["row_offsets"] = np.searchsorted(rows, np.arange(np.prod(shape[:-1]) + 1))
        parts["col_indices"] = indices[-1]
    return {f"{name}.{part}": array for part, array in parts.items()}


def forward_cases(op: str, m: int, k: int, n: int, b: int) -> Iterator[Case]:
    batch = (b,) if b else ()
    if op == "send_ue_recv":
        edges, rows = m * (3 if m < 8 else 8), m + b
        graph = {"src_index": torch.randint(m, (edges,)).numpy(), "out_size": rows}
        graph |= {"dst_index": torch.randint(rows, (edges,)).numpy(), "x": normal(m, *batch, n)}
        y = {"y": normal(edges, *batch, 1 if b else n)}
        for message_op in ("copy", "add", "sub", "mul", "div"):
            for reduce_op in ("sum", "mean", "min", "max"):
                attributes = {"message_op": message_op, "reduce_op": reduce_op}
                yield graph | attributes | ({} if message_op == "copy" else y)
    elif op == "addmm":
        for bias, (alpha, beta) in itertools.product(((n,), (m, n)), ((1, 1), (0.7, 1.3), (1, 0))):
            scalars = {"alpha": float(alpha), "beta": float(beta)}
            yield scalars | {"input": normal(*bias), "x": normal(*batch, m, k), "y": normal(k, n)}
    elif op == "cvm":
        yield from ({"x": np.abs(normal(m, n)), "use_cvm": flag} for flag in (True, False))
    elif op == "update_thor_gradient":
        for split in (16, 128):
            h, w, down, across = min(m, split), min(k, split), -(-m // split), -(-k // split)
            factors = {"matrix_a": normal(down, h, h), "matrix_g": normal(down, across, w, w)}
            yield factors | {"gradient": normal(m, k), "split_dim": split}
    elif op == "masked_matmul_csr":
        mask = sparse("mask", "csr", *batch, m, n)
        del mask["mask.values"]
        yield mask | {"x": normal(*batch, m, k), "y": normal(*batch, k, n)}
    else:
        _, form, other = op.split("_")
        y = {"y": normal(*batch, k, n)} if other == "dense" else sparse("y", form, *batch, k, n)
        yield sparse("x", form, *batch, m, k) | y


def is_values(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind == "f"


def in_type(case: Case, dtype: str) -> Case:
    def convert(array: Any) -> Any:
        tensor = torch.from_numpy(array * 10 if "int" in dtype else array).to(getattr(torch, dtype))
        return (tensor.float() if dtype == "bfloat16" else tensor).numpy()

    return {k: convert(v) if is_values(v) else v for k, v in case.items()} | {"dtype": dtype}


def run(op: str, implementation: str, case: Case) -> Case:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/case.npz", **case)
        command = [sys.argv[1], "run", op, f"{folder}/case.npz", "--impl", implementation]
        done = subprocess.run([*command, "--out", f"{folder}/out.npz"], capture_output=True)
        if done.returncode == 1:
            raise RunFailed
        if done.returncode:
            sys.exit(done.stderr.decode())
        return dict(np.load(f"{folder}/out.npz"))


CORRECT_RESULTS: dict[bytes, Case] = {}


def run_correct(op: str, case: Case) -> Case:
    """Every fault's gradcheck makes the same calls of the correct kernel."""
    key = pickle.dumps((op, case))
    if key not in CORRECT_RESULTS:
        CORRECT_RESULTS[key] = run(op, CORRECT, case)
    return {name: array.copy() for name, array in CORRECT_RESULTS[key].items()}


def backward_cases(op: str, case: Case, out: Case) -> Iterator[Case]:
    """`out` is the forward's result, and gives the cotangent its shape or pattern."""
    case = {name: value for name, value in case.items() if not name.startswith("mask.")}
    for name in (name for name in out if name.startswith("out")):
        array = out[name]
        case[name.replace("out", "out_grad")] = normal(*array.shape) if is_values(array) else array
    if op == "cvm":
        rows = len(case.pop("x"))
        yield case | {"cvm": np.abs(normal(rows, 2))}
        yield case | {"cvm": np.abs(normal(3, 2)), "lod": np.array([0, 1, rows // 2, rows])}
    elif case.get("reduce_op") in ("min", "max") and case["message_op"] in ("copy", "mul"):
        yield from (case | {"ties": ties} for ties in ("all", "split", "first"))
    elif "x.values" in case and "y.values" in case:
        yield from (case | {"pattern": pattern} for pattern in ("operand", "full"))
    else:
        yield case


@cache
def problems(forward: str) -> list[tuple[Case, list[Case]]]:
    """Each forward case in float64, with its backward cases."""
    torch.manual_seed(1)
    cases = [case for shape in SHAPES for case in forward_cases(forward, *shape)]
    return [(c, list(backward_cases(forward, c, run(forward, "reference", c)))) for c in cases]


def is_close(op: str, implementation: str, case: Case, expected: Case) -> bool:
    def tensors(arrays: Case) -> Case:
        dtype = getattr(torch, case["dtype"])
        return {
            k: torch.tensor(v, dtype=dtype if is_values(v) else None) for k, v in arrays.items()
        }

    try:
        torch.testing.assert_close(tensors(run(op, implementation, case)), tensors(expected))
    except (AssertionError, RunFailed):
        return False
    return True


@cache
def closeness_tests(op: str) -> tuple[list[tuple[Case, Case]], int]:
    """Those that the correct kernel passes, with their expected results; and the others' count."""
    forward = op.removesuffix("_grad")
    cases = [c for f, backward in problems(forward) for c in ([f] if op == forward else backward)]
    dtypes = FLOATS[:2] if "y.values" in cases[0] else FLOATS
    typed = [in_type(case, dtype) for case in cases for dtype in dtypes]
    if forward == "send_ue_recv":
        allowed = (c for c in cases if c["message_op"] != "div" and c.get("ties") != "split")
        typed += [in_type(case, "int64") for case in allowed]
    tests = [(case, run(op, "reference", case)) for case in typed]
    kept = [test for test in tests if is_close(op, CORRECT, *test)]
    # So that a fault's first failing test comes early.
    return [kept[i] for i in torch.randperm(len(kept))], len(tests) - len(kept)


def passes_gradcheck(op: str, implementation: str, case: Case, backward: Case) -> bool:
    forward = op.removesuffix("_grad")
    names = [name for name, value in case.items() if is_values(value)]
    runs = itertools.count()

    def call(which: str, arguments: Case, tensors: Any) -> Case:
        if next(runs) > MOST_RUNS:
            raise RunFailed
        given = {name: t.detach().numpy() for name, t in zip(names, tensors, strict=True)}
        if which == op and implementation != CORRECT:
            return run(which, implementation, arguments | given)
        return run_correct(which, arguments | given)

    class Operator(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *tensors: torch.Tensor) -> torch.Tensor:
            ctx.save_for_backward(*tensors)
            out = call(forward, case, tensors)
            return torch.from_numpy(out.get("out.values", out.get("out")))

        @staticmethod
        def backward(ctx: Any, out_grad: torch.Tensor) -> tuple[torch.Tensor, ...]:
            key = "out_grad" if "out_grad" in backward else "out_grad.values"
            out = call(f"{forward}_grad", backward | {key: out_grad.numpy()}, ctx.saved_tensors)
            return tuple(
                torch.from_numpy(out["{}_grad{}{}".format(*n.partition("."))]) for n in names
            )

    inputs = tuple(torch.tensor(case[name], requires_grad=True) for name in names)
    try:
        return bool(
            torch.autograd.gradcheck(
                Operator.apply, inputs, fast_mode=True, check_undefined_grad=False
            )
        )
    except (RuntimeError, RunFailed):
        return False


@cache
def gradient_tests(forward: str) -> tuple[list[tuple[Case, Case]], int]:
    """The same for gradcheck. Random values do not tie, and CVM's gradient is no derivative."""
    tests = [(case, backward[0]) for case, backward in problems(forward) if forward != "cvm"]
    kept = [test for test in tests if passes_gradcheck(forward, CORRECT, *test)]
    return [kept[i] for i in torch.randperm(len(kept))], len(tests) - len(kept)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        listing = [sys.argv[1], "selftest", "--list", "--json", f"{folder}/faults.json"]
        subprocess.run(listing, check=True, capture_output=True)
        faults = json.loads(Path(f"{folder}/faults.json").read_text())["faults"]
    faults = [f for f in faults if f["value_fault"] and not f["not_hunted"]]
    faults = [f for f in faults if f["implementation"] in sys.argv[2:] or not sys.argv[2:]]
    rows = []
    print("| fault | `assert_close` | `gradcheck` |\n| --- | --- | --- |")
    for op, name in ((fault["op"], fault["implementation"]) for fault in faults):
        close, slopes = closeness_tests(op)[0], gradient_tests(op.removesuffix("_grad"))[0]
        by_closeness = not all(is_close(op, name, *test) for test in close)
        by_slopes = not all(passes_gradcheck(op, name, *test) for test in slopes)
        rows.append((by_closeness, by_slopes, by_closeness or by_slopes))
        cells = ["caught" if caught else "-" for caught in rows[-1][:2]]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    totals = "assert_close caught {}, gradcheck {}, and either {}".format(*np.sum(rows, axis=0))
    print(f"\nOf {len(rows)} faults, {totals}.")
    ops = {fault["op"] for fault in faults}
    suites = {
        "assert_close": [closeness_tests(op) for op in ops],
        "gradcheck": [gradient_tests(op) for op in {op.removesuffix("_grad") for op in ops}],
    }
    for checker, tests in suites.items():
        alarms, kept = sum(count for _, count in tests), sum(len(kept) for kept, _ in tests)
        print(f"{checker} rejected the correct kernel in {alarms} of {alarms + kept} tests.")


if __name__ == "__main__":
    main()
