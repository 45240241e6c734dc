import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

# An array of any framework.
Array: TypeAlias = Any
# Gives an object that has `__dlpack__`, on some memory seen as the named type.
Export: TypeAlias = Callable[[str], Any]

_M_PERTURB = -6
_mallopt = ctypes.CDLL(None).mallopt


@contextmanager
def _poisoned_malloc() -> Iterator[None]:
    # glibc fills new memory with the complement of the low byte, which is NaN in every float type.
    _mallopt(_M_PERTURB, 0x100)
    try:
        yield
    finally:
        _mallopt(_M_PERTURB, 0)


class Framework(ABC):
    """One framework on one device. Types go by their names, such as `bfloat16` and `int32`."""

    name: ClassVar[str]
    has_own_bfloat16: ClassVar[bool] = True
    has_strides: ClassVar[bool] = True
    needs_alignment_on_gpu: ClassVar[bool] = False
    writes_in_place: ClassVar[bool] = True
    joins_streams: ClassVar[bool] = False
    has_guards: ClassVar[bool] = False  # for a further run, in place of `poisoning`

    def __init__(self, on_gpu: bool, ordinal: int) -> None:
        self.on_gpu = on_gpu
        self.ordinal = ordinal
        self.device = f"cuda:{ordinal}" if on_gpu else "cpu"

    def why_unavailable(self) -> str | None:
        """Why the framework cannot use its device on this machine, if it cannot."""
        return None

    def why_ruined(self) -> str | None:
        """After some faults of a kernel, every CUDA call of the process fails."""
        try:
            self.to_numpy(self.from_numpy(np.zeros(1, np.float32)))
        except Exception as error:
            return str(error).partition("\n")[0]
        return None

    def scope(self) -> AbstractContextManager[object]:
        """Make arrays and call a function inside this: it sets the device, and allows 64 bits."""
        return nullcontext()

    def no_grad(self) -> AbstractContextManager[object]:
        return nullcontext()

    def poisoning(self) -> AbstractContextManager[object]:
        """Memory that a kernel allocates inside holds NaN, where fresh pages would hold zeros."""
        return nullcontext() if self.on_gpu or self.has_guards else _poisoned_malloc()

    @abstractmethod
    def owns(self, value: object) -> bool:
        """Whether this is an array of the framework, on whatever device."""

    @abstractmethod
    def from_numpy(self, values: NDArray[Any], dtype: str | None = None) -> Array:
        """A copy on the device, converted to `dtype` if that is given."""

    @abstractmethod
    def to_numpy(self, array: Array) -> NDArray[Any]:
        """The values of a dense array, on the host and off any tape.

        bfloat16 and float8 come as float32. The result may share the array's memory.
        """

    @abstractmethod
    def view(self, export: Export, dtype: str) -> Array:
        """An array on the exported memory itself."""

    def has_dtype(self, dtype: str) -> bool:
        return True

    def joined_to(self, stream: int) -> AbstractContextManager[object]:
        """Work inside comes after what is on a `cudaStream_t`, and before what is put there next.

        Only for a framework that `joins_streams`. The current stream stays what it is.
        """
        raise NotImplementedError

    @abstractmethod
    def wait(self, results: object) -> None:
        """Returns when the work that led to these results is done."""

    def dtype_of(self, array: Array) -> str:
        return str(array.dtype).rpartition(".")[2].lower()

    @abstractmethod
    def device_of(self, array: Array) -> str:
        """`cpu` or `cuda:N`."""
