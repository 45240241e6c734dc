"""Puts the faults of the self-test in PyTorch through `assert_close` and `gradcheck`."""

import copy
import warnings
from collections import Counter
from functools import partial
from itertools import compress

import torch

from backcheck._calls.case import Case
from backcheck._calls.signature import Signature
from backcheck._selftest.catalog import OPERATORS, PLAIN, faults_of

# A batch, heads, rows and a width: tiny, round and odd.
SHAPES = ((2, 3, 5, 7), (4, 8, 64, 256), (3, 5, 137, 201))
DTYPES = ("float32", "bfloat16", "float16")
LOOSER = [{"atol": 10.0**-k, "rtol": 10.0**-k} for k in range(7, 0, -1)]


def draws(signature, dtype):
    """For each shape and each value of an attribute, a function from a type to arguments."""
    native, wanted = signature.native, {t.key for t in signature.tensors if t.has_gradient}

    def arguments(case, as_type):
        def argument(name):
            if name not in case.arrays:
                return case.scalars[name]
            tensor = torch.tensor(case.arrays[name])
            if tensor.is_floating_point():
                return tensor.to(as_type).requires_grad_(name in wanted)
            return tensor

        return [argument(name) for name in signature.arguments]

    roles = dict.fromkeys("DVTKH", 3)
    roles |= {"B": 0} if "N" in native.sizes else {}
    roles |= {"H": 1} if "D" in native.sizes else {}
    roles |= {"B": 0, "C": 1, "H": 2, "W": 3} if "W" in native.sizes else {}
    for shape in SHAPES:
        sizes = {name: shape[roles.get(name, 2)] for name in native.sizes}
        for turn in range(native.turns):
            # Several, since one may have every target ignored.
            for seed in range(3):
                case = Case.of(native.draw_case(sizes, turn, dtype, seed), signature)
                yield partial(arguments, case)


def results(function, arguments, dtype):
    parameters = []
    if isinstance(function, torch.nn.Module):
        function = copy.deepcopy(function).to(arguments[0].dtype)
        parameters = list(function.parameters())
    out = function(*arguments)
    out = torch.stack(out) if isinstance(out, tuple) else out
    cotangent = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(dtype)
    inputs = [a for a in arguments if getattr(a, "requires_grad", False)]
    gradients = torch.autograd.grad(out, inputs + parameters, cotangent.to(out.dtype))
    return [result.detach().to(dtype) for result in (out, *gradients)]


def is_close(reference, draw, dtype, tolerances, kernel):
    expected = results(reference, draw(torch.float64), dtype)
    torch.testing.assert_close(results(kernel, draw(dtype), dtype), expected, **tolerances)


def gradcheck(is_plain, draw, tolerances, kernel):
    class Recomputed(torch.autograd.Function):
        """`gradcheck` runs each backward twice, which the plain kernels do not offer."""

        @staticmethod
        def forward(context, *arguments):
            context.arguments = arguments
            return kernel(*arguments)

        @staticmethod
        def backward(context, cotangent):
            needs = context.needs_input_grad
            inputs = list(compress(context.arguments, needs))
            with torch.enable_grad():
                found = iter(torch.autograd.grad(kernel(*context.arguments), inputs, cotangent))
            return tuple(next(found) if is_needed else None for is_needed in needs)

    torch.manual_seed(1)
    arguments = draw(torch.float64)
    is_large = arguments[0].numel() > 256
    if isinstance(kernel, torch.nn.Module):
        kernel = copy.deepcopy(kernel).double()
    function = Recomputed.apply if is_plain else kernel
    torch.autograd.gradcheck(function, arguments, fast_mode=is_large, **tolerances)


def passes(test, kernel):
    try:
        test(kernel)
    except (AssertionError, RuntimeError):
        return False
    return True


def first_that_passes(test, kernel, *tolerances):
    """A test that rejects the right kernel is loosened, or else left out, as its author would."""
    return [t for t in (partial(test, tol) for tol in tolerances) if passes(t, kernel)][:1]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # PyTorch would explain each failure with a whole Jacobian.
    torch.autograd.gradcheck.__globals__["_run_slow_mode_and_get_error"] = lambda *_: ""
    caught = Counter()
    for name, op in OPERATORS.items():
        signature, right = Signature(op.signature), list(op.correct.values())[-1]
        tests = {"assert_close": [], "gradcheck": []}
        for dtype in DTYPES:
            for draw in draws(signature, dtype):
                test = partial(is_close, op.reference, draw, getattr(torch, dtype))
                tests["assert_close"] += first_that_passes(test, right, {}, *LOOSER)
        # The kernels work in float32 inside, which needs a longer step.
        longer = [{"eps": 2**-9} | tolerances for tolerances in LOOSER]
        for draw in draws(signature, "float32"):
            test = partial(gradcheck, name in PLAIN, draw)
            tests["gradcheck"] += first_that_passes(test, right, {}, *longer)
        print(name, {method: len(found) for method, found in tests.items()}, "tests", flush=True)
        for fault, kernel in faults_of(op).items():
            by = [m for m, found in tests.items() if not all(passes(t, kernel) for t in found)]
            caught.update(["faults", *by, *["either"] * bool(by)])
            print(f"{name}, {fault}: {' and '.join(by) or 'missed'}", flush=True)
    print(dict(caught))
