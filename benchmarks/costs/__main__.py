"""Hold loop time, write-back, peak memory, isolation and the timers to independent measurements."""

import sys
import time

from benchmarks import output
from benchmarks.fresh import Job, Row, run_jobs
from benchmarks.output import Target

SECTIONS = {
    "loop": "figures:loop",
    "writeback": "figures:writeback",
    "memory": "figures:memory",
    "launches": "figures:many_launches",
    "warnings": "figures:warnings",
    "stamps": "stamps:check_timers",
    "traced": "explaining:traced_pass",
    "counters": "explaining:counters",
    "thread": "commands:busy_thread",
    "isolate": "commands:isolate",
    "compile": "commands:compile_sweep",
}


def main() -> int:
    parser = output.parser("costs", __doc__)
    parser.add_argument(
        "--only", type=output.some_of(SECTIONS), default=",".join(SECTIONS), help="the sections"
    )
    parser.add_argument("--timeout-secs", type=float, default=120, help="for one section")
    args = parser.parse_args()

    jobs = [Job(f"benchmarks.costs.{SECTIONS[name]}") for name in args.only]
    sections: dict[str, list[Row]] = {}
    targets, errors, start = [], [], time.monotonic()
    for name, rows in zip(args.only, run_jobs(jobs, args.timeout_secs), strict=True):
        sections[name] = rows
        targets += [Target(**row["target"]) for row in rows if "target" in row]
        errors += [f"{name} {row.get('case', '')}: {row['error']}" for row in rows if "error" in row]
        output.save(args.out / "costs.json", {"sections": sections}, targets)
        print(f"{time.monotonic() - start:4.0f} s  {name}", file=sys.stderr, flush=True)
    for rows in sections.values():
        if lines := [row["line"] for row in rows if "line" in row]:
            output.print_table([list(lines[0]), *(list(line.values()) for line in lines)])
    return output.conclude(targets, errors)


if __name__ == "__main__":
    sys.exit(main())
