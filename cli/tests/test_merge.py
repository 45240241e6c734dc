from collections.abc import Callable
from pathlib import Path

import pytest
from records import SAVED, read, run, write

CAMPAIGN = ["verify", "cvm_grad", "addmm", "--cases", 40, "--jobs", 1]


def counts(name):
    return [
        {k: v for k, v in each.items() if k != "seconds"} for each in read(name)["verifications"]
    ]


def shard(index, count=3, **changes):
    record = read(SAVED) | {"shard": {"index": index, "count": count}}
    record |= {"gaps": [], "audits": [], "measurements": []}
    verification = record["verifications"][0]
    failure = verification["failure"] | {"case_index": changes.pop("fails_at", None)}
    verification |= {"verdict": "passed", "failure": None, "known_failures": []}
    if failure["case_index"] is not None:
        verification |= {"verdict": "failed", "failure": failure}
    verification |= changes
    return write(f"shard{index}of{count}.json", record)


def test_shards_add_up_to_one_run(backcheck):
    backcheck(*CAMPAIGN, "--seed", 5, "--json", "whole.json")
    for k in (1, 2, 3):
        backcheck(*CAMPAIGN, "--seed", 5, "--shard", f"{k}/3", "--json", f"{k}.json")
    backcheck("merge", "3.json", "1.json", "2.json", "--out", "merged.json")
    assert counts("merged.json") == counts("whole.json")


def test_the_lowest_failing_case_stands(backcheck):
    parts = shard(1, fails_at=9), shard(2, fails_at=4), shard(3)
    backcheck("merge", *parts, "--out", "merged.json", status=1)
    (merged,) = counts("merged.json")
    assert merged["failure"]["case_index"] == 4
    assert merged["dtypes"]["float32"]["cases"] == 15


@pytest.mark.parametrize(
    ("changes", "verdict", "status"),
    [
        ({"verdict": "inconclusive", "dtypes": {}}, "passed", 0),
        ({"verdict": "skipped", "dtypes": {}}, "inconclusive", 3),
        ({"verdict": "interrupted"}, "interrupted", 3),
        ({"known_failures": [{"label": "old", "covered": 2, "failed": 1}]}, "known failure", 0),
    ],
)
def test_the_verdict_is_of_the_whole(backcheck, changes, verdict, status):
    backcheck("merge", shard(1, 2), shard(2, 2, **changes), "--out", "merged.json", status=status)
    assert counts("merged.json")[0]["verdict"] == verdict


def test_a_missing_shard_is_named_and_stays_no_pass(backcheck):
    text = backcheck("merge", shard(1, 6), shard(3, 6), "--out", "merged.json", status=3)
    assert "shards 2, 4-6 of 6 are missing" in text
    assert counts("merged.json")[0]["verdict"] == "inconclusive"
    backcheck("merge", "merged.json", "--out", "again.json", status=3)


def test_parts_of_different_runs_are_refused(backcheck, tmp_path):
    def refusal(*parts):
        return backcheck("merge", *parts, "--out", "merged.json", status=2)

    assert "both have shard 1 of 3" in refusal(shard(1), shard(2), shard(1))
    assert "seeds 1 and 2" in refusal(shard(1, seed=1), shard(2, seed=2))
    assert "shard counts 3 and 4" in refusal(shard(1), shard(2, 4))
    assert "commits" in refusal(shard(1), write("other.json", read(shard(2)) | {"commit": "f"}))
    assert "both have op0/" in refusal(write("a.json", run(0)), write("b.json", run(1)))
    assert not (tmp_path / "merged.json").exists()
    assert "also reads" in refusal("merged.json")


@pytest.mark.parametrize(
    "flags",
    [
        ["--where", "use_cvm=true"],
        ["--cases", "30"],
        ["--dtype", "float32"],
        ["--time", "60s"],
        ["--working-sizes"],
    ],
    ids=" ".join,
)
def test_shards_with_other_cases_are_refused(
    backcheck: Callable[..., str], flags: list[str]
) -> None:
    words = ["verify", "cvm", "--impl", "cpu", "--seed", 1]
    budget = ["--cases", 4]
    backcheck(*words, *budget, "--shard", "1/2", "--json", "1.json")
    backcheck(
        *words, *([] if "--cases" in flags else budget), *flags, "--shard=2/2", "--json=2.json"
    )
    assert " ".join(flags) in backcheck("merge", "1.json", "2.json", "--out", "all.json", status=2)
    assert not Path("all.json").exists()


def test_shards_with_another_file_of_one_name_are_refused(backcheck: Callable[..., str]) -> None:
    words = ["verify", "send_ue_recv", "--input", "graph.txt", "--cases", 20, "--seed", 1]
    for k, edges in ((1, "0 1\n1 2\n"), (2, "0 2\n2 1\n")):
        Path("graph.txt").write_text(edges)
        backcheck(*words, "--shard", f"{k}/2", "--json", f"{k}.json")
    refusal = backcheck("merge", "1.json", "2.json", "--out", "all.json", status=2)
    assert "different contents in graph.txt" in refusal


def test_shards_held_to_other_arithmetic_are_refused(backcheck: Callable[..., str]) -> None:
    parts = [shard(k, 2, arithmetic={"float32": f"kind {k}"}) for k in (1, 2)]
    assert "'kind 1' and 'kind 2'" in backcheck("merge", *parts, "--out", "all.json", status=2)


def test_shards_with_no_request_are_told_apart_by_their_commands(
    backcheck: Callable[..., str],
) -> None:
    def merge(*commands: str, status: int) -> str:
        parts = [shard(k, 2) for k in (1, 2)]
        for part, command in zip(parts, commands, strict=True):
            write(part, read(part) | {"command": command.split()})
        return backcheck("merge", *parts, "--out", "all.json", status=status)

    merge("verify --cases 9 --where a=1 --jobs 2", "verify --where=a=1 --cases=9", status=0)
    assert "'--where a=1' and '--where a=2'" in merge("--where a=1", "--where a=2", status=2)
    assert "'' and '--sanitize" in merge("verify", "verify --sanitize", status=2)
