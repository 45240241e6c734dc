"""The verdicts of `check`, its reports, and its checks of conduct."""

import itertools
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import backcheck

torch = pytest.importorskip("torch")

PAIR = "x: [N, D], w: [D]"


def scale(x, w):
    return x * w


def check(kernel, reference=scale, signature=PAIR, **keywords):
    keywords = {"dtypes": ["float32"], "cases": 60, "seed": 1} | keywords
    return backcheck.check(kernel, reference, signature, **keywords)


def with_backward(backward, forward=scale):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return forward(x, w)

        @staticmethod
        def backward(ctx, g):
            return backward(*ctx.saved_tensors, g)

    return Scale.apply


def right_backward(x, w, g):
    return g * w, (g * x).sum(0)


def test_a_pass_says_what_was_judged_and_that_the_allowance_is_an_estimate():
    result = check(with_backward(right_backward), dtypes=[torch.float32, "bfloat16", np.float64])
    lines = str(result).splitlines()
    assert result
    assert re.fullmatch(
        r"Scale against scale, in torch on cpu: PASSED, 60 cases in [\d.]+ s, seed 1", lines[0]
    )
    assert lines[3].endswith("float32 sums, bfloat16 intermediates")
    assert "allowance: an estimate, from the reference's own rounding" in lines[5]


def test_a_failure_is_shrunk_within_the_constraints_saved_and_replayed():
    kernel = with_backward(lambda x, w, g: (g * w, (g * x)[:16].sum(0)))
    signature = PAIR + ", D in {6, 10}, N % 3 == 0"
    result = check(kernel, signature=signature)
    assert (result.verdict, result.case["N"], result.case["D"]) == ("failed", 18, 6)
    assert re.search(r"\n  w_grad\[\d\]: got .*, expected .*, allowance ", str(result))

    file = result.failure["case_file"]
    with np.load(file) as saved:
        assert (saved["x"].dtype, saved["x"].shape, saved["N"]) == (np.float32, (18, 6), 18)
    assert str(result).endswith(f"backcheck.check(kernel, scale, {signature!r}, replay={file!r})")
    assert check(kernel, signature=signature, replay=file).verdict == "failed"
    assert check(scale, signature=signature, replay=file).passed
    with pytest.raises(ValueError, match=r"no case of this signature: it breaks `D > 6`"):
        check(scale, signature=PAIR + ", D > 6", replay=file)


def test_an_exception_is_a_finding_with_its_traceback_and_case():
    def kernel(x, w):
        if x.shape[1] > 5:
            raise RuntimeError("too wide")
        return x * w

    result = check(kernel)
    assert (result.failure["check"], result.case["N"], result.case["D"]) == ("error", 1, 6)
    assert 'raise RuntimeError("too wide")' in str(result)


def test_a_case_that_ruins_the_device_is_reported_as_it_was(monkeypatch):
    def unusable(*_):
        raise RuntimeError("CUDA error: misaligned address\nand advice")

    def kernel(x, w):
        if x.storage_offset():
            monkeypatch.setattr("backcheck._frameworks._torch.Adapter.from_numpy", unusable)
        return x * w

    result = check(kernel, cases=200)
    assert (result.verdict, result.failure["shrink_steps"]) == ("failed", 0)
    assert "\n  ruined context: CUDA error: misaligned address\n  case " in str(result)
    assert re.search(r"x: float32 \[.*\], misaligned", str(result))
    assert "alignment=16" in str(result)
    with pytest.raises(RuntimeError, match="cpu is unusable; start a new process: CUDA error"):
        check(kernel)


