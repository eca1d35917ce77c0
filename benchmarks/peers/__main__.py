"""Time the same workloads with adaptbench and its peers, and hold each to CUPTI after its own flush."""

import argparse
import json
import re
import sys
import time
from pathlib import Path

from benchmarks import output
from benchmarks.fresh import Job, Row, failure, run_jobs
from benchmarks.peers import tables
from benchmarks.peers.summary import TARGET_PROCESSES, Readings, targets
from benchmarks.peers.tools import CHOICES, OTHERS, REFERENCES, SET_TITLES, TOOLS


def arguments() -> argparse.Namespace:
    parser = output.parser("peers", __doc__)
    add, count = parser.add_argument, output.positive
    usual = ",".join(tool for tool in CHOICES if tool != "primbench")  # which takes a minute
    add("--only", "--tools", dest="tools", type=output.some_of(CHOICES), default=usual, help="the tools")
    add(
        "--against", type=output.checkout, metavar="DIR", help="another checkout, measured in turns with ours"
    )
    add("--sets", type=output.some_of(SET_TITLES), default=",".join(SET_TITLES), help="of workloads")
    add("--filter", type=re.compile, default="", metavar="REGEX", help="searched in a workload's name")
    add("--processes", type=count, default=TARGET_PROCESSES, help="for adaptbench, cold and hot")
    add("--reference-processes", type=count, default=3, help="the reference is their median")
    add("--peer-processes", type=count, default=3, help="for Triton's two timers and NVBench's entropy")
    add("--slow-processes", type=count, default=1, help="for each of the other tools")
    add("--cap-secs", type=float, default=0.5, help="a workload, for NVBench's default criterion and cupyx")
    add("--timeout-secs", type=float, default=180, help="for one process")
    add("--chart", type=Path, metavar="FILE", help="an .svg or .png; peers.svg in --out if not given")
    add("--replay", type=Path, metavar="JSON", help="print and draw a saved run, with no GPU")
    return parser.parse_args()


def plan(args: argparse.Namespace) -> list[list[str]]:
    """The tools of each process. The kinds take turns, so that drift falls on all alike."""
    chosen = {*args.tools, *(REFERENCES[TOOLS[tool].flush] for tool in args.tools)}
    chosen |= {OTHERS[tool] for tool in args.tools if args.against and tool in OTHERS}
    counts = {"reference": args.reference_processes, "ours": args.processes, "other": args.processes}
    counts["quick"] = args.peer_processes
    counts |= dict.fromkeys(("cupti", "slow"), args.slow_processes)
    kinds = [kind for turn in range(max(counts.values())) for kind in counts if turn < counts[kind]]
    kinds += ["primbench"] * args.slow_processes  # last, since it leaves the card hot
    groups = [[tool for tool in TOOLS if tool in chosen and TOOLS[tool].process == k] for k in kinds]
    return [tools for tools in groups if tools]


def measure(args: argparse.Namespace) -> Row:
    groups = plan(args)
    shared = {"sets": args.sets, "pattern": args.filter.pattern, "cap_secs": args.cap_secs}
    jobs = []
    for tools in groups:
        checkout = str(args.against) if TOOLS[tools[0]].process == "other" else None
        jobs.append(Job("benchmarks.peers.worker:measure", {"tools": tools, "checkout": checkout, **shared}))
    figures: Row = {"command": sys.argv[1:], "cap_secs": args.cap_secs, "machine": {}, "rows": []}
    start = time.monotonic()
    for process, rows in enumerate(run_jobs(jobs, args.timeout_secs)):
        tools = ", ".join(groups[process])
        for row in rows:
            if "machine" in row:
                figures |= row
            else:
                figures["rows"].append({"process": process, "tool": tools} | row)
        output.save(args.out / "peers.json", figures, targets(Readings(figures["rows"])))
        print(f"{time.monotonic() - start:4.0f} s  {tools}", file=sys.stderr, flush=True)
    return figures


def main() -> int:
    args = arguments()
    figures = json.loads(args.replay.read_text()) if args.replay else measure(args)
    readings, gpu = Readings(figures["rows"]), figures["machine"].get("gpu", "No GPU")
    errors = [
        f"{row['tool']}{' on ' + row['workload'] if 'workload' in row else ''}: {row['error']}"
        for row in figures["rows"]
        if "error" in row
    ]
    print(f"\n{gpu}\n")
    tables.print_readings(readings)
    tables.print_scores(readings, figures["cap_secs"])
    tables.print_warnings(readings)
    try:
        from benchmarks.peers.chart import draw

        draw(readings, gpu, args.chart or args.out / "peers.svg")
    except Exception as error:
        errors.append(f"chart: {failure(error)['error']}")
    return output.conclude(targets(readings), errors)


if __name__ == "__main__":
    sys.exit(main())
