import contextlib
import dis
import re
import traceback
from dataclasses import dataclass
from pathlib import Path

_OURS = tuple(str(Path(__file__).parents[1] / name) for name in ("_calls", "_check", "_host"))
_LAUNCHERS = ("torch", "triton", "jax", "jaxlib", "cupy", "paddle", "numba", "numpy")
_FAILED_LAUNCH = re.compile(
    r"(fail|error).*launch|launch.*(fail|error)|cuda.?error|invalid configuration|out of (res|mem)",
    re.I,
)


@dataclass
class Finding(Exception):
    """What one check found in one case."""

    check: str
    message: str
    subject: str = ""  # an output, or a type of exception: shrinking keeps to it
    excess: float = float("inf")  # the error, in allowances
    is_refusal: bool = False  # the kernel's own code raised it

    def __str__(self) -> str:
        return f"{self.check}: {self.message}"


def traceback_of(error: BaseException) -> str:
    """Without our own frames."""
    frames = traceback.extract_tb(error.__traceback__)
    hidden = (*_OURS, contextlib.__file__)
    theirs = [frame for frame in frames if not frame.filename.startswith(hidden)]
    lines = [*traceback.format_list(theirs[-6:]), *traceback.format_exception_only(error)]
    return "".join(lines).rstrip()


def is_refusal(error: BaseException) -> bool:
    """Whether a `raise` or an `assert` outside the frameworks made it, and no failed launch."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not last or _FAILED_LAUNCH.search(str(error)):
        return False
    frame = last.tb_frame
    is_raise = dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and frame.f_globals.get("__name__", "").partition(".")[0] not in _LAUNCHERS
