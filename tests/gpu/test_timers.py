"""The real timers of Triton and CuPy, patched."""

import pytest

import adaptbench as ab
from benchmarks.fresh import run_command

pytestmark = pytest.mark.gpu


def test_an_autotuners_copies_are_left_out_and_its_argument_is_restored(torch):
    triton = pytest.importorskip("triton")
    from benchmarks.scripts.gating import product

    n, configs = 1 << 22, [triton.Config({"BLOCK": block}) for block in (512, 1024)]
    x, y = torch.ones(n, device="cuda"), torch.full((n,), 2.0, device="cuda")
    tuned = triton.autotune(configs, key=["n"], restore_value=["out"], do_bench=ab.do_bench)(product)

    tuned[lambda meta: (n // meta["BLOCK"],)](x, y, x, n)

    assert (x == 2).all()
    plain_ms = ab.do_bench(lambda: product[(n // 1024,)](x, y, x, n, 1024), return_mode="median")
    assert tuned.configs_timings[configs[1]][0] == pytest.approx(plain_ms, rel=0.15)


def test_tritons_timers_take_a_backward_pass_a_graph_and_a_kernel_that_tunes_itself(torch):
    triton = pytest.importorskip("triton")
    from benchmarks.scripts.gating import product

    x, out = torch.rand(1 << 22, device="cuda", requires_grad=True), torch.empty(1 << 22, device="cuda")
    tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in (512, 1024)], key=["n"])(product)

    with ab.patch_timers():
        times = [
            triton.testing.do_bench(lambda: x.sin().sum().backward(), grad_to_none=[x]),
            triton.testing.do_bench_cudagraph(lambda: out.neg_(), return_mode="median"),
            triton.testing.do_bench(
                lambda: tuned[lambda meta: (len(x) // meta["BLOCK"],)](x, x, out, len(x))
            ),
        ]

    assert times[1] < times[2] < times[0] and len(tuned.configs_timings) == 2


def test_a_cupy_script_is_recorded(tmp_path):
    pytest.importorskip("cupy")
    (tmp_path / "negate.py").write_text(
        "import cupy\nfrom cupyx.profiler import benchmark\n"
        "for n in (1 << 10, 1 << 22):\n    print(benchmark(cupy.negative, (cupy.ones(n),), n_repeat=20))"
    )

    run_command("script", "negate.py", folder=tmp_path)

    small, large = ab.load(tmp_path / "results.json")
    assert small.name == "negate, n: 1024" and small.seconds < large.seconds and large.record["kernels"]


def test_cupys_benchmark_has_its_shapes():
    cupy = pytest.importorskip("cupy")
    from cupyx.profiler import benchmark

    with ab.patch_timers():
        found = benchmark(cupy.negative, (cupy.ones(1 << 16),), n_repeat=20)

    assert found.gpu_times.shape == (1, len(found.cpu_times)) and str(found).startswith("cupy_negative")
    assert found.gpu_times.mean() < found.cpu_times.mean()
