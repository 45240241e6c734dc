"""Confirms each distinct finding, shrinks its case, says what it depends on, and saves it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from backcheck._check import case_file, layouts
from backcheck._check.calling import name_of
from backcheck._check.case import Case
from backcheck._check.examiner import Examiner, NoReference
from backcheck._check.finding import Finding
from backcheck._check.judge import MOST_SIMULATIONS
from backcheck._check.kernel import RUINED
from backcheck._check.randomness import UnknownDraws
from backcheck._check.result import Failure
from backcheck._check.shrinker import shrink
from backcheck._errors import Unsupported

_MORE_TRIES = 5
_SIMULATIONS_WHILE_SHRINKING = 12
_MOST_FINDINGS = 6
_LATER_SHARE = 0.25  # of the first finding's time for shrinking
_UNJUDGED = (Unsupported, NoReference, UnknownDraws)
# A case's ways of calling the kernel, each with its plain setting.
_CONDUCT: dict[str, Any] = {"layouts": {}, "probe": None}


class Findings:
    def __init__(self, examiner: Examiner, shrinks: bool) -> None:
        self._examiner, self._shrinks = examiner, shrinks
        self.found: list[Investigation] = []
        self.known: set[tuple[str, str]] = set()  # by check and subject, in plain cases
        self._causes: set[str] = set()  # the layouts and probes that have led to a finding
        self._is_ruined = False

    @property
    def are_enough(self) -> bool:
        return self._is_ruined or len(self.found) >= _MOST_FINDINGS

    @property
    def has_wrong_values(self) -> bool:
        return any(check == "values" for check, _ in self.known)

    def add(self, case: Case, finding: Finding, origin: str) -> None:
        if (finding.check, finding.subject) in self.known:
            return
        found = Investigation(self._examiner, case, finding, origin, frozenset(self.known))
        if found.repeats and self._shrinks:
            found.shrink(_LATER_SHARE if self.found else 1)
        found.diagnose()
        self.found.append(found)
        self._is_ruined = bool(self._examiner.kernel.framework.why_ruined())
        views = set(found.case.layouts.values())
        if views - {layouts.MISALIGNED}:
            views |= {*layouts.STRIDED, layouts.EXPANDED}
        if causes := {*views, *filter(None, [found.case.probe])}:
            self._causes |= causes
        else:
            self.known.add((finding.check, finding.subject))

    def without_known_causes(self, case: Case) -> Case:
        case.layouts = {
            name: view for name, view in case.layouts.items() if view not in self._causes
        }
        case.probe = None if case.probe in self._causes else case.probe
        return case

    def worst_first(self) -> list["Investigation"]:
        return sorted(self.found, key=lambda found: found.rank)


class Investigation:
    def __init__(
        self,
        examiner: Examiner,
        case: Case,
        finding: Finding,
        origin: str,
        known: frozenset[tuple[str, str]],
    ) -> None:
        self._examiner, self._signature = examiner, examiner.kernel.signature
        self.case, self._finding, self._origin, self._known = case, finding, origin, known
        self._steps = 0
        self._notes: list[str] = []
        self.repeats = finding.check == RUINED or any(
            self._again(case, _SIMULATIONS_WHILE_SHRINKING) for _ in range(_MORE_TRIES)
        )
        for name, plain in _CONDUCT.items() if self.repeats and finding.check != RUINED else ():
            simpler = replace(self.case, **{name: plain})
            if getattr(case, name) and (
                again := self._again(simpler, _SIMULATIONS_WHILE_SHRINKING)
            ):
                self.case, self._finding = simpler, again

    @property
    def rank(self) -> tuple[bool, ...]:
        """A ruined device, then wrong values, then the rest. Plain cases come first in each."""
        check, case = self._finding.check, self.case
        return (
            not self.repeats,
            check != RUINED,
            check != "values",
            bool(case.layouts or case.probe),
        )

    def _again(self, case: Case, simulations: int = MOST_SIMULATIONS) -> Finding | None:
        """The same check's finding in this case, if it has one."""
        try:
            self._examiner.examine(
                case, most_simulations=simulations, known=self._known, only=self._finding.subject
            )
        except Finding as finding:
            is_same = (finding.check, finding.subject) == (
                self._finding.check,
                self._finding.subject,
            )
            return finding if is_same else None
        except _UNJUDGED:
            pass
        return None

    def shrink(self, share: float) -> None:
        if self._finding.check == RUINED:
            return
        # Few simulations give a smaller allowance, so the error must stay well outside it.
        least_excess = min(3.0, self._finding.excess)

        def fails(case: Case) -> bool:
            finding = self._again(case, _SIMULATIONS_WHILE_SHRINKING)
            return finding is not None and finding.excess >= least_excess

        path = shrink(self.case, self._signature, fails, share)
        for steps in range(len(path) - 1, 0, -1):
            if finding := self._again(path[steps]):
                self.case, self._finding, self._steps = path[steps], finding, steps
                return

    def diagnose(self) -> None:
        """Each hint is tried first, so that it fits."""
        case, check, notes = self.case, self._finding.check, self._notes
        if self._examiner.kernel.framework.why_ruined():
            culprit = "This case" if check == RUINED else "A smaller case"
            notes.append(
                f"{culprit} left the device unusable in this process, so it is not shrunk."
            )
            if case.layouts:
                notes.append(
                    'If it needs plain tensors, declare habits="contiguous, alignment=16".'
                )
        elif not self.repeats:
            return
        elif case.layouts and self._holds(replace(case, layouts={})):
            habit = (
                "alignment=16"
                if set(case.layouts.values()) == {layouts.MISALIGNED}
                else "contiguous"
            )
            notes.append(f'It holds on plain tensors. If it needs them, declare habits="{habit}".')
        elif check == "error":
            notes.append(
                "To leave such cases out, add a constraint or raise backcheck.Unsupported."
            )
        elif (
            check == "values"
            and case.dtype.endswith("16")
            and self._holds(replace(case, dtype="float32"))
        ):
            notes.append("The same values hold in float32: look for what is kept in 16 bits.")

    def _holds(self, case: Case) -> bool:
        try:
            self._examiner.examine(case, known=self._known)
        except (Finding, *_UNJUDGED):
            return False
        return True

    def failure(self, file: str, folder: Path, options: str) -> Failure:
        """Saves the case in the folder, unless it came from a file."""
        notes = list(self._notes)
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
            origin=self._origin,
            shrink_steps=self._steps,
            smallest_case=self.case.describe(self._signature),
            diagnosis=notes,
            case_file=file,
            replay_command=f"backcheck.check({call})" if file else "",
        )
