"""How often a verdict is right: between plain runs, by `adaptbench diff`, and by `ab.compare`."""

import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from benchmarks import output
from benchmarks.decisions import commands, summary
from benchmarks.fresh import Job, Row, failure, run_jobs

# The slowdown in percent, the shortest call that gets it, whether only single kernels do, and diff's flags.
SLOWED = {"diff-2": (2, 5e-6, False, []), "diff-1": (1, 10e-6, True, ["--threshold-percent", "0.5"])}
STEADY = "case: (spin 25|fma 100|copy 100)$"
SECTIONS = ["runs", "runs-1", "steady", "diff-0", *SLOWED, "ranking"]


def _job(function: str, **arguments: int) -> Iterable[Row]:
    for rows in run_jobs([Job(f"benchmarks.decisions.in_process:{function}", arguments)], 120):
        yield from rows


def main() -> int:
    parser = output.parser("decisions", __doc__)
    add = parser.add_argument
    add("--only", type=output.some_of(SECTIONS), default=",".join(SECTIONS), help="the sections")
    add("--runs", type=output.positive, default=10, help="plain runs, of which every pair is compared")
    add(
        "--against", type=output.checkout, metavar="DIR", help="another checkout, for a plain run's wall time"
    )
    add("--short-runs", type=output.positive, default=3, help="at 1%%, and of three steady kernels")
    add("--diffs", type=output.positive, default=1, help="in each of the diff sections")
    add("--trials", type=output.positive, default=2, help="of ab.compare on each case")
    add("--replay", type=Path, metavar="TAR_GZ", help="judge the saved runs again, with no GPU")
    args = parser.parse_args()

    archive, start = args.replay or args.out / "decisions.tar.gz", time.monotonic()
    sections: dict[str, list[Row]] = {}
    errors: list[str] = []
    args.out.mkdir(parents=True, exist_ok=True)

    def keep(name: str, rows: Iterable[Row]) -> None:
        found: list[Row] = []
        try:
            found.extend(rows)
        except Exception as error:
            found.append(failure(error))
        sections.setdefault(name, []).extend(row for row in found if "error" not in row)
        errors.extend(f"{name} {row.get('case', '')}: {row['error']}" for row in found if "error" in row)
        figures = {"sections": sections, "errors": errors}
        output.save(args.out / "decisions.json", figures, summary.targets(sections))
        print(f"{time.monotonic() - start:4.0f} s  {name}", file=sys.stderr, flush=True)

    if args.replay and (saved := args.replay.with_name("decisions.json")).exists():
        sections |= json.loads(saved.read_text())["sections"] | {"pairs": []}
    live = [] if args.replay else args.only
    if "runs" in live:
        keep("runs", commands.plain_runs(args.runs, archive, against=args.against))
    if "runs" in live or args.replay:
        keep("pairs", commands.all_pairs(archive))
    if "runs-1" in live:
        flags = ["--noise-tolerance-percent", "1"]
        keep("runs-1", commands.plain_runs(args.short_runs, args.out / "decisions-1.tar.gz", *flags))
    if "steady" in live:
        runs = commands.plain_runs(
            args.short_runs, args.out / "steady.tar.gz", "--filter", STEADY, against=args.against
        )
        keep("steady", runs)
    if SLOWED.keys() & live:
        keep("calibration", _job("calibrate"))
    for _ in range(args.diffs):
        if "diff-0" in live:
            keep("diff-0", commands.diff({}))
        for name, (percent, least_secs, single, flags) in SLOWED.items():
            if name in live and (
                work := summary.slowdowns(sections["calibration"], percent, least_secs, single)
            ):
                keep(name, commands.diff(work, *flags))
    if "ranking" in live:
        keep("ranking", _job("rank", trials=args.trials))
    summary.print_verdicts(sections)
    return output.conclude(summary.targets(sections), errors)


if __name__ == "__main__":
    sys.exit(main())
