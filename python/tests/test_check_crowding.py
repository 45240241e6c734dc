"""`check` on a card whose memory others hold, which the CPU stands in for."""

import math
from types import SimpleNamespace

import pytest
from test_check_at_size import F, attention, fused, loses_a_late_row, run

from backcheck._check.oracle import Oracle
from backcheck._host import copies_torch, crowding


@pytest.fixture
def card(monkeypatch):
    """It is crowded until it has been asked so `polls` times."""
    state = SimpleNamespace(polls=math.inf)

    def is_crowded(_):
        state.polls -= 1
        return state.polls > 0

    monkeypatch.setattr(crowding, "is_crowded", is_crowded)
    monkeypatch.setattr(crowding, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(crowding, "_PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(copies_torch, "free_bytes", lambda _: 0 if state.polls > 0 else 2**40)
    return state


def test_a_long_sequence_that_found_no_room_is_not_made_up_for_by_a_shorter(card, monkeypatch):
    def forgets_the_start(q, k, v):
        return attention(q, k, F.pad(v[:, 8:], (0, 0, 8, 0)) if k.shape[1] > 500 else v)

    monkeypatch.setattr(Oracle, "_room", lambda _: 2**20)
    signature = "q: [H, N, D], k: [H, M, D], v: [H, M, D], D == 16, M >= 1, H <= 2, N <= 515"
    signature += ", M <= 515"
    result = run(forgets_the_start, attention, signature, where=None, cases=12, large=True)
    assert result.verdict == "inconclusive", result
    assert "others held over half of the GPU's memory" in str(result)


def test_a_case_waits_for_room(card):
    card.polls = 4
    result = run(fused)
    assert result.passed, result
    assert "8,192" in str(result)


def test_a_fault_that_finds_no_room_to_run_again_is_not_called_flaky(card):
    def crowds_the_card(x, w):
        card.polls = math.inf if len(x) > 5001 else card.polls
        return loses_a_late_row(x, w)

    card.polls = 0
    result = run(crowds_the_card)
    assert result.verdict == "failed", result
    assert "too little memory was free to run it again" in str(result)
