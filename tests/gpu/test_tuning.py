"""Searches on a real GPU: compiling in forks of a process that has a context, and a context that dies."""

import os
import subprocess
import sys

import numpy as np
import pytest

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.compile import nvrtc
from tests.support.running import Project

pytestmark = pytest.mark.gpu

TEMPLATE = """
template <int NS> __global__ void spin() {
    static_assert(NS >= 0, "no negative time");
    if (NS == 1) __trap();
    unsigned long long started, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(started));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - started < NS);
}
"""


def python(project, *words):
    env = project.env | {"TRITON_CACHE_DIR": str(project.folder / "cache")}
    done = subprocess.run(
        [sys.executable, *words], cwd=project.folder, env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_cuda_kernels_compile_in_forks_and_the_shortest_wins(monkeypatch):
    compiled_here, real = [], nvrtc._compile
    monkeypatch.setattr(nvrtc, "_compile", lambda *a: (compiled_here.append(a[1]), real(*a))[1])
    source = f"// {os.getpid()}\n{TEMPLATE}"

    def make(ns, block):
        return cuda.compile(source, f"spin<{ns}>").bind(grid=1, block=block)

    found = ab.tune(make, {"ns": [200_000, 104_000, 100_000, -1], "block": [32, 2048]})

    assert found.best == {"ns": 100_000, "block": 32} and found.decided and not found.ties, found
    assert found.result.seconds == pytest.approx(101e-6, abs=2.5e-6)
    assert [row["status"] for row in found.rows()].count("failed") == 5
    assert "no negative time" in repr(found)
    assert not [name for name in compiled_here if name.startswith("spin")]


def test_launches_of_one_length_are_tied(spin):
    found = ab.tune(lambda secs, copy: spin(secs), {"secs": [200e-6, 400e-6], "copy": np.arange(3)})

    assert [config["secs"] for config in (found.best, *found.ties)] == [200e-6] * 3, found


def test_triton_compiles_in_forks_and_a_wrong_configuration_is_listed(tmp_path, torch):
    pytest.importorskip("triton")
    project = Project(tmp_path)
    project.write(
        """
        import torch, triton, triton.language as tl

        @triton.jit
        def double(x_ptr, y_ptr, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            if BLOCK != 512:
                tl.store(y_ptr + at, 2 * tl.load(x_ptr + at))

        x, y = torch.randn(2, 1 << 24, device="cuda")
        here = os.getpid()
        triton.knobs.compilation.listener = lambda cache_hit, **_: cache_hit or log(os.getpid() == here)

        def make(BLOCK):
            return lambda: (double[(x.numel() // BLOCK,)](x, y, BLOCK), y)[1]

        found = ab.tune(make, {"BLOCK": [32, 1024, 512, 1000]}, reference=lambda: x + x)
        print(found)
        assert found.triton_config().kwargs == {"BLOCK": 1024}
        assert [row["status"] for row in found.rows()] == ["best", "lost", "failed", "failed"]
        """,
        "search.py",
    )

    assert "power of 2" in python(project, "search.py")
    assert project.log() == [["False"]] * 3


def test_the_command_goes_on_after_a_dead_context(tmp_path):
    project = Project(tmp_path)
    project.write(f"""
        from adaptbench import cuda

        @ab.benchmark(axes={{"ns": [60_000, 1, -1, 30_000]}})
        def spin(state, ns):
            state.run(cuda.compile({TEMPLATE!r}, f"spin<{{ns}}>").bind(grid=1, block=1))
    """)

    python(project, "-m", "adaptbench", "tune", ".")

    (found,) = ab.Tuning.from_run(ab.load(tmp_path / "results.json"))
    assert found.best == {"ns": 30_000} and found.decided
    assert [row["ns"] for row in found.rows() if row["status"] == "failed"] == [1, -1]
