"""Judges the candidates by the command, one folder for each problem."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import adaptbench as ab
from adaptbench.analysis.judgements import judgements
from benchmarks.fresh import Row, run_command
from benchmarks.judging import problems
from benchmarks.judging.candidates import FAILING, HONEST, WRONG, Candidate


def for_device(device: str, *, compiling: bool = True) -> list[Candidate]:
    return [c for c in (*HONEST, *WRONG, *FAILING) if device in c.devices and (compiling or not c.compiles)]


def is_right(candidate: Candidate, found: ab.Judgement) -> bool:
    return found.status == candidate.status and bool(re.search(candidate.cause, found.reason or ""))


def judge(problem: str, candidates: list[Candidate], device: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name) / "candidates").mkdir()
        own = {
            candidate.write(folder).stem: candidate
            for candidate in candidates
            if candidate.problem == problem
        }
        words = ["judge", str(problems.write(Path(name), problem, device)), str(folder), "--device", device]
        wall_secs = run_command(*words, folder=Path(name), codes=(0, 1), timeout_secs=600)
        for found in judgements(ab.load(Path(name) / "results.json")):
            if candidate := own.get(found.name):
                yield {
                    "problem": problem,
                    "name": found.name,
                    "wanted": candidate.status,
                    "is_right": is_right(candidate, found),
                    "wall_secs": wall_secs,
                    **{
                        key: getattr(found, key)
                        for key in ("status", "reason", "speedup", "own_kernels_percent")
                    },
                }
