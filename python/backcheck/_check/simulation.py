"""Runs the reference's operations again with random errors of the size that rounding makes.

A tape holds every operation of the float64 reference, forward and backward, with the arrays that
it read and wrote. One simulation is the reference as some correct kernel might have computed it.
"""

import enum
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from backcheck._calls.declarations import Arithmetic
from backcheck._calls.formats import FORMATS, Format
from backcheck._check.errors import Array, Error, Sharing, copy_of, finite_or_0, library_of

# In roundoffs of the accumulator: GPUs divide and take exponentials to two units in the last place.
FUNCTION_ERROR = 4

# A chunked scan takes its decays from differences of running sums, which are far larger than they.
RECURRENCE_ERROR = 16 * FUNCTION_ERROR

_TF32 = Format(10, 127)  # it chops to 11 bits


@dataclass(frozen=True)
class Costs:
    """In the time that the CPU takes for one element."""

    operation: float
    element: float
    result: float  # each of its elements is judged on the host


CPU_COSTS = Costs(2000, 1, 0)
GPU_COSTS = Costs(8000, 1 / 128, 1)


class Kind(enum.Enum):
    EXACT = enum.auto()  # copies, selects or compares
    POINTWISE = enum.auto()
    APPROXIMATED = enum.auto()  # pointwise, and often built so that its error is absolute: tanh
    SUM = enum.auto()  # and whatever is unknown
    NORMWISE = enum.auto()  # a sum whose errors follow the largest element: an FFT, a factoring
    INTERPOLATED = enum.auto()  # the same, with weights that may be held in the storage type
    PRODUCT = enum.auto()  # a sum whose operands tensor cores would take in the storage type


class TooLarge(Exception):
    """The reference costs more than was allowed, as attention's does when it is long."""


class DependsOnType(ValueError):
    """The reference means something else in float64, in any framework."""


class OutOfMemoryError(TooLarge):
    """The case does not fit in what is free. It has the name of PyTorch's, and is taken as that."""


@dataclass(frozen=True)
class Cell:
    values: Array
    home: Hashable  # the same for all views of one allocation
    shared_copy: Callable[[], Array] | None = None  # one for all the uses of these values

    @property
    def size(self) -> int:
        return math.prod(self.values.shape)

    def copy(self) -> Array:
        return self.shared_copy() if self.shared_copy else copy_of(self.values)


def error_of_sum(terms: int, arithmetic: Arithmetic) -> tuple[float, float]:
    """The relative errors of each term and of the result that stand for summing in any order.

    Roundings add up as the root of their number, but with like terms they have a bias too.
    """
    spread = arithmetic.wide.unit * FUNCTION_ERROR * math.sqrt(terms)
    return spread, spread + arithmetic.wide.unit * terms / 8


@dataclass(frozen=True)
class _Use:
    """An operand of an operation that rounds."""

    current: Array
    exact: Array | None  # None if it holds no earlier error
    error: Error | None

    def draw(self, rng: np.random.Generator, sharing: Sharing) -> Array:
        values, xp = self.current, library_of(self.current)
        # A kernel may compute a value anew for each use, and then its errors do not cancel as the
        # reference's do: probabilities from a saved logsumexp need not add up to 1.
        if self.exact is not None and rng.random() < 0.5:
            values = xp.where(xp.isfinite(values), 2 * self.exact - values, values)
        if self.error:
            values = values + self.error.draw(rng, sharing)
        return xp.asarray(values, dtype=self.current.dtype)


@dataclass(frozen=True)
class _Step:
    run: Callable[[Sequence[Array] | None], None]
    uses: list[_Use] | None
    errors: list[tuple[Array, Error]]

    def simulate(self, rng: np.random.Generator, sharing: Sharing, reruns: bool = True) -> None:
        if reruns:
            self.run(None if self.uses is None else [use.draw(rng, sharing) for use in self.uses])
        for values, error in self.errors:
            error.add_to(values, rng, sharing)


