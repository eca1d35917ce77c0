"""The parts that call `adaptbench run` and `adaptbench diff`, on a copy of the suite."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import adaptbench as ab
from adaptbench.analysis.change import allowed_difference
from adaptbench.analysis.comparison import compare_runs
from benchmarks.fresh import ROOT, Row, run_command

SUITE = Path(__file__).with_name("bench_cases.py")
UNCHANGED = "EXTRA_PERCENT: dict[str, float] = {}"
OTHER_RUNS = 3


@contextmanager
def _copy_of_suite() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for path in (SUITE, ROOT / "benchmarks" / "kernels.cu"):
            shutil.copy(path, folder)
        yield Path(folder)


def plain_runs(runs: int, archive: Path, *flags: str, against: Path | None = None) -> Iterator[Row]:
    """Save the runs in `archive`, and yield each one's wall time and precision.

    The other checkout's runs take turns with the first few.
    """
    words = ["run", SUITE.name, "--spaces-per-indent", "0", *flags]
    with _copy_of_suite() as folder, tarfile.open(archive, "w:gz") as files:
        for number in range(runs):
            # A case that fails is missed in the count of comparisons, and the others still count.
            wall_secs = run_command(*words, folder=folder, codes=(0, 1))
            files.add(folder / "results.json", arcname=f"{number:03}.json")
            run = ab.load(folder / "results.json")
            yield {"checkout": "ours", "wall_secs": wall_secs, "results": [_precision(run, r) for r in run]}
            yield from ({"case": entry["name"], "error": entry["error"]} for entry in run.failures)
            if against and number < OTHER_RUNS:
                secs = run_command(*words, "--json-out", "other.json", folder=folder, checkout=against)
                yield {"checkout": "other", "wall_secs": secs}


def _precision(run: ab.Run, result: ab.Result) -> Row:
    tolerance_percent, repeats = run.context["settings"]["noise_tolerance_percent"], result.record["repeats"]
    return {
        "case": result.meta["case"],
        "is_within": result.ci95[1] - result.seconds
        <= allowed_difference(tolerance_percent, result.seconds, "gpu"),
        "is_flagged": result.record["noise_timeout"],
        **{key: repeats[key] if repeats else 1 for key in ("processes", "rounds")},
    }


def all_pairs(archive: Path) -> Iterator[Row]:
    """Every saved run against every later one."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
        runs = [ab.load(path) for path in sorted(Path(folder).glob("*.json"))]
    for base, new in combinations(runs, 2):
        for pair in compare_runs(base, new).pairs:
            figures = {key: getattr(pair, key) for key in ("base_secs", "ratio", "ci95", "verdict")}
            yield {"case": pair.base.meta["case"], **figures}


def diff(work_percents: Mapping[str, float], *flags: str) -> Iterator[Row]:
    """Commit the suite, give those cases more work in the working tree, and yield each case's verdict."""
    with _copy_of_suite() as folder, tempfile.TemporaryDirectory() as elsewhere:
        git = ["git", "-c", "user.name=adaptbench", "-c", "user.email=adaptbench@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "The suite"]):
            subprocess.run([*git, *words], cwd=folder, check=True, capture_output=True)
        edited = f"EXTRA_PERCENT = {dict(work_percents)!r}"
        (folder / SUITE.name).write_text(SUITE.read_text().replace(UNCHANGED, edited))
        out = Path(elsewhere, "diff.json")
        words = ["diff", "HEAD", SUITE.name, "--json-out", str(out), *flags]
        wall_secs = run_command(*words, folder=folder, codes=(0, 1, 3), timeout_secs=180)
        document = json.loads(out.read_text())
    yield from ({"case": entry["name"], "error": entry["error"]} for entry in document["newly_failed"])
    for row in document["comparisons"]:
        case = row["name"].rpartition("case: ")[2]
        yield row | {"case": case, "work_percent": work_percents.get(case, 0), "wall_secs": wall_secs}
