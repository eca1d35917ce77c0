import json
import subprocess
from importlib.util import find_spec

import pytest
from cuda.bindings import nvrtc

from benchmarks.fresh import ADAPTBENCH, ROOT, environment

EXAMPLES = ROOT / "benchmarks" / "examples"
SOURCES = sorted(p for p in EXAMPLES.parent.rglob("*.cu") if "#include" not in p.read_text())


def run(path, folder, *flags):
    done = subprocess.run(
        [*ADAPTBENCH, "run", str(path), *flags], cwd=folder, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((folder / "results.json").read_text())["specializations"]
    assert all(result["checked"] and result["bytes_per_second"] > 0 for result in results)
    return results


def test_the_host_example_runs(tmp_path):
    results = run(EXAMPLES / "bench_host.py", tmp_path, "--launches", "3", "--repeat", "1")
    assert [result["device"] for result in results] == ["cpu"] * 4


@pytest.mark.parametrize(
    "path", [path for path in SOURCES if not path.match("bench_*")], ids=lambda path: path.name
)
@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100"])
def test_the_kernels_compile(path, arch):
    _, program = nvrtc.nvrtcCreateProgram(path.read_bytes(), path.name.encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={arch}".encode()])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert (status, log.strip(b"\0 \n")) == (nvrtc.nvrtcResult.NVRTC_SUCCESS, b"")


@pytest.mark.gpu
def test_the_whole_folder_runs_at_once(tmp_path):
    if missing := [name for name in ("torch", "triton", "cupy", "numba", "jax") if not find_spec(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    results = run(EXAMPLES, tmp_path, "--repeat", "1")
    first = {result["meta"]["algo"]: result for result in reversed(results)}
    texts = [path.read_text() for path in EXAMPLES.rglob("bench_*") if path.suffix in (".py", ".cu")]
    assert len(first) == sum(text.count("@ab.benchmark") + text.count("\nADAPTBENCH") for text in texts)
    assert first["jax_softmax"]["method"]["timer"] == "cupti"
    assert first["jax_softmax"]["kernels"]
    assert [
        ("diffuse" in kernel["name"], kernel["block"]) for kernel in first["numba_diffusion"]["kernels"]
    ] == [(True, [32, 8, 1])]
    assert first["sustained_gemm"]["method"]["buffer_sets"] >= 2
    assert first["swiglu"]["baseline"] == first["swiglu"]["name"]
