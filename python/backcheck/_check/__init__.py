"""Judges an operator that backcheck does not know, against a plain reference."""

import os
import secrets
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from backcheck import _frameworks
from backcheck._check import case_file, layouts, modules
from backcheck._check.calling import Function, name_of
from backcheck._check.campaign import Campaign
from backcheck._check.declarations import Arithmetic, Habits, overwritten
from backcheck._check.detection import kernel_framework, oracle_for
from backcheck._check.examiner import Examiner
from backcheck._check.failure import Findings
from backcheck._check.float_mode import in_float_mode
from backcheck._check.formats import FORMATS
from backcheck._check.generator import Generator
from backcheck._check.judge import Tally
from backcheck._check.oracle import TAPED
from backcheck._check.parser import parse
from backcheck._check.result import CheckResult, Coverage
from backcheck._check.sizes import LARGEST_SIZE
from backcheck._check.verdict import conclude

__all__ = ["CheckResult", "check"]

_ARITHMETIC = "rounded_intermediates"


def check(
    fn: Callable[..., Any],
    reference: Callable[..., Any],
    signature: str,
    *,
    framework: str | None = None,
    device: str | None = None,
    dtypes: Any = None,
    cases: int = 300,
    seed: int | None = None,
    arithmetic: str | Iterable[str] = _ARITHMETIC,
    habits: str | Iterable[str] = "",
    deterministic: bool = False,
    overwrites: str | Iterable[str] = (),
    order: int = 1,
    case_dir: str | os.PathLike[str] = "backcheck-cases",
    replay: str | os.PathLike[str] | None = None,
) -> CheckResult:
    """Judges the outputs and gradients of `fn` against those of `reference`.

    Both take the arguments of `signature`, such as `"x: [B, N, D], w: [D], D % 8 == 0"`. The
    reference runs on the CPU in float64. Each element's allowance is an estimate, from the
    reference's own rounding and conditioning. `fn` may raise `Unsupported` to decline a case.

    Args:
        framework: `torch`, `jax`, `paddle`, `cupy` or `numpy`; by default the one that `fn` takes.
        device: `cpu`, `cuda` or `cuda:N`.
        dtypes: by default float32, and for PyTorch and JAX bfloat16 and float16 too.
        seed: random by default, and printed.
        arithmetic: `""` demands float32 throughout and one rounding; `tf32` allows that.
        habits: `contiguous` and `alignment=BYTES` leave out strided and misaligned views.
        deterministic: two runs must give the same bits.
        overwrites: inputs, and cotangents as `cotangent.out`, that it may write to.
        order: 2 judges second derivatives too.
        replay: a saved case, to be judged in place of generated ones.
    """
    start = time.perf_counter()
    for role, function in (("fn", fn), ("reference", reference)):
        if not callable(function):
            raise TypeError(f"{role}: expected a function, got {type(function).__name__}")
    seed = secrets.randbits(32) if seed is None else _whole("seed", seed, least=0)
    arithmetic, habits = (w if isinstance(w, str) else ",".join(w) for w in (arithmetic, habits))
    cases, declared = _whole("cases", cases, least=1), Habits.declared(habits)
    if order not in (1, 2):
        raise ValueError(f"order: expected 1 or 2, got {order!r}")

    # The judge works with NaN and infinity on purpose.
    with np.errstate(all="ignore"), in_float_mode() as callers_mode:
        parsed = parse(signature)
        unjudged = modules.add_parameters(parsed, fn, reference)
        saved = case_file.load(Path(replay), parsed) if replay is not None else None
        types = named = _types([saved.dtype] if saved else dtypes)
        pilot = Generator(parsed, types or ("float32",), seed, (), ceiling=20, budget=2**10)
        trials = [saved] if saved else [pilot.case(0, pilot.block(i, 0)) for i in range(8)]
        target = _frameworks.load(
            framework or kernel_framework(fn, parsed, trials[0], device), device
        )
        title = f"{name_of(fn)} against {name_of(reference)}, in {target.name} on {target.device}"
        if reason := target.why_unavailable():
            return CheckResult("skipped", seed, title, Coverage(), _reason=reason)
        if reason := target.why_ruined():
            raise RuntimeError(f"{target.device} is unusable; start a new process: {reason}")
        types = types or (
            ("float32", "bfloat16", "float16") if target.name in TAPED else ("float32",)
        )
        oracle = oracle_for(reference, parsed, trials, target.name)
        if order == 2 and not {target.name, oracle.framework.name} <= set(TAPED):
            raise ValueError("order: 2 needs a function and a reference in PyTorch or JAX")
        writable = overwritten(overwrites, (t.key for t in parsed.tensors), oracle.outputs)
        kernel = Function(fn, parsed, target, callers_mode)
        examiner = Examiner(kernel, oracle, arithmetic, deterministic, writable)
        coverage = Coverage(
            {dtype: Tally() for dtype in types},
            {dtype: str(Arithmetic.declared(arithmetic, dtype)) for dtype in types},
        )
        if parsed.buffers:
            coverage.not_run.append("other values of the modules' buffers, and their updates")
        findings = Findings(examiner, shrinks=not saved)
        campaign = Campaign(examiner, coverage, findings, order)
        # Unseen intermediates may be huge, and finite differences take many runs.
        limits = (LARGEST_SIZE, 2**16) if oracle.framework.name in TAPED else (300, 2**12)
        views = _views(target.name, declared, coverage.not_run)
        if saved:
            campaign.replay(saved)
        else:
            campaign.run(Generator(parsed, types, seed, views, *limits), cases)
        if not findings.found:
            verdict = conclude(
                coverage, oracle.framework.name, named, 1 if saved else order, unjudged
            )
            reason = coverage.declined[0] if verdict == "unsupported" else ""
            return CheckResult(verdict, seed, title, coverage, time.perf_counter() - start, reason)

        options = f", device={target.device!r}" * target.on_gpu
        options += f", arithmetic={arithmetic!r}" * (arithmetic != _ARITHMETIC)
        options += ", deterministic=True" * deterministic
        options += f", overwrites={sorted(writable)!r}" * bool(writable)
        worst, *_ = found = findings.worst_first()
        file = os.fspath(replay or "")
        failures = tuple(each.failure(file, Path(case_dir), options) for each in found)
    verdict, case = "failed" if worst.repeats else "flaky", worst.case.scalars | worst.case.arrays
    return CheckResult(verdict, seed, title, coverage, failures=failures, case=case)


def _whole(name: str, value: object, *, least: int) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name}: expected a whole number of at least {least}, got {value!r}")
    return int(value)


def _types(dtypes: Any) -> tuple[str, ...]:
    """By name, or as a framework's own objects."""
    if dtypes is None:
        return ()
    listed = dtypes if isinstance(dtypes, list | tuple | set) else [dtypes]
    names = [str(getattr(d, "__name__", d)).rpartition(".")[2].lower() for d in listed]
    if not names or not set(names) <= set(FORMATS):
        raise ValueError(f"dtypes: expected some of {', '.join(FORMATS)}, got {dtypes!r}")
    return tuple(dict.fromkeys(names))


def _views(framework: str, habits: Habits, not_run: list[str]) -> tuple[str, ...]:
    if framework not in layouts.FRAMEWORKS_WITH_VIEWS:
        not_run.append(f"strided and misaligned views, which are not made for {framework}")
        return ()
    not_run += ["strided views, since it is declared contiguous"] * habits.contiguous
    not_run += ["misaligned views, since it declares an alignment"] * habits.aligned
    strided = () if habits.contiguous else (*layouts.STRIDED, layouts.EXPANDED)
    return strided if habits.aligned else (*strided, layouts.MISALIGNED)
