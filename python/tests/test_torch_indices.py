"""On the CPU, backcheck.torch names a bad index before any kernel follows it."""

from dataclasses import replace

import pytest
import torch
from torch_calls import edges, pattern

import backcheck.torch as bt

each_bad_index = pytest.mark.parametrize("bad", [7, -1, 2**32 + 1, -(2**63)])


def spoilt(indices, bad):
    copy = indices.clone()
    copy.view(-1)[1] = bad
    return copy


@each_bad_index
@pytest.mark.parametrize("name", ["src_index", "dst_index"])
def test_a_bad_end_of_an_edge_is_named(name, bad):
    ends = dict(zip(["src_index", "dst_index"], edges("cpu"), strict=True))
    ends[name] = spoilt(ends[name], bad)
    with pytest.raises(ValueError, match=rf"{name}\[1\]: expected"):
        bt.send_ue_recv(torch.ones(4), None, message_op="copy", **ends)
    with pytest.raises(ValueError, match=rf"{name}\[1\]: expected"):
        bt.plan_graph(src_rows=4, **ends)


@each_bad_index
@pytest.mark.parametrize("field", ["row_offsets", "col_indices", "indices"])
def test_a_bad_index_of_a_sparse_matrix_is_named(field, bad):
    form = "coo" if field == "indices" else "csr"
    good = replace(pattern(form, "cpu", (4, 4)), values=torch.ones(5))
    broken = replace(good, **{field: spoilt(getattr(good, field), bad)})
    dense = torch.ones(4, 4)
    by_dense, by_sparse = (getattr(bt, f"matmul_{form}_{other}") for other in ("dense", form))
    calls = [
        ("x", by_dense, broken, dense),
        ("x", by_sparse, broken, good),
        ("y", by_sparse, good, broken),
        ("pattern", bt.plan_pattern, broken),
    ]
    if form == "csr":
        calls.append(("mask", bt.masked_matmul_csr, dense, dense, broken))
    for name, call, *arguments in calls:
        with pytest.raises(ValueError, match=rf"{name}\.{field}\b.*: expected"):
            call(*arguments)


@each_bad_index
@pytest.mark.parametrize("place", range(3))
def test_a_bad_lod_is_named_by_the_backward_that_reads_it(place, bad):
    lod = torch.tensor([0, 1, 3])
    lod[place] = bad
    out = bt.cvm(torch.ones(3, 4, requires_grad=True), torch.ones(2, 2), True, lod)
    with pytest.raises(ValueError, match=r"lod\b.*: expected"):
        out.sum().backward()
