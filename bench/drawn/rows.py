"""Rows of a benchmark, drawn from a seed over the sizes that people train with."""

import math
import random
from collections.abc import Callable
from typing import Any

Row = dict[str, Any]

# Hidden sizes, and the features and classes of well-known graphs.
WIDTHS = (16, 32, 40, 47, 64, 64, 100, 128, 128, 172, 256, 256, 300, 512, 602)
TYPES = ("float32", "float32", "float16", "bfloat16")
HALVES = ("float16", "bfloat16")
# The eager peers hold several tensors of edges by features.
MOST_MESSAGE_ELEMENTS = 1 << 29


def between(draw: random.Random, low: float, high: float) -> int:
    """Uniform in the logarithm."""
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def graph(draw: random.Random, width: int, fewest: float, most: float) -> Row:
    edges = between(draw, fewest, max(fewest, min(most, MOST_MESSAGE_ELEMENTS / width)))
    return {
        "nodes": max(edges // between(draw, 2, 100), 64),
        "edges": edges,
        "degrees": draw.choice(("uniform", "power law", "power law", "local")),
        "dtype": draw.choice(TYPES),
    }


def messages(draw: random.Random, reductions: tuple[str, ...], fewest: float, most: float) -> Row:
    width, heads = draw.choice(WIDTHS), draw.choice((4, 8))
    head, channels, harmonics = (draw.choice(s) for s in ((8, 16, 32), (16, 32, 64), (4, 9, 16)))
    op, x, y = draw.choice(
        [
            ("copy", [width], None),
            ("copy", [width], None),
            ("copy", [width], None),
            ("mul", [width], [1]),
            ("mul", [width], [1]),
            ("mul", [heads, head], [heads, 1]),
            ("add", [width], [width]),
            ("mul", [width], [width]),
            ("mul", [channels, 1], [1, harmonics]),
        ]
    )
    features = math.prod(map(max, x, y or x))
    return {
        "op": "send_ue_recv",
        **graph(draw, features, fewest, most),
        **{"x": x, "y": y, "message_op": op, "reduce_op": draw.choice(reductions), "ties": "all"},
        "learns_y": y is not None and (y != [1] or draw.random() < 0.5),
        "planned": True,
    }


def sums(draw: random.Random) -> Row:
    return messages(draw, ("sum", "sum", "mean"), 1e6, 2e7)


def extremes(draw: random.Random) -> Row:
    row = messages(draw, ("max", "max", "min"), 1e6, 2e7)
    return row | {"ties": draw.choice(("all", "split", "first"))}


def small_graph(draw: random.Random) -> Row:
    return messages(draw, ("sum", "sum", "mean", "max"), 1e3, 2e5) | {
        "planned": draw.random() < 0.5
    }


def sparse_dense(draw: random.Random) -> Row:
    row = {"op": "matmul_csr_dense", "learns_values": draw.random() < 0.7, "planned": True}
    if draw.random() < 0.6:
        width = draw.choice(WIDTHS)
        return row | graph(draw, width, 1e6, 2e7) | {"width": width}
    # A pruned layer, times a batch of tokens.
    side, density = draw.choice((1024, 2048, 3072, 4096)), between(draw, 10, 300) / 1000
    pruned = {"nodes": side, "edges": round(density * side * side), "degrees": "pruned"}
    return row | pruned | {"width": draw.choice((512, 1024, 4096)), "dtype": draw.choice(TYPES)}


def small_sparse_dense(draw: random.Random) -> Row:
    width = draw.choice(WIDTHS)
    row = {"op": "matmul_csr_dense", "learns_values": draw.random() < 0.7, "width": width}
    return row | graph(draw, width, 1e3, 2e5) | {"planned": draw.random() < 0.5}


def tall_addmm(draw: random.Random) -> Row:
    k, n = (draw.choice([width for width in WIDTHS if width <= 128]) for _ in range(2))
    return {
        "op": "addmm",
        "m": between(draw, 1e5, 4e6),
        "k": k,
        "n": n,
        "dtype": draw.choice(HALVES),
    }


def other_addmm(draw: random.Random) -> Row:
    k, n = (draw.choice((*WIDTHS, 768, 1024, 3072, 4096)) for _ in range(2))
    m = between(draw, 64, min(2**28 / max(k, n), 2**38 / (k * n)))
    return {"op": "addmm", "m": m, "k": k, "n": n, "dtype": draw.choice(TYPES)}


def thor(draw: random.Random) -> Row:
    return {
        "op": "update_thor_gradient",
        "height": draw.choice((1000, 2048, 4096, 5120, 8192)),
        "width": draw.choice((2048, 4096, 4608, 8192, 11008)),
        "split_dim": draw.choice((32, 64, 128, 128, 256)),
        "dtype": draw.choice(HALVES),
    }


# How often each is drawn in a round.
MIX: dict[Callable[[random.Random], Row], int] = {
    sums: 5,
    sparse_dense: 4,
    extremes: 3,
    tall_addmm: 3,
    other_addmm: 3,
    thor: 3,
    small_graph: 3,
    small_sparse_dense: 1,
}


ROUNDS = 2


def drawn_rows(seed: int, rounds: int = ROUNDS) -> list[Row]:
    draw = random.Random(seed)
    return [make(draw) for _ in range(rounds) for make, count in MIX.items() for _ in range(count)]


def scaled_down(row: Row) -> Row:
    """For a machine with no GPU."""
    small = {"nodes": 40, "edges": 300, "m": 70, "height": 70, "width": 40, "split_dim": 32}
    return {key: small.get(key, min(v, 130) if key in ("k", "n") else v) for key, v in row.items()}
