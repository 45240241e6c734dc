"""Graphs and matrices as NumPy and SciPy write them."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

MATRIX = np.array(
    [[1, 0, 0, 2, 0, 0], [0, 0, 0, 0, 0, 0], [4, 8, 16, 0, 0, 0], [0, 0, 0, 0, 32, 0]]
)
EDGES = np.array([[0, 0, 4], [1, 2, 2]])
RING = np.array([(0, 1), (1, 2), (2, 0), (0, 2), (1, 0)])


def figures(backcheck, file):
    found = json.loads(backcheck("inspect", file, "--json"))
    sizes = [found[name] for name in ("rows", "cols", "entries", "value_sum", "diagonal_entries")]
    return [*sizes, found["row_degree"]["max"], found["col_degree"]["max"]]


OF_MATRIX = [4, 6, 6, 63, 2, 3, 2]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8", "i1", ">u2", "<u4", ">i8", "<u8"])
def test_a_dense_array_gives_its_non_zeros(backcheck, dtype, order):
    np.save("m.npy", np.array(MATRIX, dtype, order=order))
    assert figures(backcheck, "m.npy") == OF_MATRIX


def test_what_was_assumed_of_an_array_is_said(backcheck):
    np.save("m.npy", MATRIX != 0)
    assert "zeros are not entries, and there are 18" in backcheck("inspect", "m.npy")
    np.save("m.npy", [1.5, -2, 3])
    assert figures(backcheck, "m.npy")[:4] == [3, 1, 3, 2.5]
    np.save("m.npy", EDGES)
    assert "each column of the [2, 3] integers is one" in backcheck("inspect", "m.npy")


@pytest.mark.parametrize(
    "arrays",
    [
        {"arr_0": EDGES},
        {"pairs": EDGES.T},
        {"edge_index": EDGES, "x": np.ones((5, 2)), "labels": np.array([None])},
        {"src": EDGES[0], "dst": EDGES[1], "weight": [0.5, 0.5, 2]},
        {"row": EDGES[0], "col": EDGES[1]},
    ],
)
def test_edges_are_found_in_an_archive(backcheck, arrays):
    np.savez("g.npz", **arrays)
    assert figures(backcheck, "g.npz") == [5, 5, 3, 3, 0, 2, 2]


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipys_own_files_are_read(backcheck, layout):
    sparse = pytest.importorskip("scipy.sparse")
    matrix = sparse.coo_matrix(MATRIX)
    sparse.save_npz("m.npz", matrix.tobsr((2, 3)) if layout == "bsr" else matrix.asformat(layout))
    expected = [4, 6, 24, 63, 4, 6, 4] if layout == "bsr" else OF_MATRIX
    assert figures(backcheck, "m.npz") == expected


def test_a_format_is_told_by_its_contents(backcheck):
    arrays = {"shape": [2, 3], "indptr": [0, 1, 3], "indices": [2, 0, 2], "data": [1, 2, 4]}
    np.savez("m.npz", **{"adj_" + name: value for name, value in arrays.items()})
    Path("m.npz").rename("download")
    assert figures(backcheck, "download")[:4] == [2, 3, 3, 7]
    command = [os.environ["BACKCHECK"], "inspect", "/dev/stdin", "--json"]
    piped = subprocess.run(command, input=b"0 1\n2 1\n", capture_output=True, check=True)
    assert json.loads(piped.stdout)["entries"] == 2


def test_arrays_serve_as_inputs(backcheck):
    np.save("g.npy", EDGES * 10**12)
    flags = ("--impl", "cpu", "--cases", 6, "--seed", 1, "--jobs", 1)
    text = backcheck("verify", "send_ue_recv_grad", "--input", "g.npy", *flags)
    assert text.endswith("1 passed, 0 failed\n")


@pytest.mark.parametrize(
    "array",
    [
        RING.T.astype(np.float32),
        RING.astype(np.float64),
        np.c_[RING, [2] * 5],
        np.c_[RING, [2] * 5].T,
        np.c_[RING, [0.5] * 5],
        np.c_[RING, [0.5] * 5, 1700 + np.arange(5)],
    ],
)
def test_an_array_that_may_be_edges_or_a_matrix_is_refused(backcheck, array):
    np.save("g.npy", array)
    np.savez("g.npz", array)
    for file in ("g.npy", "g.npz"):
        assert "may list edges or be a dense matrix" in backcheck("inspect", file, status=2)


@pytest.mark.parametrize("array", [RING / 4, np.eye(5, 3), 2 * np.eye(3), 2 * np.eye(6, 4)])
def test_a_narrow_matrix_that_is_no_table_of_edges_is_read(backcheck, array):
    np.save("m.npy", array)
    assert figures(backcheck, "m.npy")[:3] == [*array.shape, np.count_nonzero(array)]


def test_every_command_says_once_what_it_assumed(backcheck):
    rows = (f"{1700 + i},{a},{b}\n" for i, (a, b) in enumerate(RING))
    Path("mail.csv").write_text("timestamp,sender,receiver\n" + "".join(rows))
    assumed = json.loads(backcheck("inspect", "mail.csv", "--json"))["assumed"]
    assert "each line is one directed edge, from column 2 to column 3" in assumed
    reading = "mail.csv: edge list, 3 by 3, 5 entries\n"
    reading += "".join(f"  assumed: {line}\n" for line in assumed)

    op = "matmul_csr_dense"
    workload = {"operator": op, "name": "a", "input": "mail.csv", "dtypes": ["float32", "float64"]}
    Path("suite.json").write_text(json.dumps({"workloads": [workload]}))
    for command, *flags in [
        ("verify", "--input", "mail.csv", "--cases", 4),
        ("bench", "--input", "mail.csv", "--benchmark_list_tests"),
        ("verify", "--suite", "suite.json", "--cases", 4),
        ("audit", "--suite", "suite.json", "--cases", 2, "--longest-sum", 64, "--dtype", "float32"),
        ("bench", "--suite", "suite.json", "--repeats", 1),
    ]:
        assert backcheck(command, op, "--impl", "cpu", *flags).count(reading) == 1, command


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 3, 4)), "expected a matrix, a vector or pairs of nodes, got shape [2, 3, 4]"),
        (np.ones((1,) * 9), "expected at most 8 axes, got 9"),
        (np.ones((3, 3), complex), "its type '<c16' is complex"),
        (np.array([{}]), "it is pickled"),
        (np.zeros(3, "i4,f4"), "it is a structured array"),
        (np.array(["a", "b"]), "expected numbers, got text"),
        (-EDGES, "sources[2]: expected an index"),
    ],
)
def test_an_unsupported_array_is_named_with_its_cause(backcheck, array, message):
    np.save("a.npy", array)
    text = backcheck("inspect", "a.npy", status=2)
    assert text.startswith("backcheck: a.npy: ")
    assert message in text


def test_an_archive_of_something_else_is_refused(backcheck):
    np.savez("a.npz", left=[1], right=[2])
    assert "got [left, right]" in backcheck("inspect", "a.npz", status=2)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("edges.csv", "0,1\n1,2\n")
    assert "'edges.csv': it is not a .npy file" in backcheck("inspect", "a.zip", status=2)
