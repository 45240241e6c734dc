from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._arguments import broadcast, integer
from backcheck.torch._operator import Gradients, plus
from backcheck.torch._pair import Pair
from backcheck.torch._product import of_product

_TIES = ("all", "split", "first")
_EXTREMES = ("min", "max")


class _Routing(NamedTuple):
    src_index: Tensor
    dst_index: Tensor
    message_op: str
    reduce_op: str
    out_size: int | None
    ties: str
    saves_winners: bool


def _fake(x: Tensor, y: Tensor | None, *rest: Any) -> Gradients:
    routing = _Routing(*rest)
    src_rows = x.shape[0] if x.dim() else 0
    rows = torch.sym_max(src_rows if routing.out_size is None else routing.out_size, 0)
    features = broadcast(x.shape[1:], () if y is None else y.shape[1:])
    counts = x.new_empty([rows], dtype=torch.int32) if routing.reduce_op == "mean" else None
    out = x.new_empty([rows, *features])
    return out, counts, torch.empty_like(out, dtype=torch.int32) if routing.saves_winners else None


def _reads(wanted: Sequence[bool], *routing: Any) -> tuple[bool, bool]:
    message_op, reduce_op = routing[2:4]
    if reduce_op in _EXTREMES:
        return True, True
    scales = message_op in ("mul", "div")
    return scales and wanted[1], scales


def _pick(output: Gradients, *arguments: Any) -> Gradients:
    return output if arguments[5] in _EXTREMES else (None, *output[1:])


def _second(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Gradients | None:
    x, y, out_grad, *rest, out, dst_count, _, _ = arguments
    if out is not None:
        return None
    routing, (u, v) = _Routing(*rest), cotangents
    forward, backward = _pair.forward, _pair.backward
    as_product = routing._replace(message_op="mul")

    def through_product(factor: Tensor, cotangents: Gradients) -> list[Tensor | None]:
        return of_product(
            lambda a, b: forward(a, b, *as_product)[0],
            lambda a, b, which: backward(a, b, out_grad, *as_product, None, dst_count, None, which),
            (x, factor),
            cotangents,
            needed,
        )

    if routing.message_op == "mul":
        return through_product(y, (u, v))
    if routing.message_op != "div":
        # The message is linear in x and y together.
        u = x.new_zeros(x.shape) if u is None else u
        v = y.new_zeros(y.shape) if v is None and y is not None else v
        return None, None, forward(u, v, *routing)[0] if needed[2] else None
    # x / y is x times r = 1 / y, and y's gradient is r's times the slope -r^2.
    r = y.reciprocal()
    slope = -r * r
    by_x, by_r, by_out_grad = through_product(r, (u, None if v is None else v * slope))
    by_y = None if by_r is None else by_r * slope
    if v is not None and needed[1]:
        y_grad = backward(x, y, out_grad, *routing, None, dst_count, None, [False, True])[1]
        by_y = plus(by_y, -2 * r * v * y_grad)
    return by_x, by_y, by_out_grad


_pair = Pair(
    "send_ue_recv",
    ("Tensor x", "Tensor? y"),
    "Tensor src_index, Tensor dst_index, str message_op, str reduce_op, SymInt? out_size,"
    " str ties, bool saves_winners",
    fake=_fake,
    reads=_reads,
    second=_second,
    returns="(Tensor, Tensor, Tensor)",
    results="Tensor? out, Tensor? dst_count, Tensor? winners",
    pick=_pick,
)


def send_ue_recv(
    x: Tensor,
    y: Tensor | None,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: int | None = None,
    ties: str = "all",
) -> Tensor:
    """Row d of the result reduces the messages `x[src_index[k]] op y[k]` whose `dst_index[k]` is d.

    On a GPU a bad index fails an assertion on the device. `plan_graph` raises for one instead.
    """
    message_op, reduce_op, ties = message_op.lower(), reduce_op.lower(), ties.lower()
    if ties not in _TIES:
        raise ValueError(f"ties: expected all, split or first, got {ties!r}")
    if y is not None:
        x, y = _autocast.promoted(x, y)
    # The forward has the edges in the order in which they are quickest to find.
    learns = x.requires_grad or (y is not None and y.requires_grad)
    saves_winners = ties != "all" and reduce_op in _EXTREMES and learns and torch.is_grad_enabled()
    routing = (src_index, dst_index, message_op, reduce_op, integer("out_size", out_size), ties)
    return _pair.forward(x, y, *routing, saves_winners)[0]
