"""Confirms a finding, shrinks its case, says what it depends on, and saves it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from backcheck._check import case_file, layouts
from backcheck._check.calling import name_of
from backcheck._check.case import Case
from backcheck._check.examiner import DIFFERENCES, Examiner, NoReference
from backcheck._check.finding import Finding
from backcheck._check.judge import MOST_SIMULATIONS
from backcheck._check.kernel import RUINED
from backcheck._check.result import Failure
from backcheck._check.shrinker import shrink
from backcheck._check.values import admit
from backcheck._errors import Unsupported

_MORE_TRIES = 5
_SIMULATIONS_WHILE_SHRINKING = 12


class Investigation:
    def __init__(self, examiner: Examiner, case: Case, finding: Finding) -> None:
        self._examiner, self._signature = examiner, examiner.kernel.signature
        self.case, self._finding = case, finding
        self._steps = 0
        self.repeats = finding.check == RUINED or any(
            self._again(case, _SIMULATIONS_WHILE_SHRINKING) for _ in range(_MORE_TRIES)
        )

    def _again(self, case: Case, simulations: int = MOST_SIMULATIONS) -> Finding | None:
        """The same check's finding in this case, if it has one."""
        try:
            self._examiner.examine(case, most_simulations=simulations)
            if self._finding.check == DIFFERENCES:
                self._examiner.check_reference(case)
        except Finding as finding:
            same_subject = finding.subject == self._finding.subject or finding.check == "values"
            return finding if finding.check == self._finding.check and same_subject else None
        except (Unsupported, NoReference):
            pass
        return None

    def shrink(self) -> None:
        if self._finding.check == RUINED:
            return
        # Few simulations give a smaller allowance, so the error must stay well outside it.
        least_excess = min(3.0, self._finding.excess)

        def fails(case: Case) -> bool:
            finding = self._again(case, _SIMULATIONS_WHILE_SHRINKING)
            return finding is not None and finding.excess >= least_excess

        path = shrink(self.case, self._signature, fails)
        for steps in range(len(path) - 1, 0, -1):
            if finding := self._again(path[steps]):
                self.case, self._finding, self._steps = path[steps], finding, steps
                return

    def _notes(self) -> list[str]:
        case, notes = self.case, []
        if self._examiner.kernel.framework.why_ruined():
            culprit = "This case" if self._finding.check == RUINED else "A smaller case"
            notes.append(
                f"{culprit} left the device unusable in this process, so it is not shrunk."
            )
            if case.layouts:
                notes.append(
                    'If it needs plain tensors, declare habits="contiguous, alignment=16".'
                )
            return notes
        if views := set(case.layouts.values()) if self._steps else None:
            habit = "alignment=16" if views == {layouts.MISALIGNED} else "contiguous"
            notes.append(f'It holds on plain tensors. If it needs them, declare habits="{habit}".')
        if self._finding.check == "error":
            notes.append(
                "To leave such cases out, add a constraint or raise backcheck.Unsupported."
            )
        if self._finding.check == "values":
            if case.dtype.endswith("16") and self._holds(replace(case, dtype="float32")):
                notes.append("The same values hold in float32: look for what is kept in 16 bits.")
            elif self._finding.subject.endswith("_grad") and self._holds(self._nudged()):
                notes.append(
                    "It holds once the values are nudged. If they are at a tie or a kink, "
                    "the reference's autograd sets the rule there."
                )
        return notes

    def _nudged(self) -> Case:
        case, arrays = self.case, dict(self.case.arrays)
        rng = np.random.default_rng(case.seed)
        for tensor in self._signature.tensors:
            if tensor.key in case.wanted:
                values = arrays[tensor.key]
                nudged = values + np.where(values == 0, 1, values) * rng.uniform(
                    -0.1, 0.1, values.shape
                )
                arrays[tensor.key] = admit(tensor, np.asarray(nudged), case.scalars, case.dtype)
        return replace(case, arrays=arrays)

    def _holds(self, case: Case) -> bool:
        try:
            self._examiner.examine(case)
        except (Finding, Unsupported, NoReference):
            return False
        return True

    def failure(self, origin: str, file: str, folder: Path, options: str) -> Failure:
        """Saves the case in the folder, unless it came from a file."""
        notes = self._notes() if self.repeats else []
        kernel = name_of(self._examiner.kernel.function)
        reference = name_of(self._examiner.oracle.reference.function)
        try:
            file = file or str(case_file.save(self.case, self._signature, folder, kernel))
        except OSError as error:
            notes.append(f"The case could not be saved: {error}")
        call = f"{kernel}, {reference}, {self._signature.text!r}{options}, replay={file!r}"
        return Failure(
            check=self._finding.check,
            message=self._finding.message,
            origin=origin,
            shrink_steps=self._steps,
            smallest_case=self.case.describe(self._signature),
            diagnosis=notes,
            case_file=file,
            replay_command=f"backcheck.check({call})" if file else "",
        )
