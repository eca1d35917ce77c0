"""What --resume must race again, though the earlier search has an entry for it."""

from collections.abc import Iterator

from adaptbench.analysis.standings import THRESHOLD_PERCENT, Standing
from adaptbench.api.tuning import Tuning
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys
from adaptbench.runner.tuning.race import OUT_OF_TIME


def unsettled(run: RunView) -> Iterator[str]:
    """For each shape that was cut short: what the budget skipped, and all that may still be the best."""
    if not any(shape_keys(result.record["tags"]) for result in run):
        return
    for search in Tuning.from_run(run):
        rows = search.rows()
        skipped = [row["name"] for row in rows if row["reason"] == OUT_OF_TIME]
        yield from skipped
        if skipped or not search.decided:
            standings = {
                row["name"]: Standing.of(run[row["name"]].record) for row in rows if row["name"] in run
            }
            for name, standing in standings.items():
                if standing.against(standings[search.result.name], THRESHOLD_PERCENT) != "slower":
                    yield name
