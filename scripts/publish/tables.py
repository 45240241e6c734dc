"""Each of the manual's measured tables, from the published records."""

import statistics
from collections.abc import Callable
from typing import NamedTuple

from attention_table import attention
from markdown import mebibytes, microseconds, table
from results import Json, Results, mean_lead
from through_torch import drawn, gcn

FLOAT32 = ("float32",)
ANY_TYPE = ("float32", "float16", "bfloat16")
# An error past this many ULPs is that of a result which cancels to 0.
MOST_ULPS = 1e6


class Race(NamedTuple):
    """A suite of workloads against one peer."""

    op: str
    suite: str
    peer: str
    dtypes: tuple[str, ...] = ANY_TYPE
    peer_with_no_plan: str = ""  # if it is another


RACES = (
    Race("send_ue_recv", "rmat", "torch.compile"),
    Race("send_ue_recv_grad", "rmat", "torch.compile"),
    Race("send_ue_recv_grad", "rmat", "PyG"),
    Race("matmul_csr_dense", "patterns", "cusparse", FLOAT32),
    Race("matmul_csr_dense_grad", "patterns", "cusparse", FLOAT32, "cusparse-no-plan"),
    Race("masked_matmul_csr_grad", "patterns", "cusparse", FLOAT32, "cusparse-no-plan"),
    Race("matmul_csr_csr", "full", "cusparse", FLOAT32),
    Race("matmul_csr_csr", "full", "cusparse-reuse", FLOAT32),
    Race("matmul_csr_csr_grad", "full", "cusparse", FLOAT32),
    Race("matmul_csr_csr_grad", "full", "cusparse-reuse", FLOAT32),
    Race("matmul_csr_csr_grad", "operand", "cusparse-reuse", FLOAT32),
    Race("addmm_grad", "tall", "PyTorch"),
    Race("addmm_grad", "wide", "PyTorch"),
    Race("update_thor_gradient", "layers", "PyTorch"),
    Race("cvm_grad", "widths", "floor"),
)


def machine(results: Results) -> str:
    host, rates = results.machine, results.machine["gemm_tflops"]
    return (
        f"Times are microseconds on an {host['card']}, with CUDA {host['cuda_runtime']}, "
        f"PyTorch {host['libraries']['torch']} and PyG {host['libraries']['torch-geometric']}.\n"
        f"It copied {host['copy_gb_per_s']:,.0f} GB/s, and multiplied at {rates['bfloat16']:.0f} "
        f"TFLOP/s in bfloat16 and {rates['float32']:.0f} in float32. Means are geometric.\n"
    )


def suites(results: Results) -> str:
    lines = []
    for race in RACES:
        rows = results.rows(race.op, race.suite, *race.dtypes)
        leads = [mean_lead(rows, race.peer), min(row.lead(race.peer) for row in rows)]
        if all(row.timing("cuda-no-plan") for row in rows):
            leads.append(mean_lead(rows, race.peer_with_no_plan or race.peer, ours="cuda-no-plan"))
        lines.append([f"`{race.op}/{race.suite}`", race.peer, *(f"{lead:.2f}" for lead in leads)])
    return table(["suite", "peer", "faster by", "worst row", "with no plan"], lines, labels=2)


def message_memory(results: Results) -> str:
    ours = [row.timing("cuda") for row in results.rows("send_ue_recv_grad", "rmat")]
    sizes = [timing["workspace_bytes"] for timing in ours]
    return (
        f"The plan of message passing is {mebibytes(ours[0]['plan_bytes'])} MiB and takes "
        f"{microseconds(statistics.median(timing['plan_us'] for timing in ours))} to build. "
        f"The workspace is {mebibytes(min(sizes))} to {mebibytes(max(sizes))} MiB.\n"
    )


def accuracy(results: Results) -> str:
    def ulps(audit: Json) -> float:
        return float(audit["errors"]["ulps"]["p99"])

    ours = [a for a in results.audits if a["implementation"] in ("cuda", "cuda-no-plan")]
    passed = sum(audit["verdict"] == "passed" for audit in ours)
    rows, ours = len(ours), [audit for audit in ours if audit["verdict"] != "interrupted"]
    unfinished = f", and {rows - len(ours)} did not finish" if len(ours) < rows else ""
    compared = [audit for audit in ours if audit.get("baseline")]
    on_target = sum(audit["baseline"]["is_on_target"] for audit in compared)
    furthest = max(compared, key=lambda audit: audit["baseline"]["ratio"])
    beyond = sorted({audit["operator"] for audit in ours if ulps(audit) >= MOST_ULPS})
    largest = max((audit for audit in ours if audit["operator"] not in beyond), key=ulps)
    apart = "".join(f" That leaves out `{op}`, where it is over a million." for op in beyond)
    return (
        f"Of {rows} rows, {passed} pass{unfinished}. Of the {len(compared)} with a baseline, "
        f"{on_target} are on target, and the largest ratio is "
        f"{furthest['baseline']['ratio']:.2f}, in `{furthest['operator']}`.\n"
        f"The largest 99th percentile is {ulps(largest):.0f} ULPs, in "
        f"`{largest['operator']}`.{apart}\n"
    )


TABLES: dict[str, Callable[[Results], str]] = {
    make.__name__: make
    for make in (machine, drawn, gcn, attention, suites, message_memory, accuracy)
}
