"""Forked workers, and the replacing of changed ones, with the real driver."""

import pytest

from adaptbench.workers.jobs import Measured
from tests.support import running
from tests.support.running import Project

pytestmark = pytest.mark.gpu


def measure(folder, source):
    """Each benchmark's outcome by its name."""
    project = Project(folder)
    project.write(source)
    with project.worker() as (worker, cases):
        assert worker.survey(cases[0].source, [])
        outcomes = {case.name: running.measure(worker, case) for case in cases}
    assert {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, Measured)} == {}
    return outcomes


def test_pytorch_is_forked_and_replaced_only_for_what_a_benchmark_changed(tmp_path, torch):
    outcomes = measure(
        tmp_path,
        """
        import torch
        log("import")

        def gemm(state):
            x = torch.ones(256, 256, device="cuda", requires_grad=True)
            (x @ x).sum().backward()
            state.run(lambda: x @ x)

        @ab.benchmark
        def tidy(state):
            gemm(state)

        @ab.benchmark
        def tf32(state):
            torch.set_float32_matmul_precision("high")
            gemm(state)

        @ab.benchmark
        def stream(state):
            torch.cuda.set_stream(torch.cuda.Stream())
            gemm(state)

        @ab.benchmark
        def compiled(state):
            x, function = torch.ones(256, device="cuda"), torch.compile(lambda x: x.sin() + 1)
            state.run(lambda: function(x))
        """,
    )
    assert Project(tmp_path).log() == [["import"]]
    left = {name: outcome.left_behind for name, outcome in outcomes.items()}
    assert [name for name in left if left[name]] == ["tf32", "stream"], left


def test_imports_that_start_cuda_go_on_as_the_worker(tmp_path):
    outcomes = measure(
        tmp_path,
        """
        from adaptbench import cuda
        log("import", os.getpid())
        x = cuda.empty(32, "float32")

        @ab.benchmark
        def fill(state):
            kernel = cuda.compile('extern "C" __global__ void fill(float* x) { x[threadIdx.x] = 1; }', "fill")
            state.run(kernel.bind(x, grid=1, block=32))
        """,
    )
    assert Project(tmp_path).log() == [["import", str(outcomes["fill"].process)]]


def test_what_cupti_keeps_is_given_back_with_the_worker(tmp_path):
    source = """
        from cuda.bindings import driver
        from adaptbench import cuda

        @ab.benchmark(axes={"n": range(130)})
        def traced(state, n):
            fill = cuda.compile('extern "C" __global__ void fill(float* x) { x[threadIdx.x] = 1; }', "fill")
            state.run(fill.bind(cuda.empty(32, "float32"), grid=1, block=32))
            log(driver.cuMemGetInfo()[1])
    """
    outcomes = measure(tmp_path, source)

    free = [int(line[0]) for line in Project(tmp_path).log()]
    assert all(outcome.body["kernels"] for outcome in outcomes.values())
    assert len({outcome.process for outcome in outcomes.values()}) == 3
    assert max(free) - min(free) < 50 << 20
