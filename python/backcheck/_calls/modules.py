"""Makes the parameters of two `torch.nn.Module`s inputs, and their buffers' updates outputs."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from backcheck._calls.signature import Signature, Tensor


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
    named = module.named_parameters() if module is not None else ()
    return {_plain(name): p for name, p in named if p.is_floating_point()}


def _match_buffers(signature: Signature, kernel: Any, reference: Any) -> None:
    """A buffer in the state dict is state, as a parameter is. Any other is part of the function."""
    modules = module_of(kernel), module_of(reference)
    ours, theirs = ({_plain(name): b for name, b in m.named_buffers()} for m in modules)
    signature.buffers = ours.keys() & theirs.keys()
    saved = signature.buffers.intersection(*(map(_plain, m.state_dict()) for m in modules))
    signature.state = {n: theirs[n] for n in sorted(saved) if ours[n].shape == theirs[n].shape}


def add_parameters(signature: Signature, kernel: Any, reference: Any) -> list[str]:
    """Adds those that both have. Returns the names of those whose gradients cannot be judged."""
    ours, theirs = _parameters(kernel), _parameters(reference)
    if module_of(kernel) is None or module_of(reference) is None:
        return [name for name, p in (ours | theirs).items() if p.requires_grad]
    if ours.keys() != theirs.keys() and len(ours) == len(theirs):
        theirs = dict(zip(ours, theirs.values(), strict=True))
    shapes = [{name: list(p.shape) for name, p in side.items()} for side in (ours, theirs)]
    if shapes[0] != shapes[1]:
        raise ValueError(
            "the modules' parameters must match, by name or in order: "
            f"fn has {shapes[0]}, and the reference {shapes[1]}"
        )
    _match_buffers(signature, kernel, reference)
    for name, parameter in theirs.items():
        key = _key_of(name)
        is_trained = parameter.requires_grad and ours[name].requires_grad
        signature.parameters[key] = (ours[name], parameter)
        signature.tensors.append(Tensor(key, has_gradient=is_trained))
    return [n for n, p in theirs.items() if p.requires_grad != ours[n].requires_grad]


class Bound:
    """A module, with the case's tensors for its parameters and copies for its buffers."""

    def __init__(
        self, function: Any, signature: Signature, tensors: dict[str, Any], dtype: str
    ) -> None:
        torch = sys.modules["torch"]
        given = {id(p): tensors[key] for key, pair in signature.parameters.items() for p in pair}
        typed = (tensors[t.key] for t in signature.tensors if t.dtype is None and t.key in tensors)
        like = next(typed, next(iter(tensors.values())))
        self._holder = holder = torch.nn.Module()
        holder.module, holder.forward = module_of(function), lambda *a, **k: function(*a, **k)
        self._tensors = {n: given[id(p)] for n, p in holder.named_parameters() if id(p) in given}
        self._state = {}  # each output's name in `_tensors`, and its values before the call
        for path, own in holder.named_buffers():
            name = _plain(path.removeprefix("module."))
            buffer = signature.state.get(name, own)
            if not own.is_floating_point():
                buffer = buffer.to(own.dtype)
            elif name in (signature.buffers or ()):
                buffer = buffer.to(getattr(torch, dtype)).to(like.dtype)  # as `module.to` would
            elif like.dtype == torch.float64:
                buffer = buffer.double()
            buffer = buffer.to(like.device)
            self._tensors[path] = buffer.clone()
            if name in signature.state:
                self._state[_key_of(name)] = path, buffer

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = sys.modules["torch"].func.functional_call
        return call(self._holder, self._tensors, args, kwargs)

    def state(self) -> dict[str, Any]:
        return {key: self._tensors[path].detach() for key, (path, _) in self._state.items()}

    def changed(self) -> set[str]:
        """By their values, since neither a batch norm nor a Triton kernel counts its writes."""
        now = self.state()
        return {key for key, (_, before) in self._state.items() if not _same(now[key], before)}


def _same(a: Any, b: Any) -> bool:
    return a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
