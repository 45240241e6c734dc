"""send_ue_recv and its gradient as PyTorch and PyG users write them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from problem import Problem, Tensors, Variant

Forward = Callable[..., torch.Tensor]

COMPILED = "torch.compile"
# Only the compiled variants that meet the contract: sums in float32, and the same rule for ties.
MATCHED = "torch.compile/matched"
SELECTING = ("min", "max")


def along_rows(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))


def degrees(edges: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    ones = torch.ones_like(edges[1])
    return along_rows(ones.new_zeros(len(out)).index_add_(0, edges[1], ones).clamp(min=1), out)


def combine(message_op: str, x_j: torch.Tensor, y: torch.Tensor | None) -> torch.Tensor:
    if y is None:
        return x_j
    return x_j * y if message_op == "mul" else x_j + y


def torch_forward(attributes: dict[str, Any], widen: bool = False) -> Forward:
    message_op, reduce_op, rows = (attributes[n] for n in ("message_op", "reduce_op", "out_size"))

    def forward(x: torch.Tensor, y: torch.Tensor | None, edges: torch.Tensor) -> torch.Tensor:
        messages = combine(message_op, x.index_select(0, edges[0]), y)
        messages = messages.float() if widen else messages
        out = messages.new_zeros((rows, *messages.shape[1:]))
        if reduce_op in SELECTING:
            index = along_rows(edges[1].long(), messages).expand_as(messages)
            out = out.scatter_reduce(0, index, messages, "a" + reduce_op, include_self=False)
        else:
            out.index_add_(0, edges[1], messages)
        return (out / degrees(edges, out) if reduce_op == "mean" else out).to(x.dtype)

    return forward


def torch_backward(problem: Problem, widen: bool) -> Callable[..., Tensors]:
    """The backward written out, which spares the compiler the forward's saved tensors."""
    message_op, reduce_op = problem.attributes["message_op"], problem.attributes["reduce_op"]
    learns_y = "y_grad" in problem.sampled_runs

    def backward(
        x: torch.Tensor,
        y: torch.Tensor | None,
        edges: torch.Tensor,
        out_grad: torch.Tensor,
        saved: torch.Tensor,
    ) -> Tensors:
        src, dst = edges[0], edges[1]
        g = (out_grad / saved if reduce_op == "mean" else out_grad).index_select(0, dst)
        if reduce_op in SELECTING:
            wins = combine(message_op, x.index_select(0, src), y) == saved.index_select(0, dst)
            g = torch.where(wins, g, 0)
        to_x = g * y if y is not None and message_op == "mul" else g
        to_x = (to_x.float() if widen else to_x).sum_to_size(len(src), *x.shape[1:])
        gradients = {"x_grad": to_x.new_zeros(x.shape).index_add_(0, src, to_x).to(x.dtype)}
        if y is not None and learns_y:
            to_y = g * x.index_select(0, src) if message_op == "mul" else g
            gradients["y_grad"] = to_y.sum_to_size(y.shape)
        return gradients

    return backward


def pyg_forward(attributes: dict[str, Any]) -> Forward:
    # Imported here, so that without PyG only its own variants are lost.
    from pyg_layer import Layer

    return Layer(attributes["message_op"], attributes["reduce_op"], attributes["out_size"])


def edge_index(indices: Tensors, as_long: bool) -> torch.Tensor:
    edges = torch.stack([indices["src_index"], indices["dst_index"]])
    return edges.long() if as_long else edges


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    result: Callable[..., Any] = torch.compile(function, dynamic=False)
    return result


def is_16_bit(problem: Problem) -> bool:
    return problem.values["x"].dtype in (torch.float16, torch.bfloat16)


def compiled_peers(meets_contract: bool) -> tuple[str, ...]:
    return (COMPILED, MATCHED) if meets_contract else (COMPILED,)


