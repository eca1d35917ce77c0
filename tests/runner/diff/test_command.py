import json
import os
import signal
from itertools import groupby
from operator import itemgetter

import pytest

import adaptbench as ab
from tests.support.records import validate
from tests.support.repositories import BENCHMARK
from tests.support.running import is_alive, until

ONE_PASS = ("--time-limit-secs", "0.001")


def test_verdicts_outputs_and_exit_code_with_nothing_of_the_users_touched(empty):
    empty.write("mylib.py", "SECS = dict(a=1e-3, b=1e-3, c=1e-3)")
    empty.write(
        "bench_it.py",
        """
        import mylib

        @ab.benchmark(device="cpu", launches=4, axes={"k": ["a", "b", "c"]})
        def work(state, k):
            log(k, "new" if mylib.SECS["a"] > 1e-3 else "base", os.getpid())
            timed(state, mylib.SECS[k])
        """,
    )
    commit = empty.commit()
    empty.write("mylib.py", "SECS = 'stashed'")
    empty.git("stash")
    empty.write("mylib.py", "SECS = 'staged'")
    empty.git("add", "mylib.py")
    empty.write("mylib.py", "SECS = dict(a=3e-3, b=0.9e-3, c=1e-3)")
    before, out = empty.snapshot(), empty.outside

    files = [word for n in ("json", "markdown", "base", "new") for word in (f"--{n}-out", out / n)]
    done = empty.run("main", "bench_it.py", *files, expect=1)

    assert empty.snapshot() == before
    assert "1 slower, 1 faster, 1 same." in done.stdout and "**slower**" in (out / "markdown").read_text()
    assert "work, k: a: slower, +200.0% after" in done.stderr
    pairs = json.loads((out / "json").read_text())["comparisons"]
    assert [pair["new_secs"] for pair in pairs] == pytest.approx([3e-3, 0.9e-3, 1e-3])
    base, new = ab.load(out / "base"), ab.load(out / "new")
    assert base.complete and not base.warnings and base.context["general"]["commit_hash"] == commit
    assert [run.context["environment"]["git_dirty"] for run in (base, new)] == [False, True]
    assert [run[0].seconds for run in (base, new)] == pytest.approx([1e-3, 3e-3])

    log = empty.log()
    rounds = list(zip(log[::2], log[1::2], strict=True))
    assert all(one[0] == other[0] and one[1] != other[1] for one, other in rounds)
    assert {one[1] for one, _ in rounds} == {"base", "new"}
    processes = {k: len({pid for _, _, pid in lines}) for k, lines in groupby(sorted(log), itemgetter(0))}
    assert processes["c"] == 8 < processes["b"]  # four passes, and no more once it is decided


def test_selection_options_and_configuration_reach_both_sides_from_a_subfolder(empty):
    empty.write("pyproject.toml", "[tool.adaptbench]\npaths = ['benchmarks']\nrepeat = 3\ndry = true")
    empty.write("benchmarks/secs.txt", "1e-3")
    empty.write(
        "benchmarks/bench_it.py",
        """
        @ab.benchmark(device="cpu", launches=4, axes={"n": [1, 2]}, options={"scale": 1})
        def work(state, n, scale):
            log(n, scale, state.seed)
            timed(state, float(open("secs.txt").read()))
        """,
    )
    empty.commit()
    empty.write("benchmarks/secs.txt", "2e-3")
    ratios = empty.ratios("HEAD", "--axis", "n=7", "--scale", "5", "--seed", "9", cwd="benchmarks")
    assert ratios == {"work, n: 7": 2} and empty.log() == [["7", "5", "9"]] * 2


def test_both_sides_use_the_chosen_gpu_under_one_clock_lock(empty):
    empty.program = "tests.support.fake_gpus"
    empty.env.pop("CUDA_VISIBLE_DEVICES", None)
    empty.write(
        "bench_it.py",
        """
        from tests.support.fake_gpus import install
        install()

        @ab.benchmark
        def kernel(state):
            log(os.environ["CUDA_VISIBLE_DEVICES"], os.getpid(), os.environ["IMPORTED_BY"])

        os.environ["IMPORTED_BY"] = str(os.getpid())
        """,
    )
    empty.commit()
    found = empty.compare("main", ".", "--devices", "1", "--lock-clocks", "max", "--base-out", "base.json")
    gpus, workers, templates = map(set, zip(*empty.log(), strict=True))
    assert found["verdicts"] == {"kernel": "same"} and (gpus, len(workers), len(templates)) == (
        {"1"},
        8,
        2,
    )
    assert (empty.folder / "nvml.log").read_text().splitlines() == ["lock GPU-b 1980 1980", "reset GPU-b"]
    record = json.loads((empty.folder / "base.json").read_text())
    validate(record)
    assert record["context"]["clock_lock"]["sm_clock_mhz"] == 1980
    assert "must be one number" in empty.run("main", ".", "--devices", "all", expect=2).stderr


