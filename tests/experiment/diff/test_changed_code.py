"""What a diff does with the hashes of the sides' kernels."""

import pytest
import typer

from adaptbench.cli.compare import exit_by
from adaptbench.experiment.diff_runs import RunBuilder, compare_rows
from adaptbench.experiment.events import Decided
from adaptbench.experiment.paired import PairedPolicy
from adaptbench.reports.comparison import words
from adaptbench.settings import resolve
from adaptbench.sources.inventory import Inventory
from adaptbench.workers.jobs import Failed, Launched, LoadedCode
from tests.analysis.test_changes import HASHED, kernel
from tests.support import records
from tests.support.scripted import Clock, ScriptedWorker, case, cases, measured, run

NAMES = [f"k{number}" for number in range(60)]


class Diff:
    """`edits` has what the new side's kernel differs in, by the case's name, or its whole outcome."""

    def __init__(self, edits, suite=None, **how):
        def script(edits):
            def outcome(turn):
                if isinstance(edit := edits.get(turn.name, {}), Failed):
                    return edit
                kernels = [kernel(**HASHED | {"us": 100} | edit)]
                if turn.job.kind == "trace":
                    return Launched(kernels)
                secs = kernels[0]["time_secs"]
                return measured(secs, turn.job.case.device, changes={"kernels": kernels}, code=LoadedCode())

            return outcome

        clock, suite = Clock(), suite or cases(*NAMES)
        self.base, self.new = ScriptedWorker(script({}), clock), ScriptedWorker(script(edits), clock)
        self.policy = PairedPolicy(1, None, seed=1, **how)
        self.heard = run(self.policy, [suite] * 2, self.base, self.new)
        self.timed = {turn.name for turn in self.new.turns if turn.job.kind != "trace"}

    def comparison(self):
        builder = RunBuilder(resolve({}), [Inventory([], {}, LoadedCode())] * 2, [records.GPU], [None] * 2)
        return compare_rows(builder.runs(self.policy.rows), self.policy.rows, 1, False, [])


def test_what_has_changed_is_decided_before_the_rest_has_a_second_round():
    diff = Diff({"k40": {"code_hash": "beef", "us": 103}})

    decided = [event.name for event in diff.heard.events if isinstance(event, Decided)]
    later = [turn.name for turn in diff.new.turns if turn.number]
    assert decided[0] == "k40" and len(decided) == len(NAMES)
    assert set(later[: later.count("k40")]) == {"k40"}


def test_a_few_quick_rows_are_not_worth_passes_of_their_own():
    diff = Diff({"a": {"code_hash": "beef", "us": 103}}, cases("a", "b", "c"))

    assert {turn.name for turn in diff.new.turns if turn.process == 1} == {"a", "b", "c"}


def test_only_what_is_known_to_be_the_same_is_left_out():
    edits = {
        "k1": {"code_hash": "beef", "us": 90},
        "k2": {"launch_hash": "2b"},
        "k3": {"code_hash": None},
        "k4": {"us": 200},  # by its data
        "k5": Failed("It is broken."),
    }
    diff = Diff(edits, [*cases(*NAMES), case("host", device="cpu")], changed_only=True)

    assert diff.timed == {*edits, "host"}
    for worker in (diff.base, diff.new):
        tracing, timing = (
            {t.process for t in worker.turns if (t.job.kind == "trace") == is_it} for is_it in (1, 0)
        )
        assert len(tracing) == 1 and not tracing & timing
    comparison = diff.comparison()
    assert len(comparison.unchanged) == 55 and not comparison.removed and not comparison.doubts
    assert words.totals(comparison) == "1 slower, 1 faster, 3 same, 1 newly failed, 55 not measured."
    with pytest.raises(typer.Exit):
        exit_by(comparison)


def test_where_nothing_has_changed_nothing_is_timed_and_nothing_is_claimed():
    diff = Diff({}, changed_only=True)

    comparison = diff.comparison()
    exit_by(comparison)
    assert not diff.timed and words.totals(comparison) == "60 not measured."
    assert words.lists(comparison)["Not measured, with the same machine code and launches"] == [
        "k0; k1; k2; and 57 more"
    ]
