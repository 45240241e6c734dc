"""Trains a two-layer GCN with backcheck's message passing and with PyG's, from the same weights.

The graph is Zachary's karate club, from PyG, an edge list of numbered nodes, or a random one. The
last two have no features or labels, so features are random and a label follows from the neighbours.
"""

import argparse
import gzip
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor

import backcheck.torch

# PyG 2.8 scripts some classes as it is imported, and PyTorch 2.16 has no TorchScript.
with mock.patch.object(torch.jit, "script", lambda plain: plain, create=True):
    from torch_geometric.data import Data
    from torch_geometric.datasets import KarateClub
    from torch_geometric.nn import GCNConv
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor, to_undirected

WIDTH = 128
CLASSES = 16
QUADRANT_ENDS = torch.tensor([0.57, 0.76, 0.95])
WARM_UP_STEPS = 3
# The forms add in different orders, and training carries the difference along.
LOSS_TOLERANCE = 1e-3


class FusedGCNConv(GCNConv):
    def propagate(self, edge_index: Tensor, x: Tensor, edge_weight: Tensor) -> Tensor:
        return backcheck.torch.send_ue_recv(x, edge_weight, edge_index[0], edge_index[1], "mul")


class GCN(torch.nn.Module):
    def __init__(self, layer: type[GCNConv], features: int, classes: int) -> None:
        super().__init__()
        self.first = layer(features, WIDTH, normalize=False)
        self.second = layer(WIDTH, classes, normalize=False)

    def forward(self, x: Tensor, edges: Tensor, weights: Tensor | None) -> Tensor:
        return self.second(self.first(x, edges, weights).relu(), edges, weights)


@dataclass
class Form:
    name: str
    layer: type[GCNConv]
    edges: Tensor
    weights: Tensor | None
    compiled: bool
    captured: bool = False  # the whole step is one CUDA graph


def read_graph(path: Path) -> Data:
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    pairs = re.findall(rb"^(\d+)[ \t,]+(\d+)\s*$", raw, re.MULTILINE)
    if not pairs:
        sys.exit(f"{path}: expected lines of two node numbers")
    return labelled(torch.tensor([(int(a), int(b)) for a, b in pairs]).T)


def rmat_graph(nodes_log2: int) -> Data:
    """A power-law graph: each bit of an edge's two ends picks a quadrant of the matrix."""
    generator = torch.Generator().manual_seed(0)
    edges = torch.zeros(2, 8 << nodes_log2, dtype=torch.int64)
    for _ in range(nodes_log2):
        quadrant = torch.bucketize(torch.rand(edges.shape[1], generator=generator), QUADRANT_ENDS)
        edges = 2 * edges + torch.stack([quadrant // 2, quadrant % 2])
    return labelled(torch.randperm(1 << nodes_log2, generator=generator)[edges])


def labelled(edges: Tensor) -> Data:
    edge_index = to_undirected(edges)
    x = torch.randn(int(edge_index.max()) + 1, WIDTH, generator=torch.Generator().manual_seed(0))
    votes = x[:, :CLASSES].index_add(0, edge_index[1], x[edge_index[0], :CLASSES])
    return Data(x=x, edge_index=edge_index, y=votes.argmax(1))


def forms_of(graph: Data) -> list[Form]:
    nodes = graph.num_nodes
    edges, weights = gcn_norm(graph.edge_index, num_nodes=nodes)
    planned = backcheck.torch.plan_graph(edges[0], edges[1], nodes)
    adjacency = to_torch_csr_tensor(edges.flip(0), weights, nodes)
    forms = [
        Form("PyG, sparse adjacency", GCNConv, adjacency, None, compiled=False),
        Form("PyG, edge list", GCNConv, edges, weights, compiled=False),
        Form("PyG, edge list, compiled", GCNConv, edges, weights, compiled=True),
        Form("backcheck", FusedGCNConv, planned, weights, compiled=False),
        Form("backcheck, compiled", FusedGCNConv, planned, weights, compiled=True),
    ]
    # Where the host is the limit, any form gains by a graph. PyG's sparse adjacency waits.
    capturable = [form for form in forms[1:] if graph.x.is_cuda]
    return forms + [replace(f, name=f"{f.name}, CUDA graph", captured=True) for f in capturable]


def replaying(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Takes the warm-up steps, and captures the next."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step()
    with torch.cuda.graph(graph, stream=stream):
        loss = step()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


def train(form: Form, graph: Data, steps: int) -> tuple[float, float]:
    """The last loss, and the median seconds of a whole step."""
    torch.manual_seed(0)
    model = GCN(form.layer, graph.num_features, int(graph.y.max()) + 1).to(graph.x.device)
    fused = graph.x.is_cuda
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=fused, capturable=form.captured)
    predict = torch.compile(model) if form.compiled else model

    def eager_step() -> Tensor:
        optimizer.zero_grad()
        scores = predict(graph.x, form.edges, form.weights)
        loss = torch.nn.functional.cross_entropy(scores, graph.y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    step, seconds = replaying(eager_step) if form.captured else eager_step, []
    for _ in range(steps + WARM_UP_STEPS * (not form.captured)):
        start = time.perf_counter()
        last_loss = step().item()  # waits for the device
        seconds.append(time.perf_counter() - start)
    return last_loss, statistics.median(seconds[-steps:])


def add_graph_options(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, help="an edge list, which may be gzipped")
    source.add_argument("--rmat", type=int, metavar="N", help="a random graph of 2^N nodes")
    parser.add_argument("--steps", type=int, default=20, help="how many are timed")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")


def chosen_graph(options: argparse.Namespace) -> Data:
    if options.rmat:
        graph = rmat_graph(options.rmat)
    else:
        graph = read_graph(options.input) if options.input else KarateClub()[0]
    graph = graph.to(options.device)
    print(f"{graph.num_nodes} nodes and {graph.num_edges} edges, on {options.device}")
    if options.device == "cpu":
        print("On the CPU backcheck runs its reference, which is not tuned.")
    return graph


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_graph_options(parser)
    parser.add_argument("--json", type=Path, help="where to write the times")
    options = parser.parse_args()
    graph = chosen_graph(options)
    losses, step_us = [], {}
    for form in forms_of(graph):
        loss, seconds = train(form, graph, options.steps)
        print(f"{form.name:<38} loss {loss:.6f}  {seconds * 1e3:9.3f} ms a step")
        losses.append(loss)
        step_us[form.name] = round(seconds * 1e6)
    if options.json:
        options.json.write_text(json.dumps({"edges": graph.num_edges, "step_us": step_us}))
    agree = all(abs(loss - losses[0]) <= LOSS_TOLERANCE * losses[0] for loss in losses)
    print("The losses agree." if agree else "The losses differ.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
