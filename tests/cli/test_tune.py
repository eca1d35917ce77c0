"""`adaptbench tune`, end to end. A configuration's time is a hundred times its neighbour's, or the same."""

import json

import pytest

import adaptbench as ab
from adaptbench.experiment.backlog import Backlog
from adaptbench.experiment.history import History
from adaptbench.experiment.search import SearchPolicy
from adaptbench.experiment.search_options import SearchOptions
from tests.support import scripted
from tests.support.running import names

SUITE = """
    @ab.benchmark(device="cpu", cases=[dict(m=1), dict(m=2)], axes={"k": [1, 2, 3, 4], "n": [5, 6]})
    def work(state, m, k, n):
        if k == 3:
            os.abort()
        if k == 4 and os.path.exists("interrupt"):
            os.remove("interrupt")
            signal_the_run(signal.SIGINT)
        size = 100 if (k, n) == (m, 5) else 100_000 if n == 5 or k != m else 5000
        state.run(lambda: 0 * sum(range(size)) + (k == 4), reference=lambda: 0)
"""


def tune(project, *words, expect=0):
    return project.run(".", *words, command="tune", expect=expect)


def picks(project):
    found = ab.Tuning.from_run(ab.load(project.folder / "results.json"))
    return [(search.shape, search.best) for search in found]


def test_each_case_gets_a_pick_past_crashes_and_wrong_answers(project):
    project.write(SUITE)

    out = tune(project).stdout

    assert picks(project) == [({"m": 1}, {"k": 1, "n": 5}), ({"m": 2}, {"k": 2, "n": 5})]
    assert "work, m: 2: 8 configurations, 4 failed" in out and "SIGABRT" in out and "differs from" in out
    assert [line.split()[1:3] for line in out.splitlines() if line.startswith("  best ")] == [
        ["1", "5"],
        ["2", "5"],
    ]
    assert project.record()["summary"]["complete"] and len(project.record()["failures"]) == 8


def test_per_makes_an_axis_part_of_the_shape(project):
    project.write(SUITE)

    tune(project, "--per", "n", "--axis", "k=1,2", "--axis", "m=2", "--in-process")

    assert picks(project) == [({"m": 2, "n": 5}, {"k": 2}), ({"m": 2, "n": 6}, {"k": 2})]


def test_the_file_keeps_the_threshold(project):
    project.write(SUITE)

    tune(project, "--axis", "k=1,2", "--axis", "m=1", "--threshold-percent", "1e9", "--in-process")

    (found,) = ab.Tuning.from_run(ab.load(project.folder / "results.json"))
    assert len(found.ties) == 3


def test_each_size_gets_a_pick_and_the_picks_can_be_shipped(project):
    project.write("""
        @host(axes={"k": [1, 2], "n": [10, 20]})
        def work(state, k, n):
            state.set_items(n)
            state.run(lambda: sum(range({(1, 10): 10, (1, 20): 3000, (2, 20): 30}.get((k, n), 100_000))))
    """)

    out = " ".join(tune(project, "--in-process").stdout.split())

    assert picks(project) == [({"n": 10}, {"k": 1}), ({"n": 20}, {"k": 2})]
    assert "the declared work changes with n" in out and "best over all 2 shapes: k: 1. At worst" in out
    assert "best over all 2 shapes: k: 1." in project.run("results.json", command="show").stdout
    table = json.loads(project.run("results.json", "--format", "configs", command="export").stdout)
    assert [(pick["shape"], pick["config"]) for pick in table["benchmarks"]["work"]["picks"]] == picks(
        project
    )


def test_work_that_no_axis_clearly_explains_is_refused_with_the_cure(project):
    project.write("""
        @host(axes={"dtype": ["f16", "bf16", "f32"]})
        def work(state, dtype):
            state.add_reads(int(dtype[-2:]))
            state.run(nothing)
    """)

    out = " ".join(tune(project, "--in-process", expect=1).stdout.split())

    assert "different bytes read" in out and "give --per dtype." in out and "There is no pick." in out
    assert "declared work" not in tune(project, "--in-process", "--per", "dtype").stdout
    assert len(picks(project)) == 3


def test_an_interrupt_keeps_what_was_screened_and_resume_goes_on(project):
    project.write(SUITE)
    (project.folder / "interrupt").touch()

    assert "ended before the finals" in tune(project, expect=130).stdout
    assert len(names(project.record())) == 4

    tune(project, "--resume")
    assert [best for _, best in picks(project)] == [{"k": 1, "n": 5}, {"k": 2, "n": 5}]
    assert all(found.decided for found in ab.Tuning.from_run(ab.load(project.folder / "results.json")))


def test_resume_races_what_a_budget_skipped(project):
    project.write(SUITE)
    assert "The time budget ran out" in tune(project, "--budget-secs", "1e-6", "--in-process").stdout
    assert len(names(project.record())) == 2

    tune(project, "--resume")

    assert [best for _, best in picks(project)] == [{"k": 1, "n": 5}, {"k": 2, "n": 5}]
    assert "The time budget ran out." not in [entry["reason"] for entry in project.record()["skipped"]]


def test_a_shape_with_no_pick_exits_1(project):
    project.write(SUITE)

    assert (
        "No configuration could be measured"
        in tune(project, "--axis", "k=4", "--in-process", expect=1).stdout
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--per", "kk"], "Did you mean k?"),
        (["--budget-secs", "soon"], "--budget-secs"),
        (["--energy"], "A search cannot take --energy."),
        (["--repeat=2"], "A search cannot take --repeat."),
    ],
)
def test_bad_flags_leave_the_results_file_alone(project, words, message):
    project.write(SUITE)

    assert message in tune(project, *words, "--in-process", expect=2).stderr
    assert "results.json" not in project.files()


def test_workers_compile_side_by_side_even_if_each_round_changes_its_worker(project):
    project.write("""
        from adaptbench.backends.cuda.compile.queue import defer

        def build(k):
            log(os.getpid(), k)
            if k == 2:
                raise ValueError("no such tile")
            open(f"built{k}", "w").close()

        @host(axes={"k": [0, 1, 2]})
        def work(state, k):
            os.environ["CHANGED"] = "1"
            log(os.getpid(), "set-up")
            if not os.path.exists(f"built{k}"):
                defer({k: partial(build, k)})
                build(k)
            state.run(nothing)
    """)

    assert "ValueError: no such tile" in tune(project).stdout

    assert [what for _, what in project.log()[:3]] == ["set-up"] * 3
    assert sorted(what for _, what in project.log()[3:6]) == ["0", "1", "2"]
    assert project.log()[0][0] not in [pid for pid, _ in project.log()[3:6]]


def test_a_gpu_takes_no_shape_before_it_has_finished_the_last():
    policy = SearchPolicy(SearchOptions.parse("1", None, flags=True))
    cases = [scripted.case(str(i), i, meta={"algo": algo}) for i, algo in enumerate("aabcc")]
    backlog = Backlog(policy.groups(cases), slots=2)

    steps = policy.steps(backlog.for_slot(0), History(lambda: 0.0))

    assert next(steps).job.case.name == "0"
    assert list(backlog.for_slot(1)) == [cases[2:3], cases[3:]]


def test_an_option_that_tunes_own_flag_would_hide_is_refused(project):
    project.write("@host(options={'budget_secs': 3.0})\ndef it(state): state.run(nothing)")
    assert "would hide adaptbench's own --budget-secs" in project.run(".", command="tune", expect=2).stderr
    project.run(".", "--budget-secs", "5")
