import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from records import SAVED, add_day, read, run, write

MARKUP = '=1+1 </script><img src=x> | *a* [b](c) "d", {{css}}\n# e'
BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]


def marked_up(value, key=""):
    """The record, with markup in every name and message."""
    if isinstance(value, dict):
        return {k: marked_up(v, k) for k, v in value.items()}
    if isinstance(value, list):
        return [marked_up(v) for v in value]
    return MARKUP if isinstance(value, str) and key not in ("format", "verdict") else value


def report(backcheck, extension, *records):
    backcheck("report", *records, "--out", f"report.{extension}")
    return Path(f"report.{extension}").read_text()


@pytest.fixture
def hostile(backcheck):
    record = marked_up(read(SAVED)) | {"shard": None}
    return write("a.json", record), write("b.json", record)


def test_problems_come_first_and_a_failure_is_shown_whole(backcheck):
    html = report(backcheck, "html", SAVED)
    page = Page(html)
    assert [section["id"] for section in page.all("section")] == [
        *("problems", "speed", "roofline", "trends", "accuracy", "classes", "failures")
    ]
    for text in ("shards 1, 3 of 3 are missing", "backcheck replay a.npz", "not reached"):
        assert text in page.text
    assert page.all("path") == [{"d": "M2 1h1v1h-1z"}]
    assert "Permission is hereby granted" in html
    assert all(a["href"].startswith("#") for a in page.all("a"))
    assert not any("src" in attributes for _, attributes in page.tags)


def test_a_history_gives_trends_and_its_regressions(backcheck):
    for day in range(5):
        add_day(day, slow={3: 1.5} if day == 4 else None, card="card B" if day == 1 else "card A")
    html = report(backcheck, "html", "history")
    assert "1 regressed, 13 passed" in Page(html).text
    data = json.loads(re.search('id="chart-data">(.*?)</script>', html, re.S)[1])
    times = next(chart for chart in data["charts"] if chart["yTitle"] == "us")["lines"][0]["y"]
    assert [us and round(us, -2) for us in times] == [400, None, 400, 400, 600]
    assert ElementTree.fromstring(report(backcheck, "xml", "history")).get("failures") == "1"


def test_records_that_repeat_nothing_are_one_run(backcheck):
    audit, bench = run(0) | {"measurements": []}, run(1) | {"audits": []}
    markdown = report(backcheck, "md", write("a.json", audit), write("b.json", bench))
    assert markdown.startswith("# backcheck: 13 passed\n")
    assert "There are no earlier runs." in markdown


def test_names_stay_text_in_html(backcheck, hostile):
    page = Page(report(backcheck, "html", *hostile))
    assert not page.all("img")
    assert len(page.all("script")) == 3
    assert MARKUP in page.text


def test_names_stay_text_in_markdown(backcheck, hostile):
    lines = report(backcheck, "md", *hostile).splitlines()
    prose = [line for line in lines if not line.startswith("    ")]
    assert not any(re.search(r"<|[^\\][*[]|^# e", line) for line in prose)
    for above, row in pairwise(prose):
        if row.startswith(("#", "Replay")) or (row.startswith("|") and not above.startswith("|")):
            assert not above.strip()
        if above.startswith("|") and row.startswith("|"):
            assert len(re.findall(r"(?<!\\)\|", above)) == len(re.findall(r"(?<!\\)\|", row))
    assert any(r"&lt;img src=x&gt; \| \*a\*" in line for line in prose)


def test_names_stay_text_in_csv_and_junit(backcheck, hostile):
    rows = list(csv.DictReader(report(backcheck, "csv", *hostile).splitlines(keepends=True)))
    assert [row["kind"] for row in rows] == ["verify", "audit baseline", "bench peer", "run"]
    assert rows[0]["operator"] == "'" + MARKUP
    assert rows[2]["value"] == "1.375"
    suite = ElementTree.fromstring(report(backcheck, "xml", *hostile))
    assert suite[0].get("classname").split() == MARKUP.split()


def test_bad_input_leaves_no_report(backcheck, tmp_path):
    assert ".html, .md" in backcheck("report", SAVED, "--out", "report.pdf", status=2)
    assert "holds no records" in backcheck("report", ".", "--out", "report.html", status=2)
    write("other.json", {"benchmarks": []})
    assert "other.json: is not a backcheck record" in backcheck(
        "report", "other.json", "--out", "report.html", status=2
    )
    assert not (tmp_path / "report.html").exists()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_draws_every_chart_with_no_error(backcheck, hostile, tmp_path):
    report(backcheck, "html", *hostile)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--enable-logging=stderr"]
    flags += [f"--user-data-dir={tmp_path}/profile", "--dump-dom", f"file://{tmp_path}/report.html"]
    done = subprocess.run([BROWSER, *flags], capture_output=True, text=True, timeout=180)
    assert "CONSOLE" not in done.stderr
    page = Page(done.stdout)
    assert not page.all("img")
    drawn = {
        figure["class"]
        for figure, canvas in zip(page.all("figure"), page.all("canvas"), strict=False)
        if "style" in canvas
    }
    assert drawn >= {"points", "trend", "columns", "curves"}
