import json

import pytest

from tests.support.repositories import Repository
from tests.support.watching import Watching

pytestmark = pytest.mark.gpu

SUITE = '''
import numpy as np
import mylib
from adaptbench import cuda

SPIN = """
__global__ void spin(unsigned long long ns) {
    unsigned long long started, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - started < ns);
}
"""

@ab.benchmark(axes={"k": ["kept", "slowed"]})
def spin(state, k):
    state.run(cuda.compile(SPIN, "spin").bind(np.uint64(mylib.NS[k]), grid=1, block=1))
'''


def test_a_slowed_kernel_is_told_from_an_unchanged_one(tmp_path):
    repo = Repository(tmp_path)
    repo.write("mylib.py", "NS = dict(kept=50_000, slowed=50_000)")
    repo.write("bench_spin.py", SUITE)
    repo.commit()
    repo.write("mylib.py", "NS = dict(kept=50_000, slowed=100_000)")
    found = repo.compare("main", ".", "--time-limit-secs", "25", expect=1)
    assert found["verdicts"] == {"spin, k: kept": "same", "spin, k: slowed": "slower"}
    assert found["ratios"]["spin, k: slowed"] == pytest.approx(2, rel=0.05)
    assert "did not say what they loaded" not in str(found["notes"])
    assert [row["code_changed"] for row in found["comparisons"]] == [False, True]

    found = repo.compare("main", ".", "--changed-only", expect=1)
    assert (found["verdicts"], found["not_measured"]) == ({"spin, k: slowed": "slower"}, ["spin, k: kept"])


def test_a_watch_shows_a_dead_context_and_answers_the_next_save(tmp_path):
    repo, out = Repository(tmp_path), tmp_path / "diff.json"
    repo.write("mylib.py", "NS = dict(slowed=50_000)")
    repo.write("bench_spin.py", SUITE)
    repo.commit()
    repo.write(
        "bench_spin.py",
        SUITE.replace("unsigned long long started, now;", "__trap(); unsigned long long started, now;"),
    )
    with Watching(repo.start("main", ".", "--filter", "slowed", "--watch", "--json-out", out)) as watching:
        assert "failed on the new side" in watching.answer()
        repo.write("mylib.py", "NS = dict(slowed=100_000)")  # gross, so that one pass decides
        repo.write("bench_spin.py", SUITE)
        assert "slower" in watching.answer()
        assert json.loads(out.read_text())["comparisons"][0]["ratio"] == pytest.approx(2, rel=0.05)
