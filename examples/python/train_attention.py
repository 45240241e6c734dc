"""Trains two attention layers with backcheck's and with PyG's, from the same weights.

The graph is as in train_gcn.py. Both sides drop the same edges, so their losses can be compared.
That is done in float64: Adam makes a whole step of a float32 gradient that is only rounding.
"""

import argparse
import statistics
import sys
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from train_gcn import LOSS_TOLERANCE, WARM_UP_STEPS, add_graph_options, chosen_graph

import backcheck.torch
import backcheck.torch.nn

# After train_gcn, which makes this import work on every release of PyTorch.
import torch_geometric.nn  # isort: skip

LAYERS = ("GATConv", "GATv2Conv", "TransformerConv")
HEADS, WIDTH = 8, 8


class Network(torch.nn.Module):
    def __init__(self, layer: Any, features: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.first = layer(features, WIDTH, heads=HEADS, dropout=dropout)
        self.second = layer(HEADS * WIDTH, classes, dropout=dropout)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.second(torch.nn.functional.elu(self.first(x, edges)), edges)


@dataclass
class Run:
    loss: float
    seconds: float
    peak_bytes: int | None  # beyond the graph, on a GPU


def train(layer: Any, graph: Any, edges: Tensor, steps: int, dropout: float) -> Run:
    on_gpu = graph.x.is_cuda
    held = torch.cuda.memory_allocated() if on_gpu else 0
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    torch.manual_seed(0)
    model = Network(layer, graph.num_features, int(graph.y.max()) + 1, dropout).to(graph.x)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    seconds = []
    for _ in range(WARM_UP_STEPS + steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(graph.x, edges), graph.y)
        loss.backward()
        optimizer.step()
        last_loss = loss.item()  # waits for the device
        seconds.append(time.perf_counter() - start)
    peak = torch.cuda.max_memory_allocated() - held if on_gpu else None
    return Run(last_loss, statistics.median(seconds[WARM_UP_STEPS:]), peak)


def compare(name: str, graph: Any, steps: int, dropout: float) -> dict[str, Run]:
    src, dst = graph.edge_index
    planned = backcheck.torch.plan_graph(src, dst, graph.num_nodes)
    return {
        "PyG": train(getattr(torch_geometric.nn, name), graph, graph.edge_index, steps, dropout),
        "backcheck": train(getattr(backcheck.torch.nn, name), graph, planned, steps, dropout),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_graph_options(parser)
    parser.add_argument("--dropout", type=float, default=0.0, help="of the attention")
    options = parser.parse_args()
    graph = chosen_graph(options)
    in_float64 = graph.clone().apply(Tensor.double, "x")
    agree = True
    for name in LAYERS:
        runs = compare(name, graph, options.steps, options.dropout)
        for side, run in runs.items():
            memory = (
                "" if run.peak_bytes is None else f"  {run.peak_bytes / 2**20:7.0f} MiB at most"
            )
            step = f"{run.seconds * 1e3:8.3f} ms a step"
            print(f"{name:<16} {side:<10} loss {run.loss:.6f}  {step}{memory}")
        theirs, ours = (
            run.loss for run in compare(name, in_float64, options.steps, options.dropout).values()
        )
        print(f"{name:<16} in float64, loss {theirs:.9f} and {ours:.9f}")
        agree = agree and abs(ours - theirs) <= LOSS_TOLERANCE * theirs
    print("The losses agree." if agree else "The losses differ.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
