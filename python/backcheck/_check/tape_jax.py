"""Records the primitives of a JAX function, by interpreting its jaxpr."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from backcheck._calls.calling import Tensors
from backcheck._calls.formats import Arrays, Values
from backcheck._check.randomness import UnknownDraws
from backcheck._check.recurrence import Degrees
from backcheck._check.simulation import Cell, Kind, Tape

_KINDS = {
    Kind.EXACT: """
        abs broadcast_in_dim ceil clamp concatenate convert_element_type copy cummax cummin
        dynamic_slice dynamic_update_slice floor gather iota max min neg pad reduce_max reduce_min
        reduce_window_max reduce_window_min reshape rev round scatter scatter-max scatter-min
        select_n sign slice sort split squeeze stack stop_gradient top_k transpose unstack""",
    Kind.POINTWISE: "add add_any div exp exp2 integer_pow mul pow rsqrt sqrt square sub",
    Kind.APPROXIMATED: "cos erf erfc expm1 log log1p logistic sin tanh",
    Kind.NORMWISE: "cholesky eigh fft lu qr svd triangular_solve",
    Kind.PRODUCT: "conv_general_dilated dot_general",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint")


def _broadcast(params: Any, array: Values, *_: Values) -> Values:
    sizes = dict(zip(params["broadcast_dimensions"], array.shape, strict=True))
    shape = params["shape"]
    return np.broadcast_to(array.reshape([sizes.get(i, 1) for i in range(len(shape))]), shape)


# JAX would compile each of these anew for each shape.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "add": lambda _, a, b: a + b,
    "add_any": lambda _, a, b: a + b,
    "broadcast_in_dim": _broadcast,
    "convert_element_type": lambda _, a: a,
    "div": lambda _, a, b: a / b,
    "eq": lambda _, a, b: a == b,
    "exp": lambda _, a: np.exp(a),
    "integer_pow": lambda params, a: a ** params["y"],
    "log": lambda _, a: np.log(a),
    "max": lambda _, a, b: np.maximum(a, b),
    "mul": lambda _, a, b: a * b,
    "neg": lambda _, a: -a,
    "reduce_max": lambda params, a: a.max(params["axes"], initial=-np.inf),
    "reduce_sum": lambda params, a: a.sum(params["axes"]),
    "reshape": lambda params, a: a.transpose(params["dimensions"] or range(a.ndim)).reshape(
        params["new_sizes"]
    ),
    "rsqrt": lambda _, a: 1 / np.sqrt(a),
    "select_n": lambda _, which, *cases: np.choose(which, cases),
    "sqrt": lambda _, a: np.sqrt(a),
    "square": lambda _, a: a * a,
    "stop_gradient": lambda _, a: a,
    "sub": lambda _, a, b: a - b,
    "transpose": lambda params, a: a.transpose(params["permutation"]),
}


def _cells(arrays: Sequence[Values]) -> list[Cell]:
    return [Cell(array, id(array)) for array in arrays if array.dtype.kind == "f"]


def _apply(tape: Tape | None, equation: Any, operands: list[Values]) -> list[Values]:
    def compute(arrays: Sequence[Values]) -> Sequence[Any]:
        in_numpy = _IN_NUMPY.get(equation.primitive.name)
        if in_numpy and all(array.dtype.kind in "fb" for array in arrays):
            return [np.asarray(in_numpy(equation.params, *arrays), equation.outvars[0].aval.dtype)]
        results = equation.primitive.bind(*arrays, **equation.params)
        return list(results) if equation.primitive.multiple_results else [results]

    def run(floats: Sequence[Values] | None) -> None:
        swaps = iter(floats or ())
        now = [next(swaps, array) if array.dtype.kind == "f" else array for array in operands]
        for output, value in zip(outputs, compute(now), strict=True):
            output[...] = value

    outputs = [np.array(value) for value in compute(operands)]
    if tape:
        name = equation.primitive.name
        tape.add(_KIND_OF.get(name, Kind.SUM), run, _cells(operands), _cells(outputs), name)
    return outputs


def _count_steps(tape: Degrees, scan: Any, operands: list[Values]) -> None:
    """A scan is one operation, which would hide how often its inputs are factors."""
    constants, carried = scan.params["num_consts"], scan.params["num_carry"]
    state, sequences = operands[constants : constants + carried], operands[constants + carried :]
    for step in range(scan.params["length"]):
        given = [np.array(sequence[step]) for sequence in sequences]
        for sequence, item in zip(sequences, given, strict=True):
            tape.add(Kind.EXACT, lambda _: None, _cells([sequence]), _cells([item]))
        arguments = [*operands[:constants], *state, *given]
        state = _interpret(tape, scan.params["jaxpr"], arguments)[:carried]


def _interpret(tape: Tape | None, closed: Any, arguments: Sequence[Values]) -> list[Values]:
    jaxpr = getattr(closed, "jaxpr", closed)
    # A key draws other numbers in float64 than in the kernel's type.
    has_key = any(str(v.aval.dtype).startswith("key") for v in (*jaxpr.constvars, *jaxpr.invars))
    if has_key or any(equation.primitive.name.startswith("random_") for equation in jaxpr.eqns):
        raise UnknownDraws
    constants = [np.array(constant) for constant in getattr(closed, "consts", ())]
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*constants, *arguments), strict=True))

    def read(atoms: Sequence[Any]) -> list[Values]:
        return [np.array(a.val, a.aval.dtype) if hasattr(a, "val") else known[a] for a in atoms]

    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan" and isinstance(tape, Degrees):
            _count_steps(tape, equation, read(equation.invars))
        if equation.primitive.name in _CALLS:
            inner = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
            results = _interpret(tape, inner, read(equation.invars))
        else:
            results = _apply(tape, equation, read(equation.invars))
        known.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


simulating = contextlib.nullcontext


def record(
    tape: Tape | None,
    evaluate: Callable[[Tensors], Tensors],
    inputs: Tensors,
    narrow: Sequence[str],
) -> Arrays:
    """Returns the results, as the arrays into which the tape writes."""
    floats = {key: np.array(v) for key, v in inputs.items() if np.dtype(v.dtype).kind == "f"}
    if tape:
        for key in narrow:
            tape.add_input(id(floats[key]))
    names: list[str] = []

    def flat(*values: Any) -> list[Any]:
        results = evaluate(inputs | dict(zip(floats, values, strict=True)))
        names[:] = results
        return list(results.values())

    results = _interpret(tape, jax.make_jaxpr(flat)(*floats.values()), list(floats.values()))
    return dict(zip(names, results, strict=True))
