"""The command line's four ways of judging a kernel, as functions, and `check`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from backcheck import _plan, _session
from backcheck._calls.calling import name_of
from backcheck._host.inference import infer
from backcheck._kernel import Declarations, Kernel
from backcheck._operator import Named, Operator, OwnKernel, function_of
from backcheck._plan import File, Where
from backcheck._result import CheckResult, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from backcheck._native import Plan, Report, Subject

_SHAPES_IF_EACH_IS_COMPILED = 48
# On the CPU each thread has a worker, and each worker imports the framework.
_MOST_WORKERS = 4
# None and 0 stand for the harness's own. Tests set less, to save time.
_SHRINK_SECONDS: int | None = None
_MOST_FINDINGS = 0


def check(
    fn: Named,
    reference: Named,
    signature: str | None = None,
    *,
    example: Any = None,
    dtypes: Any = None,
    where: Where | None = None,
    cases: int | None = None,
    time: float | str | None = None,
    seed: int | None = None,
    case_dir: File = "backcheck-cases",
    known_failures: File | None = None,
    replay: File | None = None,
    **declared: Unpack[Declarations],
) -> CheckResult:
    """Judges the outputs and gradients of `fn` against those of `reference`.

    Both take the arguments of `signature`, such as `"x: [B, N, D], w: [D], D % 8 == 0"`. The
    reference runs in float64. Each element's allowance is an estimate, from the
    reference's own rounding and conditioning. `fn` may raise `Unsupported` to decline a case. Given
    as "module:function", it runs in a worker, so that crashes and hangs are findings.

    Args:
        example: in place of `signature`, the arguments of one call. It is the first case.
        dtypes: by default float32, and for PyTorch and JAX bfloat16 and float16 too.
        where: for some sizes and attributes, a value or a list.
        cases, time: the budget, whichever ends first; 300 cases by default.
        seed: random by default, and printed.
        known_failures: a file of faults to go on past.
        replay: a saved case, to be judged in place of generated ones.
        framework: `torch`, `jax`, `paddle`, `cupy` or `numpy`; by default the one that `fn` takes.
        device: `cpu`, `cuda` or `cuda:N`.
        arithmetic: `""` demands float32 throughout and one rounding; `tf32` allows that.
        habits: `contiguous` and `alignment=BYTES` leave out strided and misaligned views.
        deterministic: two runs must give the same bits.
        overwrites: inputs, and cotangents as `cotangent.out`, that it may write to.
        order: 2 judges second derivatives too, and 0 the forward alone.
        large: whether to try the sizes of training; by default on a GPU.
    """
    function_of("fn", fn)
    function = function_of("reference", reference)
    if (signature is None) == (example is None):
        raise TypeError('give either a signature, such as "x: [B, D], w: [D]", or example=(x, w)')
    inferred = None if example is None else infer(function, example)
    if inferred and inferred.device != "cpu":
        declared.setdefault("device", inferred.device)
    name = re.sub(r"\W", "_", name_of(function), flags=re.ASCII)
    op = Operator(name, reference, inferred.signature if inferred else cast(str, signature))
    return check_own(
        OwnKernel(op, fn, declared, inferred, is_inferred=inferred is not None),
        dtypes=dtypes,
        where=where,
        cases=cases,
        time=time,
        seed=seed,
        case_dir=case_dir,
        known_failures=known_failures,
        replay=replay,
    )


def check_own(
    subject: OwnKernel,
    *,
    cases: int | None,
    time: float | str | None,
    replay: File | None,
    known_failures: File | None = None,
    **keywords: Any,
) -> CheckResult:
    plan = _plan_for(subject, **keywords)
    plan.title = subject.title
    if replay is not None:
        return _replay_own(subject, plan, replay)
    _set_budget(plan, cases, time, known_failures)
    return CheckResult(_run(subject, lambda native: native.verify(plan)), subject)


def verify(
    op: str | Operator,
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
    findings; or a built-in kernel, such as "cpu". For an `Operator` this is the run of `check`.

    `dtypes` and `where` narrow the cases, and `input` takes their pattern from a file. The run ends
    after `cases` or `time`. With `shapes`, only that many shapes are used.

    `framework`, `device`, `arithmetic`, `habits`, `deterministic`, `tile_sizes`, `patience` and
    `name` describe a function, here and in `replay`, `audit` and `bench`.
    """
    subject = _subject(op, kernel, declared)
    plan = _plan_for(subject, dtypes=dtypes, where=where, seed=seed, jobs=jobs, case_dir=case_dir)
    _set_budget(plan, cases, time, known_failures)
    plan.input = _plan.path(input)
    if isinstance(subject, OwnKernel):
        if shapes is not None:
            raise ValueError("shapes is for a built-in operator; fix sizes with `where`")
        return CheckResult(_run(subject, lambda native: native.verify(plan)), subject)
    uses_triton = subject.framework.on_gpu and "triton" in sys.modules
    is_compiled = uses_triton or subject.framework.name == "jax"
    usual_shapes = _SHAPES_IF_EACH_IS_COMPILED if is_compiled else 0
    plan.shapes = _plan.positive("shapes", shapes) or usual_shapes
    return Result(_run(subject, lambda native: native.verify(plan)), subject)


