"""Modules as the kernel and the reference: their parameters, buffers and attributes."""

import copy

import pytest
from checking import check, text_of, torch, with_gradient

F = torch.nn.functional


class Layer(torch.nn.Module):
    def __init__(self, through=lambda w: w):
        super().__init__()
        self.linear, self.through = torch.nn.Linear(5, 3), through
        self.register_buffer("shift", torch.tensor(0.5))

    def forward(self, x):
        return F.linear(x, self.through(self.linear.weight), self.linear.bias) + self.shift


def test_the_parameters_of_modules_are_inputs():
    reference = Layer()
    before = copy.deepcopy(reference.state_dict())
    assert check(Layer(), reference, "x: [N, 5]").passed
    wrong = check(Layer(with_gradient(lambda g: -g)), reference, "x: [N, 5]", cases=9)
    assert "self_linear_weight_grad" in wrong.failure["message"]
    assert check(Layer(), reference, "x: [N, 5]", replay=wrong.failure["case_file"]).passed
    torch.testing.assert_close(reference.state_dict(), before)
    with pytest.raises(ValueError, match="parameters must match"):
        check(torch.nn.Linear(5, 4), reference, "x: [N, 5]")


@pytest.mark.parametrize("affine", [True, False])
def test_the_buffers_of_modules_take_the_type_and_stay_as_they_are(affine):
    kernel, reference = (torch.nn.BatchNorm1d(4, affine=affine) for _ in range(2))
    # PyTorch's backward misreads a strided weight.
    keywords = {"dtypes": ["float32", "float16"], "habits": "contiguous" * affine}
    result = check(kernel, reference, "x: [N, 4], 2 <= N <= 40", **keywords)
    assert result.passed, result
    assert (kernel.num_batches_tracked, reference.running_mean.abs().sum()) == (0, 0)


class StaleNorm(torch.nn.BatchNorm1d):
    """Its results are right."""

    def forward(self, x):
        self.num_batches_tracked += 1
        self.running_mean.lerp_(x.detach().mean(0), 0.1)
        self.running_var.lerp_(x.detach().var(0, correction=0), 0.1)
        return F.batch_norm(x, None, None, self.weight, self.bias, True)


def test_the_updates_of_buffers_are_outputs():
    signature, reference = "x: [N, 4], 2 <= N <= 40", torch.nn.BatchNorm1d(4)
    result = check(StaleNorm(4), reference, signature, dtypes="float32", cases=9)
    assert [failure["message"].split()[4] for failure in result.failures] == ["self_running_var"]


def test_a_kernel_may_not_update_what_the_reference_leaves():
    class Counting(Layer):
        def forward(self, x):
            out = super().forward(x)
            self.shift += 1
            return out

    result = check(Counting(), Layer(), "x: [N, 5]", dtypes="float32", cases=3)
    assert "it changed the buffer self_shift" in result.failure["message"]


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_buffer_in_the_state_dict_is_the_references(is_saved):
    kernel = Layer()
    kernel.register_buffer("shift", torch.tensor(2.0), persistent=is_saved)
    assert check(kernel, Layer(), "x: [N, 5]", dtypes="float32", cases=6).passed == is_saved


def test_parameters_that_cannot_be_matched_give_no_pass():
    result = check(torch.nn.PReLU(), lambda x: F.leaky_relu(x, 0.25), "x: [N]", dtypes="float32")
    assert "the gradients of weight were not judged" in text_of(result)
    assert result.verdict == "inconclusive"


def quickly(kernel, reference, signature="x: [N, 5], 2 <= N <= 40"):
    return check(kernel, reference, signature, dtypes="float32", cases=12)


class Mean(torch.nn.Module):
    def __init__(self, name="mean", decay=0.9):
        super().__init__()
        self.name, self.decay = name, decay
        self.register_buffer(name, torch.zeros(5))

    def forward(self, x):
        getattr(self, self.name).mul_(self.decay).add_(x.detach().mean(0), alpha=0.1)
        return x.sin()


def test_an_update_is_judged_under_another_name_and_from_other_values():
    assert quickly(Mean("average"), Mean()).passed
    assert "self_mean" in quickly(Mean("average", decay=1), Mean()).failure["message"]


