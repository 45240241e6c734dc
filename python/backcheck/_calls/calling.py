"""Calls a user's function with a case's arguments, and takes its gradients."""

import functools
import inspect
import sys
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from backcheck._calls import backward, derivatives, modules
from backcheck._calls.case import FORWARD_MODE, SECOND_BACKWARD, Case, gradient_name
from backcheck._calls.float_mode import in_float_mode
from backcheck._calls.formats import FLOAT8, FORMATS
from backcheck._calls.module_rules import ModuleRules
from backcheck._calls.signature import Signature
from backcheck._errors import WrongResult
from backcheck._frameworks import Array, Framework
from backcheck._sparse import Sparse

if TYPE_CHECKING:
    from backcheck._native import FloatMode

Tensors: TypeAlias = dict[str, Array]
# From cotangents by output to gradients by input. A gradient is None where nothing depends on it.
Pullback: TypeAlias = Callable[[Tensors], Tensors]

_FRAMEWORKS = ("torch", "jax", "paddle", "cupy", "numpy")


def name_of(function: object) -> str:
    function = function.func if isinstance(function, functools.partial) else function
    if getattr(function, "__name__", None) == "apply":
        function = getattr(function, "__self__", function)
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def likely_frameworks(function: Any, elsewhere: Container[str] = ()) -> list[str]:
    """The frameworks in use, here or `elsewhere`: first those that its own code names."""
    function = inspect.unwrap(getattr(function, "func", function))
    mentioned = [function, getattr(function, "__self__", None)]
    if inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        mentioned += [*variables.globals.values(), *variables.nonlocals.values()]
    homes = {
        (item.__name__ if inspect.ismodule(item) else str(getattr(item, "__module__", "")))
        for item in mentioned
    }
    packages = {home.partition(".")[0] for home in homes}
    in_use = [name for name in _FRAMEWORKS if name in sys.modules or name in elsewhere]
    return sorted(in_use, key=lambda name: name == "numpy" or name not in packages)


def _keywords(function: Callable[..., Any], signature: Signature) -> set[str]:
    """Arguments go by name if the function has all their names; else only its attributes may."""
    if modules.module_of(function) is function:
        function = function.forward
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return set()
    kinds = {p.kind for p in parameters}
    named = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    arguments = set(signature.arguments)
    ordered = [p.name for p in parameters if p.kind <= p.VAR_POSITIONAL]
    takes_any = inspect.Parameter.VAR_KEYWORD in kinds and set(ordered) <= arguments
    if arguments <= named or takes_any:
        return arguments
    last = max(i for i, name in enumerate(signature.arguments) if name not in named)
    keywords = set(signature.arguments[last + 1 :])
    try:
        inspect.signature(function).bind(*range(last + 1), **dict.fromkeys(keywords))
    except TypeError as error:
        expected = ", ".join(signature.arguments)
        raise TypeError(f"{name_of(function)} cannot be called with {expected}: {error}") from None
    return keywords


@functools.cache
def _alias() -> Callable[[Array], Array]:
    methods = {
        "forward": staticmethod(lambda _, leaf: leaf.detach()),
        "backward": staticmethod(lambda _, gradient: gradient),
    }
    return type("Alias", (sys.modules["torch"].autograd.Function,), methods).apply  # type: ignore[attr-defined, no-any-return]


def _writable(leaf: Array) -> Array:
    """The same memory as the result of an earlier layer, since a leaf may not be changed."""
    return _alias()(leaf)


def _flattened(returned: Any) -> Iterator[Any]:
    """An LSTM nests its states, and attention gives None for weights that were not asked for."""
    if isinstance(returned, tuple | list):
        for item in returned:
            yield from _flattened(item)
    elif returned is not None:
        yield returned


@contextmanager
def _without_exit() -> Iterator[None]:
    """A status of 0 from the function would be the run's, and look like a pass."""
    try:
        yield
    except SystemExit as error:
        raise RuntimeError(f"it called sys.exit({error.code!r})") from None


@dataclass(frozen=True)
class Forward:
    outputs: Tensors
    pullback: Pullback | None  # None where there is no autograd
    dirty: set[str] = field(default_factory=set)  # inputs whose change autograd was told of
    module: modules.Bound | None = None
    parameters: Tensors = field(default_factory=dict)  # the leaves of that module's


