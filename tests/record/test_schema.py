"""The published schema and the checks on a file, both generated from the record's types."""

import json
import random
import re

import pytest

import adaptbench as ab
from adaptbench.record import schema
from tests.record.io.test_wrong_types import WRONG, places, spoiled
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
    file = json.loads((records.DATA / "format_1.json").read_text())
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
        ({"loop_secs": "1"}, {}, "at specializations[0].loop_secs, expected `float | null`, got `str`"),
        ({"peak_memory_bytes": 0.5}, {}, "peak_memory_bytes, expected `int | null`, got `float`"),
        ({"host_secs": -1}, {}, "host_secs, expected `float` >= 0"),
        ({"method": {"regime": 1}}, {}, "method.regime, expected `str | null`, got `int`"),
        ({"repeats": {"processes": 2}}, {}, "[0].repeats, object missing required field `medians_secs`"),
        ({}, {"environment": {"packages": {"torch": 2}}}, "environment.packages[...], expected `str`"),
        ({}, {"settings": {"min_secs": 1e300}}, "context.settings.min_secs, expected `float` <= 1e+60"),
    ],
)
def test_a_wrong_value_is_named_by_its_place(tmp_path, entry, context, cause):
    with pytest.raises(ab.UsageError, match=re.escape(cause)):
        ab.load(records.write(tmp_path / "r.json", records.specialization(**entry), context=context))
