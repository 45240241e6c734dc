"""The tables of backcheck.torch's races, from bench/drawn and the GCN example."""

import statistics
from collections.abc import Callable

from markdown import microseconds, table
from results import Json, Results

# A row whose best peer takes less on the device is one of the smaller calls.
LARGE_US = 500
SMALLER = "smaller calls of all kinds"
EXTREMES = "min and max"
KINDS = (
    "message passing, and sparse times dense",
    EXTREMES,
    "addmm, tall and 16-bit",
    "any other addmm",
    "THOR, 16-bit",
    SMALLER,
)


def best_peer(result: Json) -> Json:
    times = result["times"].items()
    peers = [time for name, time in times if not name.startswith("our") and "wall_us" in time]
    best: Json = min(peers, key=lambda time: time["wall_us"])
    return best


def lead(result: Json, clock: str = "wall_us") -> float:
    return float(best_peer(result)[clock] / result["times"]["ours"][clock])


def kind_of(result: Json) -> str:
    row = result["row"]
    if best_peer(result)["device_us"] <= LARGE_US:
        return SMALLER
    if row["op"] == "addmm":
        is_tall = row["m"] >= 1e5 and max(row["k"], row["n"]) <= 128 and row["dtype"] != "float32"
        return KINDS[2] if is_tall else KINDS[3]
    if row["op"] == "update_thor_gradient":
        return KINDS[4]
    return EXTREMES if row.get("reduce_op") in ("min", "max") else KINDS[0]


def by_kind(results: Results) -> dict[str, list[Json]]:
    drawn = results.drawn["drawn"]
    # A row that did not fit is counted beside the table. Any other failure may be a kernel's fault.
    for each in drawn:
        if "failure" in each and not each["failure"].startswith("CUDA out of memory"):
            raise SystemExit(f"{each['row']}: {each['failure']}")
    timed = [each for each in drawn if "failure" not in each]
    groups = {kind: [each for each in timed if kind_of(each) == kind] for kind in KINDS}
    return {kind: rows for kind, rows in groups.items() if rows}


def mean(rows: list[Json], figure: Callable[[Json], float]) -> float:
    return statistics.geometric_mean(map(figure, rows))


def leads_through_torch(results: Results) -> dict[str, float]:
    return {kind: mean(rows, lead) for kind, rows in by_kind(results).items()}


def drawn(results: Results) -> str:
    def memory(each: Json) -> float:
        return float(each["times"]["ours"]["bytes"] / best_peer(each)["bytes"])

    groups = by_kind(results)
    lines = [
        [
            kind,
            str(len(rows)),
            f"{mean(rows, lead):.2f}",
            f"{min(map(lead, rows)):.2f}",
            f"{mean(rows, lambda each: lead(each, 'device_us')):.2f}",
            f"{mean(rows, memory):.2f}",
        ]
        for kind, rows in groups.items()
    ]
    header = ["work", "rows", "faster by", "worst row", "on the device", "our share of its memory"]
    over_sum = mean(
        groups[EXTREMES], lambda r: r["times"]["ours"]["wall_us"] / r["times"]["our sum"]["wall_us"]
    )
    record = results.drawn
    floor = statistics.median(best_peer(each)["wall_us"] for each in groups[SMALLER])
    untimed, total = sum("failure" in each for each in record["drawn"]), len(record["drawn"])
    gap = f"The record says why {untimed} of its {total} rows could not be checked or timed.\n"
    return (
        f"Seed {record['seed']}, on an {record['card']} with PyTorch {record['torch']}:\n\n"
        f"{table(header, lines)}\nMin and max take {over_sum:.2f} times as long as our own sum.\n"
        f"On that host, the best peer's median smaller call took {microseconds(floor)}.\n"
        f"{gap if untimed else ''}"
    )


def gcn(results: Results) -> str:
    runs = sorted(results.trainings, key=lambda run: run["edges"])
    lines = [
        [form, *(microseconds(run["step_us"][form]) for run in runs)] for form in runs[0]["step_us"]
    ]
    return table(["form", *(f"{run['edges']:,} edges" for run in runs)], lines)
