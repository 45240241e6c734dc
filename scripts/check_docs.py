"""Runs the commands and snippets that the manual shows, and checks its links.

Each page runs in an empty folder with a copy of examples/, against an installed tree. A comment
straight above a fenced block changes what is done with it:

    <!-- status N -->         it must exit with N
    <!-- not run: REASON -->  it is passed over
    <!-- file NAME -->        it is written to that file
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)#\s]*)(?:#([^)\s]+))?\)")
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for path, anchor in LINK.findall(re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))):
        target = page.parent / path if path else page
        if "://" not in path and (
            not target.exists() or (anchor and anchor not in anchors(target))
        ):
            yield f"a broken link to {path}#{anchor}"


def failed_blocks(page: Path, folder: Path, environment: dict[str, str]) -> Iterator[str]:
    """A Python block goes on from the ones above it, so those run again with it."""
    script = ""
    for note, language, code in BLOCK.findall(page.read_text()):
        if note.startswith("file "):
            (folder / note.removeprefix("file ")).write_text(code)
        if language not in INTERPRETERS or note.startswith(("file ", "not run: ")):
            continue
        status = int(note.removeprefix("status ")) if note.startswith("status ") else 0
        command = [*INTERPRETERS[language], script + code if language == "python" else code]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
        )
        if done.returncode != status:
            yield f"status {done.returncode}, not {status}, from\n{code}{done.stdout}{done.stderr}"
        elif language == "python" and status == 0:
            script += code


def main(build: Path, names: list[str]) -> int:
    pages = [ROOT / name for name in names] or [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch) / "installed"
        subprocess.run(
            ["cmake", "--install", build, "--prefix", prefix], check=True, capture_output=True
        )
        search = [prefix / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        environment = os.environ | {
            "PREFIX": str(prefix),
            "PATH": os.pathsep.join(map(str, search)),
            "PYTHONPATH": str(build / "python"),
        }
        for number, page in enumerate(sorted(pages)):
            folder = Path(scratch) / str(number)
            shutil.copytree(ROOT / "examples", folder / "examples")
            problems = [*broken_links(page), *failed_blocks(page, folder, environment)]
            print(page.relative_to(ROOT), *(problems or ["holds"]), sep=": ", flush=True)
            failures += len(problems)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
