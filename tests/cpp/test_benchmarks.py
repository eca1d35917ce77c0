"""bench_host.cu, built by the real nvcc and run by the real program."""

import ctypes
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import adaptbench as ab
from adaptbench.measuring.execute import execute
from adaptbench.settings import Settings
from adaptbench.suite.discovery import benchmarks_in
from tests.support.running import names

SOURCE = Path(__file__).with_name("bench_host.cu")
QUICK = ("--noise-tolerance-percent", 1000, "--batch-window-size", 2)
CAUSES = {
    "set-up": "The benchmark failed: std::invalid_argument: no input.",
    "number": "The benchmark failed: an exception of type int.",
    "name": "state.get: the benchmark has no axis or option 'hoe'. Did you mean how?",
    "range": "state.get: big is 128, which is no signed integer of 8 bits. Ask for another type.",
    "text": "state.get: how is 'text', which is no signed integer of 32 bits. Ask for another type.",
    "count": "add_reads takes a finite number that is not negative, not -4.",
    "no run": "The benchmark returned with nothing measured. Call state.run(fn), or state.skip(reason).",
    "swallowed": "The call failed: std::runtime_error: hidden.",
    "late": "The call failed: std::runtime_error: fifth call.",
    "get": "The call failed: a call of the State would be timed (get).",
    "status": "The call failed: cudaErrorMemoryAllocation (out of memory).",
    "reset": "The reset failed: plain text.",
    "check": "The check failed after the first launch.",
    "twice": "state.run was called twice. Make each callable a value of an axis.",
    "after": "The benchmark failed: std::logic_error: too late.",
}


def test_types_values_counts_and_the_baseline_reach_the_record(project, nvcc):
    project.run(SOURCE, "--tag", "sums", *QUICK)

    record = project.record()
    assert names(record) == [f"sum, T: {t}, n: {n}" for t in ("int16_t", "double") for n in (64, 1024)]
    first, *_, last = record["specializations"]
    assert first["meta"] == {"algo": "sum", "T": "int16_t", "n": 64}
    assert (first["items"], first["bytes_read"], first["bytes_written"], first["flops"]) == (64, 128, 3, 64)
    assert first["recorded"] == {"bytes": 2, "share": 0.1, "path": "plain"}
    assert (last["bytes_read"], last["flops_dtype"], last["device"]) == (8192, "float64", "cpu")
    assert (first["baseline"], first["checked"], first["tags"]) == ("sum, T: double, n: 64", True, ["sums"])
    assert record["context"]["general"]["backend"]["compiler"] == {"name": "nvcc", "version": nvcc.version}
    (build,) = record["context"]["environment"]["builds"]
    assert build["file"].endswith("bench_host.cu") and "-O3" in build["flags"]
    assert build["host_compiler"].startswith(("gcc", "clang"))


def test_each_specialization_gets_its_own_types_and_values(project):
    project.run(SOURCE, "--filter", "pairs|every", "--alpha", "0.5", "--size", "1KiB", "--seed", 9)

    assert {skip["name"]: skip["reason"] for skip in project.record()["skipped"]} == {
        "pairs, Item: short, Key: char": "char 1 2",
        "pairs, Item: long, Key: char": "char 1 8",
        "pairs, Item: short, Key: std::pair<int, int>": "std::pair<int, int> 8 2",
        "pairs, Item: long, Key: std::pair<int, int>": "std::pair<int, int> 8 8",
        f"every value, flag: True, mask: {2**64 - 1}, n: {2**33}, share: 0.1, word: µ": (
            f"µ 1 0.1 {2**33} {2**64 - 1} 0.5 1024 9"
        ),
    }


def test_cases_are_crossed_with_the_axes(project):
    project.run(SOURCE, "--filter", "shapes", "--axis", "m=1")

    reasons = [skip["reason"] for skip in project.record()["skipped"]]
    assert reasons == ["1rows7", "1rows8", "1tiles7", "1tiles8"]


def _outcomes(record):
    """By name: the error, or whether it was checked."""
    errors = {failure["name"]: failure["error"] for failure in record["failures"]}
    assert [failure["traceback"] for failure in record["failures"]] == [None] * len(errors)
    return errors | {result["name"]: result["checked"] for result in record["specializations"]}


def test_a_reference_judges_the_named_arrays(project):
    project.run(SOURCE, "--filter", "scan|extremes|returned", expect=1)

    found = _outcomes(project.record())
    causes = {
        "scan, how: wrong": "in 1 of 100 elements, first at [42]: 2102 where the reference has 2101",
        "scan, how: idle": "output differs from the reference",
        "scan, how: moves": "An input or an output has moved or changed its size during state.run.",
        "scan, how: negative": "rtol must be",
        "scan, how: null": "An output of 5 × int32 is not in memory that can be read.",
        "scan, how: throws": "The reference failed: no answer.",
        "extremes, T: __nv_bfloat16": "An input of 50 × bfloat16 must be in the GPU's memory",
        "returned, off: 1": "217039 where the reference has 217038",
    }
    for name, cause in causes.items():
        assert cause in str(found.pop(name)), name
    assert [name for name, checked in found.items() if checked is not True] == [
        "scan, how: no inputs",
        "scan, how: stored",
    ]
    weak = [r["name"] for r in project.record()["specializations"] if "weak_check" in str(r["warnings"])]
    assert (weak, len(found)) == (["scan, how: no inputs", "scan, how: stored"], 8)
    assert project.log() == [["untouched"]]  # the memory that an input had left