def test_added_removed_failed_and_skipped(empty):
    def suite(**bodies):
        return "".join(f"@host\ndef {name}(state):\n    {body}\n" for name, body in bodies.items())

    fine = "timed(state, 1e-3)"
    empty.write("bench_it.py", suite(kept=fine, gone=fine, crashes=fine, skips=fine, mended="1 / 0"))
    empty.commit()
    empty.write(
        "bench_it.py",
        suite(kept=fine, fresh=fine, crashes="os._exit(3)", skips="state.skip('no')", mended=fine),
    )
    found = empty.compare("main", ".", *ONE_PASS, expect=1)
    assert (found["added"], found["removed"], list(found["ratios"])) == (["fresh"], ["gone"], ["kept"])
    assert [entry["name"] for entry in found["newly_failed"] + found["newly_skipped"]] == ["crashes", "skips"]
    notes = " ".join(found["notes"])
    assert "Failed in the base run only: mended" in notes and "own version of: bench_it.py" in notes
    assert "assumed" not in notes
    assert "1 undecided after pass 1. Raise --time-limit-secs" in notes
    assert "assumed" not in notes


def test_a_shard_is_dealt_by_the_working_tree(empty):
    def suite(*names):
        return "".join(f"@host\ndef {name}(state):\n    timed(state, 1e-3)\n" for name in names)

    empty.write("bench_it.py", suite("b", "c"))
    empty.commit()
    empty.write("bench_it.py", suite("a", "b", "c"))
    found = empty.compare("main", ".", "--shard", "2/2", *ONE_PASS)
    assert list(found["ratios"]) == ["b"] and not found["added"] and not found["removed"]


def test_new_benchmark_files_run_against_the_revision_if_they_can(repo):
    repo.write("mylib.py", "SECS = 2e-3\nNEW = 1e-3")
    repo.write("more/helper.py", "from bench_shared import SECS")
    repo.write("more/bench_shared.py", "from mylib import SECS")
    repo.write("more/bench_a.py", "import helper\n@host\ndef a(state):\n    timed(state, helper.SECS)")
    repo.write("more/bench_b.py", "from mylib import NEW\n@host\ndef b(state):\n    timed(state, NEW)")
    found = repo.compare("main", "benchmarks", "more", *ONE_PASS)
    assert found["ratios"] == {"work": 2, "a": 2} and found["added"] == ["b"]
    assert "cannot run more/bench_b.py" in " ".join(found["notes"])
    assert (
        "Both sides ran the working tree's: more/bench_a.py, more/bench_shared.py, more/helper.py."
        in found["notes"]
    )


def test_each_side_runs_its_own_benchmark_file_unless_told_otherwise(repo):
    repo.write("mylib.py", "SECS = 2e-3")
    repo.write("benchmarks/bench_it.py", BENCHMARK.replace("mylib.SECS", "3 * mylib.SECS"))
    assert repo.ratios("main", "benchmarks") == {"work": 6}
    assert repo.ratios("main", "benchmarks", "--same-benchmarks") == {"work": 2}


def test_a_renamed_benchmark_file_is_compared_with_its_old_self(repo):
    (repo.folder / "benchmarks" / "bench_it.py").unlink()
    repo.write("benchmarks/bench_new.py", BENCHMARK.replace("mylib.SECS", "3 * mylib.SECS"))
    repo.write("mylib.py", "SECS = 2e-3")
    found = repo.compare("main", "benchmarks", *ONE_PASS)
    assert found["ratios"] == {"work": 6} and "bench_new.py in another file" in " ".join(found["notes"])
    assert "Each side ran its own version" not in " ".join(found["notes"])
    assert repo.ratios("main", "benchmarks", "--same-benchmarks") == {"work": 2}


def test_a_new_link_to_a_benchmark_file_serves_both_sides(repo):
    repo.write("../outside/bench_far.py", BENCHMARK.replace("work", "far"))
    (repo.folder / "benchmarks" / "bench_far.py").symlink_to("../../outside/bench_far.py")
    repo.write("mylib.py", "SECS = 2e-3")
    assert repo.ratios("main", "benchmarks") == {"far": 2, "work": 2}


def test_the_temporary_folder_may_lie_in_the_working_tree(repo):
    repo.env["TMPDIR"] = str(repo.folder)
    repo.write("mylib.py", "SECS = 2e-3")
    assert repo.ratios("main", ".") == {"work": 2}


