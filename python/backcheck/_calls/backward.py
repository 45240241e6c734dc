"""The gradients that a backward in PyTorch or Paddle gives its leaves."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from backcheck._frameworks import Array

Gradients = list[Array | None]


def in_paddle(
    pairs: Sequence[tuple[Array, Array]], leaves: Sequence[Array], retains: bool
) -> Gradients:
    """Each pair is an output and its cotangent."""
    if not (pairs := [pair for pair in pairs if not pair[0].stop_gradient]):
        return [None] * len(leaves)
    outputs, cotangents = map(list, zip(*pairs, strict=True))
    grad = sys.modules["paddle"].grad
    return list(grad(outputs, leaves, cotangents, retain_graph=retains, allow_unused=True))


def in_torch(
    pairs: Sequence[tuple[Array, Array]], leaves: Sequence[Array], retains: bool
) -> Gradients:
    gradients: Gradients = [None] * len(leaves)
    if not (pairs := [pair for pair in pairs if pair[0].requires_grad]):
        return gradients
    outputs, cotangents = zip(*pairs, strict=True)
    autograd = sys.modules["torch"].autograd
    # Only `grad` leaves alone what a function has captured, but a reentrant checkpoint refuses it.
    if any(node.name() == "CheckpointFunctionBackward" for node in nodes_of(outputs)):
        autograd.backward(outputs, cotangents, retains)
    else:
        gradients[:] = autograd.grad(outputs, leaves, cotangents, retains, allow_unused=True)
    for i, leaf in enumerate(leaves):
        # A backward that runs another, as a tiled MLP's does, leaves its part on the leaf.
        parts = [g.to_dense() for g in (gradients[i], leaf.grad) if g is not None]
        gradients[i], leaf.grad = sum(parts[1:], parts[0]) if parts else None, None
    return gradients


def nodes_of(outputs: Iterable[Array]) -> Iterator[Any]:
    """Those of PyTorch's graph."""
    seen, nodes = set(), [output.grad_fn for output in outputs]
    while nodes:
        if (node := nodes.pop()) is None or node in seen:
            continue
        yield node
        seen.add(node)
        nodes += [earlier for earlier, _ in node.next_functions]
