"""The 26 cases of `benchmarks.decisions`, each with a check. It is copied and run, beside those."""

from pathlib import Path
from typing import Any

import torch
from bench_cases import BLOCK, LIBRARY, OWN, ROOM, WORK_PER_US, launchers

import adaptbench as ab
from adaptbench import cuda


@ab.benchmark(axes={"case": [*OWN, *LIBRARY]})
def call(state: ab.State, case: str) -> None:
    if case.startswith("copy"):
        quads = WORK_PER_US["copy"] * OWN[case][1]
        kernel = cuda.compile(Path(__file__).with_name("kernels.cu"), "copy_quads")
        x = torch.rand(4 * round(quads * ROOM), device="cuda")[: 4 * quads]
        y = torch.empty(4 * round(quads * ROOM), device="cuda")[: 4 * quads]
        copy = kernel.bind(x, y, quads, grid=-(-quads // BLOCK), block=BLOCK)
        return state.run(lambda: (copy(), y)[1], reference=lambda: x)
    launch: Any = launchers(case, 0)[0]
    if case in OWN:  # These give no answer.
        return state.run(launch, check=lambda: True)
    # PyTorch carries that sum in bfloat16, and is far from the one in float32.
    dtype = torch.bfloat16 if case == "cumsum" else torch.float32
    return state.run(launch, reference=lambda: launch.func(*(x.to(dtype) for x in launch.args)))
