"""`check` at the sizes of training, where the kernel gets copies of a few rows."""

import pytest

import backcheck
from backcheck import _commands

torch = pytest.importorskip("torch")
F = torch.nn.functional

pytestmark = pytest.mark.whole_gpu

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=GPU)]
LLAMA = {"N": 8192, "D": 512}


def rms_norm(x, w):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5) * w


def fused(x, w):
    return rms_norm(x.float(), w.float()).to(x.dtype)


def loses_a_late_row(x, w):
    out = fused(x, w)
    return torch.cat([out[:5000], out[4992:4993], out[5001:]]) if len(x) > 5001 else out


def sums_in_16_bits(x, w):
    """Autograd adds up the parts of w's gradient in its own type."""
    return torch.cat([fused(part, w) for part in x.split(8)])


def cross_entropy(logits, target):
    return F.cross_entropy(logits, target)


def batch_norm(x):
    return (x - x.mean(0)) * torch.rsqrt(x.var(0, correction=0) + 1e-5)


def run(kernel, reference=rms_norm, signature="x: [N, D], w: [D]", **keywords):
    usual = {"where": LLAMA, "dtypes": "bfloat16", "cases": 3, "seed": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_commands, "_SHRINK_SECONDS", 1)
        return backcheck.check(kernel, reference, signature, **usual | keywords)


def found(result):
    return result.record["verifications"][0]


@pytest.mark.parametrize("device", DEVICES)
def test_a_fixed_training_size_is_judged_as_copies(device):
    result = run(fused, device=device, cases=6)
    assert result.passed, result
    assert "copied rows" in found(result)["checks"]
    assert "8,192" in str(result)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kernel", "wrong"), [(loses_a_late_row, "out"), (sums_in_16_bits, "w_grad")]
)
def test_a_fault_that_needs_many_rows_is_found_and_replays(kernel, wrong, device, tmp_path):
    result = run(kernel, device=device, case_dir=tmp_path)
    assert result.verdict == "failed", result
    assert wrong in str(result)
    assert "1024 copies along N" in str(result)
    again = {"replay": result.failure["case_file"], "where": None, "device": device}
    assert run(kernel, **again).verdict == "failed"
    assert run(fused, **again).passed


@pytest.mark.parametrize("device", DEVICES)
def test_a_mean_over_the_rows_is_foreseen(device, tmp_path):
    signature = "logits: [N, D], target: int64[N] in [0, D)"
    keywords = {"dtypes": "float32", "device": device, "case_dir": tmp_path}
    result = run(cross_entropy, cross_entropy, signature, **keywords)
    assert result.passed, result
    assert "copied rows" in found(result)["checks"]

    def divides_by_at_most_4096(logits, target):
        return F.cross_entropy(logits, target, reduction="sum") / min(len(target), 4096)

    assert run(divides_by_at_most_4096, cross_entropy, signature, **keywords).verdict == "failed"


def test_rows_that_see_each_other_are_not_copied():
    keywords = {"where": {"D": 3}, "dtypes": "float32", "cases": 9, "large": True}
    for reference in (batch_norm, lambda x: x.amax(0), lambda x: x.cumsum(0), lambda x: x[0] * 2):
        result = run(reference, reference, "x: [N, D]", **keywords)
        assert result.passed, result
        assert "not reached: training sizes in float32; the reference has no indep" in str(result)


@pytest.mark.parametrize("device", DEVICES)
def test_training_sizes_are_tried_unasked_on_a_gpu(device):
    large = {"large": True} if device == "cpu" else {}
    result = run(fused, where=None, cases=12, device=device, **large)
    assert result.passed, result
    assert "training sizes" in found(result)["checks"]


@GPU
def test_an_offset_that_wraps_at_2_31_is_found(tmp_path):
    def wraps(x):
        rows = torch.arange(len(x), device=x.device)
        return 2 * x.index_select(0, rows % (2**31 // x.shape[1]))

    keywords = {"where": None, "cases": 14, "device": "cuda", "case_dir": tmp_path, "order": 0}
    assert (
        "offsets past 2^31"
        in found(run(lambda x: 2 * x, lambda x: x + x, "x: [N, D]", **keywords))["checks"]
    )
    assert run(wraps, lambda x: x + x, "x: [N, D]", **keywords).verdict == "failed"


def attention(q, k, v):
    future = torch.ones(q.shape[1], k.shape[1], dtype=torch.bool, device=q.device).triu(1)
    return (q @ k.mT / 8).masked_fill(future, -torch.inf).softmax(-1) @ v


@pytest.mark.parametrize(("device", "reach"), [("cpu", 500), pytest.param("cuda", 4096, marks=GPU)])
def test_long_sequences_are_judged_where_the_kernel_runs(device, reach, tmp_path):
    def forgets_the_start(q, k, v):
        is_long = min(q.shape[1], k.shape[1]) > reach
        return attention(q, k, F.pad(v[:, 8:], (0, 0, 8, 0)) if is_long else v)

    signature = "q: [H, N, D], k: [H, M, D], v: [H, M, D], D == 16, M >= 1"
    signature += ", H <= 8, N <= 515, M <= 515" * (device == "cpu")
    keywords = {"where": None, "cases": 12, "device": device, "large": True, "case_dir": tmp_path}
    result = run(attention, attention, signature, **keywords)
    assert result.passed, result
    assert "long sequences" in found(result)["checks"]
    assert "on the CPU alone" not in str(result)
    assert run(forgets_the_start, attention, signature, **keywords).verdict == "failed"


@GPU
def test_a_reference_that_leaves_its_table_ruins_nothing():
    def positions(x, table):
        return x + table[torch.arange(len(x), device=x.device)]

    def kernel(x, table):
        return x + table[: len(x)]

    result = run(
        kernel, positions, "x: [N], table: [300]", where={"N": [8, 400]}, device="cuda", cases=12
    )
    assert result.passed, result
    assert "the reference refused" in str(result)


def test_a_pair_of_sizes_is_reached_by_copies_where_the_reference_costs_too_much():
    def pairwise(x):
        return (x[:, :, None] - x[:, None]).tanh().sum(1)

    def kernel(x):
        return pairwise(x) * (1 + (min(x.shape) > 256))

    result = run(kernel, pairwise, "x: [B, T]", where=None, dtypes="float32", cases=24)
    assert "copies along B" in str(result)