def test_a_benchmark_outside_the_repository_serves_both_sides(repo):
    repo.write("../outside/bench_far.py", BENCHMARK)
    repo.write("mylib.py", "SECS = 2e-3")
    assert repo.ratios("main", "../outside/bench_far.py") == {"work": 2}


def test_sides_that_are_measured_differently_get_no_verdict(repo):
    repo.write(
        "benchmarks/bench_it.py", BENCHMARK.replace("@host", "@ab.benchmark(device='cpu', regime='free')")
    )
    done = repo.run("main", "benchmarks", "--launches", "4", expect=2)
    assert "not comparable (--regime: burst → free)" in done.stderr


def test_a_case_with_no_room_beside_the_other_side_is_measured_alone(repo):
    repo.write(
        "bench_big.py",
        """
        import fcntl
        held = []

        @host
        def big(state):
            if not held:
                held.append(open(os.environ["LOG"], "a"))
                try:
                    fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    raise RuntimeError("CUDA out of memory") from None
            timed(state, 1e-3)
        """,
    )
    assert repo.ratios("main", "bench_big.py") == {"big": 1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mian benchmarks", "'mian' is not a commit of the repository"),
        ("mian benchmarks", "Did you mean main?"),
        ("main:mylib.py benchmarks", "is not a commit"),
        ("main..HEAD benchmarks", "Name one revision"),
        ("benchmarks", "adaptbench diff HEAD benchmarks"),
        ("main", "Name the benchmarks"),
        ("main nowhere", "nowhere: no such file or folder"),
        ("--alpha 3 main", "The revision must come before --alpha"),
        ("main benchmarks --repeat 3", "--repeat is a flag of adaptbench run"),
        ("main benchmarks --threshold-percent nan", "--threshold-percent"),
        ("main benchmarks --time-limit-secs 0", "--time-limit-secs"),
        ("main benchmarks --share nowhere", "--share nowhere: no such file"),
        ("main benchmarks --share .", "--share . holds the whole working tree"),
        ("main benchmarks --base-out a --new-out a", "--base-out and --new-out must go to different places"),
        ("main benchmarks --new-out mylib.py", "would overwrite source code"),
        ("main benchmarks --build false", "--build failed in the revision main"),
    ],
)
def test_bad_input_gets_a_clear_error(repo, words, message):
    assert message in repo.run(*words.split(), expect=2).stderr


def test_no_repository(repo):
    assert "must run in a git repository" in repo.run("main", ".", cwd="../outside", expect=2).stderr


def test_a_revision_that_cannot_be_imported_is_named(repo):
    repo.write("mylib.py", "raise ValueError('broken then')")
    repo.commit()
    repo.write("mylib.py", "SECS = 1e-3")
    error = repo.run("main", "benchmarks", expect=2).stderr
    assert "In the revision main" in error and "broken then" in error


HANGS_IN_THE_SECOND_PASS = """
    import time

    @host
    def hangs(state):
        log(os.getpid())
        if len(open(os.environ["LOG"]).readlines()) > 2:
            time.sleep(200)
        timed(state, 1e-3)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_shows_what_is_known_and_a_kill_is_cleaned_up_later(repo, number):
    repo.write("bench_hangs.py", HANGS_IN_THE_SECOND_PASS)
    before = repo.snapshot()
    with repo.start("main", "bench_hangs.py") as process:
        until(lambda: len(repo.log()) > 2)
        os.killpg(process.pid, number)
        out, _ = process.communicate(timeout=60)
    until(lambda: not any(is_alive(pid) for (pid,) in repo.log()))
    assert repo.snapshot() == before
    if number == signal.SIGINT:
        assert process.returncode == 130 and "1 inconclusive" in out and "Interrupted" in out
    assert len(list(repo.temporary.glob("adaptbench-diff-*"))) == (number == signal.SIGKILL)
    repo.ratios("main", "benchmarks")  # which checks that nothing is left


def test_in_a_hook_the_revisions_run_names_its_own_commit(repo):
    first = repo.git("rev-parse", "HEAD")
    repo.write("mylib.py", "SECS = 2e-3")
    repo.commit()
    repo.env |= {"GIT_DIR": str(repo.folder / ".git"), "GIT_INDEX_FILE": str(repo.folder / ".git" / "index")}
    assert repo.ratios("HEAD^", "benchmarks", "--base-out", repo.outside / "base.json") == {"work": 2}
    assert ab.load(repo.outside / "base.json").context["general"]["commit_hash"] == first
