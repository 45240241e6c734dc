"""Compares a kernel's answers with an expectation, element by element."""

import contextlib
from collections.abc import Container

import numpy as np

from backcheck._calls.case import SECOND_ORDER, Case, number
from backcheck._calls.finding import Finding
from backcheck._calls.formats import FORMATS, Answer, Values, typical
from backcheck._check.bias import Share, check_bias, share_of
from backcheck._check.expectation import Expectation
from backcheck._check.ties import Ties

FEWEST_SIMULATIONS = 4
MOST_SIMULATIONS = 128
QUICK_SIMULATIONS = 12  # while a case is shrunk
_SIMULATIONS_BEFORE_TIES = 12


def count_strong(
    case: Case, answers: dict[str, Answer], expectation: Expectation
) -> tuple[int, dict[str, tuple[int, int]]]:
    """The elements that had to be equal; and by result, all its elements and the strong ones."""
    exact, counts = 0, {}
    # What a true zero's terms are taken to be as large as.
    terms = max(map(typical, (*expectation.values.values(), *case.cotangents.values())), default=0)
    for name, answer in answers.items():
        values, allowance = expectation.values[name], expectation.allowance(name)
        is_exact = (allowance == 0) & ~np.isnan(values)
        is_zero = (np.abs(values) < allowance * 2.0**-16) & (allowance < terms / 8)
        least = allowance + (_form_spacing(answer, np.zeros(())) / 2)
        label = f"{name} of the {SECOND_ORDER}" if case.derivative == SECOND_ORDER else name
        exact += int(is_exact.sum())
        counts[label] = values.size, int((is_exact | is_zero | (least < np.abs(values))).sum())
    return exact, counts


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


def _are_lost(name: str, answer: Answer, expectation: Expectation, among: Values) -> Values:
    """The factors of a singular matrix are arbitrary, and its inverse has no bound."""
    if not expectation.factors_a_matrix:
        return np.zeros(among.shape, bool)
    values = expectation.values[name]
    got, expected, allowance = (
        a.reshape(-1)[among] for a in (answer.values, values, expectation.allowance(name))
    )
    # NaN and infinity are then for `_check_finite` to judge.
    usual = np.where(np.isfinite(got), typical(values) or np.inf, 0)
    return np.asarray(allowance > np.maximum(np.abs(expected), usual))


def _are_unseen_jumps(name: str, answer: Answer, expectation: Expectation, among: Values) -> bool:
    """Rounding may pick any of hundreds that tie. While simulations find new ones, so may it."""
    errors = np.abs(answer.values - expectation.values[name]).reshape(-1)[among]
    return bool(errors.sum() <= 2 * expectation.late_jumps[name])


def judge(
    answers: dict[str, Answer],
    expectation: Expectation,
    case: Case,
    *,
    most_simulations: int,
    known: Container[str],
) -> dict[str, Share]:
    """Raises a Finding in a result that is not `known` to be wrong. Returns the 16-bit ones' bias.

    Allowances only grow, so stopping once all hold changes no verdict.
    """
    expectation.simulate_at_least(FEWEST_SIMULATIONS)
    ties = Ties(case, answers, expectation)
    shares = {}
    for name, answer in answers.items():
        if name in known:
            continue
        expected = expectation.values[name]
        close = np.abs(answer.values - expected) <= expectation.allowance(name)
        wrong, excused = np.flatnonzero(~close), None
        while (wrong := _outside(answer, expected, expectation.allowance(name), wrong)).size:
            if excused is None and expectation.simulations >= _SIMULATIONS_BEFORE_TIES:
                excused = ties.excused(name).reshape(-1)
                wrong = wrong[~excused[wrong]]
            elif (is_lost := _are_lost(name, answer, expectation, wrong)).any():
                wrong = wrong[~is_lost]
            elif expectation.simulations >= most_simulations:
                if _are_unseen_jumps(name, answer, expectation, wrong):
                    break
                raise _finding(name, answer, expected, expectation.allowance(name), wrong)
            else:
                expectation.simulate()
        _check_finite(name, answer, expectation, case)
        if share := share_of(name, answer, expectation, case):
            check_bias([share])
            shares[name] = share
    return shares


def _check_finite(name: str, answer: Answer, expectation: Expectation, case: Case) -> None:
    """However wide the allowance, unless the reference itself does no better in that type."""
    if answer.dtype not in FORMATS or expectation.may_overflow:
        return
    expected = expectation.values[name]
    wrong = ~np.isfinite(answer.values) & (np.abs(expected) < FORMATS[answer.dtype].largest / 2)
    if wrong.any():
        with contextlib.suppress(Exception):  # it need only take float64
            wrong &= np.isfinite(expectation.oracle.in_own_type(case)[name][0])
    if wrong.any():
        raise _finding(name, answer, expected, expectation.allowance(name), np.flatnonzero(wrong))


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
