"""One case of an audit: what a function gave, beside what is right and what is allowed."""

import numpy as np

from backcheck._calls.case import Case, gradient_name, put
from backcheck._calls.finding import Finding
from backcheck._calls.formats import FORMATS, Answer
from backcheck._check.judge import MOST_SIMULATIONS, QUICK_SIMULATIONS, judge
from backcheck._check.oracle import WITH_AUTOGRAD
from backcheck._errors import Unsupported
from backcheck._host.examiner import Examiner


def measure(
    examiner: Examiner, case: Case, who: str, most_cost: float, is_quick: bool
) -> tuple[list[str], Finding | None]:
    """Puts the three in the case's message, for the results whose names it returns."""
    expectation, source = examiner.expect(case, most_cost), case.source
    if who == "kernel":
        trial = examiner.run(case, expectation)
        answers, expectation, case = trial.outcome.answers, trial.expectation, trial.case
    else:
        try:
            answers = {n: Answer(*pair) for n, pair in expectation.oracle.in_own_type(case).items()}
        except Exception as error:
            raise Unsupported(f"it does not run in {case.dtype}: {error}") from None
        if expectation.oracle.framework.name not in WITH_AUTOGRAD:
            gradients = set(map(gradient_name, case.wanted))
            answers = {name: answer for name, answer in answers.items() if name not in gradients}
    finding = None
    try:
        simulations = QUICK_SIMULATIONS if is_quick else MOST_SIMULATIONS
        judge(answers, expectation, case, most_simulations=simulations, known=())
    except Finding as found:
        finding = found
    floats = {name: answer for name, answer in answers.items() if answer.dtype in FORMATS}
    for name, answer in floats.items():
        exact, allowance = expectation.values[name], expectation.allowance(name)
        spacing = FORMATS[answer.dtype].spacing(exact)
        is_excused = ~(np.abs(answer.values - exact) <= allowance + spacing) & (finding is None)
        put(source, f"got.{name}", answer.values, answer.dtype)
        put(source, f"exact.{name}", np.where(is_excused | ~np.isfinite(allowance), np.nan, exact))
        put(source, f"allowance.{name}", allowance)
    return list(floats), finding
