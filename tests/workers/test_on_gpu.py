"""Kernels that break, on a real GPU. The one that spins stops by itself after 40 s."""

import os
import signal

import pytest

from tests.support.running import is_alive, names, until

pytestmark = pytest.mark.gpu

KERNELS = '''
    from adaptbench import cuda

    SOURCE = """
    extern "C" __global__ void fill(float* x, long long offset) { x[offset + threadIdx.x] = 1; }
    extern "C" __global__ void asserts(float* x, long long n) { assert(n < 0); }
    extern "C" __global__ void spins(float* x, long long nanoseconds) {
        long long start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
    }
    """

    def bound(name, argument):
        return cuda.compile(SOURCE, name).bind(cuda.empty(32, "float32"), argument, grid=1, block=32)

    def spin(state):
        launch = bound("spins", 40 * 10**9)
        def once():  # A second launch would queue behind the first, past the time limit.
            if not os.path.exists("log"):
                launch()
                log(os.getpid())
        state.run(once)
'''


def test_a_broken_kernel_fails_alone(project):
    project.write(
        KERNELS
        + """
    @ab.benchmark(axes={"how": ["illegal", "ok 1", "asserts", "ok 2", "too large", "ok 3"]})
    def kernel(state, how):
        if how == "too large":
            cuda.empty(1 << 42, "float32")
        offset = 1 << 40 if how == "illegal" else 0
        state.run(bound("asserts", 1) if how == "asserts" else bound("fill", offset))

    @ab.benchmark(timeout_secs=5)
    def endless(state):
        spin(state)

    @ab.benchmark
    def last(state):
        state.run(bound("fill", 0))
    """
    )
    project.run(".", expect=1)
    record = project.record()
    assert names(record) == ["kernel, how: ok 1", "kernel, how: ok 2", "kernel, how: ok 3", "last"]
    errors = [entry["error"].lower() for entry in record["failures"]]
    for error, cause in zip(errors, ["illegal", "assert", "memory", "timed out"], strict=True):
        assert cause in error
    assert {entry["gpu"]["uuid"] for entry in record["specializations"]} == {
        record["context"]["gpus"][0]["uuid"]
    }


def test_a_killed_supervisor_leaves_no_kernel_and_the_run_resumes(project):
    project.write(
        KERNELS
        + """
    @ab.benchmark(axes={"n": [1, 2]})
    def kernel(state, n):
        spin(state) if n == 2 and not os.path.exists("log") else state.run(bound("fill", 0))
    """
    )
    words = [".", "--devices", "0", "--noise-timeout-secs", "2", "--repeat", "1"]
    process = project.start(*words)
    until(project.log)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    until(lambda: not is_alive(project.log()[0][0]), secs=20)
    assert names(project.record()) == ["kernel, n: 1"]
    project.run(*words, "--resume")
    assert len(names(project.record())) == 2


def test_the_built_in_suite_with_repeats(project):
    project.run("--repeat", "2", "--noise-tolerance-percent", "2")
    entries = project.record()["specializations"]
    assert {(e["device"], e["checked"], e["repeats"]["processes"]) for e in entries} == {("gpu", True, 2)}
