from pathlib import Path

import pytest
from records import add_day, run, write


def pair(**changes):
    return write("before.json", run(0)), write("after.json", run(1, **changes))


def test_an_unchanged_run_holds(backcheck):
    assert "0 regressed, 0 improved; times compared: 12, errors compared: 1" in backcheck(
        "compare", *pair()
    )


def test_one_slow_workload_is_named(backcheck):
    text = backcheck("compare", *pair(slow={4: 1.1}), status=1)
    assert "op1/suite/w4/float32 on mine: REGRESSED" in text
    assert "1 regressed" in text


@pytest.mark.parametrize(
    ("changes", "summary", "status"),
    [
        ({"ours": 1.1}, "12 regressed", 1),
        ({"slow": dict.fromkeys(range(6), 1.1)}, "6 regressed", 1),
        ({"ours": 1.3, "peer": 1.3}, "0 regressed", 0),
        ({"ours": 1.5, "peer": 1.3}, "12 regressed", 1),
        ({"peer": 0.5}, "0 regressed", 0),
        ({"ours": 0.8}, "0 regressed, 12 improved", 0),
        ({"ulps": 1.2}, "0 regressed", 0),
        ({"ulps": 1.3}, "1 regressed", 1),
        ({"ulps": 9, "audit_seed": 2}, "not compared across seeds", 0),
    ],
)
def test_only_a_loss_of_our_own_counts(backcheck, changes, summary, status):
    assert summary in backcheck("compare", *pair(**changes), status=status)


def unsteady(day, speed, slow=None):
    """The machine's speed wanders within the run, alike for ours and the peer."""
    record = run(day, ours=speed, peer=speed, slow=slow)
    for measurement in record["measurements"]:
        for timing in measurement["timings"]:
            timing["samples_us"][10:] = [1.3 * us for us in timing["samples_us"][10:]]
    return record


def test_on_an_unsteady_machine_only_a_peer_can_show_a_small_loss(backcheck):
    before, after = unsteady(0, 1), unsteady(1, 0.8, slow={4: 1.1})
    text = backcheck("compare", write("a.json", before), write("b.json", after), status=1)
    assert "w4/float32 on mine: REGRESSED" in text
    assert "1 regressed, 0 improved" in text
    for measurement in before["measurements"] + after["measurements"]:
        measurement["timings"].pop()
    text = backcheck("compare", write("b.json", after), write("a.json", before))
    assert "Too noisy to show a loss of 10%: 12 of 12" in text


@pytest.mark.parametrize("past", [[1, 1, 1, 1.5, 1, 1], [2, 2, 2, 1, 1, 1, 1]])
def test_a_mended_loss_or_a_gain_does_not_hide_the_next_loss(backcheck, past):
    for day, scale in enumerate([*past, 1.1]):
        add_day(day, slow={0: scale})
    assert "1 regressed" in backcheck("compare", "history", status=1)


def test_times_are_not_compared_across_cards(backcheck):
    text = backcheck("compare", *pair(ours=3, peer=1.5, card="card B"))
    assert "not compared across devices" in text
    assert "lead over the same peers is 0.50 times" in text
    assert "times compared: 0" in text
    backcheck("compare", *pair(card="card B", audit_seed=2), status=3)


def test_a_result_that_became_wrong_is_no_pass(backcheck):
    after = run(1)
    after["measurements"][0]["timings"][0] |= {"verdict": "failed", "samples_us": []}
    text = backcheck("compare", write("a.json", run(0)), write("b.json", after), status=1)
    assert "op0/suite/w0/float32 on mine: failed" in text


def test_a_loss_lasts_until_it_is_accepted(backcheck):
    for day in range(20):
        add_day(day, slow={1: 1.2, 2: 1.2} if day >= 3 else None)
    assert "2 regressed" in backcheck("compare", "history", status=1)
    assert "no loss whose" in backcheck("compare", "history", "--accept", "--only", "x", status=2)
    text = backcheck("compare", "history", "--accept", "--only", "/w1/", status=1)
    assert "1 regressed, 0 improved, 1 accepted" in text
    backcheck("compare", "history", "--accept")
    add_day(20, slow={1: 1.2, 2: 1.2})
    backcheck("compare", "history")
    further = write("further.json", run(21, slow={1: 1.35, 2: 1.2}))
    assert "1 regressed" in backcheck("compare", "history", further, status=1)


def test_a_pinned_run_shows_slow_drift(backcheck):
    for day in range(30):
        add_day(day, slow={5: 1.005**day})
    backcheck("compare", "history")
    assert "pinned baseline" in backcheck("compare", "history", "--pin", "day000", status=1)
    backcheck("compare", "history", status=1)
    backcheck("compare", "history", "--unpin")
    backcheck("compare", "history", "--pin", "history/day000.json", status=1)
    backcheck("compare", "history", "--accept")
    add_day(30, slow={5: 1.005**30})
    backcheck("compare", "history")
    assert "day000" in backcheck("compare", "history", "--pin", "day999", status=2)


def test_a_damaged_run_is_passed_over_unless_it_is_the_last(backcheck):
    files = [Path(add_day(day)) for day in range(3)]
    files[1].write_text(files[1].read_text()[:100])
    assert "day001.json: is cut short" in backcheck("compare", "history")
    files[2].write_text("")
    assert "day002.json: is empty" in backcheck("compare", "history", status=2)


def test_bad_usage_is_named(backcheck):
    before, after = pair()
    assert "at least two" in backcheck("compare", before, status=2)
    assert "history folder" in backcheck("compare", before, after, "--accept", status=2)
    assert "cannot read absent.json" in backcheck("compare", before, "absent.json", status=2)
