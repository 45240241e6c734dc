"""Serves a function to the harness: `python -m backcheck._worker SPEC WORKER_ARGUMENTS...`.

SPEC is a JSON object with `operator`, `name` and `function`, and perhaps `path`, `framework`,
`device`, `dtypes` and `habits`.
"""

import json
import sys
import traceback
from itertools import dropwhile

from backcheck import _native
from backcheck._kernel import Declarations, Kernel


def _describe(error: Exception) -> str:
    """With the frames of the function's module, if it raised while it was imported."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = list(dropwhile(lambda frame: frame.name != "<module>", frames))
    return "".join(traceback.format_exception_only(error) + traceback.format_list(theirs))


def main() -> int:
    spec = json.loads(sys.argv[1])
    if spec.get("path"):
        sys.path.insert(0, spec["path"])
    # A worker is ended from outside, and what the function has printed should not be lost then.
    sys.stdout = sys.stderr
    declared: Declarations = {"name": spec["name"], "habits": spec.get("habits") or ""}
    declared["framework"] = spec.get("framework") or "numpy"
    if spec.get("device"):
        declared["device"] = spec["device"]
    try:
        kernel = Kernel(spec["operator"], spec["function"], declared, spec.get("dtypes") or ())
    except Exception as error:
        print(f"{spec['function']}: {_describe(error)}", end="")
        return 2
    if kernel.obstacle:
        print(f"{spec['function']}: {kernel.obstacle}")
        return 3
    if "paddle" in sys.modules:
        # Its handler allocates, so after an abort inside malloc a crash would become a hang.
        sys.modules["paddle"].disable_signal_handler()
    if kernel.function:
        # A worker launches a call a second time only to time it.
        kernel.function.repeats_are_timed = True
    _native.Subject(kernel).serve(sys.argv)
    print("backcheck starts this module itself, with a worker's arguments")
    return 2


if __name__ == "__main__":
    sys.exit(main())
