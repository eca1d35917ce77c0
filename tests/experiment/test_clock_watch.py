from types import SimpleNamespace

from adaptbench.experiment.clock_watch import ClockWatch
from tests.support.records import specialization


def test_where_rounds_take_turns_a_stray_clock_is_blamed_on_the_one_that_met_it():
    readings = iter([1980, 1500])
    lock = SimpleNamespace(requested="max", mhz=1980, read=lambda slot: next(readings))
    watch = ClockWatch(lock, {"clock_lock": None})
    entries = [specialization(index=index) | {"telemetry": None} for index in range(2)]
    for entry in entries:
        watch.sample(0, entry["index"])
    for entry in entries:
        watch.judge(entry)
    assert [len(entry["warnings"]) for entry in entries] == [0, 1]
