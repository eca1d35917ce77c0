"""The figures and warnings of one `ab.measure`, against what PyTorch code finds by itself."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from statistics import median

import torch
from torch import nn

import adaptbench as ab
from benchmarks.costs.rows import each, micros, near
from benchmarks.fresh import Row
from benchmarks.launching import reading
from benchmarks.output import Target, at_most, shown, within
from benchmarks.peers.workloads import MIB, SETS, Call, normal

PEERS = SETS["ten"] | SETS["library"]
Found = Iterator[Target | Row]
_TURNS = 7  # of which the middle one counts, since a host's speed can change by a third from one to the next


def _codes(result: ab.Result) -> str:
    return ", ".join(warning.code for warning in result.warnings) or "none"


def _plain_loop_secs(call: Call, calls: int = 3) -> float:
    """The median of five loops of about 10 ms, which is too short for the power cap."""
    times = []
    for _ in range(7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls)
        calls = max(1, round(0.01 / times[-1]))
        time.sleep(0.01)
    return median(times[2:])


def _blocks(blocks: int) -> Call:
    """A launch-bound model of five small kernels a block."""
    layers = nn.ModuleList(
        nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 256), nn.ReLU()) for _ in range(blocks)
    )
    layers.to("cuda", torch.bfloat16).requires_grad_(False)
    first = normal(32, 256)

    def call() -> torch.Tensor:
        x = first
        for layer in layers:
            x = x + 0.5 * layer(x)
        return x

    return call


def _graphed(call: Call) -> Call:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return lambda keep_alive=call: graph.replay()


def _forty_adds() -> Call:
    x = torch.zeros(1 << 16, device="cuda")
    return lambda: [x.add_(1) for _ in range(40)]


def loop() -> Iterator[Row]:
    def judge(name: str, build: Callable[[], Call]) -> Found:
        call = build()
        turns = [(ab.measure(call), _plain_loop_secs(call)) for _ in range(_TURNS)]
        result, truth = sorted(turns, key=lambda turn: turn[0].loop_seconds / turn[1])[_TURNS // 2]
        record = result.record
        figures = {key: micros(record[f"{key}_secs"]) for key in ("host", "loop")}
        yield {"µs": name, "GPU": micros(result.seconds), **figures, "warnings": _codes(result)}
        yield near(f"loop: {name}", record["loop_secs"], truth, 0.15, "a plain loop")

    cases = {
        "40 × add_": _forty_adds,
        "module of 40 kernels": lambda: _blocks(8),
        "its CUDA graph": lambda: _graphed(_blocks(8)),
    }
    peers = ("copy 64 KiB", "copy 32 MiB", "GEMM 4096³", "eager RMSNorm", "softmax", "attention", "sort")
    return each(cases | {name: PEERS[name] for name in peers}, judge)


def writeback() -> Iterator[Row]:
    def writes(name: str, case: tuple[Callable[..., object], list[tuple[int, ...]]]) -> Found:
        operation, shapes = case

        def fn(*arrays: torch.Tensor) -> None:
            operation(*arrays[:-1], out=arrays[-1])

        def buffers() -> list[torch.Tensor]:
            return [normal(*shape) for shape in shapes]

        cold, rotated = ab.measure(partial(fn, *buffers())), ab.measure(fn, buffers=buffers)
        left = cold.record["writeback_secs"]
        yield {"µs": name, "cold": micros(cold.seconds), "write-back": micros(left)}
        total = None if left is None else cold.seconds + left
        yield near(f"time + write-back: {name}", total, rotated.seconds, 0.15, "rotation")

    def reads(name: str, build: Callable[[], Call]) -> Found:
        result = ab.measure(build())
        left = result.record["writeback_secs"]
        yield at_most(f"write-back: {name}", None if left is None else left / result.seconds, 0.05, "{:.1%}")

    writers = {f"negate {mib} MiB": (torch.neg, [(mib * MIB // 2,)] * 2) for mib in (8, 20, 64, 256)}
    for n, k in ((2048, 2048), (4096, 256), (4096, 4096)):
        writers[f"GEMM {n}×{n}×{k}"] = (torch.mm, [(n, k), (k, n), (n, n)])
    yield from each(writers, writes)
    readers = {"read 8 MiB": lambda: reading("read_quads", 8 * MIB)}
    yield from each(readers | {name: PEERS[name] for name in ("read 32 MiB", "sum", "GEMV")}, reads)


def _pytorchs_peak(call: Call) -> int:
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    call()
    return torch.cuda.max_memory_allocated() - before


def memory() -> Iterator[Row]:
    def held(name: str, result: ab.Result, truth: int) -> Target:
        peak = result.record["peak_memory_bytes"]
        kib = None if peak is None else peak / 1024
        return within(f"peak memory: {name}", kib, truth / 1024, 0.05, "{:.1f} KiB", "PyTorch")

    def forward(name: str, build: Callable[[], Call]) -> Found:
        # The hard case: an earlier, higher peak hides the call's from PyTorch's own statistics.
        torch.empty(1024 * MIB, dtype=torch.uint8, device="cuda")
        torch.cuda.empty_cache()
        call, users_peak = build(), torch.cuda.max_memory_allocated()
        result = ab.measure(call)
        if torch.cuda.max_memory_allocated() != users_peak:
            raise RuntimeError("The user's own peak has changed.")
        yield held(name, result, _pytorchs_peak(call))

    def backward(name: str, width: int) -> Found:
        model = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        model, x = model.to("cuda", torch.bfloat16), normal(2048, width)
        result = ab.measure(lambda: model(x), backward=True)
        model.zero_grad()
        yield held(name, result, _pytorchs_peak(partial(model(x).backward, torch.ones_like(x))))

    peers = ("GEMM 1024³", "eager RMSNorm", "layer norm", "convolution", "attention", "sort", "sum")
    yield from each({name: PEERS[name] for name in peers} | {"module": lambda: _blocks(8)}, forward)
    yield from each({"an MLP's backward pass": 1024}, backward)


def many_launches() -> Iterator[Row]:
    """250 blocks are more launches than a stream queues behind the gate, and 150 are fewer."""
    block_secs = []

    def judge(name: str, blocks: int) -> Found:
        call, start = _blocks(blocks), time.perf_counter()
        result = ab.measure(call)
        wall = shown(time.perf_counter() - start, "{:.2f}")
        block_secs.append(result.seconds / blocks)
        yield {"µs": name, "GPU": micros(result.seconds), "wall s": wall, "warnings": _codes(result)}
        if len(block_secs) > 1:
            yield near(
                f"GPU time: {name}", result.seconds, blocks * block_secs[0], 0.15, "as 150, by the block"
            )
        yield near(
            f"host time: {name}", result.record["host_secs"], _plain_loop_secs(call), 0.15, "a plain loop"
        )

    return each({"150 blocks": 150, "250 blocks": 250}, judge)


def warnings() -> Iterator[Row]:
    x, pageable, kept, calls = normal(MIB), torch.empty(MIB, dtype=torch.bfloat16), [], count()

    def ninth_shape() -> Call:
        compiled = torch.compile(lambda x: x * 2, backend="eager", dynamic=False)
        for size in range(2, 10):
            compiled(x[:size])
        return partial(compiled, x)

    def judge(name: str, case: tuple[Callable[[], Call], str, bool]) -> Found:
        build, code, wanted = case
        codes = _codes(ab.measure(build(), noise_timeout_secs=0.5))
        yield Target(f"warnings: {name}", codes, code if wanted else f"no {code}", (code in codes) == wanted)

    cases = {
        "a copy to pageable memory": (lambda: partial(pageable.copy_, x), "escaped_work", False),
        "a kernel, then .item()": (lambda: lambda: x.sum().item(), "escaped_work", False),
        "one call in four does the work": (lambda: lambda: next(calls) % 4 or x.sort(), "no_work", False),
        "each call keeps its result": (lambda: lambda: kept.append(x + 1), "growing_memory", True),
        "the ninth static shape": (ninth_shape, "compile_fallback", True),
    }
    return each(cases, judge)
