"""How often `compare` is right, on records of one unchanged benchmark.

    python scripts/regression_rates.py --earlier 7 runs/*.json

Each record is compared with those just before it: once as it is, where any loss is a false alarm,
and then with the samples of one of our rows at a time made 10% longer. The aim is to flag 19
in 20 of those, with a false alarm in at most one unchanged run in 20. The further timings that
`nightly` adds are left out.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path


def regressed(earlier: list[str], record: object, scratch: Path) -> list[str]:
    scratch.write_text(json.dumps(record))
    command = ["backcheck", "compare", *earlier, str(scratch)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(done.stdout + done.stderr)
    lines = done.stdout.splitlines()
    return [line.removesuffix(": REGRESSED") for line in lines if line.endswith(": REGRESSED")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", nargs="+")
    parser.add_argument("--earlier", type=int, default=7, help="records to compare each with")
    arguments = parser.parse_args()
    alarms, catches = [], []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "now.json"
        for i in range(arguments.earlier, len(arguments.records)):
            earlier = arguments.records[i - arguments.earlier : i]
            record = json.loads(Path(arguments.records[i]).read_text())
            alarms.append(bool(regressed(earlier, record, scratch)))
            for each in record["measurements"]:
                workload = "{operator}/{suite}/{workload}/{dtype}".format(**each)
                for timing in each["timings"]:
                    samples = timing["samples_us"]
                    if timing["is_peer"] or not samples:
                        continue
                    timing["samples_us"] = [1.1 * us for us in samples]
                    row = f"{workload} on {timing['name']}"
                    catches.append(row in regressed(earlier, record, scratch))
                    timing["samples_us"] = samples
    print(f"false alarms: {sum(alarms)} of {len(alarms)} runs")
    print(f"slowdowns flagged: {sum(catches)} of {len(catches)}")


if __name__ == "__main__":
    main()
