"""What a signature says, once it is parsed."""

import math
from dataclasses import dataclass, field

from backcheck._check.expression import Expression, Scalars
from backcheck._check.formats import FORMATS, Values


@dataclass(frozen=True)
class Interval:
    low: Expression
    high: Expression
    open_low: bool
    open_high: bool

    def reals(self, scalars: Scalars) -> tuple[float, float]:
        """The least and the greatest member."""
        low, high = float(self.low(scalars)), float(self.high(scalars))
        return (
            math.nextafter(low, math.inf) if self.open_low and math.isfinite(low) else low,
            math.nextafter(high, -math.inf) if self.open_high and math.isfinite(high) else high,
        )

    def integers(self, scalars: Scalars) -> tuple[int, int]:
        low, high = self.reals(scalars)
        return math.ceil(low), math.floor(high)

    def holding(self, value: str) -> str:
        """The text of the constraint that a value lies inside."""
        below, above = ("<" if is_open else "<=" for is_open in (self.open_low, self.open_high))
        return f"({self.low.text}) {below} {value} {above} ({self.high.text})"


@dataclass(frozen=True)
class Tensor:
    name: str
    axes: tuple[Expression, ...]
    dtype: str | None = None  # None: the type of the case
    words: frozenset[str] = frozenset()
    interval: Interval | None = None
    special: Expression | None = None  # a value beside the interval, such as -100 or -inf
    initial: Values | None = field(default=None, compare=False)  # of a module's parameter

    @property
    def is_float(self) -> bool:
        return self.dtype is None or self.dtype in FORMATS

    @property
    def is_sparse(self) -> bool:
        return not self.words.isdisjoint({"csr", "coo"})

    @property
    def has_gradient(self) -> bool:
        return self.is_float and "nograd" not in self.words

    @property
    def key(self) -> str:
        """The name of the array that holds its values."""
        return f"{self.name}.values" if self.is_sparse else self.name

    @property
    def can_mask(self) -> bool:
        return not self.is_sparse and (self.dtype == "bool" or self.special is not None)

    def is_like(self, other: "Tensor") -> bool:
        """Whether any value of one is a value of the other."""

        def facts(tensor: Tensor) -> object:
            interval, special = tensor.interval, tensor.special
            limits = interval and interval.holding(""), special and special.text
            return [axis.text for axis in tensor.axes], tensor.dtype, tensor.words, limits

        return facts(self) == facts(other)

    def shape(self, scalars: Scalars) -> tuple[int, ...]:
        return tuple(int(axis(scalars)) for axis in self.axes)


@dataclass
class Signature:
    text: str
    arguments: list[str] = field(default_factory=list)  # tensors and attributes, in order
    tensors: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    constraints: list[Expression] = field(default_factory=list)
    # Every scalar is in one of these three. Sizes include the integer attributes.
    sizes: list[str] = field(default_factory=list)
    reals: dict[str, Interval] = field(default_factory=dict)
    choices: dict[str, list[Expression]] = field(default_factory=dict)
    may_be_empty: set[str] = field(default_factory=set)  # the sizes that are tried at 0
    # The kernel's and the reference's own, by the names of their tensors.
    parameters: dict[str, tuple[object, object]] = field(default_factory=dict)
    buffers: set[str] | None = None  # those that both have, if both are modules

    def elements(self, scalars: Scalars) -> int:
        return sum(math.prod(tensor.shape(scalars)) for tensor in self.tensors)

    def needs(self, name: str) -> set[str]:
        """The scalars that must be known before this one is drawn."""
        interval = self.reals.get(name)
        parts = [interval.low, interval.high] if interval else self.choices.get(name, [])
        return {needed for part in parts for needed in part.names}