class Tape:
    def __init__(
        self,
        arithmetic: Arithmetic,
        most_cost: float,
        costs: Costs,
        least_terms: int = 1,
        room: float = math.inf,
    ) -> None:
        """Each sum gets the error of one with at least `least_terms`.

        `room` is the cost at which the memory is full.
        """
        self._arithmetic, self._most_cost, self._least_terms = arithmetic, most_cost, least_terms
        self._costs, self._room = costs, room
        self.cost = 0.0  # from its operations and their elements, so the same on any machine
        self.may_overflow = False  # in a 16-bit operand of a product
        self.factors_a_matrix = False
        self.branches = False  # floats decide a size or a branch, which a replay cannot follow
        self.is_recurrence = False  # to be set before anything is added
        self._steps: list[_Step] = []
        self._narrow: set[Hashable] = set()  # depends on an input of the storage type
        self._inexact: set[Hashable] = set()

    def add_input(self, home: Hashable) -> None:
        self._narrow.add(home)

    def is_traced(self, home: Hashable) -> bool:
        """In a recurrence of one step a result may be a copy, which a scan still computes."""
        return home in self._inexact or (home in self._narrow and not self.is_recurrence)

    def add(
        self,
        kind: Kind,
        run: Callable[[Sequence[Array] | None], None],
        operands: Sequence[Cell],
        outputs: Sequence[Cell],
        name: str = "",
    ) -> None:
        """Records an operation that has just run, by its float operands and outputs.

        `run` does it again into the same outputs, with the operands given, or else the same ones.
        """
        self._spend_on((*operands, *outputs))
        self.factors_a_matrix |= kind is Kind.NORMWISE and "fft" not in name
        is_narrow = any(cell.home in self._narrow for cell in (*operands, *outputs))
        is_inexact = any(cell.home in self._inexact for cell in operands)
        if kind is Kind.EXACT or not outputs:
            self._steps.append(_Step(run, None, []))
        else:
            self._steps.append(self._rounding_step(kind, run, operands, outputs, is_narrow))
            is_inexact = True
        homes = [output.home for output in outputs]
        self._narrow.update(homes if is_narrow else ())
        self._inexact.update(homes if is_inexact else ())

    def add_result(self, result: Cell) -> None:
        self._spend(self._costs.result * result.size)

    def add_unseen(self, result: Array) -> None:
        """A result that was worked out off the tape still gets the error of a few roundings."""
        exact, form = copy_of(result), self._arithmetic.narrow

        def restore(_: object) -> None:
            result[...] = exact

        error = Error(exact, FUNCTION_ERROR * form.unit, form)
        self._steps.append(_Step(restore, None, [(result, error)]))

    def _spend_on(self, cells: Sequence[Cell]) -> None:
        elements = max((cell.size for cell in cells), default=0)
        self._spend(self._costs.operation + self._costs.element * elements)

    def _spend(self, cost: float) -> None:
        self.cost += cost
        if self.cost > self._most_cost:
            raise TooLarge
        if self.cost > self._room:
            raise OutOfMemoryError

    def _rounding_step(
        self,
        kind: Kind,
        run: Callable[[Sequence[Array] | None], None],
        operands: Sequence[Cell],
        outputs: Sequence[Cell],
        is_narrow: bool,
    ) -> _Step:
        arithmetic = self._arithmetic
        form = arithmetic.narrow if is_narrow else arithmetic.wide
        own = FORMATS[str(outputs[0].values.dtype).removeprefix("torch.")]
        form = min(form, own, key=lambda f: f.digits)  # the reference itself may round here
        roundoffs = RECURRENCE_ERROR if self.is_recurrence else FUNCTION_ERROR
        least = roundoffs * (form if form.digits >= 24 else arithmetic.wide).unit
        term_error = sum_error = 0.0
        sums = kind in (Kind.SUM, Kind.NORMWISE, Kind.INTERPOLATED, Kind.PRODUCT)
        if sums:
            shapes = [cell.values.shape for cell in operands]
            folded = [math.prod(shape) // max(1, outputs[0].size) for shape in shapes]
            terms = max(
                [self._least_terms, *folded, *(length for shape in shapes for length in shape)]
            )
            term_error, sum_error = error_of_sum(terms, arithmetic)
        taken = _TF32 if kind is Kind.PRODUCT and arithmetic.tf32 else form
        if taken is _TF32:  # chopping has a bias, which does not average out
            sum_error += taken.unit
        unit = max(form.unit, least) + sum_error

        def absolute(cell: Cell) -> float:
            if kind in (Kind.NORMWISE, Kind.INTERPOLATED) and cell.size:
                share = unit if kind is Kind.INTERPOLATED else least + sum_error
                # A grid, which comes last, is shifted by 1 on its way to the coordinates.
                is_grid = kind is Kind.INTERPOLATED and len(operands) > 1 and cell is operands[-1]
                return share * max(float(abs(finite_or_0(cell.values)).max()), is_grid)
            return least if kind is Kind.APPROXIMATED else 0

        uses = []
        for cell in operands:
            exact = cell.copy()
            is_inexact = cell.home in self._inexact
            error = None
            if sums or (is_narrow and cell.home not in self._narrow):
                error = Error(
                    exact, max(taken.unit, least) + term_error, taken, absolute(cell) * sums
                )
            elif not is_inexact:
                error = Error(exact, least, arithmetic.wide)
            if kind is Kind.PRODUCT and (overflows := abs(exact) > form.largest).any():
                self.may_overflow = True
                exact = library_of(exact).where(overflows, math.nan, exact)
            uses.append(_Use(cell.values, exact if is_inexact else None, error))
        errors = [(cell.values, Error(cell.copy(), unit, form, absolute(cell))) for cell in outputs]
        return _Step(run, uses, errors)

    def simulate(self, rng: np.random.Generator, sharing: Sharing) -> None:
        """Leaves the results in the arrays in which the reference left them."""
        for step in self._steps:
            step.simulate(rng, sharing)

    def simulate_last(self, rng: np.random.Generator, sharing: Sharing, is_in_place: bool) -> None:
        """While recording, so that the reference's sizes and branches follow the errors."""
        if (step := self._steps[-1]).errors:
            step.simulate(rng, sharing, reruns=not is_in_place)
