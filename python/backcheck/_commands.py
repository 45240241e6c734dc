"""The command line's four ways of judging a kernel, as functions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from backcheck import _plan
from backcheck._kernel import Declarations, Kernel
from backcheck._plan import File, Where
from backcheck._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from backcheck._native import Plan, Report, Subject

_CASES = 2000
_CASES_ON_AN_INPUT = 60
_SHAPES_IF_EACH_IS_COMPILED = 48
# On the CPU each thread has a worker, and each worker imports the framework.
_MOST_WORKERS = 4


def verify(
    op: str,
    kernel: Callable[..., object] | str,
    *,
    dtypes: Any = None,
    where: Where | None = None,
    cases: int | None = None,
    time: float | str | None = None,
    seed: int | None = None,
    input: File | None = None,
    shapes: int | None = None,
    jobs: int | None = None,
    case_dir: File = "backcheck-cases",
    known_failures: File | None = None,
    **declared: Unpack[Declarations],
) -> Result:
    """Judges a kernel of the operator `op` on generated cases, and shrinks the first that fails.

    `kernel` is a function, which gets each tensor and attribute by keyword and returns the outputs;
    a name such as "my_kernels:my_grad", which runs in a worker so that crashes and hangs are
    findings; or a built-in kernel, such as "cpu".

    `dtypes` and `where` narrow the cases, and `input` takes their pattern from a file. The run ends
    after `cases` or `time`. With `shapes`, only that many shapes are used.

    `framework`, `device`, `arithmetic`, `habits`, `deterministic`, `tile_sizes`, `patience` and
    `name` describe a function, here and in `replay`, `audit` and `bench`.
    """
    subject = Kernel(op, kernel, declared)
    plan = _plan_for(subject, dtypes=dtypes, where=where, seed=seed, jobs=jobs, case_dir=case_dir)
    usual_cases = sys.maxsize if time else _CASES_ON_AN_INPUT if input else _CASES
    plan.cases = _plan.positive("cases", cases) or usual_cases
    plan.seconds = 0 if time is None else _plan.seconds("time", time)
    uses_triton = subject.framework.on_gpu and "triton" in sys.modules
    is_compiled = uses_triton or subject.framework.name == "jax"
    usual_shapes = _SHAPES_IF_EACH_IS_COMPILED if is_compiled else 0
    plan.shapes = _plan.positive("shapes", shapes) or usual_shapes
    plan.input = _plan.path(input)
    plan.known_failures = _plan.path(known_failures)
    return _run(subject, lambda native: native.verify(plan))


def replay(
    case: File,
    kernel: Callable[..., object] | str | None = None,
    **declared: Unpack[Declarations],
) -> Result:
    """Judges a saved case again, by every check; with no `kernel`, on the one that it failed on."""
    from backcheck import _native

    plan = _plan.make()
    plan.case_file = _plan.path(case)
    op, failed_on = _native.origin_of_case(plan.case_file)
    if kernel is None and failed_on not in _native.find_operator(op).kernels:
        raise ValueError(f"{plan.case_file} names no built-in kernel: pass the function or a name")
    subject = Kernel(op, failed_on if kernel is None else kernel, declared)
    return _run(subject, lambda native: native.replay(plan))


def audit(
    op: str,
    kernel: Callable[..., object] | str,
    *,
    dtypes: Any = None,
    where: Where | None = None,
    cases: int | None = None,
    longest_sum: int | None = None,
    seed: int = 1,
    case: File | None = None,
    jobs: int | None = None,
    case_dir: File = "backcheck-audit",
    **declared: Unpack[Declarations],
) -> Result:
    """Measures a kernel's errors, on generated cases or on the saved `case`."""
    if case is not None and (dtypes or where or cases or longest_sum):
        raise ValueError("dtypes, where, cases and longest_sum are for generated cases, not `case`")
    subject = Kernel(op, kernel, declared)
    plan = _plan_for(
        subject,
        dtypes=dtypes,
        usual_dtypes=_plan.FLOAT_DTYPES,
        where=where,
        seed=seed,
        jobs=jobs,
        case_dir=case_dir,
    )
    plan.cases = _plan.positive("cases", cases)
    plan.longest_sum = _plan.positive("longest_sum", longest_sum)
    plan.case_file = _plan.path(case)
    return _run(subject, lambda native: native.audit(plan))


def bench(
    op: str,
    kernel: Callable[..., object] | str,
    *,
    dtypes: Any = None,
    workloads: str = ".",
    input: File | None = None,
    repeats: int = 20,
    peers: bool = True,
    **declared: Unpack[Declarations],
) -> Result:
    """Times a kernel beside the built-in ones and the peers, on workloads that match a regex.

    The kernel runs in this process, and a wrong result gets no time.
    """
    from backcheck import _native

    subject = Kernel(op, kernel, declared)
    plan = _plan_for(subject, dtypes=dtypes, usual_dtypes=[])
    plan.workloads = workloads
    plan.input = _plan.path(input)
    plan.repeats = _plan.positive("repeats", repeats)
    plan.peers_python = sys.executable if peers else ""

    def on_timing(is_timed: bool) -> None:
        if subject.function:
            subject.function.repeats_are_timed = is_timed

    return Result(_native.Subject(subject).bench(plan, on_timing), subject)


def _plan_for(kernel: Kernel, **keywords: Any) -> Plan:
    is_built_in = kernel.function is None
    plan = _plan.make(has_bfloat16=is_built_in or kernel.framework.has_own_bfloat16, **keywords)
    if kernel.worker_command and not kernel.on_gpu and not plan.jobs:
        plan.jobs = min(_plan.cores(), _MOST_WORKERS)
    return plan


def _run(kernel: Kernel, command: Callable[[Subject], Report]) -> Result:
    from backcheck import _native

    native = _native.Subject(kernel)
    return Result(kernel.handover.serve(lambda: command(native), native.stop), kernel)
