"""An operator under torch.func's transforms and forward mode, which its autograd alone lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from backcheck.torch._operator import Operator, as_tuple


def _refuse_nested_forward_mode(name: str) -> None:
    """PyTorch runs a Function's jvp with forward mode off, so the outer tangent would read as 0."""
    functorch = torch._C._functorch
    levels = [level.key() for level in functorch.get_interpreter_stack() or ()]
    if levels.count(functorch.TransformType.Jvp) > 1:
        raise NotImplementedError(
            f"backcheck.torch has no forward mode inside forward mode of {name}; take one of the"
            " two derivatives in reverse mode"
        )


def transformable(
    op: Operator, save: Callable[..., None], formula: Callable[..., Any], push: Callable[..., Any]
) -> Callable[..., Any]:
    """`push(inputs, output, tangents)` gives the output's tangent."""

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        save(ctx, inputs, output)
        ctx.set_materialize_grads(False)
        items = (*inputs, *as_tuple(output))
        ctx.save_for_forward(*(item for item in items if isinstance(item, Tensor)))
        ctx.forward_items = [Tensor if isinstance(item, Tensor) else item for item in items]

    def jvp(ctx: Any, *tangents: Any) -> Any:
        saved = iter(ctx.saved_tensors)
        items = [next(saved) if item is Tensor else item for item in ctx.forward_items]
        inputs, outputs = items[: len(tangents)], items[len(tangents) :]
        return push(inputs, tuple(outputs) if len(outputs) > 1 else outputs[0], tangents)

    def vmap(info: Any, in_dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
        """One call for each member."""

        def member(i: int) -> Any:
            pairs = zip(arguments, in_dims, strict=True)
            return op.dispatch(*(t.select(d, i) if isinstance(d, int) else t for t, d in pairs))

        members = [member(i) for i in range(info.batch_size)]
        if not members:
            raise ValueError(f"{op.name}: expected a batch of 1 or more under vmap, got none")
        return tree_map(lambda *each: None if each[0] is None else torch.stack(each), *members), 0

    methods: dict[str, Callable[..., Any]] = {
        "forward": lambda *arguments: op.definition(*arguments),
        "setup_context": setup_context,
        "backward": formula,
        "jvp": jvp,
        "vmap": vmap,
    }
    static = {name: staticmethod(method) for name, method in methods.items()}
    function: Any = type(op.name, (torch.autograd.Function,), static)

    def apply(*arguments: Any) -> Any:
        _refuse_nested_forward_mode(op.name)
        return function.apply(*arguments)

    return apply
