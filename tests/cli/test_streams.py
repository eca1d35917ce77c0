"""A log on a full disk, a reader that has gone, a closed stream: the exit code still tells the truth."""

import os
from functools import partial

import pytest

from tests.support.running import names

QUICK = "@host\ndef quick(state): state.run(nothing)"


@pytest.fixture
def descriptors(tmp_path):
    reader, gone = os.pipe()
    os.close(reader)
    opened = {
        "gone": gone,
        "full": os.open("/dev/full", os.O_WRONLY),
        "file": os.open(tmp_path / "out.json", os.O_WRONLY | os.O_CREAT),
    }
    yield opened
    for descriptor in opened.values():
        os.close(descriptor)


@pytest.mark.parametrize(
    ("words", "streams", "code", "message", "saved"),
    [
        ("", {"stdout": "full"}, 2, "Cannot write standard output: No space left", "results.json"),
        ("", {"stderr": "full"}, 0, "", "results.json"),
        ("--filter none", {"stderr": "full"}, 2, "", None),
        ("", {"stdout": "gone", "stderr": "gone"}, 0, "", "results.json"),
        ("--json-out -", {"stdout": "file", "stderr": "gone"}, 0, "", "out.json"),
    ],
)
def test_run_with_a_stream_that_cannot_be_written(project, descriptors, words, streams, code, message, saved):
    project.write(QUICK)
    done = project.run(".", *words.split(), expect=code, **{k: descriptors[v] for k, v in streams.items()})
    assert message in done.stderr and "Traceback" not in done.stderr
    assert saved is None or names(project.record(saved)) == ["quick"]


@pytest.mark.parametrize("where", ["--in-process", "--no-in-process"])
def test_run_with_standard_error_closed(project, where):
    project.write(QUICK)
    project.run(".", where, preexec_fn=partial(os.close, 2))
    assert names(project.record()) == ["quick"]
