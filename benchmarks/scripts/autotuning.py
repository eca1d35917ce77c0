"""The picks of Triton's autotuner, with our timer and with its own."""

import random
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from statistics import fmean

import torch
import triton

import adaptbench as ab
from benchmarks.fresh import Row
from benchmarks.scripts.gating import product

CONFIGS = [
    triton.Config({"BLOCK": block}, num_warps=warps) for block in (256, 1024, 4096) for warps in (2, 8)
]
SIZES = (1 << 17, 1 << 19, 1 << 21, 1 << 22)  # from 2 to 20 µs
TURNS = 5  # of each configuration, for the truth


def picks(patched: int, unpatched: int) -> Iterator[Row]:
    """How much each pick loses to the best configuration, on the same buffers."""
    for n in SIZES:
        arguments = *torch.rand(3, n, device="cuda"), n

        def launch(kernel, n=n, arguments=arguments, **config):
            kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](*arguments, **config)

        spans, corrections = {config: [] for config in CONFIGS}, []
        for config in (config for _ in range(TURNS) for config in random.sample(CONFIGS, len(CONFIGS))):
            result = ab.measure(partial(launch, product, **config.all_kwargs()), min_secs=0.03)
            corrections.append(result.record["correction"]["subtracted_secs"])
            spans[config].append(result.seconds + corrections[-1])
        # One correction for all, since each round's own is off by a percent of the shortest kernel.
        times = {config: fmean(own) - fmean(corrections) for config, own in spans.items()}
        best_secs = min(times.values())
        for is_patched in [True] * patched + [False] * unpatched:
            with ab.patch_timers() if is_patched else nullcontext():
                launch(tuned := triton.autotune(CONFIGS, key=["n"])(product))
            loss = times[tuned.best_config] / best_secs - 1
            yield {
                "n": n,
                "best_secs": best_secs,
                "patched": is_patched,
                "loss": loss,
                "true_secs": list(times.values()),
                "trial_ms": [tuned.configs_timings[config][0] for config in CONFIGS],
            }
