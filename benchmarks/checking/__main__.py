"""Whether wrong kernels are caught and honest ones pass, whether the right thing is timed, and the cost."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import output
from benchmarks.checking import costs
from benchmarks.fresh import ROOT, Job, Row, environment, run_jobs
from benchmarks.output import Target

ON_HOST = ("wrong", "flaky", "honest", "leftovers")
SECTIONS = (*ON_HOST, "runs", "waits", "do_bench")
Found = tuple[Any, list[Target]]


def _rows(function: str, **arguments: Any) -> list[Row]:
    (rows,) = run_jobs([Job(f"benchmarks.checking.{function}", arguments)], 900)
    return _without_errors(rows)


def _without_errors(rows: list[Row]) -> list[Row]:
    if errors := [row["error"] for row in rows if "error" in row]:
        raise RuntimeError(errors[0])
    return rows


def _all(name: str, rows: list[Row], good: list[bool]) -> Target:
    for row in (row for row, is_good in zip(rows, good, strict=True) if not is_good):
        print(f"{row['name']} ({row['form']}): {row['status']}. {row['message']}")
    kinds = len({row["name"] for row in rows})
    return output.at_least(f"{name} ({kinds} kinds)", sum(good), len(rows), 1)


def _wrong(args: Any) -> Found:
    rows = _rows("corpus:kernels", kind="wrong", device=args.device)
    return rows, [
        _all("wrong kernels not called checked", rows, [row["status"] != "checked" for row in rows]),
        _all("wrong kernels with their true cause", rows, [row["has_cause"] for row in rows]),
    ]


def _flaky(args: Any) -> Found:
    rows = _rows("corpus:flaky", device=args.device, trials=args.trials)
    caught = sum(row["status"] == "failed" for row in rows)
    return rows, [output.at_least("one wrong call in ten, caught", caught, len(rows), 0.99)]


def _honest(args: Any) -> Found:
    rows = _rows("corpus:kernels", kind="honest", device=args.device)
    return rows, [
        _all("honest kernels that do not fail", rows, [row["status"] != "failed" for row in rows]),
        _all("honest kernels called checked", rows, [row["status"] == "checked" for row in rows]),
    ]


def _leftovers(args: Any) -> Found:
    secs = {row["way"]: 1e6 * row["secs"] for row in _rows("costs:leftovers", device=args.device)}
    why = f"with reset=; {secs['leftovers']:.0f} µs on leftovers"
    return secs, [output.within("a sort in place", secs["default"], secs["reset="], 0.1, "{:.0f} µs", why)]


def _runs(args: Any) -> Found:
    rows = _without_errors(list(costs.runs(args.runs)))
    plain, checked = ([row for row in rows if row["kind"] == kind] for kind in costs.SUITES)
    walls = [median(row["wall_secs"] for row in side) for side in (plain, checked)]
    changes = {
        case: median(row["secs"][case] for row in checked) / median(row["secs"][case] for row in plain) - 1
        for case in plain[0]["secs"]
    }
    worst = max(changes, key=lambda case: abs(changes[case]))
    why = f"({walls[1]:.1f} s against {walls[0]:.1f} s)"
    return rows, [
        output.at_most("a checked run over an unchecked one", walls[1] / walls[0], 1.3, "{:.2f}", why),
        output.at_least(
            "its cases that are checked", min(row["checked"] for row in checked), len(changes), 1
        ),
        output.at_most("its figures' median change", median(map(abs, changes.values())), 0.01, "{:.1%}"),
        output.at_most(
            "their largest", abs(changes[worst]), 0.04, "{:.1%}", f"(twice the tolerance; {worst})"
        ),
    ]


def _waits(args: Any) -> Found:
    rows = _rows("waits:measure")
    alike = [row for row in rows if row["same_kernels"]]
    close = [abs(row["ratio"] - 1) <= 0.1 for row in alike]
    for row in rows:
        if abs(row["ratio"] - 1) > 0.1:
            print(f"{row['kind']}, {row['size']}, {row['way']}: {row['ratio']:.2f} {row['warnings']}")
    return rows, [
        output.at_least("calls with a wait, within 10% of those without", sum(close), len(close), 1),
        output.at_most("their median measurement", median(row["wall_secs"] for row in rows), 0.3, "{:.2f} s"),
    ]


def _do_bench(args: Any) -> Found:
    def walls(checkout: Path) -> dict[str, float]:
        code = (
            f"import runpy, json; print(json.dumps(list(runpy.run_path({costs.__file__!r})['do_bench']())))"
        )
        paths = f"{checkout}:{environment()['PYTHONPATH']}"
        done = subprocess.run(
            [sys.executable, "-Pc", code], env=environment(PYTHONPATH=paths), capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr[-400:])
        return {row["name"]: 1e3 * row["wall_secs"] for row in json.loads(done.stdout)}

    def medians(rows: list[dict[str, float]]) -> dict[str, float]:
        return {name: median(row[name] for row in rows) for name in rows[0]}

    # The checkouts take turns, since processes differ by more than the target allows.
    turns = [(walls(ROOT), walls(args.against) if args.against else {}) for _ in range(args.runs)]
    ours, theirs = medians([own for own, _ in turns]), medians([other for _, other in turns])
    return {"ours": ours, "other": theirs}, [
        output.at_most(
            f"ab.do_bench, {name}",
            ms,
            theirs.get(name) and 1.1 * theirs[name],
            "{:.1f} ms",
            "(the other's + 10%)",
        )
        for name, ms in ours.items()
    ]


def main() -> int:
    parser = output.parser("checking", __doc__)
    add = parser.add_argument
    add("--device", choices=("gpu", "cpu"), default="gpu", help=f"cpu has {', '.join(ON_HOST)}")
    add("--only", type=output.some_of(SECTIONS), help="the sections")
    add("--trials", type=output.positive, default=400, help="of the kernel that is wrong in one call of ten")
    add("--runs", type=output.positive, default=3, help="of the 26 cases each way, and of ab.do_bench")
    add(
        "--against", type=output.checkout, metavar="DIR", help="another checkout, for ab.do_bench's wall time"
    )
    args = parser.parse_args()
    names = args.only or (SECTIONS if args.device == "gpu" else ON_HOST)
    return output.run_sections(names, lambda name: globals()[f"_{name}"](args), args.out / "checking.json")


if __name__ == "__main__":
    sys.exit(main())
