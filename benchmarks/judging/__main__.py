"""Whether the judge is right about wrong and honest candidates, and how soon."""

import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import output
from benchmarks.judging import corpus, speed
from benchmarks.output import Target

ON_HOST = ("corpus", "warm", "memory")
SECTIONS = (*ON_HOST, "cold", "order", "large")
Found = tuple[Any, list[Target]]


def _corpus(args: Any, folder: Path) -> Found:
    candidates = corpus.for_device(args.device)
    problems = dict.fromkeys(candidate.problem for candidate in candidates)
    rows = [row for problem in problems for row in corpus.judge(problem, candidates, args.device)]
    for row in (row for row in rows if not row["is_right"]):
        print(f"{row['problem']}, {row['name']}: {row['status']}. {row['reason']}")
    targets = []
    for status, kind in (("ok", "honest"), ("wrong", "wrong"), ("failed", "broken")):
        right = sum(row["is_right"] for row in rows if row["wanted"] == status)
        total = sum(candidate.status == status for candidate in candidates)
        targets.append(output.at_least(f"{kind} candidates judged rightly", right, total, 1))
    return rows, targets


def _warm(args: Any, folder: Path) -> Found:
    row = speed.warm(folder, args.device)
    return row, [output.at_most("one more compiled candidate", row["secs"], 1.5, "{:.2f} s")]


def _memory(args: Any, folder: Path) -> Found:
    rows = list(speed.memory(folder, args.device, args.candidates))
    span = f"from {rows[0]['candidates']:,} to {rows[-1]['candidates']:,} candidates"
    grown = {
        where: (rows[-1][f"{where}_bytes"] - rows[0][f"{where}_bytes"]) / 2**20
        for where in ("host", "device")
    }
    return rows, [
        output.at_most(f"{where} memory gained, {span}", mib, 32, "{:.0f} MiB")
        for where, mib in grown.items()
        if where == "host" or args.device == "gpu"
    ]


def _cold(args: Any, folder: Path) -> Found:
    row = speed.cold(folder, 50, args.fresh)
    why = f"({row['secs']:.0f} s against {row['fresh_secs']:.0f} s)"
    return row, [
        output.at_most(
            "50 cold candidates, over fresh processes", row["secs"] / row["fresh_secs"], 0.2, "{:.2f}", why
        ),
        output.at_least("of those, judged right", row["right"], 50, 1),
    ]


def _order(args: Any, folder: Path) -> Found:
    rows = list(speed.order(folder, args.trials))
    name = f"neighbours {median(row['ratio'] for row in rows) - 1:.1%} apart, in the right order"
    return rows, [output.at_least(name, sum(row["ratio"] > 1 for row in rows), len(rows), 0.95)]


def _large(args: Any, folder: Path) -> Found:
    row = speed.large(folder)
    return row, [output.at_least(f"6 GiB of input, in {row['secs']:.0f} s", int(row["status"] == "ok"), 1, 1)]


def main() -> int:
    parser = output.parser("judging", __doc__)
    add = parser.add_argument
    add("--device", choices=("gpu", "cpu"), default="gpu", help=f"cpu has {', '.join(ON_HOST)}")
    add("--only", type=output.some_of(SECTIONS), help="the sections")
    add("--candidates", type=output.positive, default=1000, help="in one Judge, for its memory")
    add("--fresh", type=output.positive, default=5, help="fresh processes that are timed, to stand for 50")
    add("--trials", type=output.positive, default=10, help="of the ladder of close candidates")
    args = parser.parse_args()

    def run(name: str) -> Found:
        with tempfile.TemporaryDirectory() as folder:
            found: Found = globals()[f"_{name}"](args, Path(folder))
        return found

    names = args.only or (SECTIONS if args.device == "gpu" else ON_HOST)
    return output.run_sections(names, run, args.out / "judging.json")


if __name__ == "__main__":
    sys.exit(main())
