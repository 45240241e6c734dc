"""Compares a kernel's answers with an expectation, element by element."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from backcheck._check.case import number
from backcheck._check.finding import Finding
from backcheck._check.formats import FORMATS, Values
from backcheck._check.kernel import Answer
from backcheck._check.oracle import Expectation

FEWEST_SIMULATIONS = 4
MOST_SIMULATIONS = 128


@dataclass
class Tally:
    cases: int = 0
    exact: int = 0
    elements: Counter[str] = field(default_factory=Counter)  # by output
    strong: Counter[str] = field(default_factory=Counter)

    def add(self, answers: dict[str, Answer], expectation: Expectation) -> None:
        self.cases += 1
        for name, answer in answers.items():
            values, allowance = expectation.values[name], expectation.allowance(name)
            is_exact = (allowance == 0) & ~np.isnan(values)
            least = allowance + (_form_spacing(answer, np.zeros(())) / 2)
            self.elements[name] += values.size
            self.exact += int(is_exact.sum())
            self.strong[name] += int((is_exact | (least < np.abs(values))).sum())


def _form_spacing(answer: Answer, values: Values) -> Values:
    return (
        FORMATS[answer.dtype].spacing(values) if answer.dtype in FORMATS else np.zeros(values.shape)
    )


def _outside(answer: Answer, expected: Values, allowance: Values, among: Values) -> Values:
    """The flat positions, of `among`, where nothing within the allowance rounds to the answer."""
    got, expected, allowance = (a.reshape(-1)[among] for a in (answer.values, expected, allowance))
    low, high = expected - allowance, expected + allowance
    if form := FORMATS.get(answer.dtype):
        low, high = form.round(low), form.round(high)
    return np.asarray(
        among[~((low <= got) & (got <= high)) & np.isfinite(allowance) & ~np.isnan(expected)]
    )


def judge(answers: dict[str, Answer], expectation: Expectation, most_simulations: int) -> None:
    """Raises a Finding. Allowances only grow, so stopping once all hold changes no verdict."""
    while expectation.simulations < FEWEST_SIMULATIONS:
        expectation.simulate()
    for name, answer in answers.items():
        expected = expectation.values[name]
        close = np.abs(answer.values - expected) <= expectation.allowance(name)
        suspects = np.flatnonzero(~close)
        while (suspects := _outside(answer, expected, expectation.allowance(name), suspects)).size:
            if expectation.simulations >= most_simulations:
                raise _finding(name, answer, expected, expectation.allowance(name), suspects)
            expectation.simulate()


def _finding(
    name: str, answer: Answer, expected: Values, allowance: Values, wrong: Values
) -> Finding:
    got, right, allowed = (a.reshape(-1)[wrong] for a in (answer.values, expected, allowance))
    excess = np.abs(got - right) / (allowed + _form_spacing(answer, right) / 2)
    worst = int(np.argmax(np.nan_to_num(excess, nan=np.inf, posinf=np.inf)))
    index = (
        [int(i) for i in np.unravel_index(wrong[worst], expected.shape)] if expected.ndim else ""
    )
    message = (
        f"{wrong.size:,} of {expected.size:,} in {name} outside the estimated allowance"
        f"{_look(got, right)}\n"
        f"{name}{index}: got {number(got[worst], answer.dtype)}, "
        f"expected {number(right[worst], answer.dtype)}, allowance {allowed[worst]:.2g}"
    )
    return Finding("values", message, name, float(np.nan_to_num(excess[worst], nan=np.inf)))


def _look(got: Values, right: Values) -> str:
    if not np.isfinite(got).any():
        return "; they are NaN or infinite"
    if not got.any():
        return "; they are 0"
    ratios = got / right
    if ratios.size > 1 and np.ptp(ratios) < abs(ratios[0] - 1) / 100:
        return f"; they are {ratios.mean():.4g} times the right values"
    return ""