def test_a_crash_names_its_case():
    program = """
import os, backcheck
def kernel(x):
    return os.abort() if len(x) == 3 else x
backcheck.check(kernel, lambda x: x, "x: [N], N == 3", framework="numpy")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == -signal.SIGABRT
    assert "kernel crashed on this case:\n  N=3 gradients=x\n  x: float32 [3] = [" in done.stderr


def test_declined_cases_are_replaced_and_never_passed():
    def picky(x, w):
        if x.shape[1] % 2:
            raise backcheck.Unsupported("odd width")
        return x * w

    result = check(picky)
    assert result.passed
    assert result.cases == 60
    assert f"declined {result.declined} cases, such as: odd width" in str(result)
    nothing = check(picky, signature=PAIR + ", D == 3")
    assert (nothing.passed, nothing.verdict) == (False, "unsupported")


def test_a_run_that_judges_nothing_strongly_is_inconclusive():
    def undefined(x):
        return (-x).sqrt()

    assert check(undefined, undefined, "x: [N] in [1, 2]").verdict == "inconclusive"


def test_a_failure_that_does_not_repeat_is_flaky():
    calls = itertools.count()
    assert check(lambda x, w: x * w + (next(calls) == 0), framework="torch").verdict == "flaky"


def remembers_by_address():
    seen = {}

    def kernel(x, w):
        kept = seen.setdefault(w.data_ptr(), (w, w.detach().clone()))[1]
        return x * (w + (kept - w.detach()))

    return kernel


def saves_in_a_global():
    last = []
    return with_backward(
        lambda x, w, g: right_backward(last[-1], w, g), lambda x, w: (last.append(x), x * w)[1]
    )


def as_if_contiguous(tensor):
    return tensor.as_strided(tensor.shape, (tensor.shape[1], 1))


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (lambda x, w: (x * w)[None], "result: out is [1, "),
        (lambda x, w: (x * w).half(), "result: out is float16; return float32"),
        (lambda x, w: (x * w).tolist(), "return an array of torch"),
        (lambda x, w: (x * w, x), "it returned out0, out1, and the reference out"),
        (lambda x, w: x * w.detach(), "in w_grad outside the estimated allowance; they are 0"),
        (
            with_backward(lambda x, w, g: ((g * x).sum(0), g.mul_(w))[::-1]),
            "wrote to cotangent.out",
        ),
        (with_backward(lambda x, w, g: right_backward(as_if_contiguous(x), w, g)), "contiguous"),
        (with_backward(lambda x, w, g: right_backward(x, w, as_if_contiguous(g))), "contiguous"),
        (remembers_by_address(), "with new data at the same addresses"),
        (saves_in_a_global(), "with another call between forward and backward"),
    ],
)
def test_misconduct_is_named(kernel, expected):
    result = check(kernel, framework="torch", cases=300)
    assert result.verdict == "failed"
    assert expected in str(result)


def test_determinism_is_demanded_only_if_declared():
    calls = itertools.count()

    def kernel(x, w):
        return x * 3 * w / 3 if next(calls) % 2 else x * w

    assert check(kernel).passed
    assert check(kernel, deterministic=True).failure["check"] == "repeat"


def test_the_declared_arithmetic_sets_the_allowance():
    def product(x, w):
        return x @ w

    def chopped(x, w):
        x, w = (t + ((t.view(torch.int32) & -8192).view(t.dtype) - t).detach() for t in (x, w))
        return x @ w

    matrices = "x: [N, K], w: [K, D]"
    assert check(chopped, product, matrices).verdict == "failed"
    assert check(chopped, product, matrices, arithmetic="tf32").passed

    def cube(x):
        return x * x * x

    keywords = {"signature": "x: [N]", "dtypes": ["bfloat16"]}
    assert check(cube, cube, **keywords).passed
    assert check(cube, cube, arithmetic="", **keywords).verdict == "failed"
    assert check(lambda x: cube(x.float()).to(x.dtype), cube, arithmetic="", **keywords).passed


def test_several_outputs_are_judged_by_name():
    def reference(x):
        return x.softmax(1), x.logsumexp(1), x.argmax(1)

    def kernel(x, shift=0.0):
        lse = x.logsumexp(1)
        return (x - lse[:, None]).exp(), lse.detach() + shift, x.argmax(1).int()

    signature = "x: [N, D] -> p: [N, D], lse: nograd [N], top: [N]"
    assert check(kernel, reference, signature).passed
    assert "\n  lse[0]: got" in str(check(lambda x: kernel(x, 1e-3), reference, signature))
    assert "x_grad" in check(kernel, reference, "x: [N, D]").failure["message"]


def test_a_sparse_argument_has_a_gradient_and_shrinks():
    def reference(a, y, accumulate=True):
        rows = torch.repeat_interleave(a.row_offsets.diff())
        return y.new_zeros(a.shape).index_put((rows, a.col_indices), a.values, accumulate) @ y

    def kernel(a, y):
        rows = torch.repeat_interleave(a.row_offsets.diff())
        terms = a.values[:, None] * y[a.col_indices]
        return y.new_zeros(a.shape[0], y.shape[1]).index_add(0, rows, terms)

    signature = "a: csr[M, K], y: [K, N]"
    assert check(kernel, reference, signature).passed
    result = check(lambda a, y: reference(a, y, False), reference, signature)
    assert (result.case["a.values"].size, result.case["y"].size) == (2, 1)
    assert check(kernel, reference, signature, replay=result.failure["case_file"]).passed


def test_flushing_subnormals_holds_for_the_kernel_and_not_for_the_judge(flushes):
    seen = set()

    def kernel(x, w):
        seen.add(("kernel", flushes()))
        assert (w > 0).all()
        out = x * w
        if out.requires_grad:
            out.register_hook(lambda _: seen.add(("backward", flushes())))
        return out

    def reference(x, w):
        seen.add(("reference", flushes()))
        return x * w

    signature = "x: [N, D], w: [D] in (0, 1]"
    result = check(kernel, reference, signature, framework="torch", dtypes=["float16"])
    assert flushes()
    assert result.passed, result
    assert seen == {("kernel", True), ("backward", True), ("reference", False)}


def test_a_reference_may_work_in_place_and_in_float32():
    def reference(x, w):
        out = torch.tensor([1.0]).mul_(2).expand(x.shape).clone()
        out[:, :1] += x[:, :1].float().square()
        return (out * w.float()).to(x.dtype)

    def kernel(x, w, first=1.0):
        return (2 + torch.cat([first * x[:, :1] ** 2, 0 * x[:, 1:]], 1)) * w

    assert check(kernel, reference, dtypes=["float32", "float64"]).passed
    assert check(lambda x, w: kernel(x, w, 1.001), reference).verdict == "failed"


def test_slow_compiling_leaves_out_only_later_shapes(monkeypatch):
    clock, compiled = [0.0], set()
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])

    def kernel(x, w, mode):
        clock[0] += 100 * ((x.shape, x.dtype, mode) not in compiled)
        compiled.add((x.shape, x.dtype, mode))
        return x * w

    signature = PAIR + ", mode: {1, 2, 3, 4}"
    result = check(kernel, lambda x, w, mode: x * w, signature, framework="torch", dtypes=None)
    shapes, dtypes, modes = map(set, zip(*compiled, strict=True))
    assert (result.cases, len(compiled), len(dtypes), modes) == (60, 8, 3, {1, 2, 3, 4})
    assert {(65603, 2), (2, 65603), (259, 259), (256, 256)} < shapes
    assert "later ones were left out" in " ".join(str(result).split())


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_device_is_skipped():
    result = check(scale, device="cuda")
    assert (result.passed, result.verdict) == (False, "skipped")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference": lambda x, w: torch.mv(x, w.float())}, "(?s)must take float64.*RuntimeError"),
        ({"kernel": lambda x: x}, "cannot be called with x, w"),
        ({"kernel": 3}, "fn: expected a function"),
        ({"dtypes": ["int8"]}, "dtypes: expected some of float64"),
        ({"cases": 0}, "cases: expected a whole number"),
        ({"arithmetic": "fp8"}, "arithmetic: expected"),
        ({"habits": "tidy"}, "habits: expected"),
        ({"order": 3}, "order: expected 0, 1 or 2"),
        ({"overwrites": ["y"]}, "overwrites: expected some of x, w, cotangent.out, got .y."),
        ({"framework": "theano"}, "framework: expected"),
        ({"replay": __file__}, "is no case of this signature"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check(**{"kernel": scale} | keywords)
