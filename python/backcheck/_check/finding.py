import traceback
from dataclasses import dataclass
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


@dataclass
class Finding(Exception):
    """What one check found in one case."""

    check: str
    message: str
    subject: str = ""  # an output, or a type of exception: shrinking keeps to it
    excess: float = float("inf")  # the error, in allowances

    def __str__(self) -> str:
        return f"{self.check}: {self.message}"


def traceback_of(error: BaseException) -> str:
    """Without our own frames."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
    lines = [*traceback.format_list(theirs[-6:]), *traceback.format_exception_only(error)]
    return "".join(lines).rstrip()
