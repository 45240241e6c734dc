"""The drawn benchmark's rows, scaled down for the CPU: every contender computes the same."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch


@pytest.fixture
def drawn(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench" / "drawn")
    import rows
    import timing

    scaled = [rows.scaled_down(row) | {"dtype": "float32"} for row in rows.drawn_rows(1, 3)]
    return [timing.Race(row, "cpu") for row in scaled]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_ours_and_every_peer_agree(drawn):
    for race in drawn:
        assert race.is_right()
        expected = race.problem.ours(*race.operands)
        for peer in race.problem.peers.values():
            operands = peer.operands(*race.operands)
            out = peer.function(*operands)
            torch.testing.assert_close(out, expected)
            gradients = [
                torch.autograd.grad(t, operands[0], race.out_grad, retain_graph=True)
                for t in (out, expected)
            ]
            torch.testing.assert_close(*gradients)


def test_a_wide_sparse_row_is_not_defined_by_a_dense_matrix_that_would_not_fit(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench" / "drawn")
    import graphs

    monkeypatch.setattr(graphs, "MOST_MESSAGE_ELEMENTS", 10)
    monkeypatch.setattr(graphs, "MOST_DENSE_ELEMENTS", 10)
    row = {"nodes": 40, "edges": 30, "width": 4, "degrees": "uniform"}
    problem = graphs.sparse_dense(row | {"planned": True, "learns_values": True})
    assert problem.definition is problem.eager


def test_a_result_that_is_off_by_one_is_not_right(drawn):
    for race in drawn:
        ours = race.problem.ours
        race.problem = replace(race.problem, ours=lambda *given, ours=ours: ours(*given) + 1)
        assert not race.is_right()


@pytest.mark.parametrize("kind", ["gat", "gatv2", "dot"])
def test_a_16_bit_layer_is_right_although_its_projections_round(monkeypatch, kind):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench" / "drawn")
    import attention

    row = {"kind": kind, "heads": 4, "width": 32, "dtype": "bfloat16"}
    row |= {"nodes": 600, "edges": 6000, "degrees": "uniform"}
    race = attention.Race(row, as_layer=True, device="cpu")
    assert race.is_right()
    ours = race.steps["ours"]
    race.steps["ours"] = lambda: [1.1 * result for result in ours()]
    assert not race.is_right()
