"""Makes the parameters of two `torch.nn.Module`s inputs, and their buffers' updates outputs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from backcheck._calls.signature import Signature, Tensor

# Of each submodule: its attributes, parameters and buffers.
Contents = dict[Any, tuple[dict[str, Any], ...]]


def module_of(function: Any) -> Any:
    """The module that it is, or whose method it is; else None."""
    function = function.func if isinstance(function, partial) else function
    owner = getattr(function, "__self__", function)
    torch = sys.modules.get("torch")
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def _plain(name: str) -> str:
    return name.replace("_orig_mod.", "")


def _key_of(name: str) -> str:
    return "self_" + name.replace(".", "_")


def _parameters(function: Any) -> dict[str, Any]:
    module = module_of(function)
    return {_plain(n): p for n, p in module.named_parameters()} if module is not None else {}


def _is_drawn(tensor: Any) -> bool:
    """Quantized weights are constants."""
    return bool(tensor.is_floating_point()) and tensor.element_size() > 1


def _state_of(module: Any) -> dict[str, Any]:
    """What a checkpoint holds and no case draws. Any other buffer is part of the function."""
    saved = module.state_dict().keys()
    named = {n: p for n, p in module.named_parameters() if not _is_drawn(p)}
    return {_plain(n): t for n, t in (named | dict(module.named_buffers())).items() if n in saved}


def _match_state(signature: Signature, kernel: Any, reference: Any) -> None:
    ours, theirs = _state_of(kernel), _state_of(reference)
    named = [{_plain(name) for name, _ in m.named_buffers()} for m in (kernel, reference)]
    signature.buffers = (named[0] & named[1]) | (named[0] & ours.keys())
    spare = [tensor for name, tensor in ours.items() if name not in theirs]
    for name, tensor in theirs.items():
        alike = (t for t in ([ours[name]] if name in ours else spare) if _are_alike(t, tensor))
        # Only equal values show that two names mean one thing.
        twin = next((t for t in alike if name in ours or _same(t.cpu(), tensor.cpu())), None)
        spare = [t for t in spare if t is not twin]
        signature.state[_key_of(name)] = twin, tensor


def _are_alike(a: Any, b: Any) -> bool:
    kinds = {(t.shape, t.is_floating_point(), t.is_complex(), _is_drawn(t)) for t in (a, b)}
    return len(kinds) == 1


def add_parameters(signature: Signature, kernel: Any, reference: Any) -> list[str]:
    """Adds those that both have. Returns the names of those whose gradients cannot be judged."""
    every = _parameters(kernel), _parameters(reference)
    are_modules = module_of(kernel) is not None and module_of(reference) is not None
    unjudged = [
        name
        for name, p in (every[0] | every[1]).items()
        if p.requires_grad and not (are_modules and _is_drawn(p))
    ]
    if not are_modules:
        return unjudged
    ours, theirs = ({n: p for n, p in side.items() if _is_drawn(p)} for side in every)
    spare = (p for name, p in theirs.items() if name not in ours)
    twins = {name: theirs[name] if name in theirs else next(spare, None) for name in ours}
    if len(ours) != len(theirs) or any(
        p is None or p.shape != ours[n].shape for n, p in twins.items()
    ):
        shapes = [{name: list(p.shape) for name, p in side.items()} for side in (ours, theirs)]
        raise ValueError(
            "the modules' parameters must match, by name or in order: "
            f"fn has {shapes[0]}, and the reference {shapes[1]}"
        )
    _match_state(signature, module_of(kernel), module_of(reference))
    for name in theirs if theirs.keys() == ours.keys() else ours:
        twin: Any = twins[name]
        is_trained = ours[name].requires_grad, twin.requires_grad
        signature.parameters[_key_of(name)] = ours[name], twin
        signature.tensors.append(Tensor(_key_of(name), has_gradient=all(is_trained)))
        unjudged += [name] * (is_trained[0] != is_trained[1])
    return unjudged


def vary_statistics(signature: Signature) -> None:
    """A new module's are 0 and 1, at which a kernel that ignores them is right."""
    signature.varied = {
        key
        for key, (twin, tensor) in signature.state.items()
        if twin is not None and _is_drawn(tensor) and tensor.numel() > 1
        if key in signature.updated or key.endswith(("running_mean", "running_var"))
    }


def _contents_of(module: Any) -> Contents:
    return {
        m: (dict(vars(m)), dict(m._parameters.items()), dict(m._buffers.items()))
        for m in module.modules()
    }


def _install(contents: Contents) -> None:
    for module, (attributes, *tensors) in contents.items():
        module.__dict__.clear()
        module.__dict__.update(attributes)
        for slots, held in zip((module._parameters, module._buffers), tensors, strict=True):
            for name in dict(slots.items()).keys() - held:
                del slots[name]
            for name, tensor in held.items():
                slots[name] = tensor


