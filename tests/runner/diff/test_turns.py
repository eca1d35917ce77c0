import threading
from collections import defaultdict

from adaptbench.comparing.sequential import Family
from adaptbench.runner.diff.case import SIDES, Case
from adaptbench.runner.diff.progress import DiffProgress
from adaptbench.runner.diff.turns import Turns
from adaptbench.runner.worker.messages import Attempt, Item
from adaptbench.settings import Settings


class Worker:
    """It notes which import and which process each attempt met."""

    def __init__(self, **outcome):
        self.imports = self.processes = 0
        self.met = defaultdict(list)
        self.outcome = {"body": {"time_secs": {"median": 1e-3}}} | outcome

    def survey(self):
        return []

    def restart(self):
        self.processes += 1

    def close(self):
        self.imports += 1

    def attempt(self, item, *_, **__):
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


def test_when_one_side_needs_a_fresh_process_both_get_one():
    base, new = Worker(), Worker(needs_restart=True)
    take(2, {"kernel": "gpu"}, base, new)
    assert len(set(base.met["kernel"])) == len(base.met["kernel"]) > 2


def test_a_band_that_cannot_be_reached_is_tried_once():
    worker = Worker(body=None, error="Too cold.", band_failed=True)
    cases = take(1, {"one": "gpu", "two": "gpu"}, worker, worker)
    assert sum(map(len, worker.met.values())) == 1
    assert [case.outcome("new").error for case in cases] == ["Too cold."] * 2
