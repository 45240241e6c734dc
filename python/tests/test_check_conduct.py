"""What `check` sees of a PyTorch kernel's own arrays, streams and graphs."""

import ctypes
import re

import pytest
from checking import NORM, check, function_of, rms_norm, text_of, torch

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def checks_of(result):
    return result.record["verifications"][0]["checks"]


def double(x):
    return 2 * x


def doubling(into):
    return function_of(lambda _, x: into(x), lambda _, g: into(g))


@pytest.mark.parametrize("device", DEVICES)
def test_an_element_that_is_never_set_is_found_whatever_the_memory_held(device):
    def skips_zeros(x):
        out = torch.empty_like(x)
        if torch._C._len_torch_dispatch_stack() == 0:
            out.zero_()  # as fresh memory tends to be
        return torch.where(x != 0, 2 * x, out)

    result = check(doubling(skips_zeros), double, "x: [N]", device=device)
    assert "come from memory that it never set" in result.failure["message"]
    again = {"replay": result.failure["case_file"], "device": device}
    assert check(doubling(skips_zeros), double, "x: [N]", **again).verdict == "failed"
    assert "guarded allocations" in checks_of(check(double, double, "x: [N]", **again))


@pytest.mark.parametrize(("offset", "side"), [(-1, "before"), (0, "past")])
def test_a_write_beside_an_array_of_its_own_is_found(offset, side):
    def strays(x):
        out = x.new_zeros(x.shape).add_(2 * x)
        if torch._C._len_torch_dispatch_stack() and len(x):  # only where the memory is ours
            ctypes.memset(out.data_ptr() + (offset or out.nbytes), 0, 1)
        return out

    result = check(doubling(strays), double, "x: [N]")
    assert result.failure["check"] == "guard bands"
    assert re.search(
        rf"it wrote {side} the \[\d+\] array that it made with new_zeros", text_of(result)
    )


def test_a_compiled_kernel_stays_compiled():
    calls = []

    def backend(graph, _):
        return lambda *inputs: (calls.append(len(inputs[-1])), graph(*inputs))[1]

    compiled = torch.compile(double, backend=backend, dynamic=False)
    result = check(lambda x: compiled(x), double, "x: [N], N == 5", dtypes="float32", cases=9)
    assert "guarded allocations" in checks_of(result)
    calls.clear()
    compiled(torch.ones(7))
    assert calls == [7]


@needs_gpu
def test_a_right_kernel_takes_a_busy_stream_and_a_graph():
    result = check(rms_norm, rms_norm, NORM, device="cuda", large=False)
    assert result.passed, result
    assert {"busy stream", "graph capture"} <= checks_of(result).keys()


@needs_gpu
@pytest.mark.parametrize("habits", ["", "no_capture"])
def test_a_launch_on_the_default_stream_is_found(habits):
    def elsewhere(x):
        out = torch.empty_like(x)
        with torch.cuda.stream(torch.cuda.default_stream()):
            return torch.mul(x, 2, out=out)

    result = check(doubling(elsewhere), double, "x: [N]", device="cuda", large=False, habits=habits)
    assert "with busy stream" in text_of(result)
    assert ("with graph capture" in text_of(result)) == (not habits)


@needs_gpu
def test_a_kernel_that_waits_passes_and_leaves_the_device_usable():
    def waits(x):
        return 2 * x + 0 * len(x.tolist())

    result = check(doubling(waits), double, "x: [N]", device="cuda", large=False)
    assert result.passed, result
    assert "graph capture" in result.record["verifications"][0]["checks_not_run"]
    assert torch.randn(3, device="cuda").isfinite().all()
