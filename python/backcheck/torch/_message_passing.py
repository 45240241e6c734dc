from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from backcheck.torch import _autocast
from backcheck.torch._call import Tensors, run
from backcheck.torch._operator import (
    Gradients,
    allocate_gradients,
    broadcast,
    constant,
    define,
    differentiate,
    named,
    only,
)
from backcheck.torch._plans import graph_plan
from backcheck.torch._second_derivatives import of_product, plus, refused

_TIES = ("all", "split", "first")
_ROUTING = (
    "Tensor src_index, Tensor dst_index, str message_op, str reduce_op, SymInt? out_size, str ties"
)


class _Routing(NamedTuple):
    src_index: Tensor
    dst_index: Tensor
    message_op: str
    reduce_op: str
    out_size: int | None
    ties: str

    def rows(self, x: Tensor) -> tuple[int, int]:
        src_rows = x.shape[0] if x.dim() else 0
        return src_rows, src_rows if self.out_size is None else self.out_size

    def launch(self, op: str, values: Tensors, outputs: Tensors) -> None:
        edges = {"src_index": self.src_index, "dst_index": self.dst_index}
        attributes = {name: item for name, item in self._asdict().items() if name not in edges}
        plan = graph_plan(self.src_index, self.dst_index, self.rows(values["x"]))
        run(op, {**values, **edges}, attributes, outputs, plan)


def _allocate(x: Tensor, y: Tensor | None, *rest: Any) -> tuple[Tensor, Tensor]:
    routing = _Routing(*rest)
    rows = torch.sym_max(routing.rows(x)[1], 0)
    features = broadcast(x.shape[1:], () if y is None else y.shape[1:])
    counted = rows if routing.reduce_op == "mean" else 0
    return x.new_empty([rows, *features]), x.new_empty([counted], dtype=torch.int32)


def _fill(outputs: Sequence[Tensor], x: Tensor, y: Tensor | None, *rest: Any) -> None:
    routing = _Routing(*rest)
    wanted = (True, routing.reduce_op == "mean")
    routing.launch("send_ue_recv", {"x": x, "y": y}, named("out dst_count", wanted, outputs))


def _allocate_gradients(x: Tensor, y: Tensor | None, *rest: Any) -> tuple[Tensor, ...]:
    return allocate_gradients((x, y), wanted=rest[-1])


def _fill_gradients(outputs: Sequence[Tensor], *arguments: Any) -> None:
    x, y, out_grad, *routing, out, dst_count, wanted = arguments
    values = {"x": x, "y": y, "out_grad": out_grad, "out": out, "dst_count": dst_count}
    _Routing(*routing).launch("send_ue_recv_grad", values, named("x_grad y_grad", wanted, outputs))


_forward = define(
    "send_ue_recv", f"(Tensor x, Tensor? y, {_ROUTING}) -> (Tensor, Tensor)", _allocate, _fill
)
_backward = define(
    "send_ue_recv_grad",
    f"(Tensor x, Tensor? y, Tensor out_grad, {_ROUTING}, Tensor? out, Tensor? dst_count,"
    " bool[] wanted) -> (Tensor, Tensor)",
    _allocate_gradients,
    _fill_gradients,
)


def _results(output: Sequence[Tensor], x: Tensor, y: Tensor | None, *rest: Any) -> Gradients:
    reduce_op = _Routing(*rest).reduce_op
    return only((reduce_op in ("min", "max"), reduce_op == "mean"), output)


def _first(needed: Sequence[bool], cotangents: Gradients, x: Tensor, y: Any, *rest: Any) -> Any:
    return _backward(x, y, cotangents[0], *rest, list(needed[:2]))


def _second(needed: Sequence[bool], cotangents: Gradients, *arguments: Any) -> Gradients:
    x, y, out_grad, *rest, out, dst_count, wanted = arguments
    routing = _Routing(*rest)
    if out is not None:
        return refused(f"send_ue_recv with reduce_op {routing.reduce_op}")()
    u, v = only(wanted, cotangents)
    as_product = routing._replace(message_op="mul")

    def through_product(factor: Tensor, cotangents: Gradients) -> list[Tensor | None]:
        return of_product(
            lambda a, b: _forward(a, b, *as_product)[0],
            lambda a, b, which: _backward(a, b, out_grad, *as_product, None, dst_count, which),
            (x, factor),
            cotangents,
            needed,
        )

    if routing.message_op == "mul":
        return through_product(y, (u, v))
    if routing.message_op != "div":
        # The message is linear in x and y together.
        u = torch.zeros_like(x) if u is None else u
        v = torch.zeros_like(y) if v is None and y is not None else v
        return None, None, _forward(u, v, *routing)[0]
    # x / y is x times r = 1 / y, and y's gradient is r's times the slope -r^2.
    r = y.reciprocal()
    slope = -r * r
    by_x, by_r, by_out_grad = through_product(r, (u, None if v is None else v * slope))
    by_y = None if by_r is None else by_r * slope
    if v is not None and needed[1]:
        y_grad = _backward(x, y, out_grad, *routing, None, dst_count, [False, True])[1]
        by_y = plus(by_y, -2 * r * v * y_grad)
    return by_x, by_y, by_out_grad


differentiate(_forward, _first, _results)
differentiate(_backward, _second)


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
    # Only the gradient reads it, which is too late to be told of a mistake.
    if ties.lower() not in _TIES:
        raise ValueError(f"ties: expected all, split or first, got {ties!r}")
    if y is not None:
        x, y = _autocast.promoted(x, y)
    attributes = (
        message_op.lower(),
        reduce_op.lower(),
        constant("out_size", out_size),
        ties.lower(),
    )
    return _forward(x, y, src_index, dst_index, *attributes)[0]
