"""backcheck.torch.nn against PyG's own layers."""

import gc

import pytest
import torch
import train_attention
from torch_calls import on_each_device

import backcheck
import backcheck.torch as bt
from backcheck._native import kernels
from backcheck.torch import nn
from backcheck.torch.nn._pyg import pyg

NODES, EDGES, FEATURES = 9, 40, 5
GAT_OPTIONS = [
    {},
    dict(concat=False, residual=True, negative_slope=0.3),
    dict(edge_dim=2, dropout=0.4),
    dict(edge_dim=2, fill_value=0.5, bias=False, in_channels=-1),
    dict(add_self_loops=False, in_channels=(FEATURES, 3), residual=True),
    dict(in_channels=(FEATURES, 3), edge_dim=2),
]
TRANSFORMER_OPTIONS = [
    {},
    dict(concat=False, beta=True),
    dict(edge_dim=2, dropout=0.4, root_weight=False),
    dict(in_channels=(FEATURES, 3), beta=True, bias=False),
]
LAYERS = [
    *[("GATConv", dict(heads=3) | options) for options in GAT_OPTIONS],
    *[("GATv2Conv", dict(heads=3) | o) for o in [*GAT_OPTIONS, dict(share_weights=True)]],
    *[("TransformerConv", dict(heads=3) | options) for options in TRANSFORMER_OPTIONS],
    *[("GCNConv", o) for o in ({}, dict(improved=True), dict(cached=True), dict(normalize=False))],
    ("GCNConv", dict(add_self_loops=False, aggr="mean", bias=False)),
    *[("SAGEConv", o) for o in ({}, dict(aggr="max", normalize=True), dict(root_weight=False))],
    ("SAGEConv", dict(in_channels=(FEATURES, 3), aggr="sum", project=True)),
]


def pair_of(name, options):
    options = dict(in_channels=FEATURES, out_channels=4) | options
    return [getattr(home, name)(**options) for home in (nn, pyg.nn)]


def random_edges(device, dst_rows=NODES):
    torch.manual_seed(0)
    ends = [torch.randint(rows - 1, (EDGES,)) for rows in (NODES, dst_rows)]
    return torch.stack(ends).to(device)


@on_each_device
@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(("name", "options"), LAYERS)
def test_a_layer_does_what_its_namesake_does(name, options, planned, device):
    is_bipartite = isinstance(options.get("in_channels"), tuple)
    dst_rows = 6 if is_bipartite else NODES
    edges = random_edges(device, dst_rows)
    shapes = [(NODES, FEATURES), (dst_rows, 3), (EDGES, 2) if "edge_dim" in options else (EDGES,)]
    leaves = [torch.rand(s, dtype=torch.float64, device=device).requires_grad_() for s in shapes]
    x = tuple(leaves[:2]) if is_bipartite else leaves[0]
    has_edge_input = "edge_dim" in options or (name == "GCNConv" and options)
    extra = [leaves[2]] if has_edge_input else []
    keywords = dict(return_attention_weights=True) if "heads" in options else {}

    def results(layer, edges):
        torch.manual_seed(1)
        found = layer(x, edges, *extra, **keywords)
        out, (looped, attention) = found if keywords else (found, (None, found))
        loss = out.sin().sum() + attention.square().sum()
        inputs = [*leaves, *layer.parameters()]
        return out, looped, attention, torch.autograd.grad(loss, inputs, materialize_grads=True)

    ours, theirs = (layer.to(device, torch.float64) for layer in pair_of(name, options))
    theirs(x, edges, *extra)  # gives lazy weights their shapes
    theirs.reset_parameters()
    ours.load_state_dict(theirs.state_dict())
    own_edges = bt.plan_graph(*edges, NODES, dst_rows) if planned else edges
    torch.testing.assert_close(results(ours, own_edges), results(theirs, edges))


