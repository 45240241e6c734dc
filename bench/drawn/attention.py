"""Races graph attention against PyG on rows drawn from a seed, forward and backward.

An operator's row also times our own weighted sum on its graph. A layer's row has PyG's default
arguments on both sides, and includes the projections.
"""

import argparse
import itertools
import json
import multiprocessing
import random
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from graphs import edges_of
from rows import MOST_MESSAGE_ELEMENTS, Row, graph
from run import start_worker
from timing import TURN_SECONDS, TURNS, Step, peak_bytes, step_of, wall_us
from torch import Tensor

import backcheck.torch as bt
import backcheck.torch.nn
from backcheck.torch.nn._pyg import pyg

LAYERS = {"gat": "GATConv", "gatv2": "GATv2Conv", "dot": "TransformerConv"}
HEADS = ((8, 8), (4, 16), (8, 16), (2, 32), (4, 32), (8, 32), (1, 64), (4, 64), (2, 128), (3, 40))


def drawn_rows(seed: int, rounds: int, files: list[Path]) -> list[Row]:
    draw, rows = random.Random(seed), []
    for file, kind in itertools.product([*files, *[None] * rounds], LAYERS):
        heads, width = draw.choice(HEADS)
        row = graph(draw, heads * width, 1e5, 2e7)
        row = {"file": str(file), "dtype": row["dtype"]} if file else row
        rows.append({"kind": kind, "heads": heads, "width": width, **row})
    return rows


def graph_of(row: Row) -> tuple[Tensor, int]:
    if "file" not in row:
        return torch.stack(edges_of(row)), row["nodes"]
    is_csv = ".csv" in row["file"]
    pairs = np.loadtxt(
        row["file"], np.int64, delimiter="," if is_csv else None, skiprows=int(is_csv)
    )
    edges = torch.tensor(pairs.T.copy())
    edges = pyg.utils.to_undirected(edges) if is_csv else edges
    assert edges.shape[1] * row["heads"] * row["width"] <= MOST_MESSAGE_ELEMENTS
    return edges, int(edges.max()) + 1


def with_pyg(kind: str, edges: Tensor, query: Tensor, key: Tensor, third: Tensor) -> Tensor:
    """What PyG's layer does after its projections. `third` is GATv2's weight, or else the value."""
    src, dst = edges[0], edges[1]
    query_i, key_j = query.index_select(0, dst), key.index_select(0, src)
    if kind == "dot":
        scores = (query_i * key_j).sum(-1) / query.shape[-1] ** 0.5
    else:
        scores = torch.nn.functional.leaky_relu(query_i + key_j, 0.2)
        scores = scores.squeeze(-1) if kind == "gat" else (scores * third).sum(-1)
    attention = pyg.utils.softmax(scores, dst, num_nodes=len(query))
    value_j = key_j if kind == "gatv2" else third.index_select(0, src)
    return pyg.utils.scatter(attention.unsqueeze(-1) * value_j, dst, 0, len(query))


def with_ours(
    kind: str, src: Tensor, dst: Tensor, query: Tensor, key: Tensor, third: Tensor
) -> Any:
    if kind == "gatv2":
        return bt.graph_attention(query, key, key, src, dst, score="additive", weight=third)
    score = "dot" if kind == "dot" else "additive"
    return bt.graph_attention(query, key, third, src, dst, score=score)


