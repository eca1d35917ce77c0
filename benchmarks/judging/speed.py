"""How soon candidates are judged, how well close ones are ordered, and what a long-lived Judge holds."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

import adaptbench as ab
from adaptbench.analysis.judgements import judgements
from benchmarks.fresh import Row, environment, run_command
from benchmarks.judging import problems
from benchmarks.judging.candidates import model, triton_gate

_PLAIN = "return x.relu() * y + self.bias"
# What a harness does in a fresh process for each candidate: 5 checks and 100 timed calls.
_HARNESS = """
import importlib.util, sys, torch
def load(file, names):
    spec = importlib.util.spec_from_file_location("loaded", file)
    module = importlib.util.module_from_spec(spec)
    vars(module).update(names)
    spec.loader.exec_module(module)
    return module
def built(kind):
    torch.manual_seed(42)
    return kind(*problem.get_init_inputs()).cuda()
torch.set_grad_enabled(False)
problem = load(sys.argv[1], {})
reference, candidate = built(problem.Model), built(load(sys.argv[2], {"Model": problem.Model}).ModelNew)
for _ in range(5):
    inputs = [x.cuda() for x in problem.get_inputs()]
    assert torch.allclose(reference(*inputs), candidate(*inputs), 1e-4, 1e-4)
for _ in range(100):
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record(); candidate(*inputs); stop.record(); stop.synchronize()
"""


def _gate(folder: Path, rows: int = 2048, width: int = 1024) -> Path:
    return problems.kernelbench(folder / "gate.py", *problems.MODELS["gate"], rows, width)


def _triton_files(folder: Path, steps: list[int]) -> list[Path]:
    folder.mkdir()
    files = [folder / f"steps_{count}.py" for count in steps]
    for file, count in zip(files, steps, strict=True):
        file.write_text(model("x, y", *triton_gate(steps=count)))
    return files


def warm(folder: Path, device: str) -> Row:
    text = model("x, y", *triton_gate()) if device == "gpu" else model("x, y", _PLAIN)
    with ab.Judge(_gate(folder) if device == "gpu" else _gate(folder, 128, 256), device=device) as judge:
        secs = []
        for _ in range(4):  # The first compiles it.
            began = time.perf_counter()
            found = judge.submit(source=text)
            secs.append(time.perf_counter() - began)
            assert found.status == "ok", found.details
    return {"secs": median(secs[1:]), "first_secs": secs[0]}


def cold(folder: Path, count: int, sampled: int) -> Row:
    """The fresh processes are all alike, so some of them stand for all. Each side starts with no cache."""
    problem, files = _gate(folder), _triton_files(folder / "candidates", list(range(count)))
    os.environ["TRITON_CACHE_DIR"] = str(folder / "ours")
    try:
        ours = run_command("judge", str(problem), "candidates", folder=folder, timeout_secs=300)
    finally:
        del os.environ["TRITON_CACHE_DIR"]
    variables, each = environment(TRITON_CACHE_DIR=str(folder / "theirs")), []
    for file in files[:sampled]:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", _HARNESS, problem, file], env=variables, check=True, timeout=120
        )
        each.append(time.perf_counter() - began)
    right = sum(found.status == "ok" for found in judgements(ab.load(folder / "results.json"))) - 1
    return {"secs": ours, "fresh_secs": each[0] + (count - 1) * median(each[1:] or each), "right": right}


def order(folder: Path, trials: int) -> Iterator[Row]:
    """Neighbours in a ladder whose steps add 3% of work, each judged in a single process."""
    files = _triton_files(folder / "candidates", [round(400 * 1.03**rung) for rung in range(5)])
    with ab.Judge(_gate(folder)) as judge:
        rungs = zip(*([judge.submit(file).seconds for file in files] for _ in range(trials)), strict=True)
        # Every submission has a process of its own, so any two of neighbouring rungs are a pair.
        for lower, upper in pairwise(rungs):
            yield from ({"secs": less, "ratio": more / less} for less in lower for more in upper)


def large(folder: Path) -> Row:
    """Two inputs of 3 GiB."""
    began = time.perf_counter()
    with ab.Judge(_gate(folder, 3 << 14, 1 << 14), repeat=1) as judge:
        found = judge.submit(source=model("x, y", "return torch.addcmul(self.bias, x.relu(), y)"))
    return {"status": found.status, "reason": found.reason, "secs": time.perf_counter() - began}


def memory(folder: Path, device: str, count: int) -> Iterator[Row]:
    """That of this process and all below it, and of the card."""
    with ab.Judge(_gate(folder, 32, 64), device=device) as judge:
        for number in range(count):
            judge.submit(source=model("x, y", f"{_PLAIN}{' + 1' * (number % 2)}  # {number}"))
            if (number + 1) % max(count // 10, 1) == 0:
                family = [psutil.Process(), *psutil.Process().children(recursive=True)]
                host = sum(process.memory_info().rss for process in family)
                yield {"candidates": number + 1, "host_bytes": host, "device_bytes": _card_bytes(device)}


def _card_bytes(device: str) -> int:
    if device == "cpu":
        return 0
    import pynvml

    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used
