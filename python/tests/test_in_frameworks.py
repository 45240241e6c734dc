"""Functions that take a framework's arrays."""

import ctypes
import importlib
import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import zip_longest
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import EXAMPLES
from kernels import SMALL, verify_scatter

import backcheck
from backcheck import _frameworks
from backcheck._function import Function

FLOATS = ["float64", "float32", "float16", "bfloat16"]


def dropped_counts(x):
    return x[:, 2:]


def verify_cvm(function, name, **keywords):
    keywords = SMALL | {"where": {"use_cvm": False}, "cases": 24, "shapes": 8} | keywords
    return backcheck.verify("cvm", function, framework=name, **keywords)


@pytest.mark.parametrize("name", ["numpy", "torch", "jax", "paddle"])
def test_every_float_type_keeps_its_bits_on_the_way_in_and_out(name):
    pytest.importorskip("ml_dtypes" if name == "numpy" else name)
    seen = set()

    def spy(x):
        seen.add((_frameworks.name_of_framework(x), _frameworks.load(name).dtype_of(x)))
        return dropped_counts(x)

    result = verify_cvm(spy, name, dtypes=FLOATS)
    assert result.passed, result
    assert seen == {(name, dtype) for dtype in FLOATS}


@pytest.mark.parametrize("name", ["torch", "jax", "paddle"])
def test_the_smallest_case_is_in_the_frameworks_arrays(name):
    pytest.importorskip(name)
    where = {"use_cvm": False, "rows": 1, "cols": 3}
    case = verify_cvm(lambda x: x[:, :1], name, dtypes="bfloat16", where=where).case
    assert _frameworks.load(name).dtype_of(case["x"]) == "bfloat16"
    assert case["use_cvm"] is False


@pytest.mark.parametrize("name", ["torch", "paddle"])
def test_tensors_lie_on_the_harnesss_own_memory(name):
    pytest.importorskip(name)

    def scribbles(x):
        out = dropped_counts(x).clone()
        x.fill_(7)
        return out

    assert verify_cvm(scribbles, name, habits="contiguous").failure["check"] == "unchanged inputs"


def test_autograd_runs_in_the_callers_mode():
    torch = pytest.importorskip("torch")

    def by_autograd(*, x, src_index, dst_index, out_grad):
        x.requires_grad_()
        out = torch.zeros_like(out_grad).index_add(0, dst_index.long(), x[src_index])
        return torch.autograd.grad(out, x, out_grad)

    backcheck.assert_passed(verify_scatter(by_autograd, framework="torch"))
    with torch.no_grad():
        refused = verify_scatter(by_autograd, framework="torch", cases=1)
    assert "does not require grad" in refused.failure["message"]


def test_a_sparse_tensor_is_taken_for_a_sparse_result_only():
    torch = pytest.importorskip("torch")

    def product(x, y):
        if len(x.shape) > 2 or not all(a.values.abs().lt(1e9).all() for a in (x, y)):
            raise backcheck.Unsupported
        left, right = (
            torch.sparse_coo_tensor(a.indices, a.values.double(), a.shape, check_invariants=True)
            for a in (x, y)
        )
        return torch.sparse.mm(left, right).float().coalesce()

    where = {"index_dtype": "int64", "rows": 3, "inner": 4, "cols": 5}
    backcheck.assert_passed(
        backcheck.verify("matmul_coo_coo", product, framework="torch", where=where, **SMALL)
    )
    wrong = verify_cvm(lambda x: dropped_counts(x).to_sparse(), "torch")
    assert "return a dense array" in wrong.failure["message"]


def test_a_result_on_another_device_says_where_it_belongs():
    pytest.importorskip("torch")
    result = verify_cvm(lambda x: dropped_counts(x).to("meta"), "torch")
    assert "out is on meta: return it on cpu" in result.failure["message"]


def test_a_gpu_that_is_not_there_is_skipped():
    pytest.importorskip("torch")
    result = verify_cvm(dropped_counts, "torch", device="cuda:999")
    assert (result.verdict, result.passed) == ("skipped", False)


@pytest.mark.parametrize(
    ("joins_streams", "is_timed", "expected"),
    [
        (True, False, "join call leave finish"),
        (True, True, "join call leave"),
        (False, True, "inputs call finish"),
    ],
)
def test_a_call_on_a_gpu_comes_between_the_inputs_and_the_reading(
    joins_streams, is_timed, expected
):
    from backcheck import _native

    steps = []

    class OnAGpu(type(_frameworks.load("numpy"))):
        def view(self, export, dtype):
            return np.zeros(())

        @contextmanager
        def joined_to(self, stream):
            steps.append("join")
            yield
            steps.append("leave")

        def wait(self, results):
            steps.append("finish")

    OnAGpu.joins_streams = joins_streams
    function = Function(_native.find_operator("cvm"), lambda: steps.append("call"), OnAGpu(True, 0))
    function.repeats_are_timed = is_timed
    call = SimpleNamespace(
        inputs={"x": SimpleNamespace(dtype="float32", export=None)},
        outputs={},
        attributes={},
        stream=1,
        wait=lambda: steps.append("inputs"),
    )
    launch = function.prepare(call)
    assert launch() is None
    steps.clear()
    assert launch() is None
    assert list(dict.fromkeys(steps)) == expected.split()


