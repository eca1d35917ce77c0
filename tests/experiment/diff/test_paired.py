"""A diff's policy against scripted workers: who runs when, in which process, and for how long."""

from itertools import count, groupby

import pytest

from adaptbench.experiment.events import Decided, Started
from adaptbench.experiment.paired import PairedPolicy
from adaptbench.experiment.row import MOST_PASSES, NEW
from adaptbench.workers.jobs import Failed, LoadedCode
from tests.support.scripted import US, Clock, ScriptedWorker, case, cases, measured, run

SECS = 100 * US


def steady(turn):
    return SECS


def undecided(turn):
    """Each process is a little too fast or too slow to be the same, and none is sure to differ."""
    return SECS * (1.005 + 0.015 * (-1) ** turn.process)


class Diff:
    """`order` has each round's side and turn."""

    def __init__(self, new, base=steady, suite=None, *, threshold_percent=1, limit_secs=None, start_secs=0.3):
        def worker(side, script):
            return ScriptedWorker(lambda t: self.order.append((side, t)) or script(t), self.clock, start_secs)

        self.order, self.clock, suite = [], Clock(), suite or [case()]
        self.base, self.new = worker("base", base), worker("new", new)
        self.policy = PairedPolicy(threshold_percent, limit_secs, seed=1)
        self.heard = run(self.policy, suite if isinstance(suite, tuple) else [suite] * 2, self.base, self.new)
        self.rows = self.policy.rows
        self.row = self.rows[0]

    @property
    def verdict(self):
        return self.row.change().verdict


def test_the_sides_take_turns_at_going_first_and_each_pass_has_fresh_processes():
    diff = Diff(steady, suite=cases("a", "b", "c"))
    pairs = list(zip(diff.order[::2], diff.order[1::2], strict=True))
    assert all(one != other and a.name == b.name and a.process == b.process for (one, a), (other, b) in pairs)
    for process in (1, 2, 3):
        firsts = [side for (side, turn), _ in pairs if (turn.name, turn.process) == ("a", process)]
        assert len(firsts) > 1 and len(list(groupby(firsts))) == len(firsts)
    names = [turn.name for turn in diff.new.turns]
    assert len({tuple(names[start : start + 3]) for start in range(0, len(names), 3)}) > 1  # shuffled
    assert [(row.passes, row.change().verdict) for row in diff.rows] == [(4, "same")] * 3
    assert len(diff.new.rounds_by_process("a")) == 4 and not any(diff.new.restarts)


def test_a_plain_change_gets_its_passes_but_few_rounds_in_each():
    def scattered(factor):
        return Diff(lambda turn: SECS * (factor + 0.003 * (-1) ** turn.number))

    plain, slight = scattered(0.8), scattered(0.98)

    assert (plain.verdict, plain.new.rounds_by_process("call")) == ("faster", [1, 2, 1, 1])
    assert slight.verdict == "faster" and min(slight.new.rounds_by_process("call")[2:]) > 4


def test_only_the_first_round_is_a_full_one_and_each_later_one_moves_the_buffers_anew():
    diff, brief = Diff(steady), case().settings.brief()
    firsts, later = (
        [t.job for _, t in diff.order if bool(t.number) == is_later] for is_later in (False, True)
    )
    assert [(job.extras, job.seed, job.settings) for job in firsts] == [(True, None, case().settings)] * 2
    assert all(not job.extras and job.settings.batch_window_size == brief.batch_window_size for job in later)
    assert len({job.seed for job in later} - {None}) == len(later) > 6


def test_host_code_gets_new_pythons_but_only_every_fourth_pass_while_gpu_rows_are_open():
    suite = [case("kernel"), case("host", 1, device="cpu")]
    diff = Diff(lambda turn: SECS * 1.3 ** (turn.process % 3 - 1), suite=suite, limit_secs=30)
    kernel, host = diff.rows
    assert kernel.passes > 12 and abs(host.passes - kernel.passes / 4) <= 1
    assert diff.base.restarts == diff.new.restarts
    assert diff.new.restarts[:10] == [False, False, False, False, True] * 2
    alone = Diff(steady, suite=[case(device="cpu")])
    assert alone.new.restarts == [True] * 3 and alone.policy.passes == 4


