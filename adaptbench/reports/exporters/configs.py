"""A search's picks by shape, as plain JSON for a program that does not have adaptbench."""

from typing import Any

from adaptbench.analysis.picks import by_benchmark, failures, objection, overall
from adaptbench.analysis.searches import SearchView, faster_in_a_loop, is_search, placed, searches_in
from adaptbench.errors import UsageError
from adaptbench.notes import note
from adaptbench.record.io.encode import dumps
from adaptbench.record.run import RunView
from adaptbench.text import plain


def export(run: RunView) -> bytes:
    if not is_search(run):
        raise UsageError(
            "This run has no search, so it has no picks. Make one with adaptbench tune, or with "
            "ab.tune(json_out=)."
        )
    searches = searches_in(run)
    objections = [f"{search.name}: {why}" for search in searches if (why := objection(search))]
    if len(objections) == len(searches):
        raise UsageError(" ".join(["There is no pick to export.", *map(plain, objections[:1])]))
    for words in objections:
        note(f"Left out {plain(words)}")
    benchmarks = {name: _benchmark(shapes, run) for name, shapes in by_benchmark(searches).items()}
    return dumps({"format_version": 1, "benchmarks": benchmarks}, indent=2) + b"\n"


def _benchmark(searches: list[SearchView], run: RunView) -> dict[str, Any]:
    one = overall(searches)
    return {
        "picks": [_pick(search, searches, run) for search in searches if not objection(search)],
        "overall": one
        and {
            "config": one.config,
            "checked": one.checked,
            "worst_loss_percent": one.losses[one.worst],
            "worst_shape": one.worst.shape,
            "unconfirmed_on": [search.shape for search in one.unconfirmed],
        },
        "left_out": [{"shape": s.shape, "reason": why} for s in searches if (why := objection(s))],
    }


def _pick(search: SearchView, searches: list[SearchView], run: RunView) -> dict[str, Any]:
    ranked = placed(search)
    _, config, entry = ranked[0]
    rival = faster_in_a_loop(ranked)
    return {
        "shape": search.shape,
        "config": config,
        "device": entry["gpu"]["name"] if entry["gpu"] else run.context["environment"]["cpu"],
        "time_secs": entry["time_secs"]["median"],
        "checked": entry["checked"],
        "skipped": sum(status == "skipped" for status, _, _ in ranked),
        "failed_on": [other.shape for other in failures(config, searches)],
        "faster_in_a_loop": rival and rival[1],
    }
