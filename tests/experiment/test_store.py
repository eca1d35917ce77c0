"""The results file and its journal."""

import json
from contextlib import closing

import pytest

import adaptbench as ab
from adaptbench.experiment import store as store_module
from adaptbench.experiment.journal import recover
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.store import Store
from adaptbench.record.io.checksum import checksum
from adaptbench.record.io.history import journal_path
from adaptbench.record.model import KINDS
from adaptbench.settings import Settings
from tests.support import records


def started(path, indent=2):
    store = Store(Outputs(Settings(json_out=str(path))), indent)
    store.start(records.document()["context"])
    return store


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    """A results file with no entries, beside a journal with three."""
    monkeypatch.setattr(store_module, "_SMALL_COUNT", 0)
    monkeypatch.setattr(store_module, "_REWRITE_SHARE", 1e-12)
    with closing(started(tmp_path / "r.json")) as store:
        store.add("specializations", records.specialization("b", index=2))
        store.context["environment"]["packages"]["torch"] = "2"
        store.add("failures", records.failure(index=1))
        store.add("specializations", records.specialization("a", index=0))
    assert json.loads((tmp_path / "r.json").read_bytes())["specializations"] == []
    return tmp_path / "r.json"


@pytest.mark.parametrize("indent", [0, 1, 4])
def test_the_file_is_plain_json_in_order_after_every_entry(tmp_path, indent):
    whole = records.document(
        records.specialization("a\n"), records.specialization("µ"), skipped=[records.skip()]
    )
    with closing(started(tmp_path / "r.json", indent)) as store:
        added = [(kind, entry) for kind in KINDS for entry in whole[kind]]
        for count, (kind, entry) in enumerate(reversed(added), 1):
            store.add(kind, entry)
            store.save_if_due()
            saved = json.loads((tmp_path / "r.json").read_bytes())
            assert sum(len(saved[kind]) for kind in KINDS) == count
            assert saved["context"]["adaptbench"]["checksum"] == checksum(saved)
        store.finish(complete=True)
    text = (tmp_path / "r.json").read_text()
    assert [saved[kind] for kind in KINDS] == [whole[kind] for kind in KINDS]
    expected = json.dumps(json.loads(text), indent=indent or None)
    assert [len(line) - len(line.lstrip()) for line in text.splitlines()] == [
        len(line) - len(line.lstrip()) for line in expected.splitlines()
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]


def test_the_journal_adds_what_the_file_lacks_also_through_a_symlink(unfinished):
    (link := unfinished.with_name("link.json")).symlink_to(unfinished)
    run = ab.load(link)
    assert [result.name for result in run] == ["a", "b"] and len(run.failures) == 1 and not run.complete
    assert run.context["environment"]["packages"]["torch"] == "2"
    assert run.context["adaptbench"]["checksum"] == checksum(run.record)
    assert recover(unfinished, run.record) == run.record


def test_a_torn_last_line_loses_only_itself(unfinished):
    journal = journal_path(unfinished)
    journal.write_bytes(journal.read_bytes()[:-20])
    assert [result.name for result in ab.load(unfinished)] == ["b"]


def test_another_runs_journal_is_ignored(unfinished):
    records.write(unfinished, complete=False)
    assert len(ab.load(unfinished)) == 0


def test_recovery_does_not_make_an_edited_file_good(unfinished):
    document = json.loads(unfinished.read_bytes())
    document["context"]["settings"]["seed"] = 1
    recovered = recover(unfinished, document)
    assert recovered["context"]["adaptbench"]["checksum"] != checksum(recovered)


def add_round(store, name, number, seconds):
    entry = records.specialization(name, seconds, index=ord(name))
    store.add_round(entry, {"kind": "short", "number": number, "process": number})


def test_rounds_outlive_each_rewriting_until_their_result_is_finished(tmp_path):
    file = tmp_path / "r.json"
    with closing(started(file)) as store:
        for name in "abc":
            for number, seconds in enumerate((19e-6, 20e-6, 21e-6)):
                add_round(store, name, number, seconds)
        for finished, lines in (("a", 10), ("b", 3)):
            store.add("specializations", records.specialization(finished, 5e-6, index=ord(finished)))
            store.save_if_due()
            assert len(journal_path(file).read_bytes().splitlines()) == lines

        *_, last = run = ab.load(file)
        assert [result.seconds for result in run] == pytest.approx([5e-6, 5e-6, 20e-6])
        assert last.record["repeats"]["rounds"] == 3 and [w.code for w in last.warnings] == ["unfinished"]

        store.add("specializations", records.specialization("c", index=ord("c")))
        store.finish(complete=True)
    assert [path.name for path in tmp_path.iterdir()] == ["r.json"]
