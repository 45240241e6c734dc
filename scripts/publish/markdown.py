"""Figures and tables as the manual writes them."""

from collections.abc import Iterable, Sequence


def microseconds(time: float | None) -> str:
    if time is None:
        return "none"
    return f"{time:.1f}" if time < 100 else f"{time:,.0f}"


def mebibytes(size: int) -> str:
    return f"{size / 2**20:,.0f}"


def table(header: Sequence[str], lines: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The columns after the first `labels` hold figures."""
    rule = ["---"] * labels + ["---:"] * (len(header) - labels)
    full = ([*line, *[""] * (len(header) - len(line))] for line in (header, rule, *lines))
    return "".join(f"| {' | '.join(line)} |\n" for line in full)