@pytest.mark.parametrize(
    ("example", "kernel", "types"),
    [
        ("triton_gradient", "scatter", "*fp32 *fp32 *i64 *i64 i32 i32"),
        ("triton_rms_norm", "normalise", "*bf16 *fp32 *bf16 *bf16 i32 fp32"),
        ("triton_rms_norm", "differentiate", "*bf16 *fp32 *bf16 *fp32 *bf16 *bf16 i32"),
    ],
)
def test_a_triton_example_compiles_for_a_gpu(example, kernel, types, monkeypatch, tmp_path):
    """The interpreter takes source that the compiler refuses."""
    triton = pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    function = getattr(importlib.import_module(example), kernel)
    function = function.fn if isinstance(function, triton.runtime.Autotuner) else function
    signature = dict(zip_longest(function.arg_names, types.split(), fillvalue="constexpr"))
    blocks = {name: 32 for name, kind in signature.items() if kind == "constexpr"}
    source = triton.compiler.ASTSource(function, signature, blocks)
    hopper = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    assert triton.compile(source, target=hopper).asm["cubin"]


@pytest.mark.parametrize("example", ["triton_gradient.py", "triton_rms_norm.py"])
def test_a_triton_example_passes_in_the_interpreter(example):
    pytest.importorskip("triton")
    done = subprocess.run(
        [sys.executable, EXAMPLES / example],
        env=os.environ | {"TRITON_INTERPRET": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_flushing_subnormals_holds_for_the_function_and_not_for_the_judge(flushes):
    seen = set()

    def tells_its_mode(**_):
        seen.add(flushes())
        raise backcheck.Unsupported("it only looks")

    result = backcheck.verify("addmm", "cpu", cases=400, seed=1)
    backcheck.verify("addmm", tells_its_mode, dtypes="float32", cases=5, seed=1)
    assert flushes()
    assert result.passed, result
    assert seen == {True}


def scatter_into(make):
    """It leaves alone the rows of `make(x)` that no edge reads, as if they held zeros."""

    def gradient(*, x, src_index, dst_index, out_grad, **rest):
        x_grad = make(x)
        x_grad[src_index] = 0
        for source, destination in zip(src_index.tolist(), dst_index.tolist(), strict=True):
            x_grad[source] += out_grad[destination]
        return {"x_grad": x_grad}

    return gradient


def test_a_returned_array_of_pytorchs_has_poison_and_guard_bands():
    torch = pytest.importorskip("torch")

    def is_guarded():
        return torch._C._len_torch_dispatch_stack() > 0

    def fresh(x):
        return torch.empty_like(x) if is_guarded() else torch.zeros_like(x)

    def strays(x):
        out = x.new_zeros(x.shape)
        if is_guarded() and out.numel():  # only where the memory is ours
            ctypes.memset(out.data_ptr() + out.nbytes, 0, 1)
        return out

    assert verify_scatter(scatter_into(torch.zeros_like), framework="torch").passed
    assert verify_scatter(scatter_into(fresh), framework="torch").verdict == "failed"
    assert "it wrote past the" in str(verify_scatter(scatter_into(strays), framework="torch"))


def test_a_second_call_does_not_undo_a_change_to_an_input():
    torch = pytest.importorskip("torch")

    def negates(*, x, **rest):
        return scatter_into(torch.zeros_like)(x=x.neg_(), **rest)

    assert verify_scatter(negates, framework="torch").verdict == "failed"


def fresh_pages(x):
    """So large an array is mapped anew, and holds zeros."""
    return np.empty(2**23 + x.size, x.dtype)[: x.size].reshape(x.shape)


def test_memory_that_a_function_allocates_on_the_cpu_is_poisoned():
    assert verify_scatter(scatter_into(np.zeros_like)).passed
    assert verify_scatter(scatter_into(fresh_pages)).verdict == "failed"
    assert not np.isnan(fresh_pages(np.ones(4))).all()

    result = backcheck.check(fresh_pages, np.zeros_like, "x: nograd [N]", cases=6, seed=1)
    assert result.verdict == "failed", result
