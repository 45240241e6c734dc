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
