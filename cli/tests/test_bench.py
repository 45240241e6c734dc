import json
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROWS = Path(__file__).parents[2] / "bench" / "drawn" / "rows.py"


def drawn(backcheck, seed, *flags):
    flags = ("--python", sys.executable, "--repeats", 1, "--json", "r.json", *flags)
    backcheck("bench", "--seed", seed, "--benchmark_filter=/drawn/", *flags)
    return json.loads(Path("r.json").read_text())["measurements"]


def test_a_seed_gives_both_passes_of_the_rows_that_are_timed_through_pytorch(backcheck):
    rows = runpy.run_path(ROWS)["drawn_rows"](7)
    measured = drawn(backcheck, 7, "--no-peers")
    assert {(m["workload"][:4], m["operator"], m["dtype"]) for m in measured} == {
        (f"7-{number:02}", row["op"] + suffix, row["dtype"])
        for number, row in enumerate(rows, 1)
        for suffix in ("", "_grad")
    }
    assert {m["timings"][0]["verdict"] for m in measured} == {"passed"}


@pytest.mark.skipif(not find_spec("torch_geometric"), reason="needs PyG")
def test_each_peer_computes_every_kind_of_message(backcheck, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    measured = drawn(backcheck, 7, "send_ue_recv", "send_ue_recv_grad")
    assert {m["workload"].split("-")[-1] for m in measured} == {"sum", "mean", "min", "max"}
    for timings in (m["timings"] for m in measured):
        assert {"PyG", "PyTorch eager", "torch.compile"} <= {t["name"] for t in timings}
        assert all(t["samples_us"] and "no time" not in t.get("note", "") for t in timings), timings


def test_an_interpreter_that_draws_nothing_is_named(backcheck):
    assert "false drew no rows" in backcheck("bench", "--seed", 1, "--python", "false", status=3)
