import json
import os
import signal
from itertools import groupby
from operator import itemgetter

import pytest

import adaptbench as ab
from tests.support.records import validate
from tests.support.repositories import BENCHMARK, ONE_PASS
from tests.support.running import is_alive, until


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
    empty.write("mylib.py", "SECS = dict(a=8e-3, b=0.9e-3, c=1e-3)")
    before, out = empty.snapshot(), empty.outside

    files = [word for n in ("json", "markdown", "base", "new") for word in (f"--{n}-out", out / n)]
    done = empty.run("main", "bench_it.py", *files, expect=1)

    assert empty.snapshot() == before
    assert "1 slower, 1 faster, 1 same." in done.stdout and "**slower**" in (out / "markdown").read_text()
    assert "work, k: a: slower, +700.0% after 1 pass" in done.stderr
    pairs = json.loads((out / "json").read_text())["comparisons"]
    assert [pair["new_secs"] for pair in pairs] == pytest.approx([8e-3, 0.9e-3, 1e-3])
    base, new = ab.load(out / "base"), ab.load(out / "new")
    assert base.complete and not base.warnings and base.context["general"]["commit_hash"] == commit
    assert [run.context["environment"]["git_dirty"] for run in (base, new)] == [False, True]
    assert set(base.context["environment"]["sources"]) == {"bench_it.py", "mylib.py"}
    assert [run[0].seconds for run in (base, new)] == pytest.approx([1e-3, 8e-3])

    log = empty.log()[6:]  # after each side's rehearsal of each
    rounds = list(zip(log[::2], log[1::2], strict=True))
    assert all(one[0] == other[0] and one[1] != other[1] for one, other in rounds)
    assert {one[1] for one, _ in rounds} == {"base", "new"}
    processes = {k: len({pid for _, _, pid in lines}) for k, lines in groupby(sorted(log), itemgetter(0))}
    assert processes["c"] == 8 < processes["b"]  # four passes, and no more once it is decided
    saved = new[2].record["repeats"]
    assert (saved["processes"], saved["rounds"]) == (4, sum(one[0] == "c" for one, _ in rounds))


def test_selection_options_and_configuration_reach_both_sides_from_a_subfolder_in_a_hook(empty):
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
    first = empty.commit()
    empty.write("benchmarks/secs.txt", "2e-3")
    empty.commit()
    empty.env |= {
        "GIT_DIR": str(empty.folder / ".git"),
        "GIT_INDEX_FILE": str(empty.folder / ".git" / "index"),
    }
    words = ("--axis", "n=7", "--scale", "5", "--seed", "9", "--base-out", empty.outside / "base.json")
    ratios = empty.ratios("HEAD^", *words, cwd="benchmarks")
    assert ratios == {"work, n: 7": 2} and empty.log() == [["7", "5", "9"]] * 4
    assert ab.load(empty.outside / "base.json").context["general"]["commit_hash"] == first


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
    assert found["verdicts"] == {"kernel": "same"} and "does not differ" in found["notes"][0]
    assert (gpus, len(workers), len(templates)) == ({"1"}, 8, 2)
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
        "Both sides ran the working tree's: more/bench_a.py; more/bench_shared.py; more/helper.py."
        in found["notes"]
    )


def test_each_side_runs_its_own_benchmark_files_even_if_renamed_unless_told_otherwise(repo):
    moved = BENCHMARK.replace("work", "moved")
    repo.write("benchmarks/bench_old.py", moved)
    repo.commit()
    (repo.folder / "benchmarks" / "bench_old.py").unlink()
    for name, text in (("it", BENCHMARK), ("new", moved)):
        repo.write(f"benchmarks/bench_{name}.py", text.replace("mylib.SECS", "3 * mylib.SECS"))
    repo.write("mylib.py", "SECS = 2e-3")
    found = repo.compare("main", "benchmarks", *ONE_PASS)
    assert found["ratios"] == {"work": 6, "moved": 6}
    assert "For benchmarks/bench_new.py, the revision ran its own benchmarks/bench_old.py." in found["notes"]
    assert "Each side ran its own version of: benchmarks/bench_it.py." in found["notes"]
    assert repo.ratios("main", "benchmarks", "--same-benchmarks") == {"work": 2, "moved": 2}


def test_benchmarks_may_be_linked_or_lie_outside_and_the_temporary_folder_inside(repo):
    for name in ("linked", "far"):
        repo.write(f"../outside/bench_{name}.py", BENCHMARK.replace("work", name))
    (repo.folder / "benchmarks" / "bench_linked.py").symlink_to("../../outside/bench_linked.py")
    repo.env["TMPDIR"] = str(repo.folder)
    repo.write("mylib.py", "SECS = 2e-3")
    assert repo.ratios("main", ".", "../outside/bench_far.py") == {"linked": 2, "far": 2, "work": 2}


def test_sides_that_are_measured_differently_get_no_verdict(repo):
    repo.write(
        "benchmarks/bench_it.py", BENCHMARK.replace("@host", "@ab.benchmark(device='cpu', regime='free')")
    )
    done = repo.run("main", "benchmarks", "--launches", "4", expect=2)
    assert "not comparable (--regime: burst → free)" in done.stderr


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
    import time, mylib

    @host
    def hangs(state):
        log(os.getpid())
        if len(open(os.environ["LOG"]).readlines()) > 4:
            time.sleep(200)
        timed(state, 1e-3)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_shows_what_is_known_and_a_kill_is_cleaned_up_later(repo, number):
    repo.write("bench_hangs.py", HANGS_IN_THE_SECOND_PASS)
    before = repo.snapshot()
    with repo.start("main", "bench_hangs.py") as process:
        until(lambda: len(repo.log()) > 4)
        os.killpg(process.pid, number)
        out, said = process.communicate(timeout=60)
    until(lambda: not any(is_alive(pid) for (pid,) in repo.log()))
    assert repo.snapshot() == before
    if number == signal.SIGINT:
        assert process.returncode == 130 and "1 inconclusive" in out and "Interrupted" in out
        assert "[1/1]" not in said  # The row is not finished, whatever rounds each side has.
    assert len(list(repo.temporary.glob("adaptbench-scratch-*"))) == (number == signal.SIGKILL)
    repo.run("main", "benchmarks", "--build", "false", expect=2)  # which checks that nothing is left