def replay(
    case: File,
    kernel: Callable[..., object] | str | None = None,
    *,
    operator: Operator | None = None,
    **declared: Unpack[Declarations],
) -> Result:
    """Judges a saved case again, by every check; with no `kernel`, on the one that it failed on.

    A case of your own operator needs that `operator`.
    """
    from backcheck import _native

    if operator is not None:
        own = OwnKernel(operator, kernel, declared)  # type: ignore[arg-type]
        return _replay_own(own, _plan_for(own), case)
    plan = _plan.make(usual_dtypes=[])
    plan.case_file = _plan.path(case)
    op, failed_on = _native.origin_of_case(plan.case_file)
    if kernel is None and failed_on not in _native.find_operator(op).kernels:
        raise ValueError(f"{plan.case_file} names no built-in kernel: pass the function or a name")
    subject = Kernel(op, failed_on if kernel is None else kernel, declared)
    return Result(_run(subject, lambda native: native.replay(plan)), subject)


def audit(
    op: str | Operator,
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
    subject = _subject(op, kernel, declared)
    plan = _plan_for(
        subject,
        dtypes=dtypes,
        usual_dtypes=_plan.FLOAT_DTYPES if case is None else [],
        where=where,
        seed=seed,
        jobs=jobs,
        case_dir=case_dir,
    )
    plan.cases = _plan.positive("cases", cases)
    plan.longest_sum = _plan.positive("longest_sum", longest_sum)
    plan.case_file = _plan.path(case)
    return Result(_run(subject, lambda native: native.audit(plan)), subject)


def bench(
    op: str | Operator,
    kernel: Callable[..., object] | str,
    *,
    dtypes: Any = None,
    where: Where | None = None,
    workloads: str = ".",
    input: File | None = None,
    repeats: int = 20,
    peers: bool = True,
    **declared: Unpack[Declarations],
) -> Result:
    """Times a kernel beside the built-in ones and the peers, on workloads that match a regex.

    The kernel runs in this process, and a wrong result gets no time. That of an `Operator` is timed
    forward and backward at the sizes of `where`, beside the reference, eager and compiled.
    """
    from backcheck import _native

    subject = _subject(op, kernel, declared)
    plan = _plan_for(subject, dtypes=dtypes, where=where, usual_dtypes=[])
    plan.workloads = workloads
    plan.input = _plan.path(input)
    plan.repeats = _plan.positive("repeats", repeats)
    plan.peers_python = sys.executable if peers else ""

    def on_timing(is_timed: bool) -> None:
        if isinstance(subject, Kernel) and subject.function:
            subject.function.repeats_are_timed = is_timed

    if isinstance(subject, OwnKernel):
        return Result(_run(subject, lambda native: native.bench(plan, on_timing)), subject)
    return Result(_native.Subject(subject).bench(plan, on_timing), subject)


def _subject(op: str | Operator, kernel: Named, declared: Declarations) -> Kernel | OwnKernel:
    return (
        OwnKernel(op, kernel, declared)
        if isinstance(op, Operator)
        else Kernel(op, kernel, declared)
    )


def _plan_for(kernel: Kernel | OwnKernel, **keywords: Any) -> Plan:
    if isinstance(kernel, OwnKernel):
        keywords |= {"dtypes": _plan.float_dtypes(keywords.get("dtypes")), "usual_dtypes": []}
        return _plan.make(**keywords)
    is_built_in = kernel.function is None
    plan = _plan.make(has_bfloat16=is_built_in or kernel.framework.has_own_bfloat16, **keywords)
    if kernel.worker_command and not kernel.on_gpu and not plan.jobs:
        plan.jobs = min(_plan.cores(), _MOST_WORKERS)
    return plan


def _set_budget(
    plan: Plan, cases: int | None, time: float | str | None, known_failures: File | None
) -> None:
    if cases is None and time is None:
        cases, time = _session.defaults.get("cases"), _session.defaults.get("time")
    plan.cases = _plan.positive("cases", cases)
    plan.seconds = 0 if time is None else _plan.seconds("time", time)
    plan.known_failures = _plan.path(known_failures)
    plan.shrink_seconds, plan.most_findings = _SHRINK_SECONDS, _MOST_FINDINGS


def _replay_own(kernel: OwnKernel, plan: Plan, case: File) -> CheckResult:
    from backcheck import _native

    plan.case_file = _plan.path(case)
    os.stat(plan.case_file)
    try:
        _native.read_own_case(plan.case_file, kernel.signature)
    except ValueError as error:
        cause = str(error).removeprefix(f"{plan.case_file}: ").removeprefix("replay: ")
        raise ValueError(f"replay: {case} is no case of this signature: {cause}") from None
    return CheckResult(_run(kernel, lambda native: native.replay(plan)), kernel)


def _run(kernel: Kernel | OwnKernel, command: Callable[[Subject], Report]) -> Report:
    from backcheck import _native

    native = _native.Subject(kernel)
    if isinstance(kernel, OwnKernel) and not kernel.worker_command:
        return command(native)  # on this thread alone
    return kernel.handover.serve(lambda: command(native), native.stop)
