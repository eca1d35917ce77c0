import pytest

import adaptbench as ab
from adaptbench.reports.terminal.checklist import checklist
from tests.support.records import DATA, run, specialization

CEILING = {"bound": "memory", "percent": 50, "memory": None, "compute": None}
LOCK = {"requested": "base", "sm_clock_mhz": 1980, "held": True}


def statuses(record):
    return [status for status, _ in checklist(record).values()]


def model(context=None, **changes):
    rows = specialization("good", ceiling=CEILING), specialization("other", **{"ceiling": CEILING} | changes)
    return run(*rows, context={"clock_lock": LOCK} | (context or {}))


def test_a_model_run_passes_all_seven():
    assert statuses(model()) == ["pass"] * 7


@pytest.mark.parametrize(
    ("changes", "point", "status", "evidence"),
    [
        ({"calls": {"warmup_calls": 0}}, 0, "fail", "1 of 2 results (other)"),
        ({"context": {"clock_lock": None}}, 1, "fail", "Not locked"),
        ({"context": {"clock_lock": LOCK | {"held": False}}}, 1, "fail", "did not hold"),
        ({"context": {"clock_lock": LOCK | {"held": None}}}, 1, "unknown", "could not be watched"),
        ({"telemetry": {"throttled_batches": 2}}, 1, "fail", "throttled"),
        ({"telemetry": {"monitored": False, "sm_clock_mhz": None}}, 1, "unknown", "Not recorded"),
        ({"method": {"timer": "host"}}, 2, "fail", "host's clock"),
        ({"time_secs": {"q1": None}}, 3, "fail", "quartiles"),
        ({"checked": False}, 4, "fail", "check="),
        ({"context": {"general": {"backend": {"driver_version": None}}}}, 5, "fail", "Not recorded: driver"),
        ({"ceiling": None}, 6, "fail", "add_reads"),
        ({"ceiling": None, "flops": 1e6}, 6, "fail", "no ceiling is known"),
    ],
)
def test_one_lapse_marks_its_point_alone(changes, point, status, evidence):
    findings = list(checklist(model(**changes)).values())
    assert [found for found, _ in findings] == ["pass"] * point + [status] + ["pass"] * (6 - point)
    assert evidence in findings[point][1]


def test_the_gpus_points_do_not_apply_to_host_code():
    assert statuses(run(specialization(device="cpu"))) == [
        "pass",
        "n/a",
        "n/a",
        "pass",
        "pass",
        "pass",
        "n/a",
    ]


def test_nothing_passes_on_no_evidence():
    assert statuses(run()).count("unknown") == 6
    foreign = statuses(ab.load(DATA / "nvbench_h100_a.json"))
    assert foreign == ["unknown", "unknown", "pass", "pass", "unknown", "fail", "unknown"]
