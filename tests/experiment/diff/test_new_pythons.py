"""A hash seed or an address can favour one side's host code, so it must not be the same in the next pass."""

from contextlib import closing

from adaptbench.engine.progress import ignore
from adaptbench.sources.inventory import take_inventory
from adaptbench.sources.request import Request
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.jobs import Job

# Its skip tells which Python it stems from.
SUITE = """import {}, adaptbench as ab
@ab.benchmark(device="cpu")
def {}(state):
    state.skip(str(hash("seed")))
"""


def test_each_file_gets_a_new_python_and_files_with_other_frameworks_keep_theirs(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    for name, module in (("a", "numpy"), ("b", "os"), ("c", "os")):
        (tmp_path / f"bench_{name}.py").write_text(SUITE.format(module, name))
    with closing(ForkedWorker(print)) as worker:
        a, b, c = take_inventory(worker, Request([tmp_path], {}, {}, {}, [])).cases

        def python_of(case, new_python=False):
            worker.restart(new_python=new_python)
            return worker.run(Job(case, "short", case.settings), ignore).reason

        earlier_b, earlier_c, earlier_a = map(python_of, (b, c, a))
        later_b, later_c = python_of(b, new_python=True), python_of(c, new_python=True)
        assert earlier_b == earlier_c != later_b == later_c  # One start serves both.
        assert python_of(a) == earlier_a
