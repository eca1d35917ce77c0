"""Reading in little memory, and in too little."""

import json
import subprocess
import sys

import pytest

import adaptbench as ab
from adaptbench.analysis.speedups import run_rows
from adaptbench.experiment.saved import open_run
from adaptbench.record.io.document import encode
from tests.support import records
from tests.support.results import codes

LIMITED = """
import resource, sys
import adaptbench as ab

ab.load(sys.argv[2])  # What it imports is not under the limit.
for spare_megabytes in range(1, 200):
    with open("/proc/self/statm") as sizes:
        held = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + (spare_megabytes << 20), -1))
    try:
        print(len(ab.load(sys.argv[1])))
        break
    except ab.UsageError as error:
        print(error)
"""


@pytest.fixture
def file(tmp_path):
    batches = [{"batch_ms": 1.0, "iterations_ms": [1.0]}]
    entries = records.specialization("µ", batches=batches, later_key=[1]), records.specialization("b")
    records.write(tmp_path / "r.json", *entries, failures=[records.failure()])
    return tmp_path / "r.json"


@pytest.mark.parametrize("indent", [0, 3])
def test_an_abridged_run_has_no_samples_but_is_written_whole(file, indent):
    whole, abridged = ab.load(file), open_run(str(file), "text")
    assert run_rows(abridged) == whole.rows() and abridged.warnings == []
    assert not any(result.record["raw_samples_secs"] or "batches" in result.record for result in abridged)
    written = json.loads(b"".join(encode(abridged.record, indent)))
    assert written == whole.record


def test_the_samples_are_checked_before_they_are_dropped(file):
    document = json.loads(file.read_bytes())
    document["specializations"][1]["raw_samples_secs"][3] = 1.0
    file.write_text(json.dumps(document))
    assert codes(open_run(str(file), "figures")) == ["edited"]
    document["specializations"][1]["raw_samples_secs"][3] = -1.0
    file.write_text(json.dumps(document))
    with pytest.raises(ab.UsageError, match=r"\[1\].raw_samples_secs\[3\], expected `float` >= 0"):
        open_run(str(file), "figures")


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the address space.")
def test_wherever_memory_runs_out_it_says_so(tmp_path):
    records.write(tmp_path / "r.json", *(records.specialization(f"k{n}") for n in range(1000)))
    command = [sys.executable, "-c", LIMITED, tmp_path / "r.json", records.DATA / "format_1.json"]
    *refusals, last = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert last == "1000" and refusals and all("memory ran out" in line for line in refusals)
