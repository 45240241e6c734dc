"""Forward mode and the backward as functions of the inputs, to be judged like any other."""

import sys
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from backcheck._frameworks import Array, Framework

Tensors: TypeAlias = dict[str, Array]
# From the inputs that have gradients to the outputs that have cotangents.
Differentiable: TypeAlias = Callable[[Tensors], Tensors]


def _direction(framework: Framework, like: Array, number: int) -> Array:
    """Fixed by the shape, and exact in every type, so that both sides get the same."""
    rng = np.random.default_rng([number, *like.shape])
    eighths = np.asarray(rng.integers(-15, 16, tuple(like.shape)) / 8)
    library = sys.modules["torch" if framework.name == "torch" else "jax.numpy"]
    # The zeros tell the tape that it has the inputs' type.
    zeros = library.zeros_like(like) if framework.name == "torch" else library.isnan(like) * 0
    return zeros + framework.from_numpy(eighths, framework.dtype_of(like))


def tangents(framework: Framework, function: Differentiable, inputs: Tensors) -> Tensors:
    given = {key: _direction(framework, x, i) for i, (key, x) in enumerate(inputs.items())}
    if framework.name == "jax":
        found = sys.modules["jax"].jvp(function, (inputs,), (given,))[1]
    else:
        forward_ad = sys.modules["torch"].autograd.forward_ad
        with forward_ad.dual_level():
            duals = {key: forward_ad.make_dual(x, given[key]) for key, x in inputs.items()}
            outputs = function(duals)
            found = {name: forward_ad.unpack_dual(y).tangent for name, y in outputs.items()}
        if all(tangent is None for tangent in found.values()):
            raise NotImplementedError("no output has a tangent")
        zeros = sys.modules["torch"].zeros_like
        found = {name: zeros(outputs[name]) if t is None else t for name, t in found.items()}
    return {f"{name}_tangent": found[name] for name in sorted(found)}


def slopes(framework: Framework, function: Differentiable, inputs: Tensors) -> Tensors:
    """The gradients, under cotangents that depend on the outputs as a loss's would."""

    def cotangents(outputs: Tensors, tanh: Callable[[Array], Array]) -> Tensors:
        ordered = enumerate(sorted(outputs.items()))
        return {name: _direction(framework, y, i) + tanh(y) for i, (name, y) in ordered}

    if framework.name == "jax":
        jax = sys.modules["jax"]
        outputs, pullback = jax.vjp(function, inputs)
        found = pullback(cotangents(outputs, jax.numpy.tanh))[0]
    else:
        torch = sys.modules["torch"]
        with torch.enable_grad():
            outputs = function(inputs)
            given = {n: g for n, g in cotangents(outputs, torch.tanh).items() if g.requires_grad}
            gradients = torch.autograd.grad(
                [outputs[name] for name in given],
                list(inputs.values()),
                list(given.values()),
                create_graph=True,
                materialize_grads=True,
            )
        found = dict(zip(inputs, gradients, strict=True))
    return {f"{key.removesuffix('.values')}_slope": found[key] for key in inputs}