def test_a_suite_of_several_files_is_measured_file_by_file_even_if_a_benchmark_has_moved():
    def suite(*files):
        return [
            case(name, index, source=file)
            for index, (name, file) in enumerate(zip("abcd", files, strict=True))
        ]

    sides = suite("one.py", "two.py", "one.py", "old.py"), suite("one.py", "two.py", "one.py", "two.py")
    diff = Diff(lambda turn: SECS * (1.2 if turn.name == "b" else 1), suite=sides)
    assert [row.change().verdict for row in diff.rows] == ["same", "slower", "same", "same"]
    for worker, own in zip((diff.base, diff.new), sides, strict=True):
        assert {turn.job.case for turn in worker.turns} == set(own)
        later = groupby((turn for turn in worker.turns if turn.process), lambda turn: turn.process)
        assert {"".join(sorted({turn.name for turn in turns})) for _, turns in later} == {"ac", "b", "d"}


def test_a_files_verdicts_do_not_wait_for_the_next_files_rounds():
    diff = Diff(steady, suite=[case("a", source="a.py"), case("b", source="b.py")])
    events = [e for e in diff.heard.events if isinstance(e, Decided | Started)]
    names = [e.name.upper() if isinstance(e, Decided) else e.case.name for e in events]
    assert [name for name, _ in groupby(names)][-4:] == ["a", "A", "b", "B"]


def test_what_is_on_one_side_only_or_fails_gets_one_round():
    diff = Diff(lambda turn: Failed("No.") if turn.name == "c" else SECS, suite=(cases(*"ac"), cases(*"bc")))
    assert {event.name: event.words for event in diff.heard.events if isinstance(event, Decided)} == {
        "a": "removed",
        "b": "added",
        "c": "failed on the new side: No",
    }
    assert len(diff.order) == 4


@pytest.mark.parametrize("cause", ["needs_restart", "is_worn"])
def test_when_one_side_needs_a_fresh_process_both_get_one(cause):
    rounds = Diff(lambda turn: measured(SECS, **{cause: True})).base.rounds_by_process("call")
    assert set(rounds) == {1} and len(rounds) > 4


def test_a_band_that_cannot_be_reached_is_tried_once():
    def cold(turn):
        return Failed("Too cold.", band_failed=True)

    diff = Diff(cold, cold, cases("one", "two"))
    assert len(diff.order) == 1 and all(row.outcome(NEW).error.startswith("Too cold.") for row in diff.rows)


def test_what_cannot_run_twice_in_a_process_gets_one_round_in_each():
    diff = Diff(lambda turn: Failed("It is registered already.") if turn.here else SECS)
    assert diff.row.once and diff.verdict == "same" and diff.new.rounds_by_process("call") == [1, 2, 1, 1]


def test_a_wrong_answer_in_any_round_fails_its_side():
    diff = Diff(lambda turn: Failed("The check failed.", is_wrong=True) if turn.here else SECS)
    assert diff.row.outcome(NEW).error == "The check failed."


def test_a_case_with_no_room_beside_the_other_side_is_measured_alone():
    def script(turn):
        return (
            SECS if sum(worker._pid is not None for worker in workers) == 1 else Failed("CUDA out of memory")
        )

    clock, policy = Clock(), PairedPolicy(1, None, seed=1)
    workers = [ScriptedWorker(script, clock) for _ in range(2)]
    run(policy, [[case()]] * 2, *workers)
    assert policy.rows[0].alone and policy.rows[0].change().verdict == "same"


@pytest.mark.parametrize(("kernels", "ratio"), [(5, 1), (3, 22.2 / 24.4)])
def test_the_gap_that_a_process_leaves_between_kernels_is_no_change(kernels, ratio):
    def script(kernels, gap_secs):
        calls = {"kernels_per_call": kernels, "gap_secs": gap_secs}
        return lambda turn: measured(20 * US + (kernels - 1) * gap_secs, calls=calls)

    assert Diff(script(kernels, 1.2 * US), script(5, US)).row.change().ratio == pytest.approx(ratio)


def test_a_side_that_was_edited_between_passes_has_no_one_version():
    diff = Diff(
        lambda turn: measured(SECS, code=LoadedCode(sources={"a.py": "1", "b.py": str(turn.process)}))
    )
    assert diff.row.outcome(NEW).code.sources == {"a.py": "1", "b.py": None}


