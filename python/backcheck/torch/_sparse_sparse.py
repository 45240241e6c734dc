from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backcheck._sparse import Sparse
from backcheck.torch import _autocast
from backcheck.torch._call import Memory, Plan, device_of, native_call, run
from backcheck.torch._operator import (
    Gradients,
    Operator,
    allocate_gradients,
    define,
    differentiate,
    named,
)
from backcheck.torch._patterns import Pattern, parts, schema
from backcheck.torch._second_derivatives import refused


def _arguments(
    names: Sequence[str], values: Sequence[Tensor], patterns: Sequence[Any]
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    tensors: dict[str, Tensor] = {}
    attributes: dict[str, Any] = {}
    for i, name in enumerate(names):
        pattern = Pattern(*patterns[3 * i : 3 * i + 3])
        tensors |= {f"{name}.values": values[i], **pattern.tensors(name)}
        attributes |= pattern.attributes(name)
    return tensors, attributes


def _allocate(entries: int, values: Tensor, x: Pattern) -> tuple[Tensor, Tensor, Tensor]:
    """Values, row offsets (empty for COO) and indices."""
    if x.row_offsets is None:
        row_offsets, indices = (
            x.indices.new_empty([0]),
            x.indices.new_empty([len(x.shape), entries]),
        )
    else:
        row_offsets, indices = (
            x.indices.new_empty(x.row_offsets.shape),
            x.indices.new_empty([entries]),
        )
    return values.new_empty([entries]), row_offsets, indices


def _out_pattern(x: Pattern, y: Pattern, row_offsets: Tensor, indices: Tensor) -> Pattern:
    shape = [*x.shape[:-1], *y.shape[-1:]]
    return Pattern(None if x.row_offsets is None else row_offsets, indices, shape)


def _define(op: str) -> Operator:
    def multiply(x_values: Tensor, y_values: Tensor, *patterns: Any) -> tuple[Tensor, ...]:
        x, y = Pattern(*patterns[:3]), Pattern(*patterns[3:])
        inputs, attributes = _arguments(("x", "y"), (x_values, y_values), patterns)
        storage, scratch = Memory(device_of(inputs)), Memory(device_of(inputs))
        with native_call(inputs, attributes) as call:
            plan = Plan(call.plan_product(op, storage, scratch), storage)
        values, *out = _allocate(plan.kept.entries, x_values, x)
        outputs = {"out.values": values, **_out_pattern(x, y, *out).tensors("out")}
        run(op, inputs, attributes, outputs, plan)
        return values, *out

    def fake(x_values: Tensor, y_values: Tensor, *patterns: Any) -> tuple[Tensor, ...]:
        entries = torch.library.get_ctx().new_dynamic_size()
        return _allocate(entries, x_values, Pattern(*patterns[:3]))

    def fill_gradients(outputs: Gradients, *arguments: Any) -> None:
        inputs, attributes = _arguments(("x", "y", "out_grad"), arguments[:3], arguments[3:-1])
        wanted = named("x_grad.values y_grad.values", arguments[-1], outputs)
        run(f"{op}_grad", inputs, attributes | {"pattern": "operand"}, wanted)

    operands, patterns = "Tensor x_values, Tensor y_values", f"{schema('x')}, {schema('y')}"
    forward = Operator(op, f"({operands}, {patterns}) -> (Tensor, Tensor, Tensor)", multiply, fake)
    backward = define(
        f"{op}_grad",
        f"({operands}, Tensor out_grad_values, {patterns}, {schema('out_grad')}, bool[] wanted)"
        " -> (Tensor, Tensor)",
        lambda *arguments: allocate_gradients(arguments[:2], wanted=arguments[-1]),
        fill_gradients,
    )

    def first(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Any:
        x, y = Pattern(*arguments[2:5]), Pattern(*arguments[5:8])
        out = _out_pattern(x, y, *arguments[8:])
        return backward(*arguments[:2], cotangents[0], *x, *y, *out, list(needed[:2]))

    differentiate(forward, first, results=lambda output, *_: output[1:])
    differentiate(backward, refused(op))
    return forward


_FORWARDS = {form: _define(f"matmul_{form}_{form}") for form in ("csr", "coo")}


def _multiply(x: Sparse | Tensor, y: Sparse | Tensor, form: str) -> Sparse:
    (x_values, x_pattern), (y_values, y_pattern) = parts("x", x, form), parts("y", y, form)
    values, *out = _FORWARDS[form](
        *_autocast.in_float32(x_values, y_values), *x_pattern, *y_pattern
    )
    return _out_pattern(x_pattern, y_pattern, *out).holding(values)


def matmul_csr_csr(x: Sparse | Tensor, y: Sparse | Tensor) -> Sparse:
    """CSR `x` times CSR `y`. It checks the indices, and waits for the stream to size its result."""
    return _multiply(x, y, "csr")


def matmul_coo_coo(x: Sparse | Tensor, y: Sparse | Tensor) -> Sparse:
    """COO `x` times COO `y`. It checks the indices, and waits for the stream to size its result."""
    return _multiply(x, y, "coo")
