"""Does a figure of `adaptbench run` depend on what ran before it? The suites are in the folder suites."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import adaptbench as ab
from benchmarks.costs.rows import each, near, row
from benchmarks.fresh import Row, run_command
from benchmarks.output import Target, at_most


def _run(suite: str, *words: str) -> tuple[list[ab.Result], float]:
    """The results and the wall time. One round, so that the specializations share a process if they may."""
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copy(Path(__file__).with_name("suites") / f"bench_{suite}.py", folder)
        wall_secs = run_command("run", path, "--repeat", "1", *words, folder=Path(folder))
        return list(ab.load(Path(folder, "results.json"))), wall_secs


def busy_thread() -> Iterator[Row]:
    (before, _, after), _ = _run("thread")
    yield row(near("host code after a busy thread", after.seconds, before.seconds, 0.15, "before it"))


def isolate() -> Iterator[Row]:
    (_, together), (results, apart) = _run("small"), _run("small", "--isolate")
    # The first specialization gets a fresh process either way.
    cost = (apart - together) / (len(results) - 1)
    yield row(at_most("--isolate, a specialization", cost, 0.6, "{:.2f} s", "(about half a second)"))


def compile_sweep() -> Iterator[Row]:
    def judge(name: str, swept: ab.Result) -> Iterator[Target]:
        (alone,), _ = _run("compile", "--filter", f"width: {swept.meta['width']}")
        yield near(f"sweep of {name}", swept.seconds, alone.seconds, 0.02, "alone")

    results, _ = _run("compile")
    return each({result.name: result for result in results[1:]}, judge)  # the first had nothing before it
