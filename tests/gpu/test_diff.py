import pytest

from tests.support.repositories import Repository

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