class Function:
    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        framework: Framework,
        float_mode: "FloatMode | None" = None,
        is_kernel: bool = False,
    ) -> None:
        self._rules = ModuleRules(signature, is_kernel)
        self.function, self.signature, self.framework = function, signature, framework
        self._keywords = _keywords(function, signature)
        self._float_mode = float_mode
        self._dirty: set[str] = set()  # in any call, since one with fewer gradients shows less

    def is_float(self, array: Array) -> bool:
        return self.framework.dtype_of(array) in FORMATS

    def differentiable(self, outputs: Tensors) -> Tensors:
        """Those that have cotangents."""
        declared = self.signature.outputs
        constant = {
            o.name or list(outputs)[i] for i, o in enumerate(declared) if not o.has_gradient
        }
        return {n: y for n, y in outputs.items() if self.is_float(y) and n not in constant}

    def prepare(self, case: Case, tensors: Tensors) -> Callable[[], Any]:
        """The forward as training calls it, with nothing of ours left to do."""
        leaves = {key: self._leaf(tensors[key]) for key in case.wanted}
        if self.framework.name == "torch":
            leaves = {key: _writable(leaf) for key, leaf in leaves.items()}
        return self._bind(case, tensors | leaves)

    def run(
        self, case: Case, tensors: Tensors, wanted: tuple[str, ...], after: Forward | None = None
    ) -> Forward:
        """A module is as new, unless it comes `after` a call, whose parameters it then keeps."""
        in_its_mode = in_float_mode(self._float_mode)
        forward = _without_exit()(in_its_mode(self._run))(case, tensors, wanted, after)
        if after and after.module and forward.module:
            after.module.follow(forward.module)  # its backward may be still to come
        pullback = forward.pullback and _without_exit()(in_its_mode(forward.pullback))
        return replace(forward, pullback=pullback)

    def _run(
        self, case: Case, tensors: Tensors, wanted: tuple[str, ...], after: Forward | None
    ) -> Forward:
        if case.derivative == FORWARD_MODE:
            wanted = ()
        if wanted and self.framework.name == "jax":
            return self._run_jax(case, tensors, wanted)
        tracked = case.wanted if case.derivative else wanted
        leaves = {key: self._leaf(tensors[key]) for key in tracked}
        given = tensors | leaves
        is_torch = self.framework.name == "torch"
        if is_torch and not case.derivative:
            given |= {key: _writable(leaf) for key, leaf in leaves.items()}
        histories = {key: given[key].grad_fn for key in leaves if is_torch}
        call = None if case.derivative else self._bind(case, given)
        module = call.func if call and isinstance(call.func, modules.Bound) else None
        if module and after and after.module:
            module.follow(after.module)
            leaves |= after.parameters
        returned = call() if call else self._call(case, given)
        if isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1]):
            outputs = self._named(returned[0])
            return Forward(outputs, self._own_pullback(returned[1], outputs, case))
        outputs = returned if case.derivative else self._named(returned)
        if self.framework.name not in ("torch", "paddle"):
            return Forward(outputs, None)
        if module:
            self._rules.require_drawn_parameters(outputs)
            outputs |= self._rules.updates(module, case)
        self._dirty |= {
            key for key, history in histories.items() if given[key].grad_fn is not history
        }
        # With no gradient there is no history, but `mark_dirty` must return the tensor.
        dirty = self._dirty | {
            k for k in given.keys() - leaves if any(given[k] is y for y in outputs.values())
        }
        retains = case.probe == SECOND_BACKWARD
        pullback = functools.partial(self._autograd, outputs, leaves, retains)
        if module:
            pullback = functools.partial(self._rules.pull_back, module, case, pullback)
        parameters = {key: leaves[key] for key in leaves.keys() & self.signature.parameters}
        return Forward(outputs, pullback, dirty, module, parameters)

    def _call(self, case: Case, tensors: Tensors) -> Any:
        if not case.derivative:
            return self._bind(case, tensors)()

        def differentiable(inputs: Tensors) -> Tensors:
            if self.framework.name == "torch":  # it may work in place
                inputs = {key: x.clone() for key, x in inputs.items()}
            return self.differentiable(self._named(self._bind(case, tensors | inputs)()))

        derive = derivatives.tangents if case.derivative == FORWARD_MODE else derivatives.slopes
        return derive(self.framework, differentiable, {key: tensors[key] for key in case.wanted})

    def _bind(self, case: Case, tensors: Tensors) -> "functools.partial[Any]":
        arguments = {n: tensors.get(n, case.scalars.get(n)) for n in self.signature.arguments}
        arguments |= {name: tensors[other] for name, other in case.aliases.items()}
        for tensor in self.signature.tensors:
            if tensor.is_sparse and tensor.key in tensors:
                parts = ("values", "row_offsets", "col_indices", "indices")
                fields = {part: tensors.get(f"{tensor.name}.{part}") for part in parts}
                arguments[tensor.name] = Sparse(
                    shape=case.scalars[f"{tensor.name}.shape"], **fields
                )
        by_name = {name: arguments.pop(name) for name in self._keywords}
        function = self.function
        if self.signature.buffers is not None:
            function = modules.Bound(function, self.signature, tensors, case.dtype)
        return functools.partial(function, *arguments.values(), **by_name)

    def _named(self, returned: Any) -> Tensors:
        declared = [output.name for output in self.signature.outputs]
        if isinstance(returned, Mapping):
            outputs = {name: value for name, value in returned.items() if value is not None}
            if all(declared) and declared and set(declared) != set(outputs):
                raise WrongResult(f"it returned {', '.join(outputs)}, not {', '.join(declared)}")
        else:
            values = list(_flattened(returned)) or [returned]
            if declared and len(declared) != len(values):
                raise WrongResult(f"it returned {len(values)} outputs, not {len(declared)}")
            names = ["out"] if len(values) == 1 else [f"out{i}" for i in range(len(values))]
            names = [d or n for d, n in zip(declared or names, names, strict=True)]
            outputs = dict(zip(names, values, strict=True))
        for name, value in outputs.items():
            if not self.framework.owns(value):
                kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
                raise WrongResult(f"{name} is a {kind}; return an array of {self.framework.name}")
            if self.framework.name == "torch" and self.framework.dtype_of(value) in FLOAT8:
                outputs[name] = value.detach().float()
            if "complex" in self.framework.dtype_of(value):
                if self.framework.name != "torch":
                    raise WrongResult(f"{name} is complex; return its real and imaginary parts")
                outputs[name] = sys.modules["torch"].view_as_real(value.resolve_conj())
        return outputs

    def _zeros_like(self, array: Array) -> Array:
        return self.framework.from_numpy(np.zeros(array.shape), self.framework.dtype_of(array))

    def _leaf(self, tensor: Array) -> Array:
        if self.framework.name == "torch":
            return tensor.detach().requires_grad_()
        if self.framework.name == "paddle":
            tensor = tensor.detach()
            tensor.stop_gradient = False
        return tensor

    def _autograd(
        self, outputs: Tensors, leaves: Tensors, retains: bool, cotangents: Tensors
    ) -> Tensors:
        take = backward.in_torch if self.framework.name == "torch" else backward.in_paddle
        pairs = [(outputs[name], cotangent) for name, cotangent in cotangents.items()]
        return dict(zip(leaves, take(pairs, list(leaves.values()), retains), strict=True))

    def _run_jax(self, case: Case, tensors: Tensors, wanted: tuple[str, ...]) -> Forward:
        jax = sys.modules["jax"]
        order: list[str] = []  # JAX sorts the keys

        def floats_of(leaves: Tensors) -> tuple[Tensors, Tensors]:
            returned = self._call(case, tensors | leaves)
            outputs = returned if case.derivative else self._named(returned)
            order[:] = outputs
            return {name: v for name, v in outputs.items() if self.is_float(v)}, outputs

        floats, vjp, outputs = jax.vjp(floats_of, {k: tensors[k] for k in wanted}, has_aux=True)
        zeros = {name: jax.numpy.zeros_like(value) for name, value in floats.items()}
        return Forward(
            {name: outputs[name] for name in order}, lambda given: dict(vjp(zeros | given)[0])
        )

    def _own_pullback(self, own: Callable[..., Any], outputs: Tensors, case: Case) -> Pullback:
        keys = [t.key for t in self.signature.tensors if t.has_gradient]

        def pullback(cotangents: Tensors) -> Tensors:
            returned = own(
                *(
                    cotangents[name] if name in cotangents else self._zeros_like(output)
                    for name, output in self.differentiable(outputs).items()
                )
            )
            if isinstance(returned, Mapping):
                return {k: returned.get(gradient_name(k), returned.get(k)) for k in case.wanted}
            gradients = list(returned) if isinstance(returned, tuple | list) else [returned]
            if len(gradients) != len(keys):
                raise WrongResult(f"its backward must return the gradients of {', '.join(keys)}")
            return {k: g for k, g in zip(keys, gradients, strict=True) if k in case.wanted}

        return pullback
