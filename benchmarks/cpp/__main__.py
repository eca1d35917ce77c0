"""Time the CUB examples with adaptbench, CUPTI and NVBench, and time building and starting."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

from benchmarks import output
from benchmarks.cpp import costs
from benchmarks.fresh import ROOT, Job, Row, run_command, run_jobs

SUITE = ROOT / "benchmarks" / "examples" / "cub"
PEERS = {"reference": "CUPTI", "nvbench": "NVBench", "nvbench-entropy": "NVBench, entropy"}


def main() -> int:
    parser = output.parser("cpp", __doc__)
    parser.add_argument("--filter", default=".", metavar="REGEX", help="the specializations to time")
    parser.add_argument("--peers", type=output.some_of(PEERS), default=list(PEERS), metavar="A,B")
    parser.add_argument("--cap-secs", type=float, default=15.0, help="NVBench's --timeout for each")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        figures: Row = {
            "build_secs": run_command("list", str(SUITE), str(costs.START), folder=folder, timeout_secs=900),
            "header_secs": costs.header_secs(folder, 2),
            "run_secs": run_command(
                "run", str(SUITE), "--filter", arguments.filter, folder=folder, codes=(0, 1)
            ),
            "start_secs": [costs.start_secs(folder) for _ in range(3)],
        }
        print(json.dumps(figures), flush=True)
        record = json.loads((folder / "results.json").read_bytes())
    errors = [f"{failure['name']}: {failure['error']}" for failure in record["failures"]]
    tools = {"adaptbench": {result["name"]: _ours(result) for result in record["specializations"]}}

    shared = {"suite": str(SUITE), "pattern": arguments.filter, "cap_secs": arguments.cap_secs}
    jobs = [Job("benchmarks.cpp.peers:measure", {"tool": tool, **shared}) for tool in arguments.peers]
    for tool, rows in zip(arguments.peers, run_jobs(jobs, 900), strict=True):
        errors += [f"{tool} {row.get('name', '')}: {row['error']}" for row in rows if "error" in row]
        figures |= next((row for row in rows if "machine" in row), {})
        tools[tool] = {row["name"]: row for row in rows if "secs" in row}

    _print(tools, figures["run_secs"])
    targets = [
        output.at_most("mean error against CUPTI", _mean_error(tools, "adaptbench"), 0.03, "{:.1%}"),
        output.at_most("first call of an unchanged file", median(figures["start_secs"]), 1, "{:.2f} s"),
        output.at_most("the header's share of a build", figures["header_secs"], 1, "{:.2f} s"),
    ]
    output.save(arguments.out / "cpp.json", figures | {"tools": tools, "record": record}, targets)
    return output.conclude(targets, errors)


def _ours(result: Row) -> Row:
    return {
        "secs": result["time_secs"]["median"],
        "wall_secs": result["elapsed_secs"]["host"],
        "warnings": [warning["code"] for warning in result["warnings"]],
    }


def _error(tools: dict[str, dict[str, Row]], tool: str, name: str) -> float | None:
    row, truth = tools[tool].get(name), tools.get("reference", {}).get(name)
    return row["secs"] / truth["secs"] - 1 if row and truth else None


def _mean_error(tools: dict[str, dict[str, Row]], tool: str) -> float | None:
    errors = [abs(error) for name in tools[tool] if (error := _error(tools, tool, name)) is not None]
    return fmean(errors) if errors else None


def _print(tools: dict[str, dict[str, Row]], run_secs: float) -> None:
    rows = [["µs, and against CUPTI", *(PEERS.get(tool, tool) for tool in tools), "warnings"]]
    for name, ours in tools["adaptbench"].items():
        cells = [
            output.shown(1e6 * tools[tool][name]["secs"] if name in tools[tool] else None, "{:.2f}")
            + ("" if tool == "reference" else output.shown(_error(tools, tool, name), " {:+6.1%}"))
            for tool in tools
        ]
        rows.append([name, *cells, ",".join(ours["warnings"])])
    walls = [sum(row.get("wall_secs", 0) for row in found.values()) or None for found in tools.values()]
    capped = [sum(row.get("capped", False) for row in found.values()) for found in tools.values()]
    rows.append(["mean error", *(output.shown(_mean_error(tools, tool), "{:.1%}") for tool in tools), ""])
    rows.append(["measuring, without set-up", *(output.shown(wall, "{:.1f} s") for wall in walls), ""])
    rows.append(["stopped by --cap-secs", *map(str, capped), ""])
    output.print_table(rows)
    print(f"The whole of adaptbench run, with set-up and checks: {run_secs:.1f} s\n")


if __name__ == "__main__":
    sys.exit(main())
