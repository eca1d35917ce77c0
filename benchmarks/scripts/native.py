"""A quarter of the script's points, as a benchmark of ours."""

import gating

import adaptbench as ab


@ab.benchmark(axes={"n": gating.SIZES[1::4], "provider": gating.PROVIDERS})
def product(state: ab.State, n: int, provider: str) -> None:
    state.run(gating.call_of(n, provider))
