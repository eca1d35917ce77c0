import threading
from collections import defaultdict

import pytest
from adaptbench.analysis.sequential import Family
from adaptbench.runner.diff.case import SIDES, Case
from adaptbench.runner.diff.progress import DiffProgress
from adaptbench.runner.diff.turns import Turns

from adaptbench.settings import Settings
from adaptbench.workers.messages import Attempt, Item


def body(secs, **calls):
    return {"time_secs": {"median": secs}, "calls": calls}


class Worker:
    """It notes which import and which process each attempt met."""

    def __init__(self, **outcome):
        self.imports = self.processes = 0
        self.met = defaultdict(list)
        self.outcome = {"body": body(1e-3)} | outcome

    def prepare(self, item):
        pass

    def survey(self):
        return []

    def restart(self):
        self.processes += 1

    def close(self):
        self.imports += 1

    def attempt(self, item, listener, round_number):
        assert round_number == len(self.met[item.name])  # Only the first is a full one.
        self.met[item.name].append((self.imports, self.processes))
        return Attempt(**self.outcome)


def take(passes, devices, base, new):
    items = [Item(0, name, {}, [], device, None, Settings()) for name, device in devices.items()]
    cases = [Case(dict.fromkeys(SIDES, item), Family(len(items), 1)) for item in items]
    turns = Turns({"base": base, "new": new}, DiffProgress(), threading.Event())
    for _ in range(passes):
        turns.take_pass(cases, lambda case: True)
    return cases


def test_each_pass_has_its_own_process_and_for_host_code_its_own_import():
    base, new = Worker(), Worker()
    kernel, host = take(9, {"kernel": "gpu", "host": "cpu"}, base, new)
    assert base.met == new.met
    assert len({process for _, process in new.met["kernel"]}) == kernel.evidence.passes == 9
    assert len({imports for imports, _ in new.met["host"]}) == host.evidence.passes == 3


@pytest.mark.parametrize("cause", ["needs_restart", "worn"])
def test_when_one_side_needs_a_fresh_process_both_get_one(cause):
    base, new = Worker(), Worker(**{cause: True})
    take(2, {"kernel": "gpu"}, base, new)
    assert len(set(base.met["kernel"])) == len(base.met["kernel"]) > 2


def test_a_band_that_cannot_be_reached_is_tried_once():
    worker = Worker(body=None, error="Too cold.", band_failed=True)
    cases = take(1, {"one": "gpu", "two": "gpu"}, worker, worker)
    assert sum(map(len, worker.met.values())) == 1
    assert [case.outcome("new").error for case in cases] == ["Too cold."] * 2


def test_what_cannot_run_twice_in_a_process_gets_one_round_in_each():
    class Once(Worker):
        def attempt(self, item, *more):
            again = (self.imports, self.processes) in self.met[item.name]
            attempt = super().attempt(item, *more)
            return Attempt(error="It is registered already.") if again else attempt

    new = Once()
    (case,) = take(4, {"kernel": "gpu"}, Worker(), new)
    assert case.once and case.evidence.change().verdict == "same" and len(new.met["kernel"]) == 5


@pytest.mark.parametrize(("kernels", "ratio"), [(5, 1), (3, 22.2 / 24.4)])
def test_the_gap_that_a_process_leaves_between_kernels_is_no_change(kernels, ratio):
    def worker(count, gap_secs):
        return Worker(body=body(20e-6 + (count - 1) * gap_secs, kernels_per_call=count, gap_secs=gap_secs))

    (case,) = take(1, {"kernel": "gpu"}, worker(5, 1e-6), worker(kernels, 1.2e-6))
    assert case.evidence.change().ratio == pytest.approx(ratio)
