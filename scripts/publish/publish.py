"""Publishes a GPU's records, and writes the manual's tables and the README's chart from them.

A page marks a table by its name in tables.py, between `<!-- results: NAME -->` and `<!-- end -->`.
"""

import argparse
import hashlib
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from chart import bar_chart
from results import Json, Results
from tables import TABLES
from through_torch import leads_through_torch

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "reports" / "results"
# A line for each record: the digest of the kernels that it measured, and its name.
DIGESTS = FOLDER / "kernels.sha256"
KERNEL_FOLDERS = ("cuda/include", "cuda/src")
MARKED = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def digest_of_kernels() -> str:
    digest = hashlib.sha256()
    for file in sorted(f for folder in KERNEL_FOLDERS for f in (ROOT / folder).rglob("*.[ch]*")):
        digest.update(file.relative_to(ROOT).as_posix().encode() + b"\0" + file.read_bytes())
    return digest.hexdigest()


def read_records(files: Iterable[Path]) -> dict[str, Json]:
    return {file.name: json.loads(file.read_text()) for file in sorted(files)}


def read_digests() -> dict[str, str]:
    lines = (line.split(maxsplit=1) for line in DIGESTS.read_text().splitlines())
    return {name: digest for digest, name in lines}


def publish(files: list[Path]) -> None:
    """Each replaces the record of its name."""
    fresh = read_records(files)
    if len(fresh) < len(files):
        sys.exit("expected records of different names")
    records = read_records(FOLDER.glob("*.json")) | fresh
    results = Results(list(records.values()))
    for make in TABLES.values():
        make(results)  # so that records which lack a row cost nothing
    digests = read_digests() | dict.fromkeys(fresh, digest_of_kernels())
    lines = [f"{digests[name]}  {name}\n" for name in sorted(records)]
    for name, record in fresh.items():
        (FOLDER / name).write_text(json.dumps(record, separators=(",", ":")) + "\n")
    DIGESTS.write_text("".join(lines))


def generated_files() -> dict[Path, str]:
    records = read_records(FOLDER.glob("*.json"))
    results = Results(list(records.values()))
    digests, current = read_digests(), digest_of_kernels()
    stale = ", ".join(f"`{name}`" for name in records if digests.get(name) != current)
    caveat = stale and f"\n**The kernels have changed since these were measured:** {stale}.\n"

    def fill(marked: re.Match[str]) -> str:
        text = TABLES[marked[2]](results) + (caveat if marked[2] == "machine" else "")
        return marked[1] + text + marked[3]

    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    files = {page: MARKED.sub(fill, page.read_text()) for page in pages}
    title = f"Times faster than PyTorch's best, on an {results.drawn['card']}"
    return files | {ROOT / "docs" / "speed.svg": bar_chart(title, leads_through_torch(results))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="*", type=Path, help="measured on this tree's kernels")
    parser.add_argument("--check", action="store_true", help="only say which files are outdated")
    options = parser.parse_args()
    if options.records:
        publish(options.records)
    outdated = {
        file: text
        for file, text in generated_files().items()
        if not file.exists() or file.read_text() != text
    }
    for file, text in outdated.items():
        print(file.relative_to(ROOT), "is outdated: run publish.py" if options.check else "written")
        if not options.check:
            file.write_text(text)
    return 1 if outdated and options.check else 0


if __name__ == "__main__":
    sys.exit(main())
