"""What --resume must measure again, though the earlier run has an entry for it."""

from collections.abc import Iterator

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.analysis.searches import searches_in
from adaptbench.analysis.standings import Standing
from adaptbench.experiment.history import is_unfinished
from adaptbench.experiment.search import OUT_OF_TIME
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys


def unsettled(run: RunView) -> Iterator[str]:
    """What lacks rounds. Of a search that was cut short, also what it skipped, and what may be the best."""
    yield from (result.name for result in run if is_unfinished(result.record))
    if not any(shape_keys(result.record["tags"]) for result in run):
        return
    for search in searches_in(run):
        rows = search.rows()
        skipped = [row["name"] for row in rows if row["reason"] == OUT_OF_TIME]
        yield from skipped
        if skipped or not search.decided:
            standings = {
                row["name"]: Standing.of(run[row["name"]].record) for row in rows if row["name"] in run
            }
            for name, standing in standings.items():
                if standing.against(standings[rows[0]["name"]], DEFAULT_THRESHOLD_PERCENT) != "slower":
                    yield name
