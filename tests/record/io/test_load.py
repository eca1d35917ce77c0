import codecs
import gzip
import json
import os
import re
import threading

import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.record.io import decode, parse
from adaptbench.record.io.encode import dumps
from tests.support import foreign, records
from tests.support.results import codes

DOCUMENT = records.document(
    records.specialization(axes={"type": 'größe "[{" \\', "p": 1.0}, items=1 << 40, samples=10),
    records.specialization("host", device="cpu", samples=10),
    failures=[records.failure()],
)
TEXT = dumps(DOCUMENT, 4).decode()


def whole_floats_as_integers(text):
    return json.loads(text, parse_float=lambda word: int(f) if (f := float(word)).is_integer() else f)


SAVED = {
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "two boms": codecs.BOM_UTF8 * 2 + TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "padded": b"\n \n" + TEXT.encode() + b"\n\x1a",
    "sorted and escaped": json.dumps(DOCUMENT, sort_keys=True, indent="\t").encode(),
    "jq": json.dumps(whole_floats_as_integers(TEXT)).encode(),
    "all floats": json.dumps(json.loads(TEXT, parse_int=float)).encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip in two members": gzip.compress(TEXT[:99].encode()) + gzip.compress(TEXT[99:].encode()),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
    **{code: TEXT.encode(code) for code in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")},
    **{
        f"{code} bom": f"\ufeff{TEXT}".encode(code)
        for code in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    },
}


def edited(change):
    document = json.loads(TEXT)
    change(document)
    return json.dumps(document).encode()


def first(document):
    return document["specializations"][0]


REFUSED = {
    "it is empty": b" \n",
    "truncated: the gzip": gzip.compress(TEXT.encode())[:-20],
    "gzip data is damaged": gzip.compress(TEXT.encode())[:-8] + b"\0" * 8,
    "truncated: the JSON": TEXT.encode("utf-16")[:1001],
    "not Unicode text: the byte 0xF6 after 'name\": \"copy, p: 1.0, type: gr' is": TEXT.encode("cp1252"),
    "not valid UTF-16-LE. Save it as UTF-8": '{"a": "\ud800"}'.encode("utf-16", "surrogatepass"),
    "zip archive": b"PK\x03\x04\0\0",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "but CSV": b"index,name,bytes_per_second\n",
    "HTML": b"\n<!doctype html>",
    "starts with 'Running...'. Remove": b"Running...\n" + TEXT.encode(),
    "more follows the end": TEXT.encode() * 2,
    "not valid JSON at line 2": b'{\n"a" 1, "b": 2}',
    "out of range": b'{"a": NaN, "b": ' + b"9" * 5000 + b"}",
    "but an array": b"[1]",
    "with the keys name, version": b'{"name": "x", "version": 1}',
    "depth of 64": b"[" * 100_000,
    "nested too deeply": edited(lambda d: d["context"].update(x=json.loads("[" * 70 + "]" * 70))),
    "format version 2, which is newer": b'{"context": {"adaptbench": {"format_version": 2}}}',
    "missing required field `summary`": edited(lambda d: d.pop("summary")),
    "at specializations[0].time_secs.median, expected `float`, got `str`": edited(
        lambda d: first(d)["time_secs"].update(median="1")
    ),
    "median, expected `float` >= 0": edited(lambda d: first(d)["time_secs"].update(median=-1)),
    "median, expected `float` <= 1e+60": edited(lambda d: first(d)["time_secs"].update(median=1e308)),
    "ci95, expected `array` of length >= 2": edited(lambda d: first(d)["time_secs"].update(ci95=[1])),
    "raw_samples_secs[10], expected `float`, got `bool`": edited(
        lambda d: first(d)["raw_samples_secs"].append(True)
    ),
    "device, invalid enum value 'tpu'": edited(lambda d: first(d).update(device="tpu")),
    "meta.n, expected `": edited(lambda d: first(d)["meta"].update(n=[1])),
    "timeline differ in length": edited(lambda d: first(d)["timeline"]["at_secs"].pop()),
    "settings.shard, expected `str | null`, got `int`": edited(
        lambda d: d["context"]["settings"].update(shard=1)
    ),
    "'host' is in it 2 times": edited(lambda d: first(d).update(name="host")),
}


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "run.json").write_bytes(data)
        return ab.load(tmp_path / "run.json")

    return load


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(load, way):
    run = load(SAVED[way])
    assert run.record == DOCUMENT
    assert run.warnings == []
    assert type(run[0].record["items"]) is int


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SAVED["gzip"]], daemon=True).start()
    assert ab.load(pipe).record == DOCUMENT


