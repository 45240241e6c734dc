"""Each kind of file, saved in another way, or replaced by something that is not the data."""

import gzip
import json
import struct
import zipfile
from pathlib import Path

import pytest

FAULTY = ("send_ue_recv_grad", "--impl", "fault-04-loses-the-sign-of-sub", "--seed", 1)
QUICK = ("verify", "cvm", "--impl", "cpu", "--cases", 4)
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
READERS = [
    *(("inspect", f"a.{ending}") for ending in ("csv", "mtx", "mtx.gz", "smtx", "npy", "npz")),
    ("verify", "--input", "a.txt"),
    ("replay", "a.npz"),
    ("verify", "--suite", "a.json"),
    ("verify", "--known-failures", "a.txt"),
    ("merge", "--out", "all.json", "a.json"),
]
SAVES = {
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (POINTER.encode(), "a Git LFS pointer"),
        (POINTER.replace("\n", "\r\n").encode(), "a Git LFS pointer"),
        (b"/annex/objects/SHA256E-s9--4d4d.csv\n", "a git-annex pointer"),
        (b"outs:\n- md5: 4d4d\n  size: 9\n  path: a.csv\n", "a DVC pointer"),
        (b"\n\n<!DOCTYPE html>\n<html lang=en>\n<p>Sign in\n<p>Sign up\n", "an HTML page"),
        (b"404: Not Found", "a server's error"),
        (struct.pack("<Q", 128) + b'{"x":{}}'.ljust(128), "safetensors"),
        (b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.", "PyTorch's"),
    ],
    ids=range(8),
)
def test_every_reader_names_what_stands_in_for_its_data(backcheck, contents, cause):
    for *command, name in READERS:
        Path(name).write_bytes(contents)
        assert f"{name}: this is {cause}" in backcheck(*command, name, status=2)


@pytest.mark.parametrize(
    ("member", "cause"), [("graph/data.pkl", "torch.load"), ("[Content_Types].xml", "as CSV")]
)
def test_a_zip_archive_that_is_not_numpys_is_named(backcheck, member, cause):
    with zipfile.ZipFile("download", "w") as archive:
        archive.writestr("byteorder", "little")
        archive.writestr(member, "")
    for command in ("inspect", "replay"):
        assert cause in backcheck(command, "download", status=2)


def test_json_is_no_graph(backcheck):
    Path("a.csv").write_text('{\n"message": "Not Found"\n}\n')
    assert "this is JSON" in backcheck("inspect", "a.csv", status=2)


@pytest.mark.parametrize("save", SAVES)
def test_known_failures_and_a_suite_are_read_however_they_were_saved(backcheck, save):
    entry = "send_ue_recv_grad on fault-04-loses-the-sign-of-sub: message_op=sub"
    Path("known.txt").write_bytes(SAVES[save](f"# ours\n\n{entry}\n"))
    Path("suite.json").write_bytes(SAVES[save]('// ours\n{"known_failures": "known.txt"}\n'))
    report = backcheck("verify", *FAULTY, "--cases", 100, "--suite", "suite.json")
    assert f"known.txt:3 ({entry})" in report


@pytest.mark.parametrize("save", SAVES)
def test_a_record_is_read_however_it_was_saved(backcheck, save):
    backcheck(*QUICK, "--json", "a.json")
    Path("a.json").write_bytes(SAVES[save](Path("a.json").read_text()))
    assert "1 passed" in backcheck("merge", "a.json", "--out", "all.json")


def test_a_version_may_be_written_as_a_real(backcheck):
    Path("suite.json").write_text('{"format_version": 1.0}')
    backcheck(*QUICK, "--suite", "suite.json", "--json", "a.json")
    record = json.loads(Path("a.json").read_text())
    Path("a.json").write_text(json.dumps(record | {"format_version": 1.0}))
    assert "1 passed" in backcheck("merge", "a.json", "--out", "all.json")
    Path("suite.json").write_text('{"format_version": 1.5}')
    assert "expected 1, got 1.5" in backcheck(*QUICK, "--suite", "suite.json", status=2)