def test_a_call_in_place_has_its_input_restored_or_fails_with_the_cure(project):
    project.run(SOURCE, "--filter", "in_place", "--repeat", 1, *QUICK, expect=1)

    record = project.record()
    assert names(record, "failures") == ["in_place, how: bare", "in_place, how: misnamed"]
    assert all("adaptbench::inputs(...)" in failure["error"] for failure in record["failures"])
    named, checked, flag, reset, static = record["specializations"]
    assert [result["checked"] for result in (named, checked)] == [False, True]
    assert [result["method"]["restored"] for result in (named, checked, flag, reset)] == [True] * 3 + [False]
    assert (static["bytes_read"], static["recorded"]) == (400, {"on_leftovers": 0})
    entries = Counter(how for _, how in project.log())
    assert (entries["named"], entries["reset"], entries["bare"]) == (1, 1, 7)


@pytest.mark.parametrize("flags", [("--no-restore", "--repeat", 1, *QUICK), ("--launches", 4)])
def test_leftovers_may_be_timed_on_request_or_with_agreed_calls(project, flags):
    project.run(SOURCE, "--filter", "in_place, how: bare", *flags)

    assert project.log() == [["entered", "bare"]]


def test_a_search_never_races_types_even_if_they_declare_no_work(project, nvcc):
    project.run(SOURCE, "--filter", "extremes", "--axis", "T=uint8_t,__half", command="tune")

    searches = ab.Tuning.from_run(ab.load(project.folder / "results.json"))
    assert [search.shape for search in searches] == [{"T": "uint8_t"}, {"T": "__half"}]


def test_a_search_does_not_pick_a_call_that_is_timed_on_leftovers(project):
    project.run(SOURCE, "--filter", "in_place", "--axis", "how=bare,static", command="tune")

    assert names(project.record(), "failures") == ["in_place, how: bare"]


def test_a_failure_has_its_cause_and_unwinds_the_benchmark(project):
    project.run(SOURCE, "--filter", "fails", expect=1)

    record = project.record()
    assert {failure["meta"]["how"]: failure["error"] for failure in record["failures"]} == CAUSES
    assert {failure["traceback"] for failure in record["failures"]} == {None}
    assert (names(record), names(record, "skipped")) == (["fails, how: not"], ["fails, how: skip"])
    assert [" ".join(line) for line in project.log() if line[0] != "destroyed"] == []
    assert {" ".join(line[1:]) for line in project.log()} == {*CAUSES, "skip", "not"}


def test_settings_decide_the_calls_and_each_has_its_reset(project):
    project.run(SOURCE, "--filter", "calls")

    assert project.log() == [["calls", "9", "9"]]


def test_quick_host_code_is_looped_over_in_cpp(project, monkeypatch):
    from adaptbench.cpp.calling import _Call

    counts, real = [], _Call.repeat
    monkeypatch.setattr(_Call, "repeat", lambda self, count: counts.append(count) or real(self, count))
    (tiny,) = (b for b in benchmarks_in(SOURCE, SOURCE, Settings()) if b.name == "tiny")

    execute(tiny.function, name="tiny", device="cpu", settings=Settings(launches=10 << 10))

    assert sum(counts) > 10 << 10 and len(counts) < 1000


def test_an_interrupt_during_cpp_unwinds_it_and_ends_the_run(project):
    done = project.run(SOURCE, "--filter", "fails", "--axis", "how=interrupt,not", "--in-process", expect=130)

    assert project.log() == [["destroyed", "interrupt"]]
    assert "Exception ignored" not in done.stderr


def test_axis_picks_among_the_types_and_takes_any_value(project):
    project.run(SOURCE, "--tag", "sums", "--axis", "T=double", "--axis", "n=5", *QUICK)
    refused = project.run(SOURCE, "--tag", "sums", "--axis", "T=float", expect=2)

    assert [result["bytes_read"] for result in project.record()["specializations"]] == [40]
    assert "--axis T=float does not suit sum: it takes one of int16_t, double" in refused.stderr


def test_resume_and_profile_need_no_second_build(project):
    project.run(SOURCE, "--filter", "calls")
    profiled = project.run(SOURCE, "--filter", "calls", "--profile")
    project.leave_unfinished()
    resumed = project.run(SOURCE, "--filter", "calls", "--resume")

    assert "Launched calls" in profiled.stderr and "1 of 1 are finished" in resumed.stderr
    assert "Building" not in profiled.stderr + resumed.stderr
    assert len(project.record()["context"]["environment"]["builds"]) == 1


def test_listing_leaves_a_process_that_workers_can_be_forked_from(project):
    code = f"""
from pathlib import Path
from adaptbench.settings import Settings
from adaptbench.suite.discovery import benchmarks_in
from adaptbench.workers.forking import Forker, preload
forker, source = Forker(), Path({str(SOURCE)!r})
benchmarks_in(source, source, Settings())
preload([], for_gpu=True)
print(forker.obstacle(), "libcuda.so" in Path("/proc/self/maps").read_text())
"""
    assert subprocess.check_output([sys.executable, "-c", code], env=project.env, text=True) == "None False\n"


def test_an_error_of_the_librarys_own_runtime_is_named_though_destructors_throw(project, request):
    try:
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("it takes a runtime that finds no driver")
    except OSError:
        request.getfixturevalue("fake_gpu")
    (on_gpu,) = (b for b in benchmarks_in(SOURCE, SOURCE, Settings()) if b.name == "on_gpu")

    with pytest.raises(ab.MeasurementError, match="failed: cudaErrorInsufficientDriver"):
        execute(on_gpu.function, name="on_gpu", device="gpu", settings=Settings())
