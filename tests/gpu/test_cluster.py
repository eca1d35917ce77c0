"""A Dask worker with a real GPU, and a submitter that sees none."""

import platform

import pytest

from benchmarks.loopback_cluster import DaskCluster
from tests.support.records import validate
from tests.support.running import Project

pytestmark = pytest.mark.gpu


def test_two_workers_share_a_real_gpu_and_a_dead_context_fails_one_specialization(tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "project").mkdir()
    project = Project(tmp_path / "project", "benchmarks.loopback_cluster")
    project.env["ADAPTBENCH_LOCK_DIR"] = str(tmp_path)
    (project.folder / "fill.cu").write_text("__global__ void fill(float* x) { x[threadIdx.x] = 1; }")
    project.write("""
        from pathlib import Path
        import numpy as np
        from adaptbench import cuda

        @ab.benchmark
        def traps(state):
            state.run(cuda.compile("__global__ void dies() { __trap(); }", "dies").bind(grid=1, block=1))

        @ab.benchmark(axes={"block": [32, 256]}, baseline={"block": 32})
        def fill(state, block):
            x = cuda.empty(block, np.float32)
            launch = cuda.compile(Path(__file__).with_name("fill.cu"), "fill").bind(x, grid=1, block=block)
            state.run(launch, check=lambda: (x.to_numpy() == 1).all())
    """)
    with DaskCluster(tmp_path / "cluster", project.env) as cluster:
        cluster.add_workers({}, {})
        project.env["CUDA_VISIBLE_DEVICES"] = ""
        said = project.run(".", "--cluster", cluster.address, "--devices", "0", expect=1).stderr

    record = project.record()
    validate(record)
    assert "with 1 GPU." in said and [failure["name"] for failure in record["failures"]] == ["traps"], said
    (gpu,) = record["context"]["gpus"]
    assert len(record["specializations"]) == 2
    for result in record["specializations"]:
        assert (result["gpu"]["uuid"], result["host_name"]) == (gpu["uuid"], platform.node())
        assert result["checked"] and 0 < result["time_secs"]["median"] < 20e-6
