"""Makes the parameters of two `torch.nn.Module`s inputs of the operator."""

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


def _parameters(function: Any) -> dict[str, Any]:
    module = module_of(function)
    named = module.named_parameters() if module is not None else ()
    return {name.replace("_orig_mod.", ""): p for name, p in named if p.is_floating_point()}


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
    buffers = [{name for name, _ in module_of(f).named_buffers()} for f in (kernel, reference)]
    signature.buffers = buffers[0] & buffers[1]
    for name, parameter in theirs.items():
        key = "self_" + name.replace(".", "_")
        is_trained = parameter.requires_grad and ours[name].requires_grad
        signature.parameters[key] = (ours[name], parameter)
        signature.tensors.append(Tensor(key, has_gradient=is_trained))
    return [n for n, p in theirs.items() if p.requires_grad != ours[n].requires_grad]


def bound(
    function: Callable[..., Any], signature: Signature, tensors: dict[str, Any], dtype: str
) -> Callable[..., Any]:
    """The function, with the case's tensors for its parameters and copies for its buffers."""
    if signature.buffers is None:
        return function
    torch = sys.modules["torch"]
    given = {id(p): tensors[key] for key, pair in signature.parameters.items() for p in pair}
    typed = (tensors[t.key] for t in signature.tensors if t.dtype is None and t.key in tensors)
    like = next(typed, next(iter(tensors.values())))
    holder = torch.nn.Module()
    holder.module, holder.forward = module_of(function), lambda *a, **k: function(*a, **k)
    state = {name: given[id(p)] for name, p in holder.named_parameters() if id(p) in given}
    for name, buffer in holder.named_buffers():
        if buffer.is_floating_point() and name.removeprefix("module.") in signature.buffers:
            buffer = buffer.to(getattr(torch, dtype)).to(like.dtype)  # as `module.to` would
        elif buffer.is_floating_point() and like.dtype == torch.float64:
            buffer = buffer.double()
        state[name] = buffer.to(like.device, copy=True)
    return lambda *args, **kwargs: torch.func.functional_call(holder, state, args, kwargs)
