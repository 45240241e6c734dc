"""What the calls need to know of a signature. The harness has the grammar."""

from dataclasses import dataclass
from typing import Any


class SignatureError(ValueError):
    """The reference does not fit the signature."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str | None = None  # None: the type of the case
    is_float: bool = True
    is_sparse: bool = False
    has_gradient: bool = True
    has_range: bool = False
    axes: tuple[str, ...] = ()  # as they are written

    @property
    def key(self) -> str:
        """The name of the array that holds its values."""
        return f"{self.name}.values" if self.is_sparse else self.name


class Signature:
    def __init__(self, text: str) -> None:
        from backcheck import _native  # not on importing the package

        if not isinstance(text, str):
            raise TypeError(f'signature: expected text such as "x: [B, D], w: [D]", got {text!r}')
        self.native = _native.Signature(text)
        self.text, self.arguments = self.native.text, self.native.arguments
        self.tensors = [Tensor(*fields) for fields in self.native.inputs]
        self.outputs = [Tensor(*fields) for fields in self.native.outputs]
        # The kernel's and the reference's own, by the names of their tensors.
        self.parameters: dict[str, tuple[Any, Any]] = {}
        self.returned_dtypes: dict[str, str] = {}  # by the reference, for inputs in float64
        self.buffers: set[str] | None = None  # those that take a case's type, for two modules
        self.state: dict[str, tuple[Any, Any]] = {}  # the kernel's or None, and the reference's
        self.varied: set[str] = set()  # of that state, what gets other values than its own
        self.unmatched: set[str] = set()  # what the reference changes and the kernel lacks
        self.updated: set[str] = set()  # of that state, the outputs' names for what it changes
        self.updated_by_backward: set[str] = set()
        self.remembers = False  # a call of the reference's module leaves more than that state
        self.gates: set[str] = set()  # of a reference that is a recurrence
