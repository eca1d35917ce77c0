"""A run that `tune` saved, as a ranking for each shape."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from adaptbench.analysis.picks import by_benchmark, objection, overall
from adaptbench.analysis.searches import SearchView, faster_in_a_loop, placed
from adaptbench.record.run import RunView

_SHOWN = ("name", "status", "ratio", "rounds", "reason")


def ranking(search: SearchView, run: RunView) -> dict[str, Any]:
    """Its measured configurations, the best first, and how many there are of each status."""
    rows = search.rows()
    ranked = []
    for row in rows:
        if row["seconds"] is not None:
            axes = run[row["name"]].meta.items()
            label = ", ".join(f"{key}: {value}" for key, value in axes if key not in ("algo", *search.shape))
            ranked.append({key: row[key] for key in _SHOWN} | {"label": label})
    counts = Counter(row["status"] for row in rows)
    rival = faster_in_a_loop(placed(search)) if rows[0]["status"] == "best" else None
    return {
        "name": search.name,
        "objection": objection(search) or None,
        "faster_in_a_loop": rival and rival[2]["name"],
        "counts": dict(counts),
        "ranked": ranked,
    }


def best_overall(searches: Sequence[SearchView]) -> set[str]:
    """The results, on every shape, of each benchmark's one configuration for all its shapes."""
    return {
        entry["name"]
        for shapes in by_benchmark(searches).values()
        if (one := overall(shapes)) and len(one.losses) > 1
        for search in shapes
        if len(placed(search)) > 1
        for _, config, entry in placed(search)
        if config == one.config
    }


def best_of_each(searches: Sequence[SearchView]) -> dict[str, dict[str, Any]]:
    """The name of each shape's pick, with that shape."""
    firsts = ((search.rows()[0], search.shape) for search in searches)
    return {row["name"]: shape for row, shape in firsts if row["status"] == "best"}
