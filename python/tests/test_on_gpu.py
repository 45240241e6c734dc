"""Functions that run on a GPU."""

import math
import subprocess
import sys

import pytest
from conftest import EXAMPLES
from torch_calls import needs_gpu

import backcheck
from backcheck import _frameworks, adapters
from backcheck._selftest.transformer import OPERATORS

pytestmark = needs_gpu

DROPS_COUNTS = {"where": {"use_cvm": False}, "device": "cuda", "seed": 1}


@pytest.mark.parametrize("name", ["torch", "cupy", "jax"])
def test_a_framework_gets_arrays_on_the_gpu(name):
    pytest.importorskip(name)
    devices = set()

    def spy(x):
        devices.add(_frameworks.load(name, "cuda").device_of(x))
        return x[:, 2:]

    result = backcheck.verify("cvm", spy, framework=name, cases=60, shapes=6, **DROPS_COUNTS)
    assert result.passed, result
    assert devices == {"cuda:0"}


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_arrays_lie_on_the_harnesss_own_device_memory(name):
    pytest.importorskip(name)

    def scribbles(x):
        out = x[:, 2:] * 1
        x[...] = 7
        return out

    keywords = {"framework": name, "dtypes": "float32", "habits": "contiguous"}
    result = backcheck.verify("cvm", scribbles, **keywords, **DROPS_COUNTS)
    assert result.failure["check"] == "unchanged inputs"


def test_work_on_a_stream_that_does_not_wait_is_found():
    import torch

    stray = torch.cuda.Stream()

    def strays(x):
        with torch.cuda.stream(stray):
            out = x[:, 2:].clone()
        torch.cuda.current_stream().wait_stream(stray)
        return out

    result = backcheck.verify("cvm", strays, framework="torch", dtypes="float32", **DROPS_COUNTS)
    assert not result.passed


@pytest.mark.whole_gpu
@pytest.mark.parametrize("example", ["triton_gradient.py", "triton_rms_norm.py"])
def test_a_triton_example_passes(example):
    done = subprocess.run([sys.executable, EXAMPLES / example], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.whole_gpu
@pytest.mark.parametrize("name", ["RMSNorm", "cross-entropy"])
def test_pytorch_s_own_kernel_passes(name):
    op = OPERATORS[name]
    kernel = op.correct["PyTorch"]
    result = backcheck.check(kernel, op.reference, op.signature, device="cuda", cases=90, seed=1)
    assert result.passed, result


def test_the_generators_find_the_start_that_torch_counts_among_the_ties():
    from backcheck.adapters import torch as adapter

    def into_zeros(**arguments):
        return adapter.send_ue_recv_grad(start=0, **arguments)

    declared = adapter.DECLARATIONS["send_ue_recv_grad"] | {"device": "cuda", "shapes": 2000}
    declared["arithmetic"] += ", flush_to_zero"
    # It narrows nothing, but leaves out the pinned cases.
    where = {"reduce_op": ["sum", "mean", "min", "max"]}
    result = backcheck.verify("send_ue_recv_grad", into_zeros, seed=1, where=where, **declared)
    print(result)
    assert result.verdict == "failed"
    assert result.case["reduce_op"] in ("min", "max")
    assert not result.case["out"].any()


def test_the_generators_find_that_torch_sums_in_16_bits():
    where = {"message_op": "copy", "reduce_op": "sum"}
    keywords = {"arithmetic": "", "dtypes": "float16", "where": where, "shapes": 2000}
    result = adapters.verify("torch", "send_ue_recv", device="cuda", seed=1, **keywords)
    print(result)
    assert result.verdict == "failed"
    assert result.failure["check"] == "values"


def test_the_generators_find_that_torch_loses_the_columns_of_a_very_wide_product(monkeypatch):
    from backcheck.adapters import torch as adapter

    monkeypatch.setattr(adapter, "_MOST_COLUMN_TILES", math.inf)
    arithmetic = "rounded_intermediates, accumulator=storage, flush_to_zero, tensor_cores"
    keywords = {"framework": "torch", "device": "cuda", "arithmetic": arithmetic, "seed": 1}
    budget = {"cases": 5000, "shapes": 5000}
    result = backcheck.verify("matmul_csr_dense", adapter.matmul_csr_dense, **keywords, **budget)
    assert result.verdict == "failed"
    assert result.case["y"].shape[-1] > 65_535 * 64
