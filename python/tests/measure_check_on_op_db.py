"""Checks each differentiable operator of PyTorch's own database against itself.

Each gets the shapes and ranges of one of its samples. The database needs `expecttest` and
`hypothesis`. Usage: measure_check_on_op_db.py [NAME...]
"""

import sys
import tempfile
import warnings
from collections import Counter

import torch
from torch.testing._internal.common_methods_invocations import op_db

import backcheck
from backcheck import _commands


def is_float(value):
    return isinstance(value, torch.Tensor) and value.dtype == torch.float64


def range_of(tensor):
    low, high = (tensor.min().item(), tensor.max().item()) if tensor.numel() else (0, 1)
    if not abs(low) + abs(high) < 1e30:
        return ""
    return f" in [{low - 0.01 * abs(low) - 0.01 * (low == high == 0)}, {high + 0.01 * abs(high)}]"


def fullness(sample):
    """An empty operand, or an axis of 1 or 2, often leaves a gradient that is 0 throughout."""
    shapes = [t.shape for t in (sample.input, *sample.args) if is_float(t)]
    return sample.input.numel() < 5000, min(min((*shape, 3)) for shape in shapes)


def checked(op, sample, folder):
    values = [sample.input, *sample.args]
    floats = {i: value for i, value in enumerate(values) if is_float(value)}
    signature = ", ".join(
        f"a{i}: {'nograd ' * (not t.requires_grad)}{list(t.shape)}{range_of(t)}"
        for i, t in floats.items()
    )

    def function(*tensors):
        given, dtype = dict(zip(floats, tensors, strict=True)), tensors[0].dtype
        keywords = {
            name: v.detach().to(dtype) if is_float(v) else dtype if v is torch.float64 else v
            for name, v in sample.kwargs.items()
        }
        arguments = (given.get(i, value) for i, value in enumerate(values))
        result = sample.output_process_fn_grad(op.op(*arguments, **keywords))
        return tuple(result) if isinstance(result, tuple | list) else result

    dtypes = [
        t for t in (torch.float32, torch.bfloat16) if t in op.supported_backward_dtypes("cpu")
    ]
    keywords = {"habits": "contiguous, alignment=16", "cases": 18, "seed": 1, "case_dir": folder}
    # The database seeds its random operators anew in each call, and batch norms keep statistics.
    keywords["deterministic"] = True
    if "batch_norm" in op.name:
        keywords["overwrites"] = [f"a{i}" for i, t in floats.items() if not t.requires_grad]
    return backcheck.check(
        function, function, signature, framework="torch", dtypes=dtypes, **keywords
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _commands._SHRINK_SECONDS = 0
    verdicts = Counter()
    for op in (op for op in op_db if op.full_name in sys.argv[1:] or not sys.argv[1:]):
        if not {torch.float32, torch.float64} <= set(op.supported_backward_dtypes("cpu")):
            continue
        torch.manual_seed(0)
        samples = [
            s
            for s in op.sample_inputs("cpu", torch.float64, requires_grad=True)
            if is_float(s.input) and s.input.layout == torch.strided and s.input.numel() > 1
        ]
        if not samples:
            continue
        try:
            with tempfile.TemporaryDirectory() as folder:
                result = checked(
                    op, max(samples[len(samples) // 2 :] + samples, key=fullness), folder
                )
            verdict = result.verdict
        except ValueError as error:
            result, verdict = error, "refused"
        verdicts[verdict] += 1
        if verdict != "passed":
            print(f"{op.full_name}: {verdict}\n{result}", flush=True)
    print(dict(verdicts))
