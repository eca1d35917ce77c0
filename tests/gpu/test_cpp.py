"""C++ on a real GPU: the library's own CUDA runtime beside the engine's driver calls."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.driver.device import current_device
from adaptbench.cpp.building import build_all
from tests.support.running import Project, names

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")]

SOURCES = Path(__file__).resolve().with_name("cpp")
KERNELS, FUNCTIONS = SOURCES / "bench_kernels.cu", SOURCES / "functions.cu"


@pytest.fixture(scope="module")
def library():
    """It builds both files, side by side."""
    with ThreadPoolExecutor() as threads:
        other = threads.submit(build_all, [KERNELS], [])
        built = cuda.build(FUNCTIONS)
        other.result()
    return built


@pytest.fixture
def run(library, tmp_path):
    def run(*words, expect=0):
        project = Project(tmp_path)
        done = project.run(KERNELS, *words, expect=expect)
        print(done.stdout, done.stderr)
        assert "Building" not in done.stderr
        return project

    return run


def test_errors_fail_their_specializations_and_the_rest_are_timed(run):
    record = run("--tag", "fails", "--tag", "works", expect=1).record()

    errors = {failure["meta"].get("how"): failure["error"] for failure in record["failures"]}
    assert errors.keys() == {"refused", "late", "set-up", "thrust", "illegal"}, errors
    assert all(errors[how].startswith("The call failed: cudaErrorInvalid") for how in ("refused", "late"))
    assert errors["set-up"].startswith("The benchmark failed: cudaErrorInvalid")
    assert "bad_alloc" in errors["thrust"]
    assert "illegal" in errors["illegal"].lower()
    *spins, counted = record["specializations"]
    assert [spin["time_secs"]["median"] for spin in spins] == pytest.approx([101e-6] * 2, rel=0.02)
    assert all(spin["method"]["gated"] and not spin["method"]["all_streams"] for spin in spins)
    assert counted["checked"]
    (build,) = record["context"]["environment"]["builds"]
    assert f"code=sm_{current_device().capability}" in " ".join(build["flags"])


def test_a_reference_judges_arrays_on_the_gpu(run):
    record = run("--tag", "reference", "--repeat", 1, expect=1).record()

    results, failures = record["specializations"], record["failures"]
    checked = Counter(result["meta"].get("how") for result in results if result["checked"])
    assert checked == {"right": 4, "pinned": 4, None: 1}, failures
    wrong = [failure["error"] for failure in failures if failure["meta"]["how"] == "wrong"]
    assert len(wrong) == 4 and all("[42]" in error for error in wrong), wrong


def test_leftovers_fail_unless_they_are_named_and_a_slow_start_does_not(run):
    record = run("--tag", "leftovers", expect=1).record()

    assert names(record, "failures") == ["in_place, how: bare", "in_place, how: waits"]
    assert all("its own leftovers" in failure["error"] for failure in record["failures"])
    assert record["specializations"][0]["time_secs"]["median"] == pytest.approx(1e-3, rel=0.02)


@pytest.mark.parametrize("timer", ["graph", "cupti"])
def test_the_other_timers_see_the_same_kernel(run, timer):
    *spins, counted = run("--tag", "works", "--timer", timer, "--repeat", 1).record()["specializations"]

    assert [spin["time_secs"]["median"] for spin in spins] == pytest.approx([101e-6] * 2, rel=0.02)
    assert counted["checked"]


def test_profile_launches_each_once(run):
    assert run("--tag", "works", "--profile").files() == []


def test_a_function_takes_our_arrays_and_reports_a_refused_launch(library):
    x = cuda.to_device(np.ones(1000, np.float32))

    with pytest.raises(ab.MeasurementError, match="scale failed: cudaErrorInvalid"):
        library.scale(x, 3.0, x.size, 2048)
    library.scale(x, 3.0, x.size, 256)

    assert (x.to_numpy() == 3).all()


def test_a_function_follows_pytorch_onto_its_stream_and_into_a_graph(library, torch):
    x = torch.rand(1 << 22, device="cuda")
    y = torch.zeros_like(x)
    copy = library.copy.bind(x, y, x.numel())

    results = [ab.measure(copy, check=lambda: torch.equal(x, y)), ab.measure(copy, timer="graph")]
    with torch.cuda.stream(torch.cuda.Stream()):
        results.append(ab.measure(copy))

    print(*results, sep="\n")
    assert [result.seconds for result in results] == pytest.approx([results[0].seconds] * 3, rel=0.2)
    assert not any(result.record["method"]["all_streams"] for result in results)
    with pytest.raises(ab.UsageError, match="must be an array of float32, not of float64"):
        library.copy.bind(x.double(), y, x.numel())


def test_a_kernel_takes_half_precision_scalars():
    source = """
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        __global__ void add(float* sum, __half a, __nv_bfloat16 b) { *sum = float(a) + float(b); }
    """
    total = cuda.empty(1)

    cuda.compile(source, "add").bind(total, 1.5, -0.25, grid=1, block=1)()

    assert total.to_numpy()[0] == 1.25


def test_a_kernel_may_use_wgmma():
    if current_device().capability != 90:
        pytest.skip("wgmma is Hopper's")
    source = '__global__ void k(float* x) { asm volatile("wgmma.fence.sync.aligned;"); *x = 7; }'
    x = cuda.empty(1)

    cuda.compile(source, "k").bind(x, grid=1, block=128)()

    assert x.to_numpy()[0] == 7
