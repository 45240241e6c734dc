"""Functions under test, in a module that a worker can import."""

import ctypes
import os
import time

import numpy as np

import backcheck

SMALL = {"dtypes": ["float32"], "cases": 40, "seed": 1, "jobs": 1}
COPY_SUM = SMALL | {"where": {"message_op": "copy", "reduce_op": "sum"}}


def scatter(*, x, src_index, dst_index, out_grad):
    x_grad = np.zeros_like(x)
    np.add.at(x_grad, src_index, out_grad[dst_index])
    return x_grad


def needs_no_preallocation(*, x, src_index, dst_index, out_grad):
    assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    return scatter(x=x, src_index=src_index, dst_index=dst_index, out_grad=out_grad)


def loses_repeats(*, x, src_index, dst_index, out_grad):
    x_grad = np.zeros_like(x)
    x_grad[src_index] += out_grad[dst_index]
    return x_grad


def crashes(*, x, src_index, dst_index, out_grad):
    if len(src_index) > 0:
        ctypes.string_at(0)
    return np.zeros_like(x)


def hangs(**_):
    open(f"hanging-{os.getpid()}", "w").close()
    time.sleep(600)


def hangs_only_while_shrunk(*, x, src_index, dst_index, out_grad):
    if len(src_index) > 3 and x.size > 0:
        open("failed", "w").close()
        return np.full_like(x, 12345)
    if os.path.exists("failed"):
        with open("hangs", "a") as log:
            print(time.monotonic(), file=log)
        time.sleep(600)
    return scatter(x=x, src_index=src_index, dst_index=dst_index, out_grad=out_grad)


def verify_scatter(kernel, **keywords):
    return backcheck.verify("send_ue_recv_grad", kernel, **COPY_SUM | keywords)


def dense(sparse):
    """A sparse argument as a dense array, and its entries' coordinates."""
    places = sparse.indices
    if places is None:
        rows = np.repeat(np.arange(len(sparse.row_offsets) - 1), np.diff(sparse.row_offsets))
        places = [*np.unravel_index(rows, sparse.shape[:-1]), sparse.col_indices]
    values = np.ones(len(places[0])) if sparse.values is None else sparse.values
    array = np.zeros(sparse.shape, values.dtype)
    np.add.at(array, tuple(places), values)
    return array, tuple(places)
