"""How often a verdict is right: `compare` between fresh processes, and `ab.compare` within one."""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

import adaptbench as ab
from adaptbench.comparing.comparison import DEFAULT_THRESHOLD_PERCENT, compare_runs
from benchmarks import output
from benchmarks.fresh import ADAPTBENCH, Job, Row, environment, failure, run_jobs
from benchmarks.jobs.decisions import LONG_US
from benchmarks.output import Target

SUITE = Path(__file__).resolve().parent / "jobs" / "decisions.py"
EXTRA_PERCENT = {"same": 0, "slowed": 3}  # the second in every other round
ENOUGH_UNCHANGED = 200


def run_rounds(rounds: int, folder: Path) -> None:
    for number in range(rounds + 1):
        for role in EXTRA_PERCENT if number % 2 else ["same"]:
            words = ["run", str(SUITE), "--json-out", f"{number:03}-{role}.json", "--spaces-per-indent", "0"]
            done = subprocess.run(
                [*ADAPTBENCH, *words, "--extra-percent", str(EXTRA_PERCENT[role])],
                cwd=folder,
                env=environment(),
                capture_output=True,
                text=True,
                timeout=60,
            )
            if done.returncode:
                raise RuntimeError(f"Exit code {done.returncode}: {done.stderr[-1000:]}")


def judge(archive: Path) -> list[Row]:
    """Every verdict of each run against the unchanged run of the round before."""
    rows = []
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
        for role in ("same", "slowed"):
            for path in sorted(Path(folder).glob(f"*-{role}.json")):
                if not (number := int(path.name[:3])):
                    continue
                base, new = ab.load(path.with_name(f"{number - 1:03}-same.json")), ab.load(path)
                pairs = compare_runs(
                    base, new, threshold_percent=DEFAULT_THRESHOLD_PERCENT, force=False
                ).pairs
                rows += [
                    {
                        "role": role,
                        "name": f"{pair.base.meta['kind']} {pair.base.meta['us']} µs",
                        "base_secs": pair.base_secs,
                        "ratio": pair.ratio,
                        "ci95": pair.ci95,
                        "verdict": pair.verdict,
                    }
                    for pair in pairs
                    if role == "same" or pair.base.meta["us"] >= LONG_US
                ]
    return rows


def targets(verdicts: list[Row], rankings: list[Row]) -> list[Target]:
    same = [row["verdict"] for row in verdicts if row["role"] == "same" and row["verdict"]]
    wrong = sum(verdict in ("faster", "slower") for verdict in same)
    slowed = [row for row in verdicts if row["role"] == "slowed" and row["base_secs"] >= LONG_US * 1e-6]
    caught = sum(row["verdict"] == "slower" for row in slowed)
    close = [row for row in rankings if row["extra_percent"]]
    resolved = sum(row["decided"] and row["verdict"] == "slower" and row["wall_secs"] <= 1 for row in close)
    return [
        Target(
            "unchanged code called faster or slower",
            f"{wrong} of {len(same)}",
            f"≤ 1% of {ENOUGH_UNCHANGED} or more",
            100 * wrong <= len(same) if len(same) >= ENOUGH_UNCHANGED else None,
        ),
        output.at_least(f"3% more work caught, from {LONG_US} µs", caught, len(slowed), 0.95),
        output.at_least("ab.compare resolves 1% within a second", resolved, len(close), 1),
    ]


def _tally(rows: list[Row]) -> str:
    return ", ".join(
        f"{count} {word}" for word, count in Counter(row["verdict"] for row in rows).most_common()
    )


def _changes(rows: list[Row]) -> str:
    ratios = [row["ratio"] - 1 for row in rows if row["ratio"]]
    return f"{min(ratios):+.1%} to {max(ratios):+.1%}" if ratios else ""


def print_verdicts(verdicts: list[Row]) -> None:
    table = [["between processes", "unchanged", "", "3% more work", "", "base µs"]]
    for name in dict.fromkeys(row["name"] for row in verdicts):
        rows = [row for row in verdicts if row["name"] == name]
        same, slowed = ([row for row in rows if row["role"] == role] for role in ("same", "slowed"))
        base = f"{median(row['base_secs'] for row in rows) * 1e6:.2f}"
        table.append([name, _tally(same), _changes(same), _tally(slowed), _changes(slowed), base])
    output.print_table(table, left=5)


def print_rankings(rankings: list[Row]) -> None:
    table = [["ab.compare", "unchanged", "1% more work", "", "longest s"]]
    for name in dict.fromkeys(row["name"] for row in rankings):
        rows = [row for row in rankings if row["name"] == name]
        same, close = ([row for row in rows if row["extra_percent"] == extra] for extra in (0, 1))
        longest = max(row["wall_secs"] for row in rows)
        table.append([name, _tally(same), _tally(close), _changes(close), f"{longest:.2f}"])
    output.print_table(table, left=4)


def main() -> int:
    parser, names = output.parser("decisions", __doc__), ["runs", "ranking"]
    add = parser.add_argument
    add("--only", type=output.some_of(names), default=",".join(names), help="the sections")
    add("--rounds", type=output.positive, default=10, help="each adds 20 unchanged pairs")
    add("--trials", type=output.positive, default=3, help="of ab.compare on each kernel")
    add("--replay", type=Path, metavar="TAR_GZ", help="judge the saved runs again, with no GPU")
    args = parser.parse_args()

    archive, errors, verdicts, rankings = args.replay or args.out / "decisions.tar.gz", [], [], []
    if args.replay:
        if (saved := args.replay.with_name("decisions.json")).exists():
            rankings = json.loads(saved.read_text())["rankings"]
    elif "runs" in args.only:
        args.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:gz") as files:
            try:
                run_rounds(args.rounds, Path(folder))
            except Exception as error:
                errors.append(f"runs: {failure(error)['error']}")
            files.add(folder, arcname=".")
    if "ranking" in args.only and not args.replay:
        (rows,) = run_jobs([Job("benchmarks.jobs.decisions:rank", {"trials": args.trials})], 15 * args.trials)
        errors += [f"ranking: {row['error']}" for row in rows if "error" in row]
        rankings = [row for row in rows if "error" not in row]
    if "runs" in args.only:
        try:
            verdicts = judge(archive)
        except Exception as error:
            errors.append(f"verdicts: {failure(error)['error']}")

    reached = targets(verdicts, rankings)
    figures = {"verdicts": verdicts, "rankings": rankings, "errors": errors}
    output.save(args.out / "decisions.json", figures, reached)
    if verdicts:
        print_verdicts(verdicts)
    if rankings:
        print_rankings(rankings)
    return output.conclude(reached, errors)


if __name__ == "__main__":
    sys.exit(main())
