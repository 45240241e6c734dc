"""Invented records, for the tests of the commands that read them."""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

SAVED = Path(__file__).parents[2] / "reports/tests/saved/record-format-1.json"


def timing(name, us, rng, is_peer=False):
    samples = [round(us * rng.gauss(1, 0.01), 3) for _ in range(20)]
    return {"name": name, "is_peer": is_peer, "verdict": "passed", "samples_us": samples}


def run(day, ours=1.0, peer=1.0, slow=None, ulps=1.0, card="card A", rows=12, audit_seed=1):
    """`ours` and `peer` scale every time, and `slow` scales ours in single workloads."""
    rng = random.Random(day)
    measurements = [
        {
            "operator": f"op{i % 3}",
            "suite": "suite",
            "workload": f"w{i}",
            "dtype": "float32",
            "floor_us": 40.0 * (i + 1),
            "floor_bytes": 400_000 * (i + 1),
            "floor_flops": 1e7 * (i % 2),
            "timings": [
                timing("mine", 100 * (i + 1) * ours * (slow or {}).get(i, 1), rng),
                timing("theirs", 200 * (i + 1) * peer, rng, is_peer=True),
            ],
        }
        for i in range(rows)
    ]
    audit = {"operator": "op0", "implementation": "mine", "dtype": "float32", "verdict": "passed"}
    audit |= {"seed": audit_seed, "errors": {"elements": 100, "ulps": {"p99": ulps}}}
    return {
        "format": "backcheck record",
        "format_version": 1,
        "time": f"2020-{1 + day // 28:02}-{1 + day % 28:02}T02:00:00Z",
        "machine": {"card": card, "copy_gb_per_s": 10.0},
        "audits": [audit],
        "measurements": measurements,
    }


def write(name, record):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(record))
    return name


def read(name):
    return json.loads(Path(name).read_text())


def junit_problems(name: str) -> str:
    """The text of its failures and errors, which is empty if it is green."""
    marks = [node for node in ElementTree.parse(name).iter() if node.tag in ("failure", "error")]
    return "".join(f"{mark.get('message')}\n{mark.text}\n" for mark in marks)


def add_day(day, **changes):
    return write(f"history/day{day:03}.json", run(day, **changes))