class Race:
    def __init__(self, row: Row, as_layer: bool, device: str = "cuda") -> None:
        torch.manual_seed(0)
        self.kind, self.dtype = row["kind"], getattr(torch, row["dtype"])
        with torch.device(device):
            self.edges, self.nodes = graph_of(row)
            self.planned = bt.plan_graph(self.edges[0], self.edges[1], self.nodes)
            self.shape = (self.nodes, row["heads"], row["width"])
            self.steps: dict[str, Step] = {}
            self.pyg_step: Callable[..., Step] = self._layers() if as_layer else self._operators()

    def _leaves(self, *shapes: Any) -> list[Tensor]:
        return [torch.randn(shape, dtype=self.dtype).requires_grad_() for shape in shapes]

    def _operators(self) -> Callable[..., Step]:
        keys = (*self.shape[:2], 1) if self.kind == "gat" else self.shape
        operands = self._leaves(keys, keys, self.shape[1:] if self.kind == "gatv2" else self.shape)
        out_grad, (src, dst) = torch.randn(self.shape, dtype=self.dtype), self.planned
        self.steps["ours"] = step_of(partial(with_ours, self.kind, src, dst), operands, out_grad)
        self.steps["weighted sum"] = step_of(
            lambda x, y: bt.send_ue_recv(x, y, src, dst, "mul"),
            self._leaves(self.shape, (len(src), self.shape[1], 1)),
            out_grad,
        )

        def pyg_step(wrap: Callable[..., Any], dtype: torch.dtype) -> Step:
            function = partial(wrap(lambda *given: with_pyg(self.kind, *given)), self.edges)
            cast = [t.detach().to(dtype).requires_grad_() for t in operands]
            return step_of(function, cast, out_grad.to(dtype))

        return pyg_step

    def _layers(self) -> Callable[..., Step]:
        features = self.shape[1] * self.shape[2]
        x, out_grad = self._leaves(*[(self.nodes, features)] * 2)

        def step(home: Any, edges: Tensor, wrap: Callable[..., Any], dtype: torch.dtype) -> Step:
            torch.manual_seed(0)
            with torch.device("cpu"):  # so that both sides draw the same weights
                layer = getattr(home, LAYERS[self.kind])(features, self.shape[2], self.shape[1])
            if dtype != self.dtype:
                # Rounded projections fall on the other side of the leaky ReLU's kink. Unless the
                # reference shares them, that alone moves a gradient by 5%, in PyG too.
                for projection in layer.children():
                    projection.register_forward_hook(lambda _, __, y: y.to(self.dtype).to(dtype))
            call = wrap(layer.to(x.device, self.dtype).to(dtype))
            leaves = [x.detach().to(dtype).requires_grad_(), *layer.parameters()]
            return step_of(lambda x, *_: call(x, edges), leaves, out_grad.detach().to(dtype))

        self.steps["ours"] = step(backcheck.torch.nn, self.planned, lambda f: f, self.dtype)
        return partial(step, pyg.nn, self.edges)

    def is_right(self) -> bool:
        """Against PyG in float32, by norms: `verify` is what judges each element."""
        pairs = zip(self.steps["ours"](), self.pyg_step(lambda f: f, torch.float32)(), strict=True)
        found = [((a.float() - b).norm(), b.norm()) for a, b in pairs]
        # The softmax takes no notice of some parameters, whose gradients are then all rounding.
        least = 1e-2 * max(size for _, size in found)
        error = 1e-3 if self.dtype == torch.float32 else 4e-2
        return all(gap <= error * max(size, least) for gap, size in found)

    def with_peers(self) -> None:
        self.steps["PyG"] = self.pyg_step(lambda f: f, self.dtype)
        self.steps["PyG compiled"] = self.pyg_step(
            partial(torch.compile, dynamic=False), self.dtype
        )
        self.steps["PyG compiled"]()

    def times(self) -> dict[str, dict[str, float]]:
        for step in self.steps.values():
            step()
        rough = {name: wall_us(step, 2) for name, step in self.steps.items()}
        samples: dict[str, list[float]] = {name: [] for name in rough}
        for _, name in itertools.product(range(TURNS), rough):
            count = max(1, round(TURN_SECONDS * 1e6 / rough[name]))
            samples[name].append(wall_us(self.steps[name], count))
        return {
            name: {"wall_us": round(statistics.median(samples[name]), 1), "bytes": peak_bytes(step)}
            for name, step in self.steps.items()
        }


_races: dict[int, Race] = {}


def prepare(number: int, row: Row, as_layer: bool, with_peers: bool) -> None:
    race = _races[number] = Race(row, as_layer)
    if with_peers:
        race.with_peers()
    torch.cuda.empty_cache()


def measure(number: int) -> dict[str, Any]:
    race = _races.pop(number)
    times = race.times() if race.is_right() else None
    edges = race.edges.shape[1]
    # The output and the gradients, which no implementation can do without.
    result_bytes = sum(t.nbytes for t in race.steps["ours"]())
    del race
    torch.cuda.empty_cache()
    return {"edges": edges, "result_bytes": result_bytes, "times": times}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=4, help="of a row for each kind of score")
    parser.add_argument(
        "--input", type=Path, nargs="*", default=[], help="edge lists, a round each"
    )
    parser.add_argument("--layers", action="store_true", help="whole layers, in place of operators")
    parser.add_argument("--json", type=Path, help="written after each row")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--jobs", type=int, default=8, help="processes that compile at once")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")

    rows = drawn_rows(options.seed, options.rounds, options.input)
    spawn = multiprocessing.get_context("spawn")
    workers = [
        ProcessPoolExecutor(1, spawn, start_worker, (len(rows),)) for _ in range(options.jobs)
    ]
    assigned = list(zip(itertools.cycle(workers), enumerate(rows)))
    how = (options.layers, options.peers)
    for preparing in [worker.submit(prepare, *numbered, *how) for worker, numbered in assigned]:
        preparing.result()
    record = {
        "seed": options.seed,
        "card": torch.cuda.get_device_name(),
        "torch": torch.__version__,
    }
    results = []
    print("Microseconds by the wall clock, and (MiB at the peak).")
    for worker, (number, row) in assigned:
        results.append(result := row | worker.submit(measure, number).result())
        if "file" in row:
            result["file"] = Path(row["file"]).name
        times = (result["times"] or {}).items()
        line = ", ".join(f"{n} {t['wall_us']:.0f} ({t['bytes'] >> 20})" for n, t in times)
        print(
            *(v for k, v in result.items() if k not in ("times", "result_bytes")),
            ":",
            line or "WRONG",
            flush=True,
        )
        if options.json:
            options.json.write_text(
                json.dumps(record | {"layers" if options.layers else "attention": results})
            )
    return 1 if any(result["times"] is None for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
