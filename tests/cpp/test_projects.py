"""C++ in a project: its own build, its headers and flags, and a diff."""

import shutil
import subprocess
import sys

import pytest

from adaptbench.cpp.building import build_all
from adaptbench.sources.revision.architectures import difference
from tests.support.repositories import ONE_PASS, Repository
from tests.support.running import ROOT, names

EXAMPLE = ROOT / "benchmarks" / "examples" / "cmake"
SOURCE = """
#include <adaptbench.hpp>
#include <count.h>
void work(adaptbench::State& state) {
  FILE* log = fopen(getenv("LOG"), "a");
  fprintf(log, "%d\\n", COUNT * FACTOR);
  fclose(log);
  state.run([] {});
}
ADAPTBENCH(work).device("cpu").setting("launches", 4);
"""


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_the_cmake_example_builds_a_library_that_runs(project, nvcc, tmp_path):
    (tmp_path / "adaptbench").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m adaptbench "$@"\n')
    (tmp_path / "adaptbench").chmod(0o755)
    env = project.env | {"PATH": f"{tmp_path}:{project.env['PATH']}", "CUDACXX": str(nvcc.path)}
    env |= {"CUDAARCHS": "80-real", "LIBRARY_PATH": str(nvcc.path.parent.parent / "lib")}
    for words in (["-S", EXAMPLE, "-B", "build"], ["--build", "build"]):
        subprocess.run(["cmake", *words], env=env, check=True)

    project.run("build/libbench.so", "--filter", "host", "--launches", 3)
    assert [result["checked"] for result in project.record()["specializations"]] == [True, True]
    assert project.record()["context"]["environment"]["builds"][0]["flags"] is None
    project.run("build/libbench.so", "--dry", "--json-out", "dry.json")
    assert sorted(names(project.record("dry.json"), "skipped")) == [
        "fill",
        "host_sort, n: 1024",
        "host_sort, n: 16384",
    ]
    assert (EXAMPLE / "CMakeLists.txt").read_text() in (ROOT / "docs" / "cpp.md").read_text()


def test_sides_that_are_built_for_different_architectures_are_not_comparable(project, nvcc, tmp_path):
    repo = Repository(tmp_path)
    (source := repo.outside / "k.cu").write_text("__global__ void k() {}")
    targets = {"ptx": ["compute_80"], "own": ["sm_90"], "both": ["sm_80", "sm_90"]}
    for name, codes in targets.items():
        flags = [f"-gencode=arch=compute_{code[-2:]},code={code}" for code in codes]
        subprocess.run([nvcc.path, "-fatbin", source, *flags, "-o", repo.outside / name], check=True)
    assert difference(repo.outside / "own", repo.outside / "both", "sm_90") is None
    assert difference(repo.outside / "ptx", repo.outside / "both", "sm_86") == "compute_80 → sm_80"

    # As CMake does, the working tree's build remembers a choice that the revision's never heard of.
    repo.write(".gitignore", "*.so\ntarget")
    repo.write("k.s", '.section .nv_fatbin, "a"\n.incbin "target"\n')
    loads = "import ctypes\nfrom tests.support.fake_gpus import install\ninstall()\nctypes.CDLL('./k.so')\n"
    repo.write("bench_it.py", loads + "@ab.benchmark\ndef kernel(state):\n    pass")
    repo.commit()
    shutil.copy(repo.outside / "own", repo.folder / "target")
    repo.program = "tests.support.fake_gpus"
    repo.env.pop("CUDA_VISIBLE_DEVICES", None)
    words = (
        "main",
        ".",
        "--build",
        f"test -f target || cp {repo.outside}/ptx target; cc -shared k.s -o k.so",
    )
    assert "different architectures (k.so: compute_80 → sm_90)" in repo.run(*words, expect=2).stderr
    assert "k.so: compute_80 → sm_90" in str(repo.compare(*words, "--force", *ONE_PASS)["notes"])


def test_a_cub_example_builds(project):
    project.run(EXAMPLE.with_name("cub") / "bench_reduce.cu", "--axis", "n=8", "--dry")

    assert names(project.record(), "skipped") == [
        f"cub_reduce, T: {t}, n: 8" for t in ("int32_t", "float", "double")
    ]


def test_the_cache_knows_every_sources_headers_and_the_static_libraries(project, tmp_path):
    texts = {"a.cu": '#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#include "host.h"\n#endif\n'}
    texts |= {"b.cpp": '#include "b.h"', "libempty.a": "!<arch>\n", "device.h": "", "host.h": "", "b.h": ""}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    (built,) = build_all([tmp_path / "a.cu"], ["b.cpp", "-L.", "-lempty"])

    assert {str(tmp_path / name) for name in texts} <= set(built.files)


def test_each_side_of_a_diff_is_built_with_its_own_headers(project, tmp_path):
    repo = Repository(tmp_path)
    (repo.folder / "bench_it.cu").write_text(SOURCE)
    repo.write("pyproject.toml", '[tool.adaptbench]\ninclude_dir = ["my headers"]')
    repo.write("my headers/count.h", "#define COUNT 1")
    repo.commit()
    repo.write("my headers/count.h", "#define COUNT 2")

    # A single pass decides nothing, and is enough to see whose code ran.
    words = ("main", ".", "--nvcc-flags", "-DFACTOR=10 -O1", *ONE_PASS)
    assert "Building bench_it.cu" in repo.run(*words).stderr
    assert "Building" not in repo.run(*words).stderr

    assert {count for (count,) in repo.log()} == {"10", "20"}
    (repo.folder / "lib.so").touch()
    assert "The revision has no lib.so of its own" in repo.run("main", "lib.so", expect=2).stderr
