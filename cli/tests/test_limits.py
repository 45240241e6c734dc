"""Small files that ask for much are refused at once, under a cap on memory."""

import gzip
import io
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

MIB = 2**20
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(*arguments, status=2, cap=1024 * MIB):
    """Gives the messages. Time is that of the processor, which other load does not stretch."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [os.environ["BACKCHECK"], *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
    )
    assert done.returncode == status, done.stdout + done.stderr
    # The kernel's share is left out, since fresh pages can be very slow in a virtual machine.
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before.ru_utime < 1
    return done.stdout + done.stderr


def npy_header(shape, descr="<f8"):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return header.getvalue()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.mtx", BANNER + "9 9 2000000000\n1 1 1\n", "after 1 entries"),
        ("a.mtx", BANNER + "9 9 99999999999\n", "line 2: expected entries, from 0 to 2147483647"),
        ("a.mtx", BANNER + "99999999999 9 0\n", "line 2: expected rows, from 0 to 2147483647"),
        ("a.mtx", BANNER.replace("coordinate", "array") + "40000 40000\n1\n", "after 1 entries"),
        ("a.mtx", BANNER.replace("coordinate", "array") + "99999 99999\n", "expected entries"),
        ("a.smtx", "2000000000, 9, 2000000000\n0 1\n", "expected 2000000001 row offsets, got 2"),
        ("a.npy", npy_header((10**5, 10**5)), "it holds 0 bytes, which is not shape"),
        ("a.npy", npy_header((10**12, 0)), "shape[0]: expected"),
        ("a.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff{", "its header is cut short"),
        ("a.npy", b"\x93NUMPY\2\0\1\0\1\0" + b"(" * 65537, "header is past the limit of 65536"),
    ],
    ids=range(10),
)
def test_a_header_that_claims_much_is_not_believed(name, contents, message):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    assert message in capped("inspect", name)


def test_a_vast_empty_matrix_is_inspected_but_no_case_is_made_on_it():
    Path("a.mtx").write_text(BANNER + "2000000000 2000000000 1\n1 1 1\n")
    message = "with 1 entries, the limit is 4194404 rows or columns"
    assert message in capped("inspect", "a.mtx", status=0)
    assert message in capped("verify", "--input", "a.mtx")


@pytest.mark.parametrize(
    ("filler", "message"),
    [
        (b"0 0\n", "if that is meant, gunzip it"),
        (b"a b\n", "if that is meant, gunzip it"),
        (b"\n", "if that is meant, gunzip it"),
        (b"0", "line 1: the line is past the limit of 1048576 bytes"),
        (b"\0", "line 1: this is not text"),
    ],
    ids=["edges", "names", "blank lines", "one line", "zeros"],
)
def test_a_gzip_bomb_is_refused(filler, message):
    Path("a.txt.gz").write_bytes(gzip.compress(filler * (MIB // len(filler))) * 4096)
    assert message in capped("inspect", "a.txt.gz", cap=512 * MIB)


def test_text_that_packs_well_is_read_below_the_limit():
    Path("a.txt.gz").write_bytes(gzip.compress(b"0 0\n" * MIB))
    assert f"entries           {MIB}\n" in capped("inspect", "a.txt.gz", status=0)


def test_a_zip_bomb_is_refused_whatever_its_directory_says():
    size = 160 * MIB
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_header((size,), "|u1") + bytes(size))
    for command in ("inspect", "replay"):
        assert "if that is meant, save it uncompressed" in capped(command, "a.npz")

    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_header((8,), "|u1") + bytes(MIB))
        archive.getinfo("x.npy").file_size = len(npy_header((8,), "|u1")) + 8
    assert "a.npz: array 'x': " in capped("inspect", "a.npz")


def test_too_many_arrays_are_refused():
    np.savez("a.npz", *[0] * 1025)
    assert "its 1025 arrays are past the limit of 1024" in capped("inspect", "a.npz")


def graph(**changes):
    edge = {"src_index": [0], "dst_index": [0], "message_op": "copy", "reduce_op": "max"}
    return {"x": [[1.0]]} | edge | changes


def coo(name, shape, rows=(0,), cols=(0,)):
    parts = {"shape": shape, "indices": [rows, cols], "values": np.ones(len(rows))}
    return {f"{name}.{part}": value for part, value in parts.items()}


@pytest.mark.parametrize(
    ("op", "case", "message"),
    [
        ("send_ue_recv", graph(out_size=2 * 10**9), "shape [2000000000] is past the limit"),
        ("send_ue_recv", graph(x=np.ones((10**12, 0))), "with a side of 0 counted as 1"),
        (
            "send_ue_recv",
            graph(x=np.ones((1, 10**4, 1)), y=np.ones((1, 1, 10**4)), message_op="add"),
            "out: shape [1, 10000, 10000] is past",
        ),
        (
            "send_ue_recv_grad",
            graph(x=np.ones((1, 0)), out_size=2 * 10**9, out_grad=np.ones((2 * 10**9, 0))),
            "out_grad: shape [2000000000, 0] is past",
        ),
        (
            "addmm",
            {"x": np.ones((10**6, 0)), "y": np.ones((0, 10**6)), "input": 1.0},
            "out: shape [1000000, 1000000] is past",
        ),
        ("matmul_coo_dense", coo("x", [10**9, 1]) | {"y": [[1.0]]}, "out: shape [1000000000, 1]"),
        (
            "matmul_coo_coo",
            coo("x", [10**4, 1], range(10**4), [0] * 10**4)
            | coo("y", [1, 10**4], [0] * 10**4, range(10**4)),
            "the product of x and y has 100000000 terms, past the limit",
        ),
    ],
)
def test_a_tiny_case_cannot_ask_for_a_vast_result(op, case, message):
    np.savez("case.npz", operator=op, **case)
    assert message in capped("inspect", "case.npz")
    assert message in capped("replay", "case.npz")
    assert message in capped("run", op, "case.npz", "--out", "out.npz")
    assert os.listdir() == ["case.npz"]


def test_running_out_of_memory_below_the_limits_is_a_clear_error():
    np.savez("case.npz", **graph(out_size=6 * 10**7))
    assert "out of memory" in capped("replay", "case.npz", "--impl", "cpu", status=3)
    assert os.listdir() == ["case.npz"]


def test_nvidias_libraries_are_not_loaded_at_the_start():
    loaded = subprocess.check_output(["ldd", os.environ["BACKCHECK"]], text=True)
    assert "libc.so" in loaded
    assert "libcublas" not in loaded
    assert "libcusparse" not in loaded
