"""Tune one Triton kernel with adaptbench.do_bench and with Triton's own, and judge the picks by CUPTI."""

import sys
from statistics import median

from benchmarks import output
from benchmarks.fresh import Job, Row, run_jobs
from benchmarks.output import Target, at_most

TIMERS = ("adaptbench", "triton")


def reference_secs(passes: list[Row]) -> dict[str, float]:
    """Each configuration's median over the reference's passes."""
    names = passes[0]["secs"] if passes else ()
    return {name: median(each["secs"][name] for each in passes) for name in names}


def regret(pick: str, truth: dict[str, float]) -> float | None:
    """How much slower the pick is than the best configuration."""
    return truth[pick] / min(truth.values()) - 1 if truth else None


def targets(tunings: dict[str, list[Row]], truth: dict[str, float]) -> list[Target]:
    walls = {timer: median(row["wall_secs"] for row in rows) for timer, rows in tunings.items() if rows}
    limit = walls["triton"] / 2 if "triton" in walls else None
    regrets = [regret(row["pick"], truth) or 0 for row in tunings["adaptbench"] if truth]
    return [
        at_most("measuring time", walls.get("adaptbench"), limit, "{:.2f} s", "(Triton's / 2)"),
        at_most("our worst pick, over the best by CUPTI", max(regrets, default=None), 0.01, "{:.2%}"),
    ]


def print_picks(tunings: dict[str, list[Row]], truth: dict[str, float]) -> None:
    picks = [(timer, row["pick"], row["wall_secs"]) for timer, rows in tunings.items() for row in rows]
    picks += [
        (f"CUPTI, {n} of {len(truth)}", name, None)
        for n, name in enumerate(sorted(truth, key=truth.get)[:3], 1)
    ]
    table = [["", "pick", "µs by CUPTI", "over the best", "measuring s"]]
    for who, pick, wall_secs in picks:
        us, over = truth[pick] * 1e6 if truth else None, regret(pick, truth)
        cells = output.shown(us, "{:.2f}"), output.shown(over, "{:.2%}"), output.shown(wall_secs, "{:.2f}")
        table.append([who, pick, *cells])
    output.print_table(table, left=2)


def main() -> int:
    parser, names = output.parser("autotune", __doc__), ["reference", *TIMERS]
    parser.add_argument("--only", type=output.some_of(names), default=",".join(names), help="the sections")
    parser.add_argument("--repeats", type=output.positive, default=2, help="tunings with each timer")
    parser.add_argument("--timeout-secs", type=float, default=90, help="for one section")
    args = parser.parse_args()

    jobs = {"reference": Job("benchmarks.jobs.autotune:trace", {"passes": 3})}
    for timer in TIMERS:
        jobs[timer] = Job("benchmarks.jobs.autotune:tune", {"timer": timer, "repeats": args.repeats})
    jobs = {name: job for name, job in jobs.items() if name in args.only}
    sections = dict(zip(jobs, run_jobs(list(jobs.values()), args.timeout_secs), strict=True))

    measured = {name: [row for row in sections.get(name, []) if "error" not in row] for name in names}
    truth = reference_secs(measured.pop("reference"))
    reached = targets(measured, truth)
    output.save(args.out / "autotune.json", {"sections": sections}, reached)
    print_picks(measured, truth)
    errors = [f"{name}: {row['error']}" for name, rows in sections.items() for row in rows if "error" in row]
    return output.conclude(reached, errors)


if __name__ == "__main__":
    sys.exit(main())
