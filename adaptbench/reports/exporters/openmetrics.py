"""OpenMetrics gauges, which pass as Prometheus text too."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from adaptbench.record.naming import unique
from adaptbench.record.result import ResultView
from adaptbench.record.rows import OPTIONAL_FIGURES, axis_text, lookup, recorded_names
from adaptbench.record.run import RunView
from adaptbench.reports.exporters.labels import recorded_numbers
from adaptbench.text import plain


def _ratio(key: str) -> Callable[[ResultView], float | None]:
    return lambda result: (percent := OPTIONAL_FIGURES[key](result)) and percent / 100


_GAUGES: dict[str, tuple[str, Callable[[ResultView], float | None]]] = {
    "time_seconds": ("Time of one call; the statistic label says which.", lambda r: r.seconds),
    "time_ci95_low_seconds": ("Lower end of the 95% interval.", lambda r: r.ci95[0] if r.ci95 else None),
    "time_ci95_high_seconds": ("Upper end of the 95% interval.", lambda r: r.ci95[1] if r.ci95 else None),
    "bytes_per_second": ("Bytes read and written a second.", lambda r: r.bytes_per_second),
    "items_per_second": ("Items a second.", lambda r: r.items_per_second),
    "flops_per_second": ("Floating-point operations a second.", lambda r: r.flops_per_second),
    "noise_ratio": ("Standard deviation over mean.", lambda r: r.noise_percent and r.noise_percent / 100),
    "energy_joules": ("Energy of one call.", lambda r: lookup(r.record, "energy", "joules_per_call")),
    "host_time_seconds": ("The host's time to launch one call.", lambda r: r.host_seconds),
    "loop_time_seconds": ("One call's share of a plain loop.", lambda r: r.loop_seconds),
    "writeback_time_seconds": ("The cost of the writes left in the L2.", lambda r: r.writeback_seconds),
    "first_call_time_seconds": ("The first call, compilation included.", lambda r: r.first_call_seconds),
    "peak_memory_bytes": ("The most that a call holds above what was held.", lambda r: r.peak_memory_bytes),
    "dram_read_bytes": ("Bytes that one call read from DRAM.", OPTIONAL_FIGURES["dram_read_bytes"]),
    "dram_write_bytes": ("Bytes that one call wrote to DRAM.", OPTIONAL_FIGURES["dram_write_bytes"]),
    "l2_hit_ratio": ("The L2's hit rate.", _ratio("l2_hit_percent")),
    "achieved_occupancy_ratio": ("Active warps over the most.", _ratio("achieved_occupancy_percent")),
    "sm_throughput_ratio": ("The busiest SM unit's load.", _ratio("sm_throughput_percent")),
    "memory_throughput_ratio": ("The busiest memory unit's load.", _ratio("memory_throughput_percent")),
    "reference_error": ("The largest difference from the reference.", OPTIONAL_FIGURES["reference_error"]),
    "relative_error_ratio": ("The errors' size over the values'.", OPTIONAL_FIGURES["relative_error"]),
    "warnings": ("Warnings on the result.", lambda r: len(r.warnings)),
}
# Ours, then those that mean something to Prometheus.
_RESERVED = {"name", "algo", "device", "gpu", "statistic", "job", "instance", "le", "quantile"}


def export(run: RunView) -> bytes:
    axes = _snake_cased({axis for result in run for axis in result.record["meta"]} - {"algo"}, _axis_label)
    # Spelling out control characters could make two names one, and with them two series.
    names = unique(_text(result.name) for result in run)
    labels = [_labels(result, name, axes) for result, name in zip(run, names, strict=True)]
    lines: list[str] = []
    for metric, (help, read) in _GAUGES.items():
        lines += _gauge(metric, help, zip(labels, map(read, run), strict=True))
    own = [recorded_numbers(result) for result in run]
    for key, metric in _snake_cased(recorded_names(run), lambda words: words or "figure").items():
        samples = zip(labels, (figures.get(key) for figures in own), strict=True)
        lines += _gauge(f"recorded_{metric}", "The benchmark's own figure.", samples)
    lines += _gauge("failures", "Specializations that failed.", [("", len(run.failures))])
    lines += _gauge("complete", "1 if the run ended by itself.", [("", int(run.complete))])
    return "\n".join([*lines, "# EOF\n"]).encode()


def _gauge(metric: str, help: str, samples: Iterable[tuple[str, float | None]]) -> Iterator[str]:
    lines = [f"adaptbench_{metric}{labels} {value!r}" for labels, value in samples if value is not None]
    if lines:
        yield from (f"# HELP adaptbench_{metric} {help}", f"# TYPE adaptbench_{metric} gauge", *lines)


def _snake_cased(names: Iterable[str], finish: Callable[[str], str]) -> dict[str, str]:
    def snake_case(name: str) -> str:
        return finish(
            "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()))
        )

    # A name that needs no change keeps it where another, such as N beside n, comes to the same.
    ordered = sorted(names, key=lambda name: (snake_case(name) != name, name))
    return dict(zip(ordered, unique(map(snake_case, ordered), "{}_{}"), strict=True))


def _axis_label(words: str) -> str:
    return f"axis_{words}" if words in _RESERVED or words[:1].isdigit() else words or "axis"


def _labels(result: ResultView, name: str, axes: Mapping[str, str]) -> str:
    meta = result.record["meta"]
    values: dict[str, Any] = {
        "algo": meta["algo"],
        "device": result.device,
        "gpu": lookup(result.record, "gpu", "name"),
        "statistic": result.statistic,
    } | {axes[axis]: meta[axis] for axis in sorted(meta) if axis != "algo"}
    pairs = [f'{label}="{_text(axis_text(value))}"' for label, value in values.items() if value is not None]
    return "{" + ",".join([f'name="{name}"', *pairs]) + "}"


def _text(value: str) -> str:
    return r"\n".join(plain(line).replace("\\", r"\\").replace('"', r"\"") for line in value.split("\n"))
