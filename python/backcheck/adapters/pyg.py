"""PyTorch Geometric: a MessagePassing layer over an edge list."""

from functools import cache, partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from backcheck._errors import Unsupported
from backcheck.adapters import _messages
from backcheck.adapters import torch as torch_adapter

# PyG 2.8 scripts some classes as it is imported, and PyTorch 2.16 has no TorchScript.
with mock.patch.object(torch.jit, "script", lambda plain: plain, create=True):
    from torch_geometric.nn import MessagePassing

DECLARATIONS = {op: torch_adapter.DECLARATIONS[op] for op in ("send_ue_recv", "send_ue_recv_grad")}


class _Layer(MessagePassing):
    # PyG generates `propagate` from the call that it finds in the class.
    def forward(self, edges: Tensor, size: Any, x: Any, y: Any, message_op: str) -> Any:
        return self.propagate(edges, size=size, x=x, y=y, message_op=message_op)

    def message(self, x_j: Tensor, y: Any, message_op: str) -> Any:
        return _messages.message(message_op, x_j, y)


@cache
def _layer(reduce_op: str) -> _Layer:
    return _Layer(aggr=reduce_op, node_dim=0)


def _propagate(
    x: Tensor,
    y: Tensor | None,
    *,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str,
    reduce_op: str,
    out_size: int | None,
    **_: Any,
) -> Tensor:
    if reduce_op == "mean" and not x.is_floating_point():
        raise Unsupported("its mean of integers is a float")
    torch_adapter.require_countable(x, dst_index, reduce_op)
    edges = torch.stack([src_index, dst_index]).long()
    size = (len(x), len(x) if out_size is None else out_size)
    return _layer(reduce_op)(edges, size, (x, None), y, message_op)


def send_ue_recv(**arguments: Any) -> dict[str, Tensor]:
    out = _propagate(**arguments)
    return {"out": out, "dst_count": arguments["dst_index"].bincount(minlength=len(out)).int()}


def send_ue_recv_grad(
    *, x: Tensor, y: Tensor | None, out_grad: Tensor, **rest: Any
) -> dict[str, Tensor]:
    _messages.require_gradient(x, rest["reduce_op"], rest["ties"], "split")
    _messages.require_plain_losers(x, y, out_grad, rest)
    if rest["reduce_op"] in _messages.SELECTING and (rest["out"][rest["dst_index"]] == 0).any():
        raise Unsupported("it counts its start of 0 among the ties")
    return torch_adapter.gradients(partial(_propagate, **rest), out_grad, x=x, y=y)
