"""The table of graph attention, from bench/drawn/attention.py."""

import statistics
from collections.abc import Callable

from markdown import table
from results import Json, Results

SCORES = {"gat": "GAT", "gatv2": "GATv2", "dot": "`dot`"}
# Below this, memory is no one's limit.
MANY_EDGES = 10**6


def wall(row: Json, name: str) -> float:
    return float(row["times"][name]["wall_us"])


def peak(row: Json, name: str) -> float:
    return float(row["times"][name]["bytes"])


def cell(rows: list[Json], figure: Callable[[Json], float], worst: Callable[..., float]) -> str:
    figures = [figure(row) for row in rows]
    return f"{statistics.geometric_mean(figures):.2f}, {worst(figures):.2f}"


def line(label: str, rows: list[Json]) -> list[str]:
    large = [row for row in rows if row["edges"] >= MANY_EDGES]
    return [
        label,
        cell(rows, lambda r: min(wall(r, "PyG"), wall(r, "PyG compiled")) / wall(r, "ours"), min),
        cell(rows, lambda r: wall(r, "ours") / wall(r, "weighted sum"), max),
        cell(large, lambda r: peak(r, "ours") / peak(r, "PyG"), max),
        cell(large, lambda r: peak(r, "ours") / peak(r, "PyG compiled"), max),
        cell(large, lambda r: r["result_bytes"] / peak(r, "PyG compiled"), max),
    ]


def attention(results: Results) -> str:
    record = results.attention
    rows = record["attention"]
    if any(row["times"] is None for row in rows):
        raise SystemExit("a row of graph attention was wrong")
    lines = [line(name, [r for r in rows if r["kind"] == kind]) for kind, name in SCORES.items()]
    header = [
        "score",
        "speed over PyG's best",
        "time over our weighted sum's",
        "memory over PyG eager's",
        "over PyG compiled's",
        "the output and gradients alone",
    ]
    edges = [row["edges"] for row in rows]
    return (
        f"Seed {record['seed']} has {len(rows)} rows of {min(edges):,} to {max(edges):,} edges, "
        f"here on an {record['card']}:\n\n{table(header, [*lines, line('all', rows)])}"
    )
