"""Does a call that waits for the GPU read the same as that call without the wait?

It needs a GPU, PyTorch, transformers and nvcc.
"""

import ctypes
import itertools
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import adaptbench as ab
from adaptbench import cuda

Call = Callable[[], object]
Pair = tuple[str, Call, Call]  # a kind, the call with its wait, and the call without

SHORT, LONG = 4 << 20, 64 << 20  # floats; two passes over them take about 22 and 350 µs on an H100
WAYS: dict[str, dict[str, Any]] = {
    "events": {},
    "cupti": {"timer": "cupti"},
    "launches=100": {"launches": 100},
}
# Their nearest twin, nonzero_static, has other kernels, which take 3.6 µs longer on an H100.
UNLIKE_TWINS = ("nonzero", "a boolean mask")


def measure() -> list[dict[str, Any]]:
    """A row for each kind of wait, size and way of timing. `wall_secs` is the cost of measuring it."""
    rows = []
    for size, items in (("short", SHORT), ("long", LONG)):
        for way in WAYS:
            rows += [_row(pair, size, way) for pair in (*_between_kernels(items), *_thrust(items))]
    llama = _llama()
    return rows + [_row(llama, "model", way) for way in WAYS]


def _row(pair: Pair, size: str, way: str) -> dict[str, Any]:
    kind, waiting, plain = pair
    timed = partial(ab.measure, noise_timeout_secs=1, **WAYS[way])
    without, started = timed(plain), time.perf_counter()
    found = timed(waiting)
    return {
        "kind": kind,
        "size": size,
        "way": way,
        "with_wait_secs": found.seconds,
        "without_secs": without.seconds,
        "ratio": found.seconds / without.seconds,
        "same_kernels": kind not in UNLIKE_TWINS,
        "wall_secs": time.perf_counter() - started,
        "warnings": [warning.code for warning in (*found.warnings, *without.warnings)],
    }


def _between_kernels(items: int) -> Iterator[Pair]:
    import torch

    x, y, z = (torch.rand(items, device="cuda") for _ in range(3))
    first, second = partial(torch.neg, x, out=y), z.neg_
    one, few, on_host, mask = x[:1], x[:256].clone(), torch.ones(256), x[:4096] > 0.5
    event, sync, kept = torch.cuda.Event(), torch.cuda.synchronize, int(mask.sum())

    def around(*middle: Call) -> Call:
        return lambda: [step() for step in (first, *middle, second)]

    def poll() -> None:
        while not event.query():
            pass

    def load_a_kernel() -> None:
        name = f"k{uuid.uuid4().hex}"
        cuda.compile(f"__global__ void {name}() {{}}", name).bind(grid=1, block=1)()

    def in_calls(chosen: Callable[[int], bool], step: Call) -> Call:
        numbers = itertools.count(1)
        return lambda: chosen(next(numbers)) and step()

    plain = around()
    for kind, steps in {
        ".item()": [one.item],
        ".cpu()": [few.cpu],
        "a pageable copy to the GPU": [partial(few.copy_, on_host)],
        "torch.cuda.synchronize()": [sync],
        "a stream's synchronize": [torch.cuda.current_stream().synchronize],
        "an event's synchronize": [event.record, event.synchronize],
        "polling an event": [event.record, poll],
        "cudaFree": [partial(cuda.empty, 1 << 20)],
        "a late compilation": [in_calls(lambda number: number == 20, load_a_kernel)],
        "a wait in one call of 15": [in_calls(lambda number: number % 15 == 0, one.item)],
        "a wait that holds the GIL": [ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize],
        "Python after the wait": [one.item, partial(sum, range(20_000))],
        "a sleep after the wait": [one.item, partial(time.sleep, 1e-3)],
    }.items():
        yield kind, around(*steps), plain
    yield "a wait at the start", lambda: (sync(), plain()), plain
    yield "a wait at the end", lambda: (plain(), one.item()), plain
    yield "three waits", lambda: (one.item(), first(), sync(), second(), few.cpu()), plain
    indices = partial(torch.nonzero_static, mask, size=kept)
    yield "nonzero", around(mask.nonzero), around(indices)
    yield "a boolean mask", around(lambda: x[:4096][mask]), around(lambda: x[indices()[:, 0]])


def _thrust(items: int) -> Iterator[Pair]:
    import torch

    built = cuda.build(Path(__file__).with_suffix(".cu"))
    n = 2 * items
    x, y, storage = torch.rand(n, device="cuda"), cuda.empty(n), cuda.empty(1 << 20)
    cub = x, y, n, storage, storage.nbytes
    yield "thrust::reduce", built.thrust_reduce.bind(x, n), built.cub_reduce.bind(*cub)
    yield "thrust::inclusive_scan", built.thrust_scan.bind(x, y, n), built.cub_scan.bind(*cub)


def _llama() -> Pair:
    """It asks whether its attention mask is all ones. The twin launches the same kernels, and knows."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    class KnowingTheAnswer(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return True if function is torch.Tensor.__bool__ else function(*args, **kwargs or {})

    sizes = {
        "hidden_size": 1024,
        "intermediate_size": 2816,
        "num_hidden_layers": 4,
        "num_attention_heads": 16,
    }
    with torch.device("cuda"):
        model = LlamaForCausalLM(LlamaConfig(**sizes)).half().eval().requires_grad_(False)
        tokens = torch.ones(1, 129, dtype=torch.long)
    cache = model(tokens[:, :-1]).past_key_values

    def step() -> None:
        model(tokens[:, -1:], attention_mask=tokens, past_key_values=cache)
        cache.crop(-1)

    def step_with_no_wait() -> None:
        with KnowingTheAnswer():
            step()

    return "a Llama decode step", step, step_with_no_wait
