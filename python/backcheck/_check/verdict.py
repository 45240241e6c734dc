"""Whether a run in which nothing failed has judged enough for a pass."""

from collections.abc import Collection, Iterator

from backcheck._check.case import SECOND_ORDER
from backcheck._check.oracle import TAPED, WITH_AUTOGRAD
from backcheck._check.result import Coverage


def conclude(
    coverage: Coverage,
    framework: str,
    named_types: Collection[str],
    order: int,
    parameters: list[str],
) -> str:
    """Adds the remarks that qualify the verdict, and returns it. `parameters` were not judged."""
    shortfalls = list(_shortfalls(coverage, named_types))
    if order == 2 and not coverage.checks[SECOND_ORDER]:
        shortfalls.append(f"no {SECOND_ORDER} were judged")
    if parameters:
        shortfalls.append(
            f"the gradients of {', '.join(parameters)} were not judged; give two modules alike, or "
            "functions that take the parameters as arguments"
        )
    coverage.remarks[:0] = [
        *(f"no pass, since {text}" for text in shortfalls),
        *_remarks(coverage, framework),
    ]
    if not any(tally.cases for tally in coverage.tallies.values()) and coverage.declined:
        return "unsupported"
    return "inconclusive" if shortfalls else "passed"


def _shortfalls(coverage: Coverage, named_types: Collection[str]) -> Iterator[str]:
    if coverage.has_unknown_draws:
        yield (
            "the reference is random, and the kernel's draws could not be told; make the mask or "
            "the noise an argument"
        )
    if not any(tally.elements.total() for tally in coverage.tallies.values()):
        yield "no element was judged"
        return
    for dtype, tally in coverage.tallies.items():
        if weak := [name for name in +tally.elements if not tally.strong[name]]:
            yield f"{', '.join(weak)} never had a strong element in {dtype}"
        if not tally.elements and dtype in named_types:
            yield f"no case was judged in {dtype}, which was asked for"
    if coverage.never_given:
        names = ", ".join(sorted(coverage.never_given))
        yield f"the function gave no {names}; return a backward too, or mark its inputs nograd"
    if coverage.unfilled:
        yield f"so many cases were left out that the budget is {coverage.unfilled} short"


def _remarks(coverage: Coverage, framework: str) -> Iterator[str]:
    yield "allowance: an estimate, " + (
        "from the reference's own rounding and conditioning"
        if framework in TAPED
        else "from conditioning alone; a reference in PyTorch or JAX gives a closer one"
    )
    if framework not in WITH_AUTOGRAD and coverage.checks["gradients"]:
        yield "gradients: by finite differences at a sample; other elements count as weak"
    if coverage.off_the_slope:
        yield (
            f"the reference's own {', '.join(sorted(coverage.off_the_slope))} is not the "
            "slope of its forward; unless it means that, look for a detach or a custom backward"
        )
    if never := [dtype for dtype, tally in coverage.tallies.items() if not tally.elements]:
        yield f"never judged: {', '.join(never)}"
    for name, size in coverage.limits.items():
        yield f"the kernel's own limit: it refuses {name} = {size:,}"
