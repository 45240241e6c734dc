from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._arguments import constant, refuse_tangent
from backcheck.torch._operator import Gradients
from backcheck.torch._pair import Pair

_OPERANDS = (
    *("Tensor query", "Tensor key", "Tensor? value"),
    *("Tensor? edge_key", "Tensor? edge_value", "Tensor? weight", "Tensor? bias"),
)
_ALL_ARE_READ = (True,) * len(_OPERANDS)


def _fake(query: Tensor, key: Tensor, value: Tensor | None, *rest: Any) -> Gradients:
    src_index, with_attention = rest[5], rest[-1]
    heads = query.shape[:2]
    wide = torch.float64 if query.dtype == torch.float64 else torch.float32
    return (
        query.new_empty([*heads, *(key if value is None else value).shape[-1:]]),
        query.new_empty(heads, dtype=wide),
        query.new_empty(heads, dtype=wide),
        query.new_empty([*src_index.shape, *heads[1:]]) if with_attention else None,
    )


_pair = Pair(
    "graph_attention",
    _OPERANDS,
    "Tensor? keep, Tensor src_index, Tensor dst_index, str score, float? scale,"
    " float negative_slope, bool with_attention",
    fake=_fake,
    reads=lambda *_: _ALL_ARE_READ,
    returns="(Tensor, Tensor, Tensor, Tensor)",
    results="Tensor out, Tensor row_max, Tensor row_sum",
    pick=lambda output, *_: output[:3],
)


class _Attention(torch.autograd.Function):
    """Takes query, key, edge_key, weight, bias and the pair's other arguments but the last."""

    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        query, key, edge_key, weight, bias, *others = arguments
        nothing = key.new_empty([*key.shape[:2], 0])
        return _pair.forward(query, key, nothing, edge_key, None, weight, bias, *others, True)[3]

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:-3])
        ctx.attributes = inputs[-3:]

    @staticmethod
    def backward(ctx: Any, attention_grad: Tensor) -> tuple[Tensor | None, ...]:
        """The sum of attention times its cotangent is that of `out`, for those as edge values."""
        query, key, edge_key, weight, bias, *others = ctx.saved_tensors
        zeros = key.new_zeros([*key.shape[:2], 1])
        operands = (query, key, zeros, edge_key, attention_grad.unsqueeze(-1), weight, bias)
        others = [*others, *ctx.attributes, False]
        # The compiler traces a backward in a mode that forbids the operators' own checks.
        forward, backward = (
            op.definition if torch.compiler.is_compiling() else op
            for op in (_pair.forward, _pair.backward)
        )
        results = forward(*operands, *others)[:3]
        needs = ctx.needs_input_grad
        wanted = [needs[0], needs[1], False, needs[2], False, needs[3], needs[4]]
        ones = torch.ones_like(results[0])
        found = backward(*operands, ones, *others, *results, wanted)
        return (found[0], found[1], found[3], found[5], found[6], *[None] * 6)


def _in_one_type(*tensors: Tensor | None) -> Sequence[Any]:
    if not torch._C._is_any_autocast_enabled():
        return tensors
    promoted = iter(_autocast.promoted(*(t for t in tensors if t is not None)))
    return [t if t is None else next(promoted) for t in tensors]


def _attributes(keep: Tensor | None, score: str, scale: Any, negative_slope: Any) -> Sequence[Any]:
    if keep is not None:
        refuse_tangent("keep", keep)
        if keep.requires_grad and torch.is_grad_enabled():
            raise ValueError(
                "keep: expected a constant, got a tensor that requires a gradient, and keep has"
                " none; detach it, or to learn a factor, add its logarithm to bias"
            )
    return score.lower(), constant("scale", scale), constant("negative_slope", negative_slope)


def attention_weights(
    query: Tensor,
    key: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    *,
    score: str = "dot",
    edge_key: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    keep: Tensor | None = None,
    scale: float | None = None,
    negative_slope: float = 0.2,
) -> Tensor:
    """The `attention` of `graph_attention` alone, by a pass of its own."""
    tensors = _in_one_type(query, key, edge_key, weight, bias, keep)
    attributes = _attributes(keep, score, scale, negative_slope)
    return _Attention.apply(*tensors, src_index, dst_index, *attributes)


def graph_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    *,
    score: str = "dot",
    edge_key: Tensor | None = None,
    edge_value: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    keep: Tensor | None = None,
    scale: float | None = None,
    negative_slope: float = 0.2,
    return_attention: bool = False,
) -> Any:
    """Row d of the result, [M, H, V], is the mean of the values of the edges into d, weighted by a
    softmax of their scores. `query` is [M, H, D], `key` [N, H, D] and `value` [N, H, V].

    With `return_attention` it returns the edges' weights as well, [E, H]. On a GPU a bad index
    fails an assertion on the device. `plan_graph` raises for one instead.
    """
    if not isinstance(value, Tensor):
        raise ValueError(f"value: expected a tensor, got {type(value).__name__}")
    # For a value that is the key, the kernel adds the two gradients itself.
    own_value = None if value is key else value
    tensors = _in_one_type(query, key, own_value, edge_key, edge_value, weight, bias, keep)
    others = (src_index, dst_index, *_attributes(keep, score, scale, negative_slope))
    out = _pair.forward(*tensors, *others, False)[0]
    if not return_attention:
        return out
    return out, _Attention.apply(*tensors[:2], tensors[3], *tensors[5:], *others)
