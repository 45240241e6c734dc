"""What one call of a module leaves for the next, and what its backward writes."""

import pytest
from checking import check, function_of, text_of, torch, with_gradient
from torch.utils.checkpoint import checkpoint


def run(kernel, reference, **keywords):
    signature = "x: [N, 5], 2 <= N <= 40"
    return check(kernel, reference, signature, dtypes="float32", cases=100, **keywords)


class Scale(torch.nn.Module):
    def __init__(self, is_trained=True, is_saved=False):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(5), requires_grad=is_trained)
        self.register_buffer("table", torch.arange(1.0, 6), persistent=is_saved)

    def forward(self, x):
        return x.sin() * self.table * self.weight


class SavesInItself(Scale):
    def forward(self, x):
        self.slope = x.detach().cos()
        sine = function_of(lambda _, y: y.sin(), lambda _, g: g * self.slope)
        return sine(x) * self.table * self.weight


class SpoilsItsTable(Scale):
    def forward(self, x):
        out = with_gradient(lambda g: g + self.table.zero_())(x.sin())
        return out * self.table.clone() * self.weight


class CachesItsWeight(Scale):
    cached = None

    def forward(self, x):
        if self.cached is None:
            self.cached = self.weight.detach().clone()
        return x.sin() * self.table * (self.cached + (self.weight - self.weight.detach()))


class RenewsItsCache(CachesItsWeight):
    version = None

    def forward(self, x):
        if self.version != self.weight._version:
            self.cached, self.version = None, self.weight._version
        return super().forward(x)


class HoldsAViewOfItsWeight(Scale):
    row = None

    def forward(self, x):
        if self.row is None:
            self.row = self.weight[None]
        return x.sin() * self.table * self.row


class KeepsItsWeightForTheBackward(Scale):
    def forward(self, x):
        self.factor = self.table * self.weight
        return checkpoint(lambda y: y.sin() * self.factor, x, use_reentrant=False)


@pytest.mark.parametrize(
    ("kernel", "probe"),
    [
        (SavesInItself, "another call between forward and backward"),
        (SpoilsItsTable, "new data at the same addresses"),
        (CachesItsWeight, "new data at the same addresses"),
    ],
)
def test_a_module_that_is_right_only_when_it_is_new(kernel, probe):
    result = run(kernel(), Scale())
    assert result.verdict == "failed", result
    assert probe in text_of(result)
    assert run(kernel(), Scale(), replay=result.failure["case_file"]).verdict == "failed"


@pytest.mark.parametrize(
    "kernel", [RenewsItsCache, HoldsAViewOfItsWeight, KeepsItsWeightForTheBackward]
)
def test_a_module_may_keep_what_stays_right(kernel):
    result = run(kernel(), Scale())
    assert result.passed, result


def test_a_weight_that_is_not_trained_may_be_cached():
    assert run(CachesItsWeight(False), Scale(False)).passed
    assert run(CachesItsWeight(), Scale(), order=0).passed


def test_a_table_must_grow_with_the_rows_unless_they_are_fixed():
    class Positions(Scale):
        def forward(self, x):
            return x * self.weight + torch.arange(len(x))[:, None]

    class NeverGrows(Scale):
        positions = None

        def forward(self, x):
            if self.positions is None:
                self.positions = torch.arange(len(x))[:, None]
            return x * self.weight + self.positions[torch.arange(len(x)) % len(self.positions)]

    result = run(NeverGrows(), Positions())
    assert result.verdict == "failed", result
    assert run(NeverGrows(), Positions(), replay=result.failure["case_file"]).verdict == "failed"
    assert run(NeverGrows(), Positions(), where={"N": 8}).passed


class Steps(Scale):
    steps = 0

    def forward(self, x):
        self.steps += 1
        return x * self.weight * self.steps


class Halves(Scale):
    def forward(self, x):
        return with_gradient(lambda g: g + 0 * self.table.div_(2))(x) + self.table


@pytest.mark.parametrize(
    ("module", "not_run"),
    [
        (Steps(), "one module called twice"),
        (Halves(), "one module called twice"),
        (Halves(is_saved=True), "what the backward writes to self_table"),
    ],
)
def test_a_reference_that_remembers_is_compared_when_both_are_new(module, not_run):
    result = run(module, module)
    assert result.passed, result
    assert not_run in text_of(result)


def test_a_backward_may_not_write_a_buffer_that_the_references_leaves():
    class Checkpointed(torch.nn.BatchNorm1d):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=False)

    twice = run(Checkpointed(5), torch.nn.BatchNorm1d(5), habits="contiguous")
    assert "its backward changed the buffer self_" in text_of(twice)
    spoilt = run(SpoilsItsTable(is_saved=True), Scale(is_saved=True))
    assert "its backward changed the buffer self_table" in text_of(spoilt)
