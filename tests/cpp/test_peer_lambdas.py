"""`benchmarks.cpp` lends a suite's lambdas to the other timers."""

import subprocess
import sys

from benchmarks.fresh import environment

SUITE = """
#include <adaptbench.hpp>
#include <cstdio>
#include <vector>
void count(adaptbench::State& state) {
  std::vector<int> calls(1), twice(1);
  state.set_items(1);
  state.run([&] { twice[0] = 2 * ++calls[0]; }, adaptbench::inputs(calls), adaptbench::outputs(twice),
            adaptbench::reference([&] { return 2 * calls[0]; }));
  std::printf("%d: %d calls\\n", state.get<int>("n"), calls[0]);
}
ADAPTBENCH(count).axis("n", {1, 2, 3}).device("cpu");
"""
TIMER = """
from pathlib import Path
from benchmarks.cpp.lambdas import with_lambdas
with_lambdas(Path("."), "n: [13]", lambda calls: [calls[f"count, n: {n}"]() for n in (1, 3, 3)])
"""


def test_all_that_the_filter_picks_are_alive_at_once(project, tmp_path):
    (tmp_path / "bench_count.cu").write_text(SUITE)

    done = subprocess.run([sys.executable, "-c", TIMER], env=environment(), capture_output=True, text=True)

    assert done.stdout.splitlines() == ["3: 4 calls", "1: 3 calls"], done.stderr
