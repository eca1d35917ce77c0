"""Tune two Triton kernels with ab.tune and with triton.autotune, and judge the picks exhaustively."""

import sys
import tempfile
from collections import Counter
from statistics import median

from benchmarks import output
from benchmarks.fresh import Job, Row, run_jobs
from benchmarks.output import Target, at_least, at_most, shown

KERNELS = ("gemm", "norm")
SHARES = {"cold": 1 / 4, "warm": 1 / 8}  # of triton.autotune's wall time
JUDGES = {"searches": "ab.measure", "cupti": "CUPTI"}  # by the section that measures every configuration
ON_GPU = ("cold", "warm", "searches", "triton-warm", "triton-cold", "cupti")
HOST_COUNTS = (1_000, 10_000)

Sections = dict[str, list[Row]]


def jobs_for(only: list[str], folder: str, searches: int, kernels: list[str]) -> dict[str, Job]:
    def on_gpu(function: str, cache: str = "filled", **arguments: object) -> Job:
        arguments |= {"cache": f"{folder}/{cache}", "kernels": kernels}
        return Job(f"benchmarks.jobs.autotune:{function}", arguments)

    jobs = {
        "cold": on_gpu("first_search", tool="adaptbench"),
        "warm": on_gpu("first_search", tool="adaptbench"),
        "searches": on_gpu("searches", count=searches, passes=5),
        "triton-warm": on_gpu("first_search", tool="triton"),
        "triton-cold": on_gpu("first_search", "empty", tool="triton"),
        "cupti": on_gpu("trace", passes=3),
    }
    fills = {"cold"} if set(only) - {"triton-cold", "host"} else set()  # The warm sections use its cache.
    chosen = {name: job for name, job in jobs.items() if name in {*only, *fills}}
    for count in HOST_COUNTS if "host" in only else ():
        chosen[f"host-{count}"] = Job("benchmarks.jobs.autotune_host:search", {"count": count})
    return chosen


def rows_of(sections: Sections, section: str, kernel: str, kind: str | None = None) -> list[Row]:
    return [
        row for row in sections.get(section, []) if (row.get("kernel"), row.get("kind")) == (kernel, kind)
    ]


def truth_of(sections: Sections, judge: str, kernel: str) -> dict[str, float]:
    """Each configuration's median over the passes."""
    passes = [row["secs"] for row in rows_of(sections, judge, kernel, "exhaustive")]
    return {name: median(secs[name] for secs in passes) for name in (passes[0] if passes else ())}


def regret(pick: str, truth: dict[str, float]) -> float | None:
    """How much slower the pick is than the best configuration."""
    return truth[pick] / min(truth.values()) - 1 if truth else None


def gpu_targets(sections: Sections) -> list[Target]:
    found = []
    for kernel in KERNELS:
        for cache, share in SHARES.items():
            ours, theirs = (rows_of(sections, name, kernel) for name in (cache, f"triton-{cache}"))
            secs = ours[0]["wall_secs"] if ours else None
            limit = share * theirs[0]["wall_secs"] if theirs else None
            found.append(
                at_most(f"{kernel}, {cache}", secs, limit, "{:.2f} s", f"(Triton's / {1 / share:g})")
            )
        for judge, by in JUDGES.items():
            truth = truth_of(sections, judge, kernel)
            picks = [row["pick"] for row in rows_of(sections, "searches", kernel, "search") if truth]
            near = sum((regret(pick, truth) or 0) <= 0.01 for pick in picks)
            found.append(at_least(f"{kernel}, picks within 1% of the best by {by}", near, len(picks), 0.95))
    return found


def host_targets(sections: Sections) -> list[Target]:
    small, large = (sections.get(f"host-{count}", [{}])[0] for count in HOST_COUNTS)
    return [
        at_most(
            f"{what} of {HOST_COUNTS[1]:,} over {HOST_COUNTS[0]:,}",
            large[key] / small[key] if key in small and key in large else None,
            12,
            "{:.1f}×",
        )
        for what, key in (("time", "wall_secs"), ("CPU time", "cpu_secs"), ("added memory", "added_bytes"))
    ]


def print_searches(sections: Sections) -> None:
    table = [["", "pick", "where the time went", "wall s", "start-up s", *JUDGES.values()]]
    for kernel in KERNELS:
        rows = [(name, row) for name in ON_GPU for row in rows_of(sections, name, kernel)]
        rows += [("again", row) for row in rows_of(sections, "searches", kernel, "search")[-1:]]
        rows += [("reference=", row) for row in rows_of(sections, "searches", kernel, "checked")]
        for name, row in rows:
            steps: Counter[str] = Counter()
            for kind, secs in row.get("steps", ()):
                steps[kind] += secs
            spent = "; ".join(f"{kind} {secs:.2f}" for kind, secs in steps.items())
            times = (shown(row.get(key), "{:.2f}") for key in ("wall_secs", "start_up_secs"))
            overs = (regret(row["pick"], truth_of(sections, judge, kernel)) for judge in JUDGES)
            cells = (*times, *(shown(over, "{:+.2%}") for over in overs))
            table.append([f"{kernel}, {name}", row["pick"], spent, *cells])
    output.print_table(table, left=3)


def main() -> int:
    parser, names = output.parser("autotune", __doc__), [*ON_GPU, "host"]
    parser.add_argument(
        "--only", type=output.some_of(names), default=",".join(ON_GPU), help="the sections; host needs no GPU"
    )
    parser.add_argument("--kernels", type=output.some_of(KERNELS), default=list(KERNELS), metavar="A,B")
    parser.add_argument("--searches", type=output.positive, default=20, help="of each kernel")
    parser.add_argument("--timeout-secs", type=float, default=300, help="for one section")
    args = parser.parse_args()

    on_gpu, on_host = set(args.only) != {"host"}, "host" in args.only
    sections: Sections = {}
    with tempfile.TemporaryDirectory() as folder:
        jobs = jobs_for(args.only, folder, args.searches, args.kernels)
        for name, rows in zip(jobs, run_jobs(list(jobs.values()), args.timeout_secs), strict=True):
            sections[name] = rows
            reached = gpu_targets(sections) * on_gpu + host_targets(sections) * on_host
            output.save(args.out / "autotune.json", {"sections": sections}, reached)
            print(f"{name}: done", flush=True)
    if on_gpu:
        print_searches(sections)
    for row in (rows[0] for name, rows in sections.items() if name.startswith("host") and "count" in rows[0]):
        print(
            f"{row['count']:,} on the host: {row['wall_secs']:.1f} s, {row['added_bytes'] / 1e6:.0f} MB more"
        )
    errors = [f"{name}: {row['error']}" for name, rows in sections.items() for row in rows if "error" in row]
    return output.conclude(reached, errors)


if __name__ == "__main__":
    sys.exit(main())