@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("limit_secs", [None, 0.001])
@pytest.mark.parametrize(("factor", "verdict"), [(7.8, "slower"), (1 / 7.8, "faster")])
def test_a_gross_change_gets_its_verdict_in_the_first_pass(device, limit_secs, factor, verdict):
    suite = cases(*"abcdefgh", device=device)
    diff = Diff(lambda turn: SECS * (factor if turn.name == "a" else 1), suite=suite, limit_secs=limit_secs)
    assert (diff.verdict, diff.row.passes) == (verdict, 1) and diff.new.rounds_by_process("a") == [2]
    assert diff.new.rounds_by_process("b")[0] == 1


@pytest.mark.parametrize("device", ["gpu", "cpu"])
@pytest.mark.parametrize("factor", [1.6, 7.8, 1e6])
@pytest.mark.parametrize("number", [0, 1])
def test_one_disturbed_round_of_any_size_gets_no_verdict(device, factor, number):
    def disturbed(turn):
        return SECS * (factor if turn.number == number else 1)

    for scripts in ((disturbed, steady), (steady, disturbed)):
        assert Diff(*scripts, [case(device=device)], limit_secs=0.001).verdict == "inconclusive"
        assert Diff(*scripts, [case(device=device)]).verdict == "same"


@pytest.mark.parametrize("begins", [0, 1, 2])
def test_nor_does_one_slow_spell_that_covers_two_rounds(begins):
    rounds = count()

    def script(turn):
        return SECS * (7.8 if next(rounds) in (begins, begins + 1) else 1)

    assert Diff(script, script, limit_secs=0.001).verdict == "inconclusive"


def test_a_slow_spell_on_one_side_counts_for_nothing_on_the_host():
    def script(side):
        return lambda turn: SECS * (1.7 if turn.process and (turn.here == 5) == (side == "base") else 1)

    diff = Diff(script("new"), script("base"), [case(device="cpu")], start_secs=0)
    assert (diff.verdict, diff.row.passes) == ("same", 4)


def test_a_limit_that_was_given_holds_but_each_row_is_measured_once():
    def looks_changed(turn):
        return SECS * (1.05 + 0.3 * (-1) ** turn.process)

    diff = Diff(looks_changed, limit_secs=10)
    assert diff.verdict == "inconclusive" and 10 <= diff.clock() < 10.7
    late = Diff(looks_changed, suite=cases(*"abc"), limit_secs=10, start_secs=500)
    assert [row.passes for row in late.rows] == [1] * 3


@pytest.mark.parametrize(
    ("centre", "scatter", "limit_secs"),
    [(1.005, 0.015, 45), (1.02, 0.1, 135), (0.995, 0.3, 135)],
    ids=["steady", "looks changed", "could hide a plain change"],
)
def test_the_default_limit_gives_overtime_to_what_may_have_changed(centre, scatter, limit_secs):
    diff = Diff(lambda turn: SECS * centre * (1 + scatter) ** (-1) ** turn.process, start_secs=1.5)
    assert diff.verdict == "inconclusive" and limit_secs <= diff.clock() < limit_secs + 3.5


def test_the_default_limit_waits_for_twelve_passes_and_none_allows_more_than_the_correction_does():
    assert Diff(undecided, start_secs=500).row.passes == 12
    endless = Diff(lambda turn: SECS * 1.3 ** (-1) ** turn.process, limit_secs=1000, start_secs=0)
    assert endless.row.passes == MOST_PASSES


def test_each_change_that_is_found_eases_the_test_for_the_next():
    for others, passes in ((1, 7), (7.8, 4)):
        times = dict.fromkeys(map(str, range(25)), others * SECS) | {"0": 1.02 * SECS}
        diff = Diff(lambda turn, times=times: times[turn.name], suite=cases(*times), start_secs=0)
        assert (diff.verdict, diff.row.passes) == ("slower", passes)


def test_many_rounds_of_few_processes_decide_nothing():
    def script(turn):
        return SECS * (1.02 + 0.002 * (-1) ** turn.number)

    diff = Diff(script, suite=cases(*map(str, range(25))), start_secs=50, limit_secs=600)
    assert diff.new.rounds_by_process("0") == [1, 2, 16, 16, 16] and diff.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [(0, 0, "same"), (1e-6, 1.04e-6, "same"), (0, 1e-5, "slower"), (1, 0, "faster")],
)
def test_gpu_times_at_and_near_zero(base, new, verdict):
    diff = Diff(lambda turn: new, lambda turn: base)
    assert diff.verdict == verdict and diff.row.passes <= 4