@on_each_device
@pytest.mark.whole_gpu
@pytest.mark.parametrize("name", nn.__all__)
def test_check_passes_a_layer_against_its_namesake(name, device):
    ours, theirs = pair_of(name, {} if name in ("GCNConv", "SAGEConv") else dict(heads=2))
    signature = f"x: [N, {FEATURES}], edge_index: int64[2, E] in [0, N)"
    result = backcheck.check(ours, theirs, signature, device=device, seed=1, cases=40)
    backcheck.assert_passed(result)


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "GCNConv"])
def test_self_loops_are_planned_once_and_freed_with_the_graph(name):
    gc.collect()
    before = set(kernels.plans)
    edges = bt.plan_graph(*random_edges("cpu"), NODES)
    (own,) = set(kernels.plans) - before
    for layer in (pair_of(name, {})[0] for _ in range(3)):
        layer(torch.rand(NODES, FEATURES), edges).sum().backward()
    (looped,) = set(kernels.plans) - before - {own}
    assert kernels.plans[looped].uses == 6
    del edges
    gc.collect()
    assert set(kernels.plans) == before


def test_a_graph_that_is_changed_in_place_gets_new_self_loops():
    layer, x = pair_of("GATConv", {})[0], torch.rand(NODES, FEATURES)
    edges = bt.plan_graph(*random_edges("cpu"), NODES)
    layer(x, edges)
    edges[0] = edges[0].flip(0)
    torch.testing.assert_close(layer(x, edges), layer(x, edges.clone()))


@pytest.mark.parametrize("name", ["GATConv", "SAGEConv"])
def test_destinations_may_have_no_features(name):
    ours, theirs = pair_of(name, {})
    ours.load_state_dict(theirs.state_dict())
    arguments = ((torch.rand(NODES, FEATURES), None), random_edges("cpu", 6))
    torch.testing.assert_close(*(layer(*arguments, size=(NODES, 6)) for layer in (ours, theirs)))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv"])
def test_a_batch_of_features_may_share_one_graph(name):
    ours, theirs = pair_of(name, {})
    ours.load_state_dict(theirs.state_dict())
    arguments = (torch.rand(2, NODES, FEATURES), random_edges("cpu"))
    torch.testing.assert_close(ours(*arguments), theirs(*arguments))


@on_each_device
@pytest.mark.parametrize("name", nn.__all__)
def test_a_layer_runs_compiled_and_under_autocast(name, device):
    layer = pair_of(name, {})[0].to(device)
    x, edges = torch.rand(NODES, FEATURES, device=device), random_edges(device)
    planned, expected = bt.plan_graph(*edges, NODES), layer(x, edges)
    torch.testing.assert_close(torch.compile(layer, backend="aot_eager")(x, planned), expected)
    with torch.autocast(device, torch.bfloat16):
        out = layer(x, planned)
    out.sum().backward()
    torch.testing.assert_close(out.float(), expected, atol=0.03, rtol=0.03)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GATConv", dict(aggr="mean")),
        ("GATv2Conv", dict(flow="target_to_source")),
        ("TransformerConv", dict(decomposed_layers=2)),
        ("SAGEConv", dict(aggr="lstm")),
        ("SAGEConv", dict(aggr=["mean", "max"])),
    ],
)
def test_an_option_that_is_not_served_is_refused_by_name(name, options):
    with pytest.raises(NotImplementedError, match=f"^{next(iter(options))}: "):
        pair_of(name, options)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("name", nn.__all__)
def test_what_needs_the_messages_is_refused_by_name(name):
    layer, x, edges = pair_of(name, {})[0], torch.rand(NODES, FEATURES), random_edges("cpu")
    with pytest.raises(NotImplementedError, match=r"^edge_index: .* got torch.sparse_coo"):
        layer(x, torch.eye(NODES).to_sparse())
    hook = layer.register_message_forward_hook(lambda *_: None)
    with pytest.raises(NotImplementedError, match=r"^register_message_forward_hook: "):
        layer(x, edges)
    hook.remove()
    layer.explain = True
    with pytest.raises(NotImplementedError, match=r"^explain: "):
        layer(x, edges)


@on_each_device
@pytest.mark.parametrize("name", train_attention.LAYERS)
def test_the_example_trains_to_pyg_s_loss(name, device):
    graph = pyg.datasets.KarateClub()[0].to(device)
    early, late = (train_attention.compare(name, graph, steps, 0.2) for steps in (1, 20))
    assert late["backcheck"].loss == pytest.approx(late["PyG"].loss, rel=1e-3)
    assert late["backcheck"].loss < early["backcheck"].loss / 1.5
