"""A run held against the usual seven points of GPU benchmarking, from what was recorded."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from adaptbench.record.result import ResultView
from adaptbench.record.rows import lookup
from adaptbench.record.run import RunView
from adaptbench.reports.terminal.screen import Line, Screen

Status = Literal["pass", "fail", "unknown", "n/a"]
Finding = tuple[Status, str]  # with its evidence

_STYLES = {"pass": "green", "fail": "bold red", "unknown": "yellow", "n/a": "dim"}
_HOST_ONLY: Finding = ("n/a", "Not applicable: only host code was measured.")
_MARGIN = 9


def checklist(run: RunView) -> dict[str, Finding]:
    points = {
        "Warmed up": _warmed_up,
        "Clocks locked and unthrottled": _clocks,
        "Timed by events": _timer,
        "Median and IQR reported": _quartiles,
        "Output checked": _checked,
        "Environment reported": _environment,
        "Stated against a ceiling": _ceiling,
    }
    nothing: Finding = ("unknown", "Nothing was measured.")
    return {title: judge(run) if run or judge is _environment else nothing for title, judge in points.items()}


def checklist_lines(run: RunView, screen: Screen) -> Iterator[Line]:
    yield [("Checklist", "bold")]
    for title, (status, evidence) in checklist(run).items():
        yield [(status.ljust(_MARGIN), _STYLES[status]), (title, "")]
        yield from screen.paragraph(evidence, "dim", indent=_MARGIN)


def _each(
    results: Sequence[ResultView], holds: Callable[[ResultView], bool | None], good: str, bad: str
) -> Finding:
    """One result that fails is a fail. Otherwise, one that does not say leaves the point unknown."""
    answers = [holds(result) for result in results]
    if False in answers:
        count, first = answers.count(False), results[answers.index(False)].name
        return "fail", f"{count:,} of {len(results):,} results ({'first ' * (count > 1)}{first}): {bad}"
    if None in answers:
        return "unknown", f"Not recorded for {answers.count(None):,} of {len(results):,} results."
    return "pass", good


def _on_gpu(run: RunView) -> list[ResultView]:
    return [result for result in run if result.device == "gpu"]


def _warmed_up(run: RunView) -> Finding:
    calls = {result.name: result.record["calls"]["warmup_calls"] for result in run}
    good = (
        f"Untimed launches came before every measurement: at least {min(n or 0 for n in calls.values()):,}."
    )
    bad = "no untimed launch came first."
    return _each(run, lambda r: None if calls[r.name] is None else calls[r.name] > 0, good, bad)


def _clocks(run: RunView) -> Finding:
    results = _on_gpu(run)
    if not results:
        return _HOST_ONLY

    def unthrottled(result: ResultView) -> bool | None:
        batches = lookup(result.record, "telemetry", "throttled_batches")
        if batches or any(warning.code == "throttled" for warning in result.warnings):
            return False
        watched = any(lookup(result.record, "telemetry", key) for key in ("sm_clock_mhz", "monitored"))
        return True if watched else None

    status, evidence = _each(
        results, unthrottled, "No timed batch was throttled.", "the clock was throttled."
    )
    clocks = [clock for result in results if (clock := lookup(result.record, "telemetry", "sm_clock_mhz"))]
    if clocks:
        low, high = min(clock["min"] for clock in clocks), max(clock["max"] for clock in clocks)
        evidence += f" The SM clock was {low:.0f} to {high:.0f} MHz."
    if run.source != "adaptbench":
        return "fail" if status == "fail" else "unknown", "The file does not record a clock lock."
    lock = run.context["clock_lock"]
    if lock is None:
        return "fail", f"Not locked by --lock-clocks. {evidence}"
    held = {True: "held", False: "did not hold", None: "could not be watched"}[lock["held"]]
    if lock["held"] is not True and status != "fail":
        status = "unknown" if lock["held"] is None else "fail"
    return status, f"The lock at {lock['sm_clock_mhz']:.0f} MHz {held}. {evidence}"


def _timer(run: RunView) -> Finding:
    results = _on_gpu(run)
    if not results:
        return _HOST_ONLY
    names = {"events": "CUDA events", "graph": "events around graph replays", "cupti": "CUPTI's timestamps"}
    timers = {result.name: lookup(result.record, "method", "timer") for result in results}
    used = " and ".join(text for key, text in names.items() if key in timers.values())
    good = f"On the GPU itself, by {used}."
    return _each(
        results, lambda r: timers[r.name] and timers[r.name] in names, good, "timed by the host's clock."
    )


def _quartiles(run: RunView) -> Finding:
    def reported(result: ResultView) -> bool:
        return all(result.record["time_secs"].get(key) is not None for key in ("median", "q1", "q3"))

    return _each(run, reported, "Every result has its median, q1 and q3.", "no median or no quartiles.")


def _checked(run: RunView) -> Finding:
    good = "Every result's check passed."
    return _each(
        run,
        lambda result: result.record["checked"],
        good,
        "no check that a wrong kernel would have failed. Pass reference= or check= to state.run.",
    )


def _environment(run: RunView) -> Finding:
    general, environment = run.context["general"], run.context["environment"]
    backend = general["backend"]
    gpu = {
        "GPU": general["gpu"]["name"],
        "driver": backend["driver_version"],
        "CUDA": backend["runtime_version"],
    }
    system = {"OS": environment["os"]}
    facts = gpu | system if _on_gpu(run) else system | {"CPU": environment["cpu"]}
    versions = {"Python": environment["python"], **environment["packages"]}
    known = ", ".join(f"{name} {value}" for name, value in (facts | versions).items() if value)
    if missing := [name for name, value in facts.items() if not value]:
        return "fail", f"Not recorded: {', '.join(missing)}." + (f" Recorded: {known}." if known else "")
    return "pass", f"{known}."


def _ceiling(run: RunView) -> Finding:
    results = _on_gpu(run)
    if not results:
        return _HOST_ONLY
    if run.source != "adaptbench":
        return "unknown", "The file does not record ceilings."
    bare = [r for r in results if not r.record["ceiling"]]
    undeclared = any(r.bytes_per_second is None and r.flops_per_second is None for r in bare)
    bad = "no bytes or FLOPs declared. Use state.add_reads, add_writes or add_flops."
    good = "Every GPU result has its share of the limit that binds."
    return _each(
        results, lambda r: bool(r.record["ceiling"]), good, bad if undeclared else "no ceiling is known."
    )
