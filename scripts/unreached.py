"""Lists the kernels and the branches of `cuda/src` that a run of the coverage build did not reach.

Exits with 1 if there is one that cuda/tests/unreached.txt does not excuse.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "cuda" / "src"
EXCUSES = ROOT / "cuda" / "tests" / "unreached.txt"
STUB = "__device_stub_"  # and a kernel's mangled name: nvcc's launcher of it

Counts = dict[str, Any]


def counts_of_files(build: Path) -> Iterator[Counts]:
    # A build folder keeps the notes of sources that are gone.
    compiles = json.loads((build / "compile_commands.json").read_text())
    objects = (re.findall(r" -o (\S+)", each["command"])[-1] for each in compiles)
    for notes in filter(Path.exists, sorted((build / o).with_suffix(".gcno") for o in objects)):
        command = ["gcov", "--json-format", "--stdout", str(notes)]
        counts = subprocess.run(command, capture_output=True, check=True).stdout
        yield from json.loads(counts)["files"]


def demangled(names: list[str]) -> list[str]:
    text = "\n".join(names)
    return subprocess.check_output(["c++filt", "--no-params"], input=text, text=True).splitlines()


def kernels(build: Path, files: list[Counts]) -> Iterator[tuple[str, bool]]:
    """Each instance of each kernel, and whether it was launched."""
    stubs = [
        (function["demangled_name"].partition("(")[0].removeprefix(STUB), function)
        for file in files
        for function in file["functions"]
        if function["demangled_name"].startswith(STUB)
    ]
    launched = set(demangled((build / "launched.txt").read_text().split()))
    for name, (_, stub) in zip(demangled([name for name, _ in stubs]), stubs, strict=True):
        if name.startswith("backcheck::"):
            yield name, stub["execution_count"] > 0 or name in launched


def branches(build: Path, file: Counts) -> Iterator[tuple[str, bool]]:
    """Each line of host code that is no refusal, and whether all of it ran."""
    path = (build / file["file"]).resolve()
    if not path.is_relative_to(SOURCES):
        return
    source = path.read_text()
    text = ["", *source.splitlines()]
    refusals = {
        source.count("\n", 0, throw.start()) + 1 + line
        for throw in re.finditer(r"\bthrow\b[^;]*;", source)
        for line in range(throw[0].count("\n") + 1)
    }
    on_host = {
        function["name"]: function["demangled_name"]
        for function in file["functions"]
        if not re.search(
            r"(?<!__host__ )__(global|device)__",
            "".join(text[function["start_line"] - 1 : function["start_line"] + 1]),
        )
    }
    for line in file["lines"]:
        number, function = line["line_number"], on_host.get(line.get("function_name"))
        is_cleanup = line["count"] == 0 and not line["unexecuted_block"]  # after an exception
        if function and not is_cleanup and number not in refusals and text[number].strip("}); "):
            name = re.sub(r"\(anonymous namespace\)::|backcheck::gpu::", "", function)
            # gcov leaves the longest names mangled.
            if mangled := re.match(r"_ZZ?N9backcheck3gpu(\d+)", name):
                name = name[mangled.end() :][: int(mangled[1])]
            name = re.split(r"[(<\[]", name)[0].split()[-1]
            place = f"{path.relative_to(SOURCES)}:{number} in {name}: {text[number].strip()}"
            yield place, line["count"] > 0 and not line["unexecuted_block"]


def main(build: Path) -> int:
    files = list(counts_of_files(build))
    excuses = [line for line in EXCUSES.read_text().splitlines() if line and line[0] != "#"]
    status = 0
    for kind, seen in (
        ("kernels", list(kernels(build, files))),
        ("lines", [branch for file in files for branch in branches(build, file)]),
    ):
        reached = {name for name, has_run in seen if has_run}
        missed = sorted({name for name, _ in seen} - reached)
        unexcused = [name for name in missed if not any(re.search(e, name) for e in excuses)]
        print(*unexcused, sep="\n", end="\n" * bool(unexcused))
        excused = len(missed) - len(unexcused)
        print(f"{kind}: {len(reached)} reached, {excused} excused, {len(unexcused)} not reached")
        status |= bool(unexcused) or not reached
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
