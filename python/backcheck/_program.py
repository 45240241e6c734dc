"""The command line, which is a native program that travels inside the package."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).with_name("bin") / "backcheck"


def main() -> None:
    # Python functions, and a benchmark's peers, then run where the user installed their packages.
    os.environ.setdefault("BACKCHECK_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    # Printed replay commands begin with this name.
    script = Path(sys.executable).with_name("backcheck")
    name = sys.argv[0] if Path(sys.argv[0]).name == script.name else str(script)
    os.execv(PROGRAM, [name if os.path.exists(name) else str(PROGRAM), *sys.argv[1:]])
