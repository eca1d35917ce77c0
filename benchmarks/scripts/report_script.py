"""48 points, as a user of Triton would write them."""

import gating
import triton

BENCHMARK = triton.testing.Benchmark(
    x_names=["n"],
    x_vals=gating.SIZES,
    line_arg="provider",
    line_vals=gating.PROVIDERS,
    line_names=gating.PROVIDERS,
    plot_name="product",
    ylabel="ms",
    args={},
)


@triton.testing.perf_report(BENCHMARK)
def product(n, provider):
    return triton.testing.do_bench(gating.call_of(n, provider), quantiles=[0.5, 0.2, 0.8])


if __name__ == "__main__":
    product.run(print_data=True)
