"""Records what PyTorch's dispatcher runs, in the forward and in autograd's backward."""

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from backcheck._calls.calling import Tensors
from backcheck._check.branches_torch import Branches
from backcheck._check.draws_torch import is_random
from backcheck._check.errors import Array
from backcheck._check.indexing_torch import checked
from backcheck._check.simulation import Cell, DependsOnType, Kind, Tape

AfterEach: TypeAlias = Callable[[bool], None]  # told whether the operation worked in place

_KINDS = {
    Kind.EXACT: """
        _to_copy _unsafe_index abs amax amin aminmax arange argmax argmin cat ceil clamp clamp_max
        clamp_min clone constant_pad_nd convert_element_type copy cummax cummin diag_embed
        diagonal_backward embedding empty empty_like empty_strided eye fill flip floor full
        full_like gather hardtanh hardtanh_backward index index_copy index_fill index_select
        kthvalue lift_fresh_copy masked_fill masked_scatter masked_select max maximum
        max_pool2d_with_indices max_pool3d_with_indices median min minimum nan_to_num neg new_empty
        new_empty_strided new_full new_ones new_zeros ones ones_like reflection_pad1d
        reflection_pad2d relu repeat replication_pad1d replication_pad2d roll round scalar_tensor
        scatter select_backward select_scatter sgn sign slice_backward slice_scatter sort stack take
        threshold threshold_backward topk tril triu trunc where zero zeros zeros_like""",
    Kind.APPROXIMATED: "cos erf erfc expm1 log log10 log1p log2 sigmoid sin tanh",
    Kind.PRODUCT: "addbmm addmm addmv baddbmm bmm convolution convolution_backward dot mm mv",
    # Their steps move with the rounding of a quotient.
    Kind.SUM: "floor_divide fmod remainder",
}
_NORMWISE = re.compile("linalg_(?!.*(norm|cross|powsum))|_fft_|cholesky|^lu_|solve")
_INTERPOLATED = re.compile("upsample_(?!nearest)|grid_sampler")
_TYPE_DEPENDENT = {"nextafter": "nextafter", "linalg_eig": "the order of eigenvalues"}
# Taken apart, since they cancel inside.
_FUSED = """
    _euclidean_dist _fused_rms_norm _fused_rms_norm_backward _log_softmax _log_softmax_backward_data
    _native_batch_norm_legit _safe_softmax _softmax _softmax_backward_data addcdiv addcmul
    binary_cross_entropy_with_logits elu_backward gelu gelu_backward glu_backward hardswish
    hardswish_backward lerp log_sigmoid_backward log_sigmoid_forward logit logsumexp mish
    mish_backward native_batch_norm native_batch_norm_backward native_group_norm
    native_group_norm_backward native_layer_norm native_layer_norm_backward silu silu_backward
    softplus softplus_backward"""
_SEQUENCES = (tuple, list)
_FLOATS = (torch.float64, torch.float32, torch.float16, torch.complex128, torch.complex64)
# NumPy lacks them. They get no errors of their own, and pass on those that they are cast from.
_CASTS = (torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)


@cache
def _name_of(operation: Any) -> str:
    return str(operation.overloadpacket.__name__).removesuffix("_")


@cache
def _kind_of(operation: Any) -> Kind | None:
    """None for one that is to be taken apart."""
    name = _name_of(operation)
    if name in _FUSED.split() and operation in decomposition_table:
        return None
    if operation._overloadname.endswith("_mode"):
        return Kind.SUM
    if what := _TYPE_DEPENDENT.get(name):
        raise DependsOnType(f"{what} depends on the type, so float64 is no reference")
    if _INTERPOLATED.search(name):
        return Kind.INTERPOLATED
    if _NORMWISE.search(name):
        return Kind.NORMWISE
    listed = (kind for kind, names in _KINDS.items() if name in names.split())
    is_primitive = operation.namespace == "prims" and name not in ("sum", "prod", "var")
    is_pointwise = torch.Tag.pointwise in operation.tags or is_primitive
    return next(listed, Kind.POINTWISE if is_pointwise else Kind.SUM)


@cache
def _selectors(operation: Any) -> tuple[str | float, ...]:
    """Arguments with which a reduction only selects."""
    return ("amax", "amin", "max", "min", *(math.inf, -math.inf) * ("norm" in str(operation)))


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: _map(function, item) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [_map(function, item) for item in value]
    return value


def _tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    _map(found.append, value)
    return found


def _values_of(tensor: Any) -> Any:
    if tensor.layout == torch.strided:
        return tensor
    return tensor._values() if tensor.is_sparse else tensor.values()


def _home(tensor: Any) -> int:
    return int(_values_of(tensor).untyped_storage()._cdata)


def _reals(tensor: Any) -> Any:
    """A complex number is its two parts."""
    values = _values_of(tensor)
    if values.is_complex():
        values = torch.view_as_real(values.conj() if values.is_conj() else values)
    return (values._neg_view() if values.is_neg() else values).detach()


def _like(tensor: Any, values: Array) -> Any:
    """The inverse of `_reals`."""
    made = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    made = (
        torch.view_as_complex(made.clone(memory_format=torch.contiguous_format))
        if tensor.is_complex()
        else made
    )
    made = made.conj() if tensor.is_conj() else made
    return -made if tensor.is_neg() else made


