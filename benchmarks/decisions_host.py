"""How often a verdict on host code is right, by `adaptbench diff` and between plain runs. It needs no GPU."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations, product
from pathlib import Path
from statistics import median

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from benchmarks import output
from benchmarks.fresh import Row, failure, run_command
from benchmarks.output import Target

SUITE = Path(__file__).with_name("jobs") / "bench_host_cases.py"
# The extra work in percent that each must catch, and the share of comparisons that may have a false verdict.
SECTIONS = {"diff": (5, 0.01), "runs": (20, 0.05)}
# It ends with this process, however that ends.
SPINNER = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


@contextmanager
def busy(count: int) -> Iterator[None]:
    with ExitStack() as spinners:
        for _ in range(count):
            command = [sys.executable, "-c", SPINNER, str(os.getpid())]
            spinners.callback(spinners.enter_context(subprocess.Popen(command)).kill)
        yield


def _write_suite(folder: Path, percent: int) -> None:
    source = SUITE.read_text().replace("EXTRA_PERCENT = 0", f"EXTRA_PERCENT = {percent}")
    (folder / SUITE.name).write_text(source)


def diffs(count: int, folder: Path) -> Iterator[Row]:
    _write_suite(folder, 0)
    git = ["git", "-c", "user.name=adaptbench", "-c", "user.email=adaptbench@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The suite"]):
        subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
    for number, percent in product(range(count), (0, SECTIONS["diff"][0])):
        _write_suite(folder, percent)
        words = ["diff", "HEAD", SUITE.name, "--json-out", "diff.json"]
        wall_secs = run_command(*words, folder=folder, codes=(0, 1, 3), timeout_secs=600)
        for row in json.loads((folder / "diff.json").read_text())["comparisons"]:
            yield row | {"percent": percent, "wall_secs": wall_secs, "comparison": number}


def plain_runs(count: int, folder: Path) -> Iterator[Row]:
    """Every unchanged run against every later one, and against every slowed one."""
    more = SECTIONS["runs"][0]
    runs, wall_secs = {0: [], more: []}, []
    for _, percent in product(range(count), runs):
        _write_suite(folder, percent)
        wall_secs.append(run_command("run", SUITE.name, folder=folder))
        runs[percent].append(ab.load(folder / "results.json"))
    for percent, pairs in ((0, combinations(runs[0], 2)), (more, product(runs[0], runs[more]))):
        for number, (base, new) in enumerate(pairs):
            for pair in compare_runs(base, new).pairs:
                figures = {key: getattr(pair, key) for key in ("name", "ratio", "ci95", "verdict")}
                yield figures | {"percent": percent, "wall_secs": median(wall_secs), "comparison": number}


def targets(sections: dict[str, list[Row]]) -> Iterator[Target]:
    for name, (percent, most_false) in SECTIONS.items():
        same, slowed = ([row for row in sections.get(name, []) if row["percent"] == p] for p in (0, percent))
        false = len({row["comparison"] for row in same if row["verdict"] in ("faster", "slower")})
        count = len({row["comparison"] for row in same})
        met = false <= most_false * count if same else None
        yield Target(
            f"{name}: comparisons with a false verdict", f"{false} of {count}", f"≤ {most_false:.0%}", met
        )
        yield output.at_least(
            f"{name}: {percent}% more work caught",
            sum(row["verdict"] == "slower" for row in slowed),
            len(slowed),
            0.95,
        )


def print_verdicts(name: str, rows: list[Row]) -> None:
    table = [[name, "more work", "verdicts", "changes", "wall s"]]
    for percent, case in sorted({(row["percent"], row["name"]) for row in rows}):
        own = [row for row in rows if (row["percent"], row["name"]) == (percent, case)]
        counts = Counter(row["verdict"] for row in own).most_common()
        changes = [row["ratio"] - 1 for row in own]
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts)
        wall = f"{median(row['wall_secs'] for row in own):.1f}"
        table.append([case, f"{percent}%", tally, f"{min(changes):+.1%} to {max(changes):+.1%}", wall])
    output.print_table(table, left=4)


def main() -> int:
    parser = output.parser("decisions_host", __doc__)
    add = parser.add_argument
    add("--only", type=output.some_of(SECTIONS), default=",".join(SECTIONS), help="the sections")
    add("--diffs", type=output.positive, default=4, help="of unchanged code, and as many of slowed code")
    add(
        "--runs", type=output.positive, default=10, help="plain runs of each, of which every pair is compared"
    )
    add("--busy", type=int, default=2, metavar="N", help="processes that spin meanwhile")
    args = parser.parse_args()

    sections: dict[str, list[Row]] = {name: [] for name in args.only}
    errors = []
    for name, rows in sections.items():
        with tempfile.TemporaryDirectory() as folder, busy(args.busy):
            try:
                rows += (
                    diffs(args.diffs, Path(folder)) if name == "diff" else plain_runs(args.runs, Path(folder))
                )
            except Exception as error:
                errors.append(f"{name}: {failure(error)['error']}")
        print_verdicts(name, rows)
    reached = list(targets(sections))
    output.save(args.out / "decisions_host.json", {"sections": sections, "errors": errors}, reached)
    return output.conclude(reached, errors)


if __name__ == "__main__":
    sys.exit(main())
