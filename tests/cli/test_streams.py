"""A log on a full disk, a reader that has gone, a closed stream: the exit code still tells the truth."""

import os
import subprocess
import sys

import pytest

from tests.support.running import Project, names


@pytest.mark.parametrize(
    ("rest", "code", "message"),
    [
        (">/dev/full", 2, "Cannot write standard output: No space left"),
        ("2>/dev/full", 0, ""),
        ("--filter none 2>/dev/full", 2, ""),
        (">&$GONE 2>&$GONE", 0, ""),
        ("--json-out - 2>&$GONE >results.json", 0, ""),
        ("2>&-", 0, ""),
        ("--in-process 2>&-", 0, ""),
    ],
)
def test_run_with_a_stream_that_cannot_be_written(tmp_path, rest, code, message):
    project = Project(tmp_path)
    project.write("@host\ndef quick(state): state.run(nothing)")
    reader, gone = os.pipe()
    os.close(reader)
    done = subprocess.run(
        ["bash", "-c", f'"$0" -m adaptbench run . --repeat 1 {rest}', sys.executable],
        cwd=tmp_path,
        env=project.env | {"GONE": str(gone), "PYTHONUNBUFFERED": ""},
        pass_fds=[gone],
        capture_output=True,
        text=True,
    )
    os.close(gone)
    assert done.returncode == code and message in done.stderr and "Traceback" not in done.stderr
    if "--filter" not in rest:
        assert names(project.record()) == ["quick"]
