"""The published schema and the checks on a file, both generated from the record's types."""

import json
import random

import pytest

import adaptbench as ab
from adaptbench.record import schema
from tests.record.io.test_wrong_types import FILES, WRONG, places, spoiled
from tests.support import foreign, records
from tests.support.running import ROOT

jsonschema = pytest.importorskip("jsonschema")


def test_the_schema_is_in_step_with_the_types():
    published = json.loads(schema.PATH.read_text())
    assert published == json.loads(schema.schema_text()), "Run: python -m adaptbench.record.schema"
    jsonschema.Draft202012Validator.check_schema(published)


def test_it_accepts_and_refuses_what_the_first_schema_of_format_1_did():
    first, current = (
        jsonschema.Draft202012Validator(json.loads(path.read_text()))
        for path in (ROOT / "tests" / "released" / "data" / "schema.json", schema.PATH)
    )
    file = FILES["adaptbench"]
    cases = [(path, wrong) for path in places(file) for wrong in WRONG]
    verdicts = set()
    for path, wrong in random.Random(0).sample(cases, 120):
        changed = spoiled(file, path, wrong)
        verdicts.add(verdict := first.is_valid(changed))
        assert current.is_valid(changed) == verdict, (path, wrong)
    assert verdicts == {True, False}


def test_a_later_releases_keys_survive_loading(tmp_path):
    entry = records.specialization(later=[1], method={"later": "x"}, settings={"later": 0.5})
    document = records.document(entry, context={"later": {"a": None}}) | {"later": 2}
    # Whole numbers as floats take the slow way through the checks.
    for saved in (document, json.loads(json.dumps(document), parse_int=float)):
        run = ab.load(foreign.save(tmp_path / "r.json", saved))
        assert (run.record, run.warnings) == (document, [])
        assert type(run[0].record["calls"]["batches"]) is int


@pytest.mark.parametrize(
    ("entry", "context", "cause"),
    [
        ({"loop_secs": "1"}, {}, r'specializations\[0\].loop_secs must be a number or null, not "1"'),
        ({"peak_memory_bytes": 0.5}, {}, "peak_memory_bytes must be a whole number or null, not 0.5"),
        ({"host_secs": -1}, {}, "host_secs must be at least 0, not -1"),
        ({"method": {"regime": 1}}, {}, 'regime must be one of "burst", "sustained", "free" or null'),
        ({"repeats": {"processes": 2}}, {}, r"\[0\].repeats.medians_secs is missing"),
        ({}, {"environment": {"packages": {"torch": 2}}}, "environment.packages.torch must be a string"),
        ({}, {"settings": {"min_secs": 1e300}}, "context.settings.min_secs is out of range"),
    ],
)
def test_a_wrong_value_is_named_by_its_place(tmp_path, entry, context, cause):
    with pytest.raises(ab.UsageError, match=cause):
        ab.load(records.write(tmp_path / "r.json", records.specialization(**entry), context=context))
