"""The keywords that a function is called with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from backcheck._sparse import Sparse

if TYPE_CHECKING:
    from backcheck._native import Operator

OUTPUTS = "outputs"


def grouped(parts: Mapping[str, Any]) -> dict[str, Any]:
    """Gathers `x.values`, `x.shape` and the like into a Sparse under `x`."""
    whole: dict[str, Any] = {}
    for name, value in parts.items():
        argument, _, field = name.partition(".")
        if field:
            setattr(whole.setdefault(argument, Sparse()), field, value)
        else:
            whole[name] = value
    return whole


def keywords(op: Operator, parts: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument of the operator, from a call's tensors and attributes; None if absent."""
    present = grouped(
        {name: tuple(v) if name.endswith(".shape") else v for name, v in parts.items()}
    )
    present.update({flag: bool(present[flag]) for flag in op.flags if flag in present})
    return {name: present.get(name) for name in op.arguments}


def names_taken(op: Operator, function: Callable[..., object]) -> list[str]:
    """The keywords to pass. Raises TypeError if the function needs one that there is not."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An extension's function may have no signature.
        return op.arguments
    offered = [*op.arguments, OUTPUTS]
    named = []
    for p in parameters:
        if p.name in offered and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
            named.append(p.name)
        elif p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            raise TypeError(
                f"the function needs {p.name!r}, but {op.name} passes only these, by keyword: "
                + ", ".join(offered)
            )
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return offered if OUTPUTS in named else op.arguments
    return named