def test_an_update_that_the_kernel_has_no_buffer_for_gives_no_pass():
    kernel = torch.nn.Module()
    kernel.forward = lambda x: x.sin()
    result = quickly(kernel, Mean())
    assert result.verdict == "inconclusive"
    assert "the reference updates self_mean" in text_of(result)


def test_a_norm_that_ignores_its_running_statistics():
    kernel, reference = (torch.nn.BatchNorm1d(5, affine=False).eval() for _ in range(2))
    assert quickly(kernel, reference).passed
    kernel.forward = lambda x: x / (1 + 1e-5) ** 0.5
    assert quickly(kernel, reference).verdict == "failed"


def test_a_checkpoint_sees_the_cases_parameters_in_the_backward():
    from torch.utils.checkpoint import checkpoint

    class Deep(Layer):
        def forward(self, x):
            return super().forward(x).tanh()

    class Checkpointed(Deep):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=False)

    result = quickly(Checkpointed(), Deep())
    assert result.passed, result


def test_what_a_module_caches_does_not_outlive_a_call():
    class Caching(Layer):
        doubled = None

        def forward(self, x):
            if self.doubled is None:
                self.doubled = 2 * self.linear.weight
            return F.linear(x, self.doubled)

    kernel = Caching()
    assert quickly(kernel, Caching()).passed
    assert kernel.doubled is None


def test_parameters_are_matched_by_name_before_order():
    def affine(*names):
        module = torch.nn.ParameterDict([(name, torch.ones(5)) for name in names])
        shift = next(name for name in names if name != "scale")
        module.forward = lambda x: x * module["scale"] + module[shift]
        return module

    holders = [torch.nn.Sequential() for _ in range(2)]
    for holder, inner in zip(holders, (affine("bias", "scale"), affine("scale", "b")), strict=True):
        holder.inner, holder.forward = inner, inner.forward
    assert quickly(*holders).passed


def test_quantized_weights_are_the_references():
    class Quantized(torch.nn.Module):
        def __init__(self, level):
            super().__init__()
            self.levels = torch.nn.Parameter(torch.full([5], level, dtype=torch.int8), False)

        def forward(self, x):
            return x * self.levels

    assert quickly(Quantized(2), Quantized(3)).passed


def test_a_complex_parameter_gives_no_pass():
    class Turning(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.phase = torch.nn.Parameter(torch.ones(5, dtype=torch.complex64))

        def forward(self, x):
            return x * self.phase.real

    assert "the gradients of phase were not judged" in text_of(quickly(Turning(), Turning()))


def test_a_parameter_that_a_module_also_holds_in_a_list():
    class Listed(Layer):
        def __init__(self, *through):
            super().__init__(*through)
            self.weights = [self.linear.weight]

        def forward(self, x):
            return F.linear(x, self.through(self.weights[0]), self.linear.bias) + self.shift

    kernel = Listed()
    assert quickly(kernel, Layer()).passed
    assert kernel.weights[0] is kernel.linear.weight
    wrong = quickly(Listed(torch.Tensor.detach), Listed())
    assert "self_linear_weight_grad" in wrong.failure["message"]


def test_a_parameter_in_a_closure_gives_no_pass():
    closed = Layer()
    weight = closed.linear.weight
    closed.through = lambda _: weight.double()
    with pytest.raises(ValueError, match="holds self_linear_weight where a case cannot replace"):
        quickly(Layer(), closed)
    closed.through = lambda _: weight
    assert "holds self_linear_weight" in quickly(closed, Layer()).failure["message"]


def test_outputs_may_be_nested_or_none():
    def nested(x, through=torch.cos):
        return x.sin(), None, (x.exp(), [through(x)])

    assert quickly(nested, nested).passed
    assert "out2" in quickly(lambda x: nested(x, torch.tanh), nested).failure["message"]
    assert "it returned out0, out1," in text_of(
        quickly(lambda x: nested(x, lambda _: None), nested)
    )
    assert "NoneType" in text_of(quickly(lambda _: None, torch.sin))
