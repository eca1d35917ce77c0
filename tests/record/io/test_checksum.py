import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptbench.record.io.checksum import checksum, combine, digest
from adaptbench.record.io.encode import dumps
from adaptbench.record.model import KINDS
from tests.support import records

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
    max_leaves=12,
)


@seeded
@given(values, st.integers(0, 5))
def test_a_value_and_its_saved_form_have_one_digest(value, indent):
    saved = dumps(value, indent)
    assert digest(json.loads(saved)) == digest(value)
    assert digest(json.loads(saved, parse_int=float)) == digest(value)
    assert digest(json.loads(json.dumps(json.loads(saved), sort_keys=True))) == digest(value)


def test_unlike_values_have_unlike_digests():
    unlike = [None, 0, 1, True, False, "1", "", [], {}, [1], [[1]], [True], ["1"], [1, 2], [2, 1], [None]]
    unlike += [{"a": 1}, {"b": 1}, ["a", 1], ["ab", "c"], ["a", "bc"], [[1], 2], [1, [2]], 1 + 2**-52]
    assert len(set(map(digest, unlike))) == len(unlike)


def test_what_is_not_plain_json_is_hashed_as_it_is_written():
    value = {"a": (np.float32(0.5), np.int64(3), np.float64(2)), "b": "x\udc80", "c": 1 << 70, "d": [-0.0]}
    assert json.loads(dumps(value)) == {"a": [0.5, 3, 2], "b": "x\\udc80", "c": 2.0**70, "d": [0]}
    assert digest(value) == digest({"a": [0.5, 3, 2], "b": "x\\udc80", "c": 2.0**70, "d": [0]})


def test_combine_gives_the_checksum_without_the_entries():
    document = records.document(records.specialization(), failures=[records.failure()])
    digests = {kind: [digest(entry) for entry in document[kind]] for kind in KINDS}
    assert combine(document["context"], document["summary"], digests) == checksum(document)


@pytest.mark.parametrize("indent", [1, 2, 3, 4, 16])
def test_any_indent_is_laid_out_as_the_standard_library_does(indent):
    value = {"a": [1, {"b": ["\n    two  spaces\t", [], {}]}], "c": None}
    assert dumps(value, indent).decode() == json.dumps(value, indent=indent)


def test_indent_zero_is_one_line():
    assert dumps({"a": [1, 2]}, 0) == b'{"a":[1,2]}'
