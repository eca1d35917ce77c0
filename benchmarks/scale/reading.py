"""What show, compare and merge cost on many results, beside an earlier checkout."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import adaptbench as ab
from adaptbench.record.io.document import Document
from benchmarks import output
from benchmarks.scale.cost import HEADINGS, HERE, Cost, cost_of
from benchmarks.scale.sweep import run_trivial

MOST_SHARE = 0.5
_MEASURED = 100
_COMMANDS = {
    "show": "show base.json",
    "compare": "compare base.json new.json --threshold-percent 1000",
    "merge": "merge 1.json 2.json -o merged.json",
}


def write_files(folder: Path, count: int, checkout: Path) -> None:
    """Two runs, and the second in two shards. Each is a short real run, repeated under other names."""
    for files in ({"base.json": None}, {"new.json": None, "1.json": 1, "2.json": 2}):
        run_trivial(_MEASURED, ["--repeat", "1"], folder, checkout)
        run = ab.load(folder / "results.json")
        for name, shard in files.items():
            document = Document(run.context["settings"]["spaces_per_indent"])
            for n in range(shard - 1, count, 2) if shard else range(count):
                entry = run[n % _MEASURED].record.copy()
                entry.update({"index": n, "name": f"trivial, n: {n}", "meta": {"algo": "trivial", "n": n}})
                document.add("specializations", entry)
            run.context["settings"]["shard"] = shard and f"{shard}/2"
            run.context["general"]["specialization_count"] = len(document)
            with open(folder / name, "wb") as file:
                file.writelines(document.encode(run.context, complete=True, host_secs=1.0))


def measure(args: argparse.Namespace) -> tuple[dict[str, Any], list[output.Target]]:
    checkouts = ({"before": args.before} if args.before else {}) | {"now": HERE}
    figures, targets = {}, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder, args.results, args.before or HERE)
        rows = [
            [f"{args.results:,} results, {(folder / 'base.json').stat().st_size / 1e6:.0f} MB", *HEADINGS]
        ]
        for command, line in _COMMANDS.items():
            tries: dict[str, list[Cost]] = {side: [] for side in checkouts}
            for side in [*checkouts] * args.times:  # in turn, so that both meet the same load
                (folder / "merged.json").unlink(missing_ok=True)
                tries[side].append(cost_of(line.split(), folder, checkouts[side]))
            least = {side: Cost(*map(min, zip(*costs, strict=True))) for side, costs in tries.items()}
            figures[command] = {side: cost._asdict() for side, cost in least.items()}
            rows += [[f"{command}, {side}", *cost.cells()] for side, cost in least.items()]
            for at, what in enumerate(HEADINGS):
                share = least["now"][at] / least["before"][at] if args.before else None
                targets.append(output.at_most(f"{command}: {what}", share, MOST_SHARE, "{:.0%}", "of before"))
    output.print_table(rows)
    return figures, targets
