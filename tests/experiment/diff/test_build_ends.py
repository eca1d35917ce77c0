"""The command of --build does not outlive the diff."""

import signal

import pytest

from tests.support.repositories import BENCHMARK, Repository
from tests.support.running import is_alive, until

# It tidies up when asked to end, as make does, and has a child that does not listen.
BUILD = """trap 'echo tidied >> "$LOG"; exit' TERM
(trap '' TERM; exec sleep 60) & echo $$ $! >> "$LOG"; wait"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_build_ends_with_the_diff(tmp_path, number):
    repository = Repository(tmp_path)
    repository.write("bench_it.py", BENCHMARK)
    repository.commit()
    with repository.start("main", "bench_it.py", "--build", BUILD) as process:
        until(repository.log)
        process.send_signal(number)
        process.communicate(timeout=60)
    until(lambda: not any(map(is_alive, repository.log()[0])), secs=30)
    assert ["tidied"] in repository.log()