class _Recorder(TorchDispatchMode):
    def __init__(self, tape: Tape, keeps_tensors: bool, after_each: AfterEach | None) -> None:
        super().__init__()
        self._tape, self._keeps_tensors, self._after_each = tape, keeps_tensors, after_each
        self.branches = Branches(_home)
        self._made: set[int] = set()
        self._copies: dict[tuple[int, Any], Any] = {}  # of whole allocations, by home and type

    def cell(self, tensor: Any) -> Cell:
        values, home = _reals(tensor), _home(tensor)
        if self._keeps_tensors:
            return Cell(values, home, partial(self._shared_copy, values, home))
        return Cell(values if values.dtype in _CASTS else values.numpy(), home)

    def _shared_copy(self, values: Any, home: int) -> Any:
        if (key := (home, values.dtype)) not in self._copies:
            self._copies[key] = values.new_empty(0).set_(values.untyped_storage()).clone()
        return self._copies[key].as_strided(values.shape, values.stride(), values.storage_offset())

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which spares the seconds that importing it takes

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation is torch.ops.aten._efficientzerotensor.default:  # forward mode's has no memory
            operation = torch.ops.aten.zeros.default
        kind = _kind_of(operation)
        if kind in (None, Kind.SUM, Kind.NORMWISE, Kind.INTERPOLATED):
            # The parts of a fused operation may themselves be composite, as `softmax` is.
            parts = decomposition_table[operation] if kind is None else operation.decompose
            with self:
                result = parts(*args, **kwargs)
            if result is not NotImplemented:
                return result
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        if is_random(operation):  # a constant, since the kernel is held to the same draws
            result = operation(*args, **kwargs)
            for tensor in _tensors_in(result):
                self._restore(tensor.detach())
                if tensor.dtype == torch.float64 and "bernoulli" not in operation.__name__:
                    self._tape.add_unseen(self.cell(tensor).values)  # a kernel rounds it
            return result
        if operation._schema.is_mutable and isinstance(args[0], torch.Tensor):
            self._restore_first(args[0].detach())
        result = operation(*args, **kwargs)
        with _disable_current_modes():  # or each of our copies would pass through Python
            self._record(operation, kind or Kind.SUM, args, kwargs, result)
        return result

    def _restore_first(self, tensor: Any) -> None:
        """An operation is to write into what no earlier one made, such as a constant."""
        if _home(tensor) not in self._made:
            self._restore(tensor)

    def _restore(self, tensor: Any) -> None:
        before = tensor.clone()
        self._tape.add(Kind.EXACT, lambda _: tensor.copy_(before), [], [])
        self._made.add(_home(tensor))

    def _record(self, operation: Any, kind: Kind, args: Any, kwargs: Any, result: Any) -> None:
        # Aliases keep their shapes, whatever is later done in place.
        args, kwargs = _map(torch.Tensor.detach, (args, kwargs))
        outputs = [tensor.detach() for tensor in _tensors_in(result)]
        inputs = _tensors_in((args, kwargs))
        written = {_home(tensor) for tensor in outputs}
        self.branches.follow(operation, inputs, outputs)
        if not operation._schema.is_mutable:
            if written <= {_home(tensor) for tensor in inputs}:
                return  # a view by another name
            self._made |= written
        for tensor in outputs:
            self._copies.pop((_home(tensor), _reals(tensor).dtype), None)
        if any(isinstance(a, str | float) and a in _selectors(operation) for a in args):
            kind = Kind.EXACT
        traced = _FLOATS + _CASTS * (kind is Kind.EXACT)
        floats = [t for t in inputs if t.dtype in traced and _home(t) not in written]

        def run(operands: Sequence[Array] | None) -> None:
            given = zip(floats, operands or (), strict=False)
            swaps = {id(t): _like(t, v) for t, v in given if t.layout == torch.strided}
            now = _map(lambda t: swaps.get(id(t), t), (args, kwargs)) if swaps else (args, kwargs)
            # Sizes that depend on the data may have changed. The last values then stand.
            with contextlib.suppress(RuntimeError, IndexError, ValueError):
                for output, value in zip(
                    outputs, _tensors_in(checked(operation, *now)), strict=True
                ):
                    if value is not output:
                        _values_of(output).copy_(_values_of(value))

        cells = [self.cell(t) for t in outputs if t.dtype in traced]
        self._tape.add(kind, run, [self.cell(t) for t in floats], cells, _name_of(operation))
        if self._after_each:
            self._after_each(operation._schema.is_mutable)


def record(
    tape: Tape,
    evaluate: Callable[[Tensors], Tensors],
    inputs: Tensors,
    narrow: Sequence[str],
    keeps_tensors: bool = False,
    after_each: AfterEach | None = None,
) -> dict[str, Array]:
    """Returns the results, as the arrays into which the tape writes."""
    for key in narrow:
        tape.add_input(_home(inputs[key]))
    with (
        torch.enable_grad(),
        sdpa_kernel(SDPBackend.MATH),
        _Recorder(tape, keeps_tensors, after_each) as recorder,
        recorder.branches,
    ):
        results = {name: _wide(value) for name, value in evaluate(inputs).items()}
    tape.branches = recorder.branches.are_found
    cells = {name: recorder.cell(value) for name, value in results.items()}
    for name, cell in cells.items():
        tape.add_result(cell)
        if results[name].is_floating_point() and not tape.is_traced(cell.home):
            tape.add_unseen(cell.values)
    return {name: cell.values for name, cell in cells.items()}


# Only there may a simulation write to what the reference made in that mode.
simulating = torch.inference_mode


def _wide(tensor: Any) -> Any:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor.resolve_neg()
