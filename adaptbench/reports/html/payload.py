"""Everything that the page shows, as JSON values."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from adaptbench.analysis.searches import is_search, searches_in
from adaptbench.analysis.speedups import speedup_ci95, withheld
from adaptbench.record.causes import gist, place, users_traceback, without_numbers
from adaptbench.record.costs import COSTS, average_words
from adaptbench.record.entry import counted_bytes, declared_bytes
from adaptbench.record.kernels import short_names
from adaptbench.record.naming import unique
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys
from adaptbench.reports import costs
from adaptbench.reports.captures import operands, verdict
from adaptbench.reports.html import lists
from adaptbench.reports.html.candidates import candidates
from adaptbench.reports.html.changes import comparison, history
from adaptbench.reports.html.environment import environment, gpu_label, identity, method, settings
from adaptbench.reports.html.histogram import histogram
from adaptbench.reports.html.roofline import left_out, rooflines
from adaptbench.reports.html.searches import best_of_each, best_overall, ranking
from adaptbench.reports.html.sweeps import sweeps
from adaptbench.reports.html.timeline import timeline
from adaptbench.reports.html.values import as_text, compact
from adaptbench.reports.ordering import ranked_last
from adaptbench.reports.terminal import describe
from adaptbench.reports.tuning import across_shapes

# Older runs past this many results appear in the history alone. The last two are always whole.
MOST_RESULTS = 4000
# All the timelines share this many points, so that a large sweep thins each one more.
_TIMELINE_POINTS = 160_000

_SHOWN_KEYS = (
    *("name", "device", "baseline", "time_secs", "noise_percent", "warnings", "checked"),
    *("bytes_per_second", "items_per_second", "flops_per_second", "flops_dtype", "ceiling", "energy"),
    *("elapsed_secs", "gpu_temp_celsius", "calls", "method", "correction", "telemetry", "repeats"),
    *("counters", "reference_error", "relative_error", "output_dtype", "host_name"),
    *COSTS,
)
# What the judge records as a benchmark would, under the name that a reader knows it by.
_OUR_FIGURES = {"own_kernels_percent": "Own kernels (%)"}


def payload(labelled: Sequence[tuple[str, RunView]], threshold_percent: float) -> dict[str, Any]:
    dates = [_date(run) for _, run in labelled]
    by_date = len(labelled) > 2 and None not in dates
    if by_date:
        labelled = [labelled[i] for i in sorted(range(len(dates)), key=lambda i: dates[i] or 0.0)]
    runs = [run for _, run in labelled]

    whole = min(2, len(runs))
    while whole < len(runs) and sum(map(len, runs[-whole - 1 :])) <= MOST_RESULTS:
        whole += 1
    points = min(1000, max(40, _TIMELINE_POINTS // max(1, sum(map(len, runs[-whole:])))))

    described = [identity(label, run) for label, run in labelled]
    for key in ("label", "tick"):  # The address names a run by its label, and several may be of one commit.
        for description, text in zip(described, unique(one[key] for one in described), strict=True):
            description[key] = text
    for description, run in zip(described[-whole:], runs[-whole:], strict=True):
        description |= _contents(run, points)
    data: dict[str, Any] = compact(
        {
            "runs": described,
            "comparison": comparison(runs[-2], runs[-1], threshold_percent) if len(runs) > 1 else None,
            "history": history(runs, threshold_percent) | {"by_date": by_date} if len(runs) > 2 else None,
        }
    )
    return data


def _date(run: RunView) -> float | None:
    try:
        date = datetime.fromisoformat(run.context["general"]["date"])
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (TypeError, ValueError):
        return None


def _contents(run: RunView, points: int) -> dict[str, Any]:
    searches = searches_in(run) if is_search(run) else []
    rankings = [ranking(search, run) for search in searches]
    standings = {row["name"]: row["status"] for one in rankings for row in one["ranked"]}
    last, reasons, overall = ranked_last(run), withheld(run), best_overall(searches)
    judged = candidates(run)
    wrong = [row["name"] for row in judged["rows"] if row["status"] == "wrong"] if judged else []
    return {
        "results": [
            _result(result, run, points)
            | {
                "standing": standings.get(result.name),
                "is_best_overall": result.name in overall or None,
                "candidate": judged and result.meta["candidate"],
                "ranked_last": result.name in last or None,
                "speedup_withheld": reasons.get(result.name),
            }
            for result in run
        ],
        "searches": rankings,
        "across_shapes": list(across_shapes(searches)),
        "judged": judged,
        "failures": [
            {
                "name": entry["name"],
                "error": entry["error"],
                "gist": gist(entry["error"]),
                "cause": place(entry["error"], entry["traceback"]) + without_numbers(entry["error"]),
                "traceback": entry["traceback"] and users_traceback(entry["error"], entry["traceback"]),
                "is_wrong": entry["meta"].get("candidate") in wrong or None,
                "candidate": judged and entry["meta"]["candidate"],
            }
            for entry in run.failures
        ],
        "skipped": [{key: entry[key] for key in ("name", "reason")} for entry in run.skipped],
        "conditions": lists.sentences(describe.conditions(run)),
        "sweeps": sweeps(run, best_of_each(searches) if searches else None),
        "rooflines": rooflines(run),
        "off_roofline": left_out(run),
        "environment": environment(run),
        "settings": settings(run),
    }


def _result(result: ResultView, run: RunView, points: int) -> dict[str, Any]:
    entry = result.record
    recorded = entry.get("recorded") or {}
    return {key: entry.get(key) for key in _SHOWN_KEYS} | {
        "benchmark": entry["meta"]["algo"],
        "tags": [tag for tag in entry["tags"] if not shape_keys([tag])],
        "seconds": result.seconds,
        "time_secs": entry["time_secs"] | {"ci95": result.ci95},
        "is_mean": result.statistic == "mean" or None,
        "averaged": average_words(result) or None,
        "gpu_label": gpu_label(result, run),
        "method_words": method(result),
        "plus_minus": describe.interval(result) or None,
        "table_noise_percent": result.noise_percent if describe.noise(result) else None,
        "counted": (declared_bytes(entry) is None and counted_bytes(entry) is not None) or None,
        "speedup": run.speedup(result),
        "speedup_ci95": speedup_ci95(run, result),
        "speedup_plus_minus": describe.speedup_interval(run, result) or None,
        "pooled": describe.rounds(result) or None,
        "loop_speedup": costs.loop_speedup(run, result),
        "telling_costs": costs.telling(run, [result]) or None,
        "remarks": dict(costs.against_baseline(run, result)),
        "own_settings": [[name, as_text(value)] for name, value in entry["settings"].items()],
        "recorded": [(_OUR_FIGURES.get(name, name), value) for name, value in recorded.items()] or None,
        "kernels": _kernels(result) or None,
        "capture": _capture(result),
        "histogram": histogram(entry),
        "timeline": timeline(entry, points),
    }


def _kernels(result: ResultView) -> list[dict[str, Any]]:
    kernels = sorted(result.record["kernels"] or (), key=lambda kernel: -kernel["time_secs"])
    names = short_names([kernel["name"] for kernel in kernels])
    total = sum(kernel["time_secs"] for kernel in kernels)
    return [
        {**kernel, "short": name, "percent": 100 * kernel["time_secs"] / total if total else None}
        for kernel, name in zip(kernels, names, strict=True)
    ]


def _capture(result: ResultView) -> dict[str, Any] | None:
    if not (found := result.record.get("capture")):
        return None
    return {
        "verdict": verdict(found, result.device),
        "is_held_up": found["bound"] == "host" and result.device == "gpu",
        "operations": [{**row, "operands": operands(row)} for row in found["operations"]],
        "modules": found["modules"],
        "kernel_secs": found["kernel_secs"],
    }
