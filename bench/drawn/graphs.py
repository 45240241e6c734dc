"""Message passing and sparse times dense, ours and as a PyTorch user writes them."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from contest import Peer, Problem
from rows import MOST_MESSAGE_ELEMENTS, Row
from torch import Tensor

import backcheck.torch as bt
from backcheck import Sparse

MOST_DENSE_ELEMENTS = 1 << 28


def edges_of(row: Row) -> tuple[Tensor, Tensor]:
    """Sources and destinations, in no order."""
    nodes, count = row["nodes"], row["edges"]
    if row["degrees"] == "pruned":
        flat = torch.randperm(nodes * nodes)[:count]
        return flat % nodes, flat // nodes
    if row["degrees"] == "power law":
        ranks = (torch.rand(2, count).double() ** 3 * nodes).long()
        src, dst = torch.randperm(nodes)[ranks]
        return src, dst
    src, dst = torch.randint(nodes, (2, count))
    if row["degrees"] == "local":
        src = (dst + torch.randint(-100, 100, (count,))) % nodes
    return src, dst


class Csr:
    """A pattern in the order of its rows, with the 32-bit indices that cuSPARSE prefers."""

    def __init__(self, rows: Tensor, columns: Tensor, nodes: int) -> None:
        self.order = (rows * nodes + columns).argsort(stable=True)
        self.offsets = torch.searchsorted(rows[self.order], torch.arange(nodes + 1)).int()
        self.columns, self.nodes = columns[self.order].int(), nodes

    def holding(self, values: Tensor) -> Tensor:
        size = (self.nodes, self.nodes)
        return torch.sparse_csr_tensor(self.offsets, self.columns, values, size)


class Cusparse:
    """With a cached transpose. It is given its values in the order that it stores them in."""

    def __init__(self, src: Tensor, dst: Tensor, nodes: int, scale: Tensor | None) -> None:
        self.csr = Csr(dst, src, nodes)
        self.transposed = Csr(src[self.csr.order], dst[self.csr.order], nodes)
        self.scale = None if scale is None else scale[self.csr.order]
        self.fixed: tuple[Tensor, Tensor] | None = None

    def prepare(self, x: Tensor, weights: Tensor | None = None) -> list[Tensor]:
        values = x.new_ones(len(self.csr.order)) if weights is None else weights.detach().flatten()
        values = values[self.csr.order]
        if self.scale is not None:
            self.scale = self.scale.to(values.dtype)
        if weights is not None and weights.requires_grad:
            return [x, values.requires_grad_()]
        values = values if self.scale is None else values * self.scale
        self.fixed = (
            self.csr.holding(values),
            self.transposed.holding(values[self.transposed.order]),
        )
        return [x]

    def __call__(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        if values is not None and self.scale is not None:
            values = values * self.scale
        return CusparseProduct.apply(self, x, values)


class CusparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cached: Cusparse, x: Tensor, values: Tensor | None) -> Tensor:
        ctx.cached = cached
        if cached.fixed is not None:
            return cached.fixed[0] @ x
        ctx.save_for_backward(x, values)
        return cached.csr.holding(values) @ x

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor) -> tuple[None, Tensor, Tensor | None]:
        cached = ctx.cached
        if cached.fixed is not None:
            return None, cached.fixed[1] @ out_grad, None
        x, values = ctx.saved_tensors
        # PyTorch samples a product in float32 at the least.
        mask = cached.csr.holding(values.float())
        sampled = torch.sparse.sampled_addmm(mask, out_grad.float(), x.float().T, beta=0)
        transposed = cached.transposed.holding(values[cached.transposed.order])
        return None, transposed @ out_grad, sampled.values().to(values.dtype)


def messages_of(row: Row, src: Tensor, x: Tensor, y: Tensor | None) -> Tensor:
    gathered = x.index_select(0, src)
    if y is None:
        return gathered
    return gathered * y if row["message_op"] == "mul" else gathered + y


def along_rows(index: Tensor, like: Tensor) -> Tensor:
    return index.view(-1, *[1] * (like.dim() - 1))


def eager(row: Row, src: Tensor, dst: Tensor, x: Tensor, y: Tensor | None = None) -> Tensor:
    """As PyG computes it: in the storage type, and with ties split."""
    messages = messages_of(row, src, x, y)
    out = messages.new_zeros(row["nodes"], *messages.shape[1:])
    if row["reduce_op"] in ("min", "max"):
        index = along_rows(dst, messages).expand_as(messages)
        return out.scatter_reduce(0, index, messages, "a" + row["reduce_op"], include_self=False)
    out = out.index_add_(0, dst, messages)
    if row["reduce_op"] == "sum":
        return out
    ones = messages.new_ones(len(dst), dtype=torch.float32)
    counts = ones.new_zeros(row["nodes"]).index_add_(0, dst, ones)
    return out / along_rows(counts.clamp(min=1).to(out.dtype), out)


def definition(row: Row, src: Tensor, dst: Tensor, x: Tensor, y: Tensor | None = None) -> Tensor:
    if row["reduce_op"] not in ("min", "max"):
        return eager(row, src, dst, x, y)
    messages = messages_of(row, src, x, y)
    with torch.no_grad():
        out = eager(row, src, dst, x, y)
        shares = (messages == out[dst]).float()
        if row["ties"] == "split":
            shares /= torch.zeros_like(out).index_add_(0, dst, shares).clamp(min=1)[dst]
        if row["ties"] == "first":
            edge = along_rows(torch.arange(len(dst), device=dst.device).int(), shares)
            entered = edge.where(shares > 0, len(dst))
            index = along_rows(dst, shares).expand_as(shares)
            first = torch.full_like(out, len(dst), dtype=torch.int32)
            shares *= edge == first.scatter_reduce_(0, index, entered, "amin")[dst]
    return out.index_add(0, dst, shares * (messages - messages.detach()))


def message_passing(row: Row) -> Problem:
    src, dst = edges_of(row)
    nodes, reduce_op = row["nodes"], row["reduce_op"]
    own_src, own_dst = bt.plan_graph(src, dst, nodes) if row["planned"] else (src, dst)

    def ours(reduce_op: str, x: Tensor, y: Tensor | None = None) -> Tensor:
        op, ties = row["message_op"], row["ties"]
        return bt.send_ue_recv(x, y, own_src, own_dst, op, reduce_op, ties=ties)

    problem = Problem(
        [(nodes, *row["x"]), *([(len(src), *row["y"])] if row["y"] else [])],
        [True, row["learns_y"]],
        partial(ours, reduce_op),
        partial(definition, row, src, dst),
        partial(eager, row, src, dst),
    )
    if reduce_op == "mean" or row["ties"] == "split":
        degrees = src.bincount().max() + dst.bincount().max()
        problem.inexact_terms = int(degrees) + math.prod(row["x"]) + math.prod(row["y"] or [1])
    if reduce_op in ("min", "max"):
        problem.siblings["our sum"] = partial(ours, "sum")
    elif row["planned"] and row["y"] in (None, [1]):
        scale = 1 / dst.bincount()[dst] if reduce_op == "mean" else None
        cusparse = Cusparse(src, dst, nodes, scale)
        problem.peers["cuSPARSE"] = Peer(cusparse, cusparse.prepare)
    return problem


def sparse_dense(row: Row) -> Problem:
    nodes, width = row["nodes"], row["width"]
    src, dst = edges_of(row)
    csr = Csr(dst, src, nodes)
    src, dst = src[csr.order], dst[csr.order]
    pattern = Sparse(shape=(nodes, nodes), row_offsets=csr.offsets, col_indices=csr.columns)
    pattern = bt.plan_pattern(pattern) if row["planned"] else pattern
    as_messages = row | {"message_op": "mul", "reduce_op": "sum"}

    def by_edges(y: Tensor, values: Tensor) -> Tensor:
        return eager(as_messages, src, dst, y, values[:, None])

    def dense(values: Tensor) -> Tensor:
        return values.new_zeros(nodes, nodes).index_put((dst, src), values, accumulate=True)

    fits_dense = nodes * nodes <= MOST_DENSE_ELEMENTS
    # A million edges of the widest rows are a little over the limit.
    fits = len(src) * width <= MOST_MESSAGE_ELEMENTS or not fits_dense
    problem = Problem(
        [(nodes, width), (len(src),)],
        [True, row["learns_values"]],
        lambda y, values: bt.matmul_csr_dense(replace(pattern, values=values), y),
        by_edges if fits else lambda y, values: dense(values) @ y,
        by_edges if fits else None,
    )
    if row["planned"]:
        cusparse = Cusparse(src, dst, nodes, None)
        problem.peers["cuSPARSE"] = Peer(cusparse, cusparse.prepare)
    else:
        problem.peers["torch.sparse"] = Peer(
            lambda y, matrix: torch.sparse.mm(matrix, y),
            lambda y, v: (y, csr.holding(v.detach()).requires_grad_(v.requires_grad)),
        )
    if row["planned"] and fits_dense:
        problem.peers["dense"] = Peer(
            lambda y, matrix: matrix @ y,
            lambda y, values: (y, dense(values.detach()).requires_grad_(values.requires_grad)),
        )
    return problem
