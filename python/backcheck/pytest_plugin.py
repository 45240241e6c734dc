"""Options for all the runs of a test session, and one record of them. pytest loads it by itself."""

import copy
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from backcheck import _plan, _session

Record = dict[str, Any]

_RESULTS = ("verifications", "audits", "measurements")
_RECORDS = pytest.StashKey[list[Record]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("backcheck").addoption
    add("--backcheck-seed", type=int, metavar="S", help="the seed of each run that gives none")
    add("--backcheck-cases", type=int, metavar="N", help="the cases of each run with no budget")
    add("--backcheck-time", metavar="T", help="the time of each run with no budget, as in 30s")
    add("--backcheck-record", metavar="FILE", help="write one record of all the runs")
    add("--backcheck-gpus", action="store_true", help="give each pytest-xdist worker one GPU")


def _gpus() -> list[str]:
    """Without starting CUDA, which reads the variable only once."""
    if (visible := os.getenv("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.split(",") if gpu and not gpu.startswith("-")]
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if not early_config.known_args_namespace.backcheck_gpus:
        return
    if not (gpus := _gpus()):
        raise pytest.UsageError("--backcheck-gpus: there is no GPU")
    if worker := os.getenv("PYTEST_XDIST_WORKER"):
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[int(worker.removeprefix("gw")) % len(gpus)]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    return len(_gpus()) or None if config.option.backcheck_gpus else None


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    try:
        _plan.whole("--backcheck-seed", option.backcheck_seed or 0, 0, 2**64)
        _plan.positive("--backcheck-cases", option.backcheck_cases)
        if option.backcheck_time is not None:
            _plan.seconds("--backcheck-time", option.backcheck_time)
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
    if option.backcheck_record:
        option.backcheck_record = config.invocation_params.dir / option.backcheck_record
        if option.backcheck_record.is_dir() or not os.access(
            option.backcheck_record.parent, os.W_OK
        ):
            raise pytest.UsageError(f"--backcheck-record: cannot write {option.backcheck_record}")
    config.stash[_RECORDS] = []
    _session.defaults = {
        key: getattr(option, f"backcheck_{key}") for key in ("seed", "cases", "time")
    }
    config.add_cleanup(_session.defaults.clear)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    yield from _keeping_records(item)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Iterator[None]:
    """For runs that a module makes as it is imported, which every xdist worker repeats."""
    is_first = os.getenv("PYTEST_XDIST_WORKER", "gw0") == "gw0"
    if is_first:
        yield from _keeping_records(collector)
    else:
        yield


def _keeping_records(item: pytest.Item | pytest.Collector) -> Iterator[None]:
    """A result's name has its test's, since many tests may judge one kernel."""
    own: list[Record] = []

    def keep(record: Record) -> None:
        record = copy.deepcopy(record)
        label = item.nodeid + (f", run {len(own) + 1}" if own else "")
        for result in (result for kind in _RESULTS for result in record[kind]):
            key = "workload" if "workload" in result else "input"
            result[key] = f"{result[key]} in {label}" if result[key] else label
        own.append(record)

    _session.listeners += [keep] * bool(item.config.option.backcheck_record)
    yield
    _session.listeners = [each for each in _session.listeners if each is not keep]
    item.config.stash[_RECORDS] += own


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    lost = json.dumps(
        [{"gaps": [f"the pytest worker {node.gateway.id} ended without its records"]}]
    )
    node.config.stash[_RECORDS] += json.loads(
        getattr(node, "workeroutput", {}).get("backcheck", lost)
    )


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config, records = session.config, session.config.stash[_RECORDS]
    if hasattr(config, "workeroutput"):
        config.workeroutput["backcheck"] = json.dumps(records)
    elif config.option.backcheck_record:
        from backcheck import _native

        gaps = [gap for record in records if "format" not in record for gap in record["gaps"]]
        gaps += ["the tests were interrupted"] * (exitstatus == pytest.ExitCode.INTERRUPTED)
        whole = [json.dumps(record) for record in records if "format" in record]
        _native.join_records(whole, gaps, str(config.option.backcheck_record))
