"""The forms that a function's results may take, and what is said of a wrong one."""

from collections import namedtuple
from dataclasses import replace

import numpy as np
import numpy_gradient
import pytest
from kernels import SMALL, dense

import backcheck
from backcheck import Sparse

Gradients = namedtuple("Gradients", "y_grad x_grad")


def verify_gradients(form):
    def gradient(*, x, y, src_index, dst_index, out_grad, outputs=None):
        both = numpy_gradient.gradient(
            **{"x": x, "y": y, "src_index": src_index, "dst_index": dst_index},
            **{"out_grad": out_grad, "dst_count": None, "message_op": "add", "reduce_op": "sum"},
        )
        return form(both["x_grad"], both["y_grad"], *[outputs] * (outputs is not None))

    def without_outputs(*, x, y, src_index, dst_index, out_grad):
        return gradient(x=x, y=y, src_index=src_index, dst_index=dst_index, out_grad=out_grad)

    function = gradient if form.__code__.co_argcount == 3 else without_outputs
    where = {"message_op": "add", "reduce_op": "sum"}
    return backcheck.verify("send_ue_recv_grad", function, where=where, **SMALL)


@pytest.mark.parametrize(
    "form",
    [
        lambda dx, dy: (dx, dy),
        lambda dx, dy: [np.asfortranarray(dx), dy, None],
        lambda dx, dy: Gradients(dy, dx),
        lambda dx, dy: {"y_grad": dy, "x_grad": dx, "loss": 1.5},
        lambda dx, dy, asked: (
            dx if "x_grad" in asked else None,
            dy if "y_grad" in asked else None,
        ),
        lambda dx, dy, asked: [d for d, name in ((dx, "x_grad"), (dy, "y_grad")) if name in asked],
    ],
)
def test_natural_forms_are_taken(form):
    backcheck.assert_passed(verify_gradients(form))


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda dx, dy: (dx.astype(float), dy), "x_grad is float64: convert it to float32"),
        (lambda dx, dy: (dx[None], dy), "x_grad has the shape [1, "),
        (lambda dx, dy: (dx.tolist(), dy), "x_grad is of type list: return an array"),
        (lambda dx, dy: dx, "y_grad was asked for, but the function returned x_grad"),
        (lambda dx, dy: {"dx": dx, "dy": dy}, "but the function returned dx, dy"),
        (lambda dx, dy: None, "but the function returned nothing"),
        (lambda dx, dy: (dx, dy, dy), "return x_grad, y_grad in that order"),
    ],
)
def test_a_wrong_form_says_what_to_change(form, message):
    assert message in verify_gradients(form).failure["message"]


def test_a_forward_may_leave_its_counts_out():
    def forward(*, x, src_index, dst_index, out_size):
        out = np.zeros((len(x) if out_size is None else out_size, *x.shape[1:]), x.dtype)
        np.add.at(out, dst_index, x[src_index])
        return out

    where = {"message_op": "copy", "reduce_op": "sum"}
    result = backcheck.verify("send_ue_recv", forward, where=where, **SMALL)
    assert result.passed
    assert "does not return dst_count" in str(result)


def finite(*arrays):
    """A dense product would spread a NaN further than a sparse one."""
    if not all(np.abs(array).max(initial=0) < 1e15 for array in arrays):
        raise backcheck.Unsupported("not finite")
    return [array.astype(np.float64) for array in arrays]


SIZES = {"rows": [3, 4], "inner": 5, "cols": [2, 6]}


def verify_masked(form):
    def masked(*, x, y, mask):
        wide_x, wide_y = finite(x, y)
        product = np.broadcast_to(wide_x @ wide_y, mask.shape)
        return form(replace(mask, values=product[dense(mask)[1]].astype(x.dtype)))

    return backcheck.verify("masked_matmul_csr", masked, where=SIZES, **SMALL)


@pytest.mark.parametrize(
    "form",
    [
        lambda out: out,
        lambda out: out.values,
        lambda out: vars(out),
        lambda out: {"out.values": out.values},
        lambda out: {"out": replace(out, col_indices=out.col_indices.astype(np.int64))},
    ],
)
def test_a_result_at_an_operands_entries_may_be_its_values_alone(form):
    backcheck.assert_passed(verify_masked(form))


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda out: out.values[1:], "one value for each of its operand's entries"),
        (lambda out: replace(out, col_indices=out.col_indices * 0), "out.col_indices differs"),
        (lambda out: replace(out, shape=(9, 9)), "out.shape is [9, 9]"),
    ],
)
def test_a_wrong_structure_at_an_operands_entries_is_found(form, message):
    assert message in verify_masked(form).failure["message"]


def verify_full(form):
    def product(*, x, y):
        wide_x, wide_y = (dense(replace(a, values=finite(a.values)[0]))[0] for a in (x, y))
        reached = dense(replace(x, values=None))[0] @ dense(replace(y, values=None))[0]
        places = np.nonzero(reached)
        values = (wide_x @ wide_y)[places].astype(x.values.dtype)
        indices = np.array(places, x.indices.dtype)
        return form(Sparse(values=values, indices=indices, shape=reached.shape))

    return backcheck.verify("matmul_coo_coo", product, where=SIZES, **SMALL)


def as_scipy(out):
    from scipy import sparse

    matrix = sparse.coo_array((out.values, tuple(out.indices)), out.shape)
    matrix.coords = tuple(out.indices)  # It may have narrowed them.
    return matrix


@pytest.mark.parametrize("form", [lambda out: out, lambda out: {"out": vars(out)}, as_scipy])
def test_a_full_sparse_result_is_taken(form):
    if form is as_scipy:
        pytest.importorskip("scipy")
    backcheck.assert_passed(verify_full(form))


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda out: out.values, "out has no indices: return backcheck.Sparse("),
        (lambda out: replace(out, indices=out.indices[:, ::-1]), "out.indices["),
        (
            lambda out: Sparse(values=out.values[1:], indices=out.indices[:, 1:]),
            "one entry wherever a term falls",
        ),
    ],
)
def test_a_full_sparse_result_is_judged_for_its_structure(form, message):
    assert message in str(verify_full(form))


def test_the_smallest_case_has_its_sparse_arguments():
    case = verify_masked(lambda out: out.values + 1).case
    assert isinstance(case["mask"], Sparse)
    assert case["mask"].shape[-2:] == (case["x"].shape[-2], case["y"].shape[-1])
