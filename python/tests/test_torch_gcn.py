import gzip

import pytest
import train_gcn
from torch_calls import on_each_device


@on_each_device
def test_a_gcn_trains_to_pyg_s_loss_on_the_karate_club(device):
    graph = train_gcn.KarateClub()[0].to(device)
    pyg, _, ours = [form for form in train_gcn.forms_of(graph) if not form.compiled][:3]
    early, _ = train_gcn.train(ours, graph, steps=1)
    losses = [train_gcn.train(form, graph, steps=20)[0] for form in (pyg, ours)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert losses[1] < early / 2


def test_an_edge_list_is_read_in_both_directions(tmp_path):
    path = tmp_path / "edges.csv.gz"
    path.write_bytes(gzip.compress(b"from,to\r\n0,2\r\n2,1\r\n"))
    assert train_gcn.read_graph(path).edge_index.tolist() == [[0, 1, 2, 2], [2, 2, 0, 1]]


def test_a_random_graph_has_a_few_nodes_of_high_degree():
    degrees = train_gcn.rmat_graph(10).edge_index[0].bincount()
    assert degrees.max() > 20 * degrees.median() > 0