def forward_variants(problem: Problem) -> list[Variant]:
    def variant(peers: tuple[str, ...], name: str, make: Callable[[], Forward]) -> Variant:
        function = cache(make)

        def prepare() -> Callable[[], Tensors]:
            edges = edge_index(problem.index_sets[0], as_long="PyG" in peers)
            x, y = problem.values["x"], problem.values.get("y")
            return lambda: {"out": function()(x, y, edges)}

        return Variant(peers, name, prepare)

    plain = partial(torch_forward, problem.attributes)
    narrow_sums = is_16_bit(problem) and problem.attributes["reduce_op"] not in SELECTING
    variants = [
        variant(compiled_peers(not narrow_sums), "scatter", lambda: compiled(plain())),
        variant(("PyTorch eager",), "scatter", plain),
        variant(("PyG",), "eager", partial(pyg_forward, problem.attributes)),
    ]
    if is_16_bit(problem):
        widened = variant(compiled_peers(True), "float32 sums", lambda: compiled(plain(True)))
        variants.append(widened)
    return variants


def backward_variants(problem: Problem) -> list[Variant]:
    if problem.is_training_step:
        return training_step_variants(problem)
    attributes, values = problem.attributes, problem.values
    selects = attributes["reduce_op"] in SELECTING
    narrow_sums = is_16_bit(problem)

    def by_hand(peers: tuple[str, ...], name: str, function: Callable[..., Tensors]) -> Variant:
        def prepare() -> Callable[[], Tensors]:
            edges = edge_index(problem.index_sets[0], as_long=False)
            x, y, out_grad = values["x"], values.get("y"), values["out_grad"]
            saved = torch_forward(attributes)(x, y, edges) if selects else degrees(edges, out_grad)
            return partial(function, x, y, edges, out_grad, saved)

        return Variant(peers, name, prepare)

    def by_autograd(peers: tuple[str, ...], make: Callable[[], Forward]) -> Variant:
        forward = cache(make)

        def prepare() -> Callable[[], Tensors]:
            learnt = [name for name in "xy" if f"{name}_grad" in problem.sampled_runs]
            leaves = {name: values[name].detach().requires_grad_() for name in learnt}
            edges = edge_index(problem.index_sets[0], as_long="PyG" in peers)
            out = forward()(leaves["x"], leaves.get("y", values.get("y")), edges)

            def run() -> Tensors:
                inputs = list(leaves.values())
                grads = torch.autograd.grad(out, inputs, values["out_grad"], retain_graph=True)
                return {f"{name}_grad": grad for name, grad in zip(leaves, grads, strict=True)}

            return run

        return Variant(
            peers,
            "autograd",
            prepare,
            "not judged: its forward saves the winners, and it splits ties" if selects else "",
        )

    variants = [
        by_hand(
            compiled_peers(not narrow_sums),
            "by hand",
            compiled(torch_backward(problem, widen=False)),
        ),
        by_autograd(
            compiled_peers(not narrow_sums and not selects),
            lambda: compiled(torch_forward(attributes)),
        ),
        by_hand(("PyTorch eager",), "by hand", torch_backward(problem, widen=False)),
        by_autograd(("PyG",), partial(pyg_forward, attributes)),
    ]
    if narrow_sums:
        widened = compiled(torch_backward(problem, widen=True))
        variants.append(by_hand(compiled_peers(True), "by hand, float32 sums", widened))
    return variants


def training_step_variants(problem: Problem) -> list[Variant]:
    def variant(name: str, make: Callable[[], Forward]) -> Variant:
        layer = cache(make)

        def prepare() -> Callable[[], Tensors]:
            graphs = [edge_index(indices, as_long=True) for indices in problem.index_sets]
            x = problem.values["x"].detach().requires_grad_()

            def run() -> Tensors:
                for edges in graphs:
                    out = layer()(x, None, edges)
                    (x_grad,) = torch.autograd.grad(out, x, problem.values["out_grad"])
                return {"x_grad": x_grad}

            return run

        return Variant(("PyG",), name, prepare)

    eager = partial(pyg_forward, problem.attributes)
    return [variant("eager", eager), variant("compiled", lambda: compiled(eager()))]


VARIANTS = {"send_ue_recv": forward_variants, "send_ue_recv_grad": backward_variants}