@pytest.mark.parametrize(
    "change",
    [
        lambda d: first(d)["time_secs"].update(median=1e-6),
        lambda d: first(d)["raw_samples_secs"].reverse(),
        lambda d: d["specializations"].pop(),
        lambda d: d["failures"].clear(),
        lambda d: d["context"]["general"]["gpu"].update(name="Another"),
        lambda d: d["summary"].update(complete=False),
        lambda d: first(d).update(name="lone \ud800"),
    ],
)
def test_an_edited_file_opens_with_a_warning(load, change):
    with pytest.warns(UserWarning, match="run.json was edited"):
        run = load(edited(change))
    assert codes(run) == ["edited"]


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_gets_its_cause(load, cause):
    with pytest.raises(ab.UsageError, match=f"^Cannot read .*run.json: .*{re.escape(cause)}"):
        load(REFUSED[cause])


def test_a_file_cut_anywhere_is_called_truncated(load):
    data = TEXT.encode()
    inside_a_character = data.index("ö".encode()) + 1
    for end in [*range(1, len(data), 97), inside_a_character, len(data) - 1]:
        with pytest.raises(ab.UsageError, match="truncated"):
            load(data[:end])


def test_a_path_that_is_no_file(tmp_path):
    for path, cause in (
        (tmp_path / "none", "no such file"),
        (tmp_path, "a folder"),
        ("a\0", "null"),
        (3, "int"),
    ):
        with pytest.raises(ab.UsageError, match=cause):
            ab.load(path)


def test_size_is_limited_packed_or_not(load, monkeypatch):
    monkeypatch.setattr(decode, "MAX_BYTES", 2 << 20)
    large = TEXT.encode() + b" " * (2 << 20)
    for data in (large, gzip.compress(large)):
        with pytest.raises(ab.UsageError, match="past the limit of 2 MiB"):
            load(data)


@pytest.mark.parametrize(("limit", "item"), [("MAX_VALUES", b"0,"), ("MAX_CONTAINERS", b"[],")])
def test_the_number_of_values_is_limited(load, monkeypatch, limit, item):
    monkeypatch.setattr(parse, limit, 1000)
    with pytest.raises(ab.UsageError, match=r"too large.*more than 1,000"):
        load(b"[" + item * 1001 + b"0]")


def test_a_name_in_a_code_page_is_refused(load):
    text = json.dumps(foreign.primbench(), ensure_ascii=False).replace("größer", "размер")
    assert load(text.encode())[1].name == "copy, type: размер"
    with pytest.raises(ab.UsageError, match="it is not Unicode text: the byte 0xF0"):
        load(text.encode("cp1251"))


def test_the_first_release_s_file_still_opens():
    """Never regenerate this file: users keep theirs, and its checksum pins the encoding."""
    run = ab.load(records.DATA / "format_1.json")
    assert run.warnings == []
    assert [result.name for result in run] == ["total, n: 100", "total, n: 1000"]
    assert (len(run.failures), len(run.skipped), run.complete) == (1, 1, True)
    assert run[0].ci95[0] <= run[0].seconds <= run[0].ci95[1] < run[1].seconds


def test_the_first_release_s_file_from_a_gpu_opens_and_compares():
    """Never regenerate this one either. It has no count of kernels."""
    run = ab.load(records.DATA / "format_1_h100.json.gz")
    assert run.warnings == []
    assert [round(result.seconds * 1e6, 1) for result in run] == [1.5, 1.5, 84.5, 172.3]
    assert [pair.verdict for pair in compare_runs(run, run).pairs] == ["same"] * 4
