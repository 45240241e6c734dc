"""Answers the harness about one kernel and its reference. harness/host.hpp has the questions."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from backcheck import _frameworks
from backcheck._calls import modules
from backcheck._calls.calling import Function, likely_frameworks
from backcheck._calls.case import (
    BUSY_STREAM,
    CAPTURE,
    FORWARD_MODE,
    GUARDED,
    INFERENCE,
    ONE_COTANGENT,
    SECOND_ORDER,
    Case,
    Copies,
    gradient_name,
    put,
)
from backcheck._calls.declarations import Arithmetic, Habits, overwritten
from backcheck._calls.finding import Finding
from backcheck._calls.float_mode import in_float_mode
from backcheck._calls.formats import FLOAT8, FORMATS
from backcheck._calls.signature import Signature
from backcheck._check.copies import COPIED_ROWS, NotIndependent, copies_of
from backcheck._check.judge import MOST_SIMULATIONS, QUICK_SIMULATIONS, count_strong
from backcheck._check.oracle import TAPED, WITH_A_COST, WITH_AUTOGRAD
from backcheck._check.randomness import UnknownDraws
from backcheck._check.recurrence import gates_of
from backcheck._check.simulation import OutOfMemoryError, TooLarge
from backcheck._errors import Unsupported, encodable
from backcheck._host import autotuning, crowding, layouts
from backcheck._host.detection import device_oracle_for, kernel_framework, oracle_for
from backcheck._host.examiner import NO_LIMIT, Examiner, NoReference
from backcheck._host.inference import Example
from backcheck._host.kernel import RUINED, is_out_of_memory
from backcheck._host.measuring import measure
from backcheck._host.timing import Stopwatch

if TYPE_CHECKING:
    from backcheck._native import Message

USUAL_ARITHMETIC = "rounded_intermediates"

Fields = dict[str, Any]

_TRAINING_ELEMENTS = range(2**24, 2**31)  # of the inputs


@dataclass(frozen=True)
class Declared:
    """docs/new-operators.md has the meanings."""

    framework: str | None = None
    device: str | None = None
    dtypes: Sequence[str] = ()  # the only ones that the kernel takes
    arithmetic: str = USUAL_ARITHMETIC
    habits: str = ""
    deterministic: bool = False
    overwrites: str | Sequence[str] = ()
    order: int = 1
    large: bool | None = None


def _form_of(case: Case) -> str:
    return repr((case.scalars, case.probe, list(case.arrays)))


def _always_compiled() -> AbstractContextManager[object]:
    """Past 8 shapes, `torch.compile` would run the function eagerly, and that would be judged."""
    dynamo = sys.modules.get("torch._dynamo")
    limits = dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), 2**20)
    return dynamo.config.patch(limits) if dynamo else nullcontext()


class Host:
    _examiner: Examiner

    def __init__(
        self,
        kernel: Callable[..., Any],
        reference: Callable[..., Any],
        signature: str,
        declared: Declared,
        example: Example | None = None,
        notes: Sequence[str] = (),
        in_use: Sequence[str] = (),
    ) -> None:
        """`in_use` has the caller's frameworks, which a worker imports only if it must."""
        self._in_use = in_use
        self._example_given, self._notes = example, notes
        self._autotuners = autotuning.Autotuners()
        self._patience = crowding.Patience()
        self._kernel, self._reference, self._declared = kernel, reference, declared
        self._habits = Habits.declared(declared.habits)
        self._arithmetic = {t: str(Arithmetic.declared(declared.arithmetic, t)) for t in FORMATS}
        if declared.order not in (0, 1, 2):
            raise ValueError(f"order: expected 0, 1 or 2, got {declared.order!r}")
        self.signature = Signature(signature)
        self._unjudged = modules.add_parameters(self.signature, kernel, reference)
        if declared.order == 0:
            self._unjudged = []
            self.signature.tensors[:] = (
                replace(t, has_gradient=False) for t in self.signature.tensors
            )
        with in_float_mode() as self._callers_mode:
            self._trials: list[Case] = []
        self._doublings: list[Case] = []
        self._stopwatch: Stopwatch | None = None
        self._copies: dict[str, Copies] = {}  # as ordinary values have shown them
        self.framework = declared.framework or likely_frameworks(kernel)[0]  # until it is tried

    def answer(self, message: Message) -> Message:
        query = json.loads(message.json)
        fields = self._attempt(query, message)
        if fields is None and hasattr(self, "_examiner"):
            device = self._examiner.kernel.framework.device
            self._patience.wait_for_room(device)
            fields = self._attempt(query, message) or {
                "outcome": "too large",
                "is_crowded": crowding.is_crowded(device),
            }
        message.json = encodable(json.dumps(fields or {"outcome": "too large"}, ensure_ascii=False))
        return message

    def _attempt(self, query: Fields, message: Message) -> Fields | None:
        """None if the memory ran out."""
        # The judge works with NaN and infinity on purpose.
        with np.errstate(all="ignore"), in_float_mode(), _always_compiled():
            try:
                fields: Fields = getattr(self, f"_{query['action']}")(query, message)
                return {"outcome": "held"} | fields
            except Finding as finding:
                return self._fields_of(finding)
            except Unsupported as refusal:
                return {"outcome": "declined", "message": str(refusal) or "no reason given"}
            except (NoReference, NotIndependent) as error:
                return {"outcome": "refused", "message": str(error)}
            except UnknownDraws:
                return {"outcome": "unknown draws"}
            except (TooLarge, RuntimeError) as error:
                if is_out_of_memory(error):
                    return None
                if isinstance(error, TooLarge):
                    return {"outcome": "too large"}
                raise

    def _fields_of(self, finding: Finding) -> Fields:
        return {
            "outcome": "finding",
            "check": finding.check,
            "message": finding.message,
            "subject": finding.subject,
            "excess": min(NO_LIMIT, finding.excess),
            "is_refusal": finding.is_refusal,
            "is_ruined": finding.check == RUINED,
        }

    def _describe(self, _: Fields, message: Message) -> Fields:
        for key, (_ours, theirs) in self.signature.parameters.items():
            put(message, key, theirs.detach().double().numpy(force=True))
        return {"names": [t.name for t in self.signature.tensors if not t.has_gradient]}

    def _trial(self, _: Fields, message: Message) -> Fields:
        self._trials.append(Case.of(message, self.signature))
        return {}

    def _doubling(self, _: Fields, message: Message) -> Fields:
        self._doublings.append(Case.of(message, self.signature))
        return {}

    def _open(self, query: Fields, _: Message) -> Fields:
        declared, signature = self._declared, self.signature
        trial = self._trials[0] if query["who"] else None
        target = _frameworks.load(
            declared.framework
            or kernel_framework(self._kernel, signature, trial, declared.device, self._in_use),
            declared.device,
        )
        self.framework = target.name
        if obstacle := target.why_unavailable():
            return {"profile": {"obstacle": obstacle}}
        if reason := target.why_ruined():
            raise RuntimeError(f"{target.device} is unusable; start a new process: {reason}")
        names = likely_frameworks(self._reference, self._in_use)
        names.sort(key=lambda name: name != target.name or name == "numpy")
        names = [query["oracle"]] if query["oracle"] else names
        oracle = oracle_for(self._reference, signature, self._trials, names)
        modules.vary_statistics(signature)
        if is_taped := oracle.framework.name in TAPED:
            signature.gates = gates_of(oracle, self._doublings)
        both_are_taped = {target.name, oracle.framework.name} <= set(TAPED)
        if declared.order == 2 and not both_are_taped:
            raise ValueError("order: 2 needs a function and a reference in PyTorch or JAX")
        writable = overwritten(
            declared.overwrites, (t.key for t in signature.tensors), oracle.outputs
        )
        kernel = Function(self._kernel, signature, target, self._callers_mode, is_kernel=True)
        takes_copies = target.name == oracle.framework.name == "torch"
        is_large = target.on_gpu if declared.large is None else declared.large
        is_large = query["is_large"] or (is_large and not query["is_sanitized"])
        device_oracle, why_not = None, ""
        if takes_copies and is_large:
            device_oracle, why_not = device_oracle_for(oracle, target, self._trials)
        self._examiner = Examiner(
            kernel,
            oracle,
            device_oracle,
            declared.arithmetic,
            declared.deterministic,
            writable,
            small_case=None if query["is_narrowed"] else next(iter(self._doublings), None),
        )

        rank = max((len(tensor.axes) for tensor in signature.tensors), default=0)
        views, not_run = layouts.views_for(target.name, self._habits, rank)
        # A sanitizer sees more than guards do, and without PyTorch's cache nothing can be captured.
        probes = [GUARDED, *[BUSY_STREAM, CAPTURE] * target.on_gpu]
        if target.name != "torch" or query["is_sanitized"]:
            probes = []
        if self._habits.no_capture and CAPTURE in probes:
            probes.remove(CAPTURE)
            not_run.append(f"{CAPTURE}, since it declares no_capture")
        if target.name in WITH_AUTOGRAD:
            probes += [INFERENCE, *[ONE_COTANGENT] * (len(oracle.differentiable) > 1)]
        not_run += ["other values of the modules' buffers"] * bool(signature.buffers)
        not_run += ["one module called twice, since the reference remembers"] * signature.remembers
        if keys := ", ".join(sorted(signature.updated_by_backward)):
            not_run.append(f"a comparison of what the backward writes to {keys}")
        usual = ["float32", *["bfloat16", "float16"] * (target.name in TAPED)]
        if self._example_given:
            usual = list(dict.fromkeys([*usual, self._example_given.dtype]))
        estimate = (
            "from the reference's own rounding and conditioning"
            if is_taped
            else "from conditioning alone; a reference in PyTorch or JAX gives a closer one"
        )
        unjudged = (
            f"the gradients of {', '.join(self._unjudged)} were not judged; give two modules "
            "alike, or functions that take the parameters as arguments"
        )
        unmatched = (
            f"the reference updates {', '.join(sorted(signature.unmatched))}, and fn has no such "
            "buffer; give it one of that name and shape, or of equal values"
        )
        not_run += ["training sizes, which need both functions in PyTorch"] * (
            is_large and not takes_copies
        )
        remarks = [*self._notes, f"allowance: an estimate, {estimate}"]
        if gates := ", ".join(sorted(signature.gates)):
            remarks.append(f"the reference is a recurrence, gated by {gates}; any scan may pass")
        remarks += ["only the forward was judged, and no gradient"] * (declared.order == 0)
        remarks += [f"the reference ran on the CPU alone, since {why_not}"] * bool(why_not)
        example = self._example_given
        return {
            "profile": {
                "oracle": oracle.framework.name,
                "takes_copies": takes_copies,
                "at_training_sizes": takes_copies and is_large,
                "past_2_31": takes_copies and is_large and (target.on_gpu or query["is_large"]),
                "probes": probes,
                "has_autotuners": autotuning.is_in_use(),
                "example_dtype": example.dtype if example else "",
                "example_sizes": example.sizes if example else {},
                "place": f"in {target.name} on {target.device}",
                "dtypes": list(declared.dtypes) or usual,
                "layouts": views,
                "derivatives": [SECOND_ORDER] * (declared.order == 2)
                + [FORWARD_MODE] * (both_are_taped and declared.order > 0),
                "arithmetic": self._arithmetic,
                "is_taped": is_taped,
                "has_cost": oracle.framework.name in WITH_A_COST,
                "has_autograd": oracle.framework.name in WITH_AUTOGRAD,
                "not_run": not_run,
                "remarks": remarks,
                "shortfalls": [unjudged] * bool(self._unjudged)
                + [unmatched] * bool(signature.unmatched),
            }
        }

    def _case(self, message: Message) -> Case:
        if (dtypes := self._declared.dtypes) and message.dtype not in dtypes:
            raise Unsupported(f"it takes only {', '.join(dtypes)}")
        return self._with_copies(message)

    def _with_copies(self, message: Message) -> Case:
        case = Case.of(message, self.signature)
        if not (asked := message.copies):
            return case
        if self.framework != "torch":
            raise Unsupported("copied rows need a kernel in PyTorch")
        from backcheck._host.copies_torch import require_memory

        count, size = asked
        copied = (t.key for t in self.signature.tensors if size in t.axes and t.key in case.arrays)
        elements = count * sum(case.arrays[key].size for key in copied)
        require_memory(self._examiner.kernel.framework.device, elements, case.dtype)
        if known := self._copies.get(_form_of(case)):
            unwanted = {gradient_name(key) for key in case.arrays if key not in case.wanted}
            case.copies = replace(known, sums=known.sums - unwanted)
            return case
        try:
            case.copies = copies_of(self._examiner.oracle_of(case), case, count, size)
        except Exception as error:  # it may refuse twice the rows
            if is_out_of_memory(error):
                raise OutOfMemoryError from None
            raise NotIndependent from error
        return case

    def _independent(self, _: Fields, message: Message) -> Fields:
        if (case := self._with_copies(message)).copies:
            self._copies[_form_of(case)] = case.copies
        return {}

    def _configurations(self, *_: object) -> Fields:
        return {"names": list(self._autotuners.labels)}

    def _example(self, _: Fields, message: Message) -> Fields:
        """A case of copies gets its leading rows."""
        case = Case.of(message, self.signature)
        for name, values in (self._example_given.arrays if self._example_given else {}).items():
            held = {"bool": "int32", "int8": "int32"} | dict.fromkeys(FLOAT8, "float32")
            leading = np.asarray(values[tuple(map(slice, case.arrays[name].shape))])
            put(message, name, leading, held.get(dtype := case.dtype_of(name), dtype))
        return {}

    def _examine(self, query: Fields, message: Message) -> Fields:
        case = self._case(message)
        elements = sum(values.size for values in case.arrays.values())
        elements *= case.copies.count if case.copies else 1
        with self._autotuners.watching(case.probe, elements in _TRAINING_ELEMENTS):
            held = self._examiner.examine(
                case,
                most_simulations=QUICK_SIMULATIONS if query["is_quick"] else MOST_SIMULATIONS,
                most_cost=query["most_cost"],
                known={tuple(known) for known in query["known"] or ()},
                only=query["only"],
            )
        probe = COPIED_ROWS if case.copies else held.probe
        if probe and probe.startswith(autotuning.CONFIGURATION):
            probe = autotuning.CONFIGURATION if self._autotuners.has_forced else None
        gradients = set(map(gradient_name, case.wanted)) if case.cotangents else set()
        exact, outputs = count_strong(case, held.answers, held.expectation)
        return {
            "seconds": held.kernel_seconds,
            "probe": probe,
            "is_random": bool(held.expectation.draws),
            "exact": exact,
            "outputs": outputs,
            "names": sorted(gradients - held.answers.keys()),
        }

    def _cost(self, query: Fields, message: Message) -> Fields:
        case = Case.of(message, self.signature)
        if (oracle := self._examiner.oracle).framework.name not in TAPED and query["who"]:
            try:
                return {"cost": oracle.untaped_cost(case)}
            except Exception as error:
                raise NoReference(error) from error
        return {"cost": self._examiner.expect(case, query["most_cost"]).cost}

    def _slopes(self, _: Fields, message: Message) -> Fields:
        names = self._examiner.gradients_off_the_slope(Case.of(message, self.signature))
        return {"outcome": "refused"} if names is None else {"names": names}

    def _measure(self, query: Fields, message: Message) -> Fields:
        names, finding = measure(
            self._examiner, self._case(message), query["who"], query["most_cost"], query["is_quick"]
        )
        return {"names": names} | (self._fields_of(finding) if finding else {})

    def _load(self, _: Fields, message: Message) -> Fields:
        self._stopwatch = Stopwatch(self._examiner, self._case(message))
        return {}

    def _unload(self, *_: object) -> Fields:
        self._stopwatch = None
        return {}

    def _time(self, query: Fields, _: Message) -> Fields:
        if self._stopwatch is None:
            return {"outcome": "no case"}
        seconds, peak_bytes = self._stopwatch.sample(query["who"], query["pass"])
        return {"seconds": seconds, "peak_bytes": peak_bytes}
