"""The published records, and the figures that are read from them."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One workload's times, all from one run."""

    measurement: Json

    @property
    def name(self) -> str:
        return str(self.measurement["workload"])

    def timing(self, name: str) -> Json:
        return next((t for t in self.measurement["timings"] if t["name"] == name), {})

    def time(self, name: str) -> float | None:
        """The median in microseconds, or None if it has no samples."""
        if name == "floor":
            return float(self.measurement["floor_us"])
        samples = self.timing(name).get("samples_us")
        return float(statistics.median(samples)) if samples else None

    def lead(self, peer: str, ours: str = "cuda") -> float:
        """How many times faster ours is."""
        theirs, own = self.time(peer), self.time(ours)
        if not theirs or not own:
            raise SystemExit(f"{self.name}: no time for {ours}, or none for {peer}")
        return theirs / own


def mean_lead(rows: Iterable[Row], peer: str, ours: str = "cuda") -> float:
    return statistics.geometric_mean(row.lead(peer, ours) for row in rows)


class Results:
    """Several records, as one."""

    def __init__(self, records: list[Json]) -> None:
        raced = [record for record in records if "drawn" in record]
        self.trainings = [record for record in records if "step_us" in record]
        attention = [record for record in records if "attention" in record]
        if len(raced) != 1 or len(attention) != 1 or not self.trainings:
            raise SystemExit(
                "expected one record each of run.py and attention.py, and train_gcn.py's"
            )
        self.drawn: Json = raced[0]
        self.attention: Json = attention[0]
        records = [record for record in records if "measurements" in record]
        timed = [record for record in records if record["measurements"]]
        if len(timed) != 1:
            raise SystemExit(f"expected the times in one record, got them in {len(timed)}")
        self.machine: Json = timed[0]["machine"]
        # A later record's audit of a kernel replaces an earlier one's.
        audits = {
            (audit["operator"], audit["implementation"], audit["dtype"]): audit
            for record in sorted(records, key=lambda record: record["time"])
            for audit in record["audits"]
        }
        self.audits: list[Json] = list(audits.values())
        self._measurements: list[Json] = timed[0]["measurements"]

    def rows(self, op: str, suite: str, *dtypes: str) -> list[Row]:
        found = [
            Row(each)
            for each in self._measurements
            if (each["operator"], each["suite"]) == (op, suite)
            and each["dtype"] in (dtypes or ["float32"])
        ]
        if not found:
            raise SystemExit(f"no record has a workload of {op}/{suite}")
        return found