def _containers_with(given: dict[int, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Copies of the lists and dicts in which a module also holds its tensors, with those given."""
    pytree = sys.modules["torch"].utils._pytree
    return {
        name: pytree.tree_map(lambda item: given.get(id(item), item), held)
        for name, held in attributes.items()
        if isinstance(held, list | tuple | dict)
        and held
        and name not in ("_parameters", "_buffers")
        if any(id(item) in given for item in pytree.tree_leaves(held))
    }


class Bound:
    """A module, with the case's tensors for its parameters and copies for its buffers."""

    def __init__(
        self, function: Any, signature: Signature, tensors: dict[str, Any], dtype: str
    ) -> None:
        torch = sys.modules["torch"]
        self._function, self._module = function, module_of(function)
        given = {id(p): tensors[key] for key, pair in signature.parameters.items() for p in pair}
        keys = {id(t): key for key, pair in signature.state.items() for t in pair}
        typed = (tensors[t.key] for t in signature.tensors if t.dtype is None and t.key in tensors)
        like = next(typed, next(iter(tensors.values())))
        self._before = {}
        for name, own in (*self._module.named_parameters(), *self._module.named_buffers()):
            if id(own) in given:
                continue
            key = keys.get(id(own))
            tensor = (signature.state[key][1] if key else own).detach().to(like.device)
            if key in signature.varied:
                steps = torch.arange(tensor.numel(), device=like.device) % 4 + 1
                tensor = tensor + steps.reshape(tensor.shape) / 8
            if not _is_drawn(own):
                tensor = tensor.to(own.dtype)
            elif key or _plain(name) in (signature.buffers or ()):
                tensor = tensor.to(getattr(torch, dtype)).to(like.dtype)  # as `module.to` would
            elif like.dtype == torch.float64:
                tensor = tensor.double()
            given[id(own)] = tensor.clone()
            if key:
                self._before[key] = tensor
        self._contents = _contents_of(self._module)
        self._places: dict[str, tuple[Any, str]] = {}  # of the state
        for module, (attributes, parameters, buffers) in self._contents.items():
            attributes |= _containers_with(given, attributes)
            self._places |= {
                keys[id(t)]: (module, n)
                for n, t in buffers.items()
                if t is not None and id(t) in keys
            }
            for slots in (parameters, buffers):
                slots |= {name: given[id(t)] for name, t in slots.items() if t is not None}
        self._new = self._memory()

    def _memory(self) -> dict[tuple[Any, str], tuple[Any, int]]:
        """Its attributes and the buffers outside its state, each with the count of its writes."""
        state, tensor = set(self._places.values()), sys.modules["torch"].Tensor
        return {
            (module, name): (x, x._version if isinstance(x, tensor) and not x.is_inference() else 0)
            for module, (attributes, _, buffers) in self._contents.items()
            for name, x in (attributes | buffers).items()
            if (module, name) not in state
        }

    def remembers(self) -> bool:
        now, new = self._memory(), self._new
        return now.keys() != new.keys() or any(
            x is not new[place][0] or writes != new[place][1] for place, (x, writes) in now.items()
        )

    def follow(self, earlier: "Bound") -> None:
        """Goes on with what that call left in the module, but for its state."""
        state = set(self._places.values())
        for module in self._contents.keys() & earlier._contents.keys():
            attributes, parameters, left = earlier._contents[module]
            own = {n: t for n, t in self._contents[module][2].items() if (module, n) in state}
            self._contents[module] = attributes, parameters, left | own

    @contextmanager
    def installed(self) -> Iterator[None]:
        """For the backward too, in which a checkpoint runs the forward again."""
        own = _contents_of(self._module)
        _install(self._contents)
        try:
            yield
        finally:
            self._contents = _contents_of(self._module)
            _install(own)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with self.installed():
            return self._function(*args, **kwargs)

    def state(self) -> dict[str, Any]:
        now = {key: self._contents[m][2].get(name) for key, (m, name) in self._places.items()}
        return {key: tensor.detach() for key, tensor in now.items() if tensor is not None}

    def take_changes(self) -> set[str]:
        """By their values, since neither a batch norm nor a Triton kernel counts its writes."""
        before, state = self._before, self.state().items()
        # A tape would take the comparison for a branch of the reference.
        with sys.modules["torch"].utils._python_dispatch._disable_current_modes():
            changed = {key: now.clone() for key, now in state if not _same(now, before[key])}
        before |= changed
        return set(changed)


def _same(a: Any, b: Any) -> bool:
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
